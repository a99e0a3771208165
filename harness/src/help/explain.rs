//! `ackid explain`.

use std::process::ExitCode;

use crate::{
    command::{BuiltIn, Problem, exit, suite},
    model::{Broker, Clause, Nodes},
    report::Terminal,
};

const SCENARIOS_SHOWN: usize = 4;

/// Explains one clause, or lists them all.
pub fn explain(built_in: &BuiltIn, id: Option<&str>) -> ExitCode {
    let list = || {
        Clause::ALL
            .iter()
            .map(|clause| format!("{clause:28} {:10} {}\n", clause.kind(), clause.explanation().rule))
            .collect()
    };
    let text = id.map_or_else(|| Ok(list()), |id| in_full(built_in, id.parse()?));
    exit(text.map(|text| Terminal::plain().print(&text)).map(|()| 0))
}

fn in_full(built_in: &BuiltIn, clause: Clause) -> Result<String, Problem> {
    let brokers = Broker::ALL.into_iter().filter(|&broker| clause.applies_to(broker));
    let brokers = brokers.map(|broker| broker.to_string()).collect::<Vec<_>>().join(" and ");
    let core = if clause.is_core() { "; a core clause, which cannot be waived" } else { "" };
    let scenarios = suite::built_in(built_in)?;
    let plain = scenarios.iter().filter(|one| !one.reference_only && !one.tls && one.nodes == Nodes::One);
    let aimed = plain.filter(|scenario| scenario.clauses.contains(&clause));
    // Some clauses are only for a subject with a database or an output.
    let need = aimed.clone().map(|one| one.needs).min_by_key(Option::is_some).flatten();
    let aimed = aimed.filter(|one| one.needs == need);
    let ids: Vec<_> = aimed.take(SCENARIOS_SHOWN).map(|scenario| scenario.id.as_str()).collect();
    let explanation = clause.explanation();
    Ok(format!(
        "{clause} ({}, on {brokers}{core})\n\nRule\n  {}\n\nWhy it matters\n  {}\n\nThe usual fix\n  {}\n\nTry\n  ackid run --subject subject.toml {}\n",
        clause.kind(),
        explanation.rule,
        explanation.why,
        explanation.remedy,
        ids.join(" ")
    ))
}
