//! What every page has. A page has no script, and nothing to fetch.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::report::clauses::{ClauseVerdict, cell};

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

pub(crate) fn verdict_cell(verdict: Option<&ClauseVerdict>) -> Markup {
    html! { td class=[verdict.map(|verdict| verdict.verdict)] { (verdict.map(cell).unwrap_or_default()) } }
}
