//! `ackid list`.

use std::{path::Path, process::ExitCode};

use serde_json::json;

use crate::{
    command::{BuiltIn, Selection, exit, read_subject},
    report::{Terminal, escape},
    runner::skip_reason,
    scenario::Scenario,
};

/// `ackid list`.
pub fn list(built_in: &BuiltIn, selection: &Selection, subject_file: Option<&Path>, as_json: bool) -> ExitCode {
    let list = || {
        let subject = read_subject(subject_file)?;
        let (mut scenarios, _) = selection.apply(built_in, &subject)?;
        scenarios.sort_by(|a, b| a.id.cmp(&b.id));
        let rows: Vec<_> = scenarios.iter().map(|scenario| (scenario, skip_reason(scenario, &subject))).collect();
        Terminal::plain().print(&if as_json { in_json(&rows) } else { in_lines(&rows) });
        Ok(0)
    };
    exit(list())
}

fn in_lines(rows: &[(&Scenario, Option<String>)]) -> String {
    let width = rows.iter().map(|(scenario, _)| scenario.id.chars().count()).max().unwrap_or(0);
    let lines = rows.iter().map(|(scenario, skip)| {
        let slow = if scenario.slow { " [slow]" } else { "" };
        let skip = skip.as_ref().map(|why| format!(" [skipped: {why}]")).unwrap_or_default();
        escape(&format!("{:width$}  {}{slow}{skip}", scenario.id, scenario.about.trim()).replace('\n', " ")) + "\n"
    });
    lines.collect()
}

fn in_json(rows: &[(&Scenario, Option<String>)]) -> String {
    let objects = rows.iter().map(|(Scenario { id, broker, about, clauses, slow, .. }, skip)| {
        json!({ "id": id, "broker": broker, "about": about.trim(), "clauses": clauses, "slow": slow, "skipped": skip })
    });
    format!("{:#}", serde_json::Value::from_iter(objects))
}
