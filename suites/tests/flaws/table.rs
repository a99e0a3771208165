//! Keeps the table in `docs/flaws.md` equal to the catalogue.

use std::{env, fs};

use libtest_mimic::Failed;

use crate::{
    catalogue::{CATALOGUE, Catch},
    causes,
    kind::Kind,
    service::{SERVICES, Service},
};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/flaws.md");
const MARKER: &str = "<!-- Generated from suites/tests/flaws/catalogue.rs. -->\n";
const UPDATE: &str = "ACKID_UPDATE_DOCS";

pub(crate) fn check() -> Result<(), Failed> {
    let page = fs::read_to_string(PAGE)?;
    let (introduction, table) = page.split_once(MARKER).ok_or(format!("{PAGE} lacks the line {MARKER}"))?;
    let current = render();
    if table == current {
        Ok(())
    } else if env::var_os(UPDATE).is_some() {
        Ok(fs::write(PAGE, [introduction, MARKER, &current].concat())?)
    } else {
        Err(format!("{PAGE} is stale; run `{UPDATE}=1 cargo test --workspace --test flaws table`").into())
    }
}

fn render() -> String {
    let runs: usize = CATALOGUE.iter().map(|entry| entry.catches.len()).sum();
    let mut text = format!("\nThere are {} flaws, caught in {runs} runs.\n", CATALOGUE.len());
    for &kind in Kind::ALL {
        text += &format!(
            "\n### {}\n\n| Flaw | The consumer | Cause | Clause | Scenario |\n|---|---|---|---|---|\n",
            kind.title()
        );
        for entry in CATALOGUE.iter().filter(|entry| entry.kind == kind) {
            let causes: Vec<_> = causes::of(entry.flaw).iter().map(|id| format!("`{id}`")).collect();
            let mut flaw = format!("`{:?}` | {} | {}", entry.flaw, entry.bug, causes.join(" or "));
            for Catch { service, scenario, clause } in entry.catches {
                let service = if *service == Service::Plain { String::new() } else { format!(", as `{service:?}`") };
                text += &format!("| {flaw} | `{clause}` | `{scenario}`{service} |\n");
                flaw = "| |".to_owned();
            }
        }
    }
    text += "\n## The services\n\n| Service | The consumer |\n|---|---|\n";
    for description in SERVICES {
        text += &format!("| `{:?}` | {} |\n", description.service, description.about);
    }
    text
}
