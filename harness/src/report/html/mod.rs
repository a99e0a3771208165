//! Self-contained pages: no script, and nothing to fetch.

mod drawing;
pub(super) mod plots;
mod run;
mod timeline;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::clauses::{ClauseVerdict, Finding};

pub(crate) fn page(title: &str, body: Markup) -> String {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                title { (title) }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body { (body) }
        }
    }
    .into_string()
}

pub(super) fn verdict_cell(verdict: Option<&ClauseVerdict>) -> Markup {
    let class = verdict.map(|verdict| match verdict.verdict {
        Finding::Pass => "pass",
        Finding::Fail => "fail",
        Finding::Waived => "partial",
        Finding::Untested => "skipped",
    });
    html! { td class=[class] { (verdict.map(super::text::cell).unwrap_or_default()) } }
}
