//! Judges a history: pure, so a saved run gets the verdict that the live one got.

mod broker_loss;
mod clauses;
mod evidence;
mod expectation;
mod facts;
#[cfg(test)]
mod tests;

use std::{collections::BTreeSet, path::Path};

pub(crate) use evidence::{fault as fault_name, signal_name};
pub(crate) use facts::{Facts, Message, NEVER, Time};

use self::clauses::Breach;
use crate::{
    clause::Clause,
    history::{self, Event, HistoryError, Record, Setup, Wire},
    outcome::{Outcome, Verdict, Violation},
};

/// More breaches of one clause seldom say more.
const SHOWN_PER_CLAUSE: usize = 3;

pub(crate) fn judge_saved(history_file: &Path) -> Result<Outcome, HistoryError> {
    let (setup, records) = history::read(history_file)?;
    Ok(judge(&setup, &records))
}

pub(crate) fn judge(setup: &Setup, records: &[Record]) -> Outcome {
    let groups = Facts::per_group(setup, records);
    let (trusted, doubt) =
        groups.iter().find_map(broker_loss::fatal).map_or_else(|| doubt(records), |loss| (Time::ZERO, Some(loss)));
    let mut outcome = Outcome {
        seconds: records.last().map_or(0.0, |last| last.at.as_secs_f64()),
        reason: None,
        ..Outcome::unjudged(&setup.scenario, setup.broker, Verdict::Pass, String::new())
    };
    let mut waiver_used = false;
    for facts in &groups {
        for &clause in Clause::ALL.iter().filter(|clause| clause.applies_to(setup.broker)) {
            let mut findings = clauses::judge(clause, facts);
            findings.breaches.retain(|breach| breach.at <= trusted);
            findings.breaches.sort_by_key(|breach| breach.at);
            if setup.waived.contains(&clause) {
                let first = findings.breaches.first();
                outcome.notes.extend(first.map(|breach| format!("waived {clause}: {}", breach.text)));
                waiver_used |= first.is_some();
                continue;
            }
            if findings.exercised || !findings.breaches.is_empty() {
                outcome.exercised.insert(clause);
            }
            outcome.violations.extend(violations(clause, findings.breaches, facts));
        }
        outcome.faults.extend(evidence::faults_in_effect(facts));
        let stranded = facts.messages.iter().filter(|message| message.stranded.is_some());
        outcome.notes.extend(stranded.map(|message| format!("{} was stranded", facts.label(message))));
        outcome.notes.extend(broker_loss::forgotten_acks(facts));
        let exits = facts.processes.values().filter(|process| process.quit().is_some()).count();
        if setup.supervised && exits > 0 {
            outcome.notes.push(format!("the subject relied on its supervisor; exits: {exits}"));
        }
    }

    outcome.notes.extend(records.iter().find_map(|record| match &record.event {
        Event::Wire { wire: Wire::Garbage { reason }, .. } => {
            Some(format!("the subject sent something that is not the {} protocol: {reason}", setup.broker))
        }
        _ => None,
    }));

    if outcome.violations.is_empty() {
        let skipped = records.iter().find_map(|record| match &record.event {
            Event::Skipped { reason } => Some((Verdict::Skipped, reason.clone())),
            _ => None,
        });
        let unfinished = skipped.or(doubt.map(|reason| (Verdict::Inconclusive, reason)));
        let unproven = unfinished.or_else(|| unproven(setup, &groups, waiver_used, &mut outcome));
        if let Some((verdict, reason)) = unproven {
            (outcome.verdict, outcome.reason, outcome.exercised) = (verdict, Some(reason), BTreeSet::new());
        }
    }
    if !outcome.violations.is_empty() {
        outcome.verdict = Verdict::Fail;
    }
    outcome
}

/// Up to when the history can be held against the subject, and why it cannot pass.
fn doubt(records: &[Record]) -> (Time, Option<String>) {
    let mut gave_up = None;
    for record in records {
        match &record.event {
            Event::Wire { wire: Wire::OutOfScope { reason }, .. } => {
                return (Time::ZERO, Some(format!("the subject settles in a way that Ackid cannot judge: {reason}")));
            }
            Event::Voided { reason, trusted } => return (*trusted, Some(reason.clone())),
            Event::GaveUp { reason } => gave_up = gave_up.or(Some(reason.clone())),
            Event::Ended => return (NEVER, gave_up),
            _ => {}
        }
    }
    (NEVER, gave_up.or(Some("the run was cut short; run the scenario again".to_owned())))
}

/// Checks that a scenario which ran to its end with no breach tested what it is there for.
fn unproven(setup: &Setup, groups: &[Facts], waiver_used: bool, outcome: &mut Outcome) -> Option<(Verdict, String)> {
    let fired =
        |id| groups.iter().flat_map(|facts| &facts.faults).any(|fault| fault.id == id && !fault.fired.is_empty());
    let mut faults = groups.iter().flat_map(|facts| &facts.faults);
    if let Some(dud) = faults.find(|fault| !fired(fault.id) && !setup.random) {
        return Some((Verdict::Inconclusive, format!("the fault \"{}\" never fired", evidence::fault(dud.fault))));
    }
    if groups.iter().all(|facts| facts.calls().next().is_none()) {
        return Some((Verdict::Inconclusive, "the subject made no call".to_owned()));
    }
    // A scenario is scripted for its own policy and for all clauses, and may not come about under others.
    let adapted = groups.iter().any(Facts::is_adapted);
    let unfit = |reason| match (adapted, waiver_used) {
        (false, false) => (Verdict::Inconclusive, reason),
        (true, _) => (Verdict::Skipped, format!("under the subject's fixed policy, {reason}")),
        (_, true) => (Verdict::Skipped, format!("with the subject's waivers, {reason}")),
    };
    for facts in groups {
        let Some((miss, disturbed)) = expectation::first_miss(facts) else { continue };
        if disturbed || adapted || waiver_used {
            return Some(unfit(miss.text));
        }
        let clause = setup.targets.iter().copied().find(|clause| !setup.waived.contains(clause));
        outcome.violations.extend(violations(clause.unwrap_or(Clause::Progress), vec![miss], facts));
        return None;
    }
    let mut targets = setup.targets.iter().filter(|clause| !setup.waived.contains(clause));
    targets
        .find(|clause| !outcome.exercised.contains(clause))
        .map(|clause| unfit(format!("nothing exercised {clause}")))
}

fn violations(clause: Clause, breaches: Vec<Breach>, facts: &Facts) -> Vec<Violation> {
    let more = breaches.len().saturating_sub(SHOWN_PER_CLAUSE);
    let shown = breaches.into_iter().take(SHOWN_PER_CLAUSE);
    let mut violations: Vec<_> = shown
        .map(|breach| Violation { clause, evidence: evidence::of(&breach, facts), message: breach.text })
        .collect();
    if let Some(last) = violations.last_mut().filter(|_| more > 0) {
        last.message += &format!(" There are {more} more like it.");
    }
    violations
}
