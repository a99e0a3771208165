//! The scenarios that the project ships, in its suite and in its manual.

use std::{
    fs,
    path::{Path, PathBuf},
};

use walkdir::WalkDir;

use crate::{
    input::Source,
    model::{Broker, Clause},
    scenario::{definition::Scenario, file::load},
};

fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

pub(super) fn manual(page: &str) -> String {
    fs::read_to_string(in_project("docs").join(page)).unwrap()
}

fn suite() -> Vec<Scenario> {
    let root = in_project("suites/scenarios");
    let files = WalkDir::new(&root).into_iter().map(|entry| entry.unwrap().into_path()).filter(|path| path.is_file());
    let scenarios = files.flat_map(|path| {
        let name = path.strip_prefix(&root).unwrap().to_str().unwrap().strip_suffix(".toml").unwrap();
        assert_eq!(name.matches('/').count(), 1, "only AREA/NAME.toml is embedded, and {name} is not that");
        load(name, &Source::read(&path).unwrap()).unwrap_or_else(|error| panic!("{error}"))
    });
    scenarios.collect()
}

#[test]
fn every_clause_is_named_by_a_default_scenario_on_each_of_its_brokers() {
    let mut suite = suite();
    suite.retain(|scenario| !scenario.slow && !scenario.reference_only);
    let pairs = Clause::ALL.iter().flat_map(|&clause| Broker::ALL.map(|broker| (clause, broker)));
    let named = |clause, broker| suite.iter().any(|one| one.broker == broker && one.clauses.contains(&clause));
    let missing: Vec<_> = pairs.filter(|&(clause, on)| clause.applies_to(on) && !named(clause, on)).collect();
    assert_eq!(missing, []);
}

#[test]
fn every_scenario_names_a_clause_on_each_of_its_brokers() {
    let aimless: Vec<_> = suite().into_iter().filter(|one| one.clauses.is_empty()).map(|one| one.id).collect();
    assert_eq!(aimless, [""; 0]);
}

#[test]
fn the_example_in_the_manual_loads() {
    let page = manual("writing-scenarios.md");
    let text = page.split("```").nth(1).unwrap().strip_prefix("toml").unwrap().to_owned();
    let scenarios = load("crash/twice", &Source { file: "the manual".to_owned(), text }).unwrap();
    assert_eq!(scenarios.iter().map(|one| &one.id).collect::<Vec<_>>(), ["kafka/crash/twice", "nats/crash/twice"]);
}
