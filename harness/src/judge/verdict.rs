//! Adds the clauses' breaches, the waivers and the doubts up to a verdict.

use std::collections::{BTreeSet, HashSet};

use super::{
    broker_loss, clauses,
    excuses::IN_TRANSIT,
    expectation,
    facts::Facts,
    growth::growth,
    situations::{faults_in_effect, situations},
    tolerated,
    trace::Message,
    violations::violations,
};
use crate::model::{Clause, Departure, Downstream, Event, NEVER, Outcome, Record, Setup, Span, Time, Verdict, Wire};

pub(crate) fn judge(setup: &Setup, records: &[Record]) -> Outcome {
    let groups = Facts::per_group(setup, records);
    let loss = groups.iter().find_map(broker_loss::fatal);
    let nameless = groups.iter().find_map(nameless);
    let (trusted, doubt) = misrouted(records)
        .filter(|_| setup.claims.is_empty())
        .or(nameless.clone())
        .map_or_else(|| doubt(records), |reason| (Time::ZERO, Some(reason)));
    let mut outcome = Outcome {
        seconds: records.last().map_or(0.0, |last| last.at.as_secs_f64()),
        reason: None,
        ..Outcome::unjudged(&setup.scenario, setup.broker, Verdict::Pass, String::new())
    };
    for facts in &groups {
        for &clause in
            Clause::ALL.iter().filter(|&&clause| clause.applies_to(setup.broker) && setup.claims.can_judge(clause))
        {
            let mut findings = clauses::check(clause, facts);
            let stands = loss.is_none() || matches!(clause, Clause::NotEarly | Clause::StoredFirst);
            findings.breaches.retain(|breach| stands && breach.at <= trusted);
            findings.breaches.sort_by_key(|breach| breach.at);
            if setup.waived.contains(&clause) {
                outcome.waived.extend(findings.breaches.first().map(|breach| (clause, breach.text.clone())));
                continue;
            }
            if findings.exercised || !findings.breaches.is_empty() {
                outcome.exercised.insert(clause);
            }
            outcome.violations.extend(violations(clause, findings.breaches, facts));
        }
        outcome.faults.extend(faults_in_effect(facts).into_iter().map(|(fault, _)| fault));
        outcome.situations.extend(situations(facts));
        outcome.growth.extend(growth(facts));
        outcome.notes.extend(tolerated::notes(facts));
        outcome.excused.extend(tolerated::excused(facts));
    }
    outcome.notes.extend(outcome.growth.iter().filter(|growth| growth.keeps_growing).map(ToString::to_string));
    outcome.notes.extend(records.iter().find_map(|record| match &record.event {
        Event::Wire { wire: Wire::Garbage { reason }, .. } => {
            Some(format!("the subject sent something that is not the {} protocol: {reason}", setup.broker))
        }
        _ => None,
    }));

    let skipped = records.iter().find_map(|record| match &record.event {
        Event::Skipped { reason } => Some((Verdict::Skipped, reason.clone())),
        _ => None,
    });
    let skipped = skipped.or(nameless.map(|reason| (Verdict::Skipped, reason))).or_else(|| held_in_a_batch(&groups));
    let doubt = loss.or(doubt).or_else(|| unplayed(setup, &groups));
    let unfinished = skipped.or(doubt.map(|reason| (Verdict::Inconclusive, reason)));
    outcome.finished = unfinished.is_none();
    if outcome.violations.is_empty()
        && let Some((verdict, reason)) = unfinished.or_else(|| unproven(setup, &groups, &mut outcome))
    {
        (outcome.verdict, outcome.reason, outcome.exercised) = (verdict, Some(reason), BTreeSet::new());
        // It was played to its end, so only the evidence fell short.
        let is_stalled = groups.iter().any(|facts| facts.stall(Time::ZERO, facts.end) > facts.end / 10);
        outcome.may_tell_in_calm = outcome.finished && verdict == Verdict::Inconclusive && is_stalled;
        outcome.finished = false;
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

/// The subject's calls all went to another route than its file has, so nothing can be said of its messages.
fn misrouted(records: &[Record]) -> Option<String> {
    let mut events = records
        .iter()
        .map(|record| &record.event)
        .filter(|event| matches!(event, Event::CallStarted { .. } | Event::Unrouted { message: Some(_), .. }));
    let Some(Event::Unrouted { request, status, .. }) = events.next() else { return None };
    let reason =
        format!("the subject made no call, and its request {request} got {status}; check `route` under [handler]");
    events.all(|event| matches!(event, Event::Unrouted { .. })).then_some(reason)
}

/// A call or a dead letter that has no id, where several messages have its body.
fn nameless(facts: &Facts) -> Option<String> {
    let calls = facts.attempts().map(|(_, attempt)| attempt.content);
    let letters = facts.messages.iter().flat_map(|message| &message.letters).map(|letter| letter.content);
    let bodies: HashSet<_> =
        calls.chain(letters).filter(|content| content.id.is_none()).map(|content| content.body).collect();
    if bodies.is_empty() {
        return None;
    }
    let originals = facts.messages.iter().map(|message| message.publication).filter(|own| own.twin_of.is_none());
    let mut seen = HashSet::new();
    let is_shared = originals.map(|own| own.content.body).any(|body| bodies.contains(&body) && !seen.insert(body));
    is_shared.then(|| "several messages have one body, and the subject does not pass their id header on".to_owned())
}

/// A scenario may hold one message and wait for another, which cannot come about if they share a request.
fn held_in_a_batch(groups: &[Facts]) -> Option<(Verdict, String)> {
    let is_in_the_way = |facts: &Facts| {
        facts.complete && facts.holds.iter().any(|hold| hold.is_shared && hold.span.contains(facts.gave_up))
    };
    groups
        .iter()
        .any(is_in_the_way)
        .then(|| (Verdict::Skipped, "it waits for a message that is held with its batch".to_owned()))
}

/// Why a scenario that ran to its end was not played as it is written.
fn unplayed(setup: &Setup, groups: &[Facts]) -> Option<String> {
    let faults = || groups.iter().flat_map(|facts| &facts.faults);
    let fired = |id| faults().any(|fault| fault.id == id && !fault.fired.is_empty());
    if let Some(dud) = faults().find(|fault| !fired(fault.id) && !setup.random) {
        return Some(format!("the fault \"{}\" never fired", dud.fault));
    }
    let is_idle = groups.iter().all(|facts| facts.attempts().next().is_none());
    is_idle.then(|| "the subject made no call".to_owned()).or_else(|| groups.iter().find_map(ended_too_soon))
}

/// What would have been a violation, had it lasted until its deadline.
fn ended_too_soon(facts: &Facts) -> Option<String> {
    if let Some(message) = facts.messages.iter().find(|message| message.is_dropped_untried()) {
        return Some(format!("it ended before anything became of {}, which the broker gave up", facts.label(message)));
    }
    let is_unrelayed = |message: &&Message| {
        facts.setup.claims.are_paired()
            && message.awaits_output()
            && facts.effects_of(message, Downstream::Output) == Some(0)
    };
    if let Some(message) = facts.messages.iter().find(is_unrelayed) {
        return Some(format!("it ended before the record of {} was due", facts.label(message)));
    }
    let last_fault = facts.faults.iter().rfind(|fault| !fault.fired.is_empty())?;
    let since = Span { from: (last_fault.span.to + IN_TRANSIT).min(facts.end), to: facts.end };
    let away = facts.processes.values().find(|process| since.from < since.to && facts.is_absent(process, since))?;
    Some(format!("it ended before instance {} had asked for work again", away.instance))
}

/// Checks that a scenario with no breach tested what it is there for.
fn unproven(setup: &Setup, groups: &[Facts], outcome: &mut Outcome) -> Option<(Verdict, String)> {
    let waiver_used = !outcome.waived.is_empty();
    let is_only_shape = groups.iter().flat_map(expectation::departures).all(|one| one == Departure::Shape);
    // A scenario is written for its own policy and for all clauses, and may not come about under others.
    let unfit = |by_policy, reason| match (by_policy, waiver_used) {
        (false, false) => (Verdict::Inconclusive, reason),
        (true, _) if is_only_shape => (Verdict::Skipped, format!("with the subject's batches or topics, {reason}")),
        (true, _) => (Verdict::Skipped, format!("under the subject's fixed policy, {reason}")),
        (_, true) => (Verdict::Skipped, format!("with the subject's waivers, {reason}")),
    };
    let mut targets = setup.targets.iter().copied().filter(|clause| !setup.waived.contains(clause));
    for facts in groups {
        let Some((miss, is_excusable)) = expectation::first_miss(facts) else { continue };
        let by_policy = expectation::departures(facts).into_iter().any(|one| expectation::came_into_play(facts, one));
        if is_excusable || by_policy || waiver_used {
            return Some(unfit(by_policy, miss.text));
        }
        outcome.violations.extend(violations(targets.next().unwrap_or(Clause::Progress), vec![miss], facts));
        return None;
    }
    let idle = targets.find(|clause| !outcome.exercised.contains(clause))?;
    let by_policy = groups.iter().any(|facts| !expectation::departures(facts).is_empty());
    Some(unfit(by_policy, format!("nothing exercised {idle}")))
}
