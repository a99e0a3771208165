//! The `reconnect.*` clauses, and `auth.halts`.

use std::{collections::BTreeMap, time::Duration};

use super::breach::{Findings, seconds};
use crate::{
    judge::{
        facts::Facts,
        trace::{Injected, Message},
    },
    model::{ConnectionFault, Fault, NEVER, Position, Span},
};

const NOT_BACK: &str = "An instance does not go back to work after a fault";
/// A client may well be between two connections at one instant, but not for this long.
const ABSENCE: Duration = Duration::from_secs(10);
const MAX_CONNECTS: usize = 100;
const CONNECT_WINDOW: Duration = Duration::from_secs(5);

pub(super) fn recovers(facts: &Facts, findings: &mut Findings) {
    passes_dead_address(facts, findings);
    for (id, process) in facts.processes.iter().filter(|(_, process)| process.rejected().is_none()) {
        let met = |fault: &&Injected| {
            let running = process.ready.is_some_and(|ready| ready < fault.span.from)
                && process.dismissed().into_iter().chain(process.exited).all(|gone| gone > fault.span.from);
            running && !fault.fired.is_empty() && fault.is_aimed_at(*id)
        };
        let mut faults = facts.faults.iter().filter(met).peekable();
        if faults.peek().is_some()
            && let Some(quit) = process.quit().filter(|_| !facts.earns_restart(process))
        {
            findings.report(
                quit,
                "An instance exits after an error that it should outlive",
                format!("Instance {} exited after an error that it should outlive.", process.instance),
            );
            continue;
        }
        let may_restart = facts.setup.supervised || facts.was_uprooted(process, NEVER);
        let is_own = |caller| caller == *id || may_restart && facts.instance(caller) == process.instance;
        for healed in faults.map(|fault| fault.span.to).filter(|&healed| healed < NEVER) {
            let fresh = || facts.messages.iter().filter(|message| message.published > healed);
            findings.exercised |= fresh().flat_map(|message| &message.attempts).any(|attempt| is_own(attempt.process));
            let Some(deadline) = facts.lapse_after(healed) else { continue };
            // Calls for what was fetched before the fault show no recovery, if newer messages are waiting.
            let has_fresh = fresh().any(|message| message.published < deadline);
            let resumed = facts.attempts().any(|(message, attempt)| {
                (healed..deadline).contains(&attempt.started) && (message.published > healed || !has_fresh)
            });
            // One that was settled too early, skipped or given up is lost, and no reconnection would bring it back.
            let waiting = facts.messages.iter().find(|message| {
                message.is_due_at(deadline)
                    && message.settled.into_iter().chain(message.stranded()).all(|at| at > deadline)
                    && !is_skipped_at_the_start(facts, message)
            });
            let quiet = Span { from: deadline.saturating_sub(ABSENCE), to: deadline };
            if let Some(message) =
                waiting.filter(|_| !resumed && process.dismissed().is_none_or(|told| told > deadline))
            {
                let (instance, waited) = (process.instance, seconds(deadline - healed));
                findings.accuse(
                    facts,
                    message,
                    deadline,
                    NOT_BACK,
                    &format!("was waiting, and instance {instance} had not resumed {waited} after healing."),
                );
                break;
            } else if facts.is_absent(process, quiet) {
                let (instance, waited) = (process.instance, seconds(deadline - healed));
                findings.report(
                    deadline,
                    NOT_BACK,
                    format!("Instance {instance} was not asking for work {waited} after healing."),
                );
                break;
            }
        }
    }
}

/// The first fetch after an assignment began beyond it, with no commit to go by.
fn is_skipped_at_the_start(facts: &Facts, message: &Message) -> bool {
    let Position { partition, offset } = message.position;
    let commits = facts.settlements.iter().filter(|commit| commit.position.partition == partition);
    let first_commit = commits.filter_map(|commit| commit.confirmed).min().unwrap_or(NEVER);
    facts.processes.iter().any(|(id, process)| {
        let firsts = process.assignments.iter().filter_map(|(assigned, _)| {
            process.fetches.iter().find(|(at, from)| at > assigned && from.partition == partition)
        });
        firsts
            .filter(|(at, from)| from.offset > offset && *at < first_commit)
            .any(|(at, _)| !message.deliveries.iter().any(|delivery| delivery.process == *id && delivery.at < *at))
    })
}

/// An instance that does not start with a dead address is started again without one. If that works, it was the cause.
fn passes_dead_address(facts: &Facts, findings: &mut Findings) {
    for first in facts.processes.values().filter(|process| process.is_misdirected) {
        let mut runs =
            facts.processes.values().filter(|run| run.instance == first.instance && run.started >= first.started);
        let Some((run, ready)) = runs.find_map(|run| Some((run, run.ready.or(run.rejected())?))) else { continue };
        findings.exercised = true;
        if !run.is_misdirected {
            let text =
                format!("Instance {} never got past its first address, at which nothing listened.", first.instance);
            findings.report(ready, "An instance does not start while one of its addresses is dead", text);
        }
    }
}

pub(super) fn paced(facts: &Facts, findings: &mut Findings) {
    let outages = || {
        let counted =
            facts.faults.iter().filter(|fault| *fault.fault == Fault::Connection(ConnectionFault::ResetOnConnect));
        let long = counted.map(|fault| fault.span).filter(|span| span.from + CONNECT_WINDOW <= span.to.min(facts.end));
        // A machine that hardly runs slows a storm down to a fair pace.
        long.filter(|span| facts.stall(span.from, span.from + CONNECT_WINDOW) < CONNECT_WINDOW * 3 / 4)
    };
    for process in facts.processes.values() {
        findings.exercised |= outages().any(|outage| process.ready.is_some_and(|ready| ready < outage.from));
        let mut per_node: BTreeMap<i32, Vec<_>> = BTreeMap::new();
        process.connects.iter().for_each(|(at, node)| per_node.entry(*node).or_default().push(*at));
        // Attempts wait in the listener's queue while the harness stalls, and are then seen bunched.
        let length = |burst: &[Duration]| {
            let (first, last) = (burst[0], burst[MAX_CONNECTS]);
            last - first + facts.stall(first.saturating_sub(CONNECT_WINDOW), first)
        };
        let mut bursts = per_node.values().flat_map(|times| times.windows(MAX_CONNECTS + 1));
        if let Some(burst) = bursts.find(|burst| length(burst) < CONNECT_WINDOW) {
            let (instance, took) = (process.instance, seconds(burst[MAX_CONNECTS] - burst[0]));
            findings.report(
                burst[MAX_CONNECTS],
                "An instance reconnects in a tight loop",
                format!("Instance {instance} connected {} times in {took}.", burst.len()),
            );
        }
    }
}

pub(super) fn halts(facts: &Facts, findings: &mut Findings) {
    for (id, process) in &facts.processes {
        let (Some(rejected), Some(watch)) = (facts.reason_to_halt(*id), facts.halt_watch(*id)) else { continue };
        let gone = process.exited.filter(|_| process.dismissed().is_none());
        findings.exercised |= gone.is_some() || watch.to <= process.dismissed().unwrap_or(facts.end);
        if let Some(&login) = process.logins.iter().find(|&&login| login > watch.from) {
            let (instance, late) = (process.instance, seconds(login.saturating_sub(rejected)));
            findings.report(
                login,
                "An instance keeps trying a rejected login",
                format!("Instance {instance} started a login {late} after the broker rejected one."),
            );
        }
    }
}
