//! Finds the calm periods, in which nothing hinders the subject and its deadlines run.

use crate::{
    judge::facts::{Facts, Lapse},
    model::{NEVER, Span, TICK, Time},
};

pub(crate) fn find_calm(facts: &mut Facts) {
    let mut unrest: Vec<Span> = facts.faults.iter().map(|fault| fault.span).collect();
    unrest.extend(facts.holds.iter().filter(|hold| !hold.is_circling).map(|hold| hold.span));
    for process in facts.processes.values() {
        let gone = process.exited.unwrap_or(NEVER);
        unrest.extend(process.pauses());
        unrest.push(Span { from: process.started, to: process.ready.unwrap_or(NEVER).min(gone) });
        unrest.extend(process.dismissed().into_iter().chain(process.rejected()).map(|from| Span { from, to: gone }));
    }
    facts.stimuli.clone_from(&facts.trace.source_changes);
    facts.stimuli.extend(unrest.iter().flat_map(|span| [span.from, span.to]));
    facts.stimuli.extend(facts.trace.messages.iter().filter_map(|message| Some(message.owed()?.to)));
    facts.stimuli.retain(|&at| at <= facts.trace.end);
    facts.stimuli.sort();
    facts.stimuli.dedup();

    unrest.sort_by_key(|span| span.from);
    let mut unrest = unrest.into_iter().peekable();
    let mut restless_until = Time::ZERO;
    for (index, &from) in facts.stimuli.iter().enumerate() {
        while let Some(span) = unrest.next_if(|span| span.from <= from) {
            restless_until = restless_until.max(span.to);
        }
        if restless_until <= from && facts.on_duty(from).next().is_some() {
            facts.calm.push(Span { from, to: facts.stimuli.get(index + 1).copied().unwrap_or(facts.end) });
        }
    }
    facts.lapses = facts.calm.iter().filter_map(|&calm| lapse(facts, calm)).collect();
}

fn lapse(facts: &Facts, Span { from, to }: Span) -> Option<Lapse> {
    // Nothing will ever be resolved by instances that have all quit, so there is no need to wait.
    let last_moment = to.saturating_sub(TICK);
    if facts.is_deserted(last_moment) {
        return Some(Lapse { from, deadline: last_moment });
    }
    let deadline =
        (from + facts.setup.timeouts.recovery < to).then(|| facts.put_off(from + facts.recovery_allowance(from)))?;
    (deadline < to).then_some(Lapse { from, deadline })
}
