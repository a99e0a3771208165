//! Scenario files: what they mean, why they are refused, and how they fit a subject.

mod built_in;
mod fitting;
mod reading;
mod refusals;
mod turns;

use super::{definition::Scenario, file::ScenarioError};
use crate::input::Source;

/// `settings` starts on line 2 of the file.
fn load(settings: &str) -> Result<Vec<Scenario>, ScenarioError> {
    super::load("area/name", &Source { file: "name.toml".to_owned(), text: format!("about = 'a'\n{settings}") })
}

/// The scenario for the first broker.
fn first(settings: &str) -> Scenario {
    load(settings).unwrap().remove(0)
}
