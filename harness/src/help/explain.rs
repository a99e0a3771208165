//! `ackid explain`.

use std::{path::Path, process::ExitCode};

use crate::{
    command::{BuiltIn, Problem, exit, suite},
    judge::causes,
    model::{Broker, Clause, Nodes},
    report::{Terminal, escape},
    scenario::{Scenario, settings},
    subject::Pattern,
};

const SCENARIOS_SHOWN: usize = 4;

/// Explains one clause or the scenarios that match a pattern, or lists the clauses.
pub fn explain(built_in: &BuiltIn, id: Option<&str>, own_scenarios: Option<&Path>) -> ExitCode {
    let text = || {
        let scenarios = own_scenarios.map_or_else(|| suite::built_in(built_in), suite::at)?;
        match id {
            Some(id) if id.contains('.') && !id.contains('/') => Ok(clause(&scenarios, id.parse()?)),
            Some(pattern) => matching(&scenarios, pattern),
            None if own_scenarios.is_some() => matching(&scenarios, "*"),
            None => Ok(all_clauses()),
        }
    };
    exit(text().map(|text| Terminal::plain().print(&escape(&text))).map(|()| 0))
}

fn all_clauses() -> String {
    Clause::ALL
        .iter()
        .map(|clause| format!("{clause:28} {:10} {}\n", clause.kind(), clause.explanation().rule))
        .collect()
}

fn clause(scenarios: &[Scenario], clause: Clause) -> String {
    let brokers = Broker::ALL.into_iter().filter(|&broker| clause.applies_to(broker));
    let brokers = brokers.map(|broker| broker.to_string()).collect::<Vec<_>>().join(" and ");
    let core = if clause.is_core() { "; a core clause, which cannot be waived" } else { "" };
    let plain = scenarios.iter().filter(|one| !one.reference_only && !one.tls && one.nodes == Nodes::One);
    let aimed = plain.filter(|scenario| scenario.clauses.contains(&clause));
    // Some clauses are only for a subject with a database or an output.
    let need = aimed.clone().map(|one| one.needs).min_by_key(Option::is_some).flatten();
    let aimed = aimed.filter(|one| one.needs == need);
    let ids: Vec<_> = aimed.take(SCENARIOS_SHOWN).map(|scenario| scenario.id.as_str()).collect();
    let known = causes().filter(|cause| cause.clauses.contains(&clause));
    let known: String = known.map(|cause| format!("  {}: {}\n", cause.id, cause.title)).collect();
    let explanation = clause.explanation();
    format!(
        "{clause} ({}, on {brokers}{core})\n\nRule\n  {}\n\nWhy it matters\n  {}\n\nThe usual fix\n  {}\n\n\
         Causes that a finding can name\n{known}\nTry\n  ackid run --subject subject.toml {}\n",
        clause.kind(),
        explanation.rule,
        explanation.why,
        explanation.remedy,
        ids.join(" ")
    )
}

fn matching(scenarios: &[Scenario], pattern: &str) -> Result<String, Problem> {
    let pattern = Pattern::new(pattern)?;
    let texts: Vec<_> = scenarios.iter().filter(|one| pattern.matches(&one.id)).map(scenario).collect();
    if texts.is_empty() { Err(Problem::Unexplained(pattern.to_string())) } else { Ok(texts.join("\n")) }
}

fn scenario(scenario: &Scenario) -> String {
    let policy = settings(&scenario.policy).into_iter().filter(|(_, value)| !value.is_null());
    let setup = [format!("instances = {}", scenario.instances), format!("partitions = {}", scenario.partitions)];
    let flags = [(scenario.login, "a login"), (scenario.tls, "TLS")].into_iter().filter(|(is_set, _)| *is_set);
    let setup = setup.into_iter().chain(policy.map(|(key, value)| format!("{key} = {value}")));
    let setup: Vec<_> = setup.chain(flags.map(|(_, words)| format!("with {words}"))).collect();
    let steps: String = scenario.steps.iter().zip(1..).map(|(step, number)| format!("  {number}. {step}\n")).collect();
    let clauses: String = scenario.clauses.iter().map(|own| format!("  {own}: {}\n", own.explanation().rule)).collect();
    let heading = if clauses.is_empty() { "" } else { "\nIt is there to test\n" };
    format!(
        "{}\n  {}\n\nSetting\n  {}\n\nSteps\n{steps}  \
         Then every fault ends, each partition gets a last message, and all must be settled.\n{heading}{clauses}",
        scenario.id,
        scenario.about.trim(),
        setup.join(", ")
    )
}
