//! The `shutdown.drains` clause.

use super::breach::{Findings, seconds};
use crate::{
    judge::{
        cause::Route,
        excuses::IN_TRANSIT,
        facts::Facts,
        trace::{Message, Process},
    },
    model::{NEVER, ProcessId, Signal, Time},
};

pub(super) fn drains(facts: &Facts, findings: &mut Findings) {
    for (id, process) in &facts.processes {
        let Some(told) = process.signalled(Signal::Terminate).filter(|&told| process.dismissed() == Some(told)) else {
            continue;
        };
        let free = facts.released(*id, told);
        let deadline = facts.shutdown_deadline(*id, told);
        let stopped = process.signals.iter().map(|(at, _)| *at).find(|&at| at > told).unwrap_or(NEVER);
        let exited = process.exited.unwrap_or(NEVER);
        let mut faults = facts.faults.iter().filter(|fault| !facts.is_mild(fault));
        if faults.any(|fault| fault.span.overlaps(told, exited.min(deadline))) || process.rejected().is_some() {
            continue;
        }
        if deadline < exited.min(stopped).min(facts.end) {
            let (instance, waited) = (process.instance, seconds(deadline - free));
            findings.report(
                deadline,
                "An instance does not exit after SIGTERM",
                format!("Instance {instance} was still running {waited} after SIGTERM."),
            );
        } else if exited < stopped && (facts.complete || exited + IN_TRANSIT < facts.end) {
            findings.exercised = true;
            for message in left_unsettled(facts, *id, process, told) {
                findings.accuse(
                    facts,
                    message,
                    exited,
                    "An instance shuts down without settling what it handled",
                    "was resolved, but its instance shut down without settling it.",
                );
            }
        }
    }
}

fn left_unsettled<'a>(facts: &'a Facts, id: ProcessId, process: &Process, told: Time) -> Vec<&'a Message<'a>> {
    // A call in flight may be abandoned, so the subject must have had the answer before the signal, or shown it had.
    let next_attempt = process.attempts.last().filter(|_| facts.policy.concurrency() == 1).map(|last| last.from);
    let known = |message: &Message, since: Time| {
        let moved_on = message.succeeded == Some(since) && next_attempt.is_some_and(|next| since < next);
        moved_on || since + IN_TRANSIT + facts.stall(since, told) < told
    };
    let exited = process.exited.unwrap_or(NEVER);
    let settleable = facts.settleable().into_iter().filter(|(message, since)| {
        // The tap may read a process's last bytes after its exit was recorded.
        let settled = message.settlement_sent.is_some_and(|(sent, by)| by == id || sent < exited);
        let own = message.forwards.is_empty() && message.attempts.iter().any(|attempt| attempt.process == id);
        own && !settled && known(message, *since) && is_undisturbed_but_for(message, told, exited)
    });
    settleable.map(|(message, _)| message).collect()
}

fn is_undisturbed_but_for(message: &Message, told: Time, exited: Time) -> bool {
    message.causes.iter().all(|cause| cause.blow.at == told || cause.route == Route::Slowed || cause.at > exited)
}
