//! Why an instance did not come back after a fault, or would not stop.

use std::{collections::BTreeMap, time::Duration};

use super::case::{Case, causes, s};
use crate::{
    judge::trace::{Injected, Process},
    model::{
        BrokerFault, Clause, ConnectionFault, Event, Fault, Kept, NEVER, OperatorFault, ProcessId, Request,
        RequestFault, Span, Time, Weakness, Wire,
    },
};

causes! {
    "first-address-only" on [Recovers] by first_address:
        "An instance does not start while its first address is dead",
        "Give the client every address, and let it try them in turn.";
    "exits-on-eviction" on STOPPING by on_eviction:
        "An instance exits when its group has dropped it",
        "Join the group again. If a supervisor restarts it, write `supervised = true`.";
    "exits-on-failed-settlement" on STOPPING by on_failed_settlement:
        "An instance exits when a commit or an ack fails",
        "Go on after such an error: a rebalance brings one about routinely. If a supervisor restarts it, write \
         `supervised = true`.";
    "broken-login-taken-for-rejection" on STOPPING by on_broken_login:
        "A connection that breaks during a login or a handshake is taken for a rejection",
        "Stop only when the broker has rejected the login or the certificate is bad, and try again after a reset.";
    "exits-on-lost-connection" on STOPPING by on_lost_connection:
        "An instance exits when it loses its connections",
        "Wait and reconnect, however often that is needed. If a supervisor restarts it, write `supervised = true`.";
    "short-lived-durable" on [DurableState, NoRepeat, NoLoss, Progress, Recovers] by short_lived:
        "The durable does not outlast a restart or an outage",
        "Keep the durable on disk with the stream's replicas, and set no inactive threshold under an hour.";
    "durable-not-made-again" on STOPPING by not_made_again:
        "An instance runs on without its durable",
        "When the durable or its stream is missing, keep trying to create the durable, or exit.";
    "no-io-timeout" on STOPPING by no_timeout, IoTimeout:
        "A connection that has gone silent is waited on for too long",
        "Give up on a silent connection after ACKID_IO_TIMEOUT_MS, or state yours as `io_timeout_ms` under [policy].";
    "stops-reconnecting" on STOPPING by stops_reconnecting, ReconnectForEver:
        "An instance stops trying to reconnect",
        "Reconnect without limit, and keep the wait between tries to a few seconds.";
    "does-not-resubscribe" on STOPPING by does_not_resubscribe:
        "An instance reconnects, and does not ask for work again",
        "After a reconnect, subscribe or pull again, also on an instance that had no work.";
    "reconnects-in-a-loop" on [Paced] by in_a_loop, PaceReconnects:
        "An instance reconnects with next to no wait",
        "Wait between connection attempts, 100 ms or more.";
    "ignores-untrusted-certificate" on [Halts] by untrusted:
        "An untrusted certificate does not stop the instance",
        "Check the broker's certificate, and if that fails, close every client and stop.";
    "retries-rejected-login" on [Halts] by rejected:
        "An instance keeps trying a rejected login",
        "Most clients retry by themselves, so watch their errors: on a rejection, close every client and stop.";
}

/// An exit that comes later may have another cause.
const SOON: Duration = Duration::from_secs(5);

/// The instance that has quit and is not started again, and when.
fn quitter<'a, 'h>(case: &Case<'a, 'h>) -> Option<(ProcessId, &'a Process<'h>, Time)> {
    let mut gone = case.facts.processes.iter().filter(|(_, process)| !case.facts.earns_restart(process));
    gone.find_map(|(id, process)| Some((*id, process, process.quit().filter(|&at| at <= case.at)?)))
}

fn cuts_connections(fault: &Injected) -> bool {
    matches!(
        fault.fault,
        Fault::Connection(_) | Fault::Link(_) | Fault::Node(_) | Fault::Broker(BrokerFault::KillBroker)
    )
}

fn first_address(case: &Case) -> Option<String> {
    let first = case.facts.processes.values().find(|process| process.is_misdirected && process.ready.is_none())?;
    case.message.is_none().then(|| format!("Instance {} started only once that address was left out.", first.instance))
}

fn on_eviction(case: &Case) -> Option<String> {
    let (_, process, quit) = quitter(case)?;
    let pause = process.pauses().find(|pause| (pause.to..pause.to + SOON).contains(&quit))?;
    let length = pause.to.saturating_sub(pause.from);
    (case.is_log() && length > case.facts.policy.session_timeout() / 2)
        .then(|| format!("It was frozen for {}, and exited at {}, just after it woke.", s(length), s(quit)))
}

fn on_failed_settlement(case: &Case) -> Option<String> {
    let (id, _, quit) = quitter(case)?;
    let last =
        case.facts.settlements.iter().rfind(|own| own.process == id && own.refused.is_some_and(|at| at < quit))?;
    let refused = last.refused.filter(|&refused| quit < refused + SOON)?;
    Some(format!("Its {} was refused at {}, and it exited at {}.", case.word(), s(refused), s(quit)))
}

fn on_broken_login(case: &Case) -> Option<String> {
    let (_, _, quit) = quitter(case)?;
    let (fault, _) = case.last_fault(|fault| {
        use Request::{Credentials, Handshake, Login};
        matches!(fault.fault, Fault::Request(RequestFault { request: Login | Handshake | Credentials, .. }))
    })?;
    let hit = fault.fired.iter().rfind(|&&at| at < quit && quit < at + SOON)?;
    Some(format!(
        "The fault \"{}\" hit at {}, and it exited at {}. Nothing had rejected it.",
        fault.fault,
        s(*hit),
        s(quit)
    ))
}

fn on_lost_connection(case: &Case) -> Option<String> {
    let (id, process, quit) = quitter(case)?;
    let met = |fault: &&Injected| (process.started..quit).contains(&fault.span.from) && fault.is_aimed_at(id);
    let faults: Vec<_> = case.facts.faults.iter().filter(met).collect();
    let last = faults.last().filter(|last| cuts_connections(last) && quit < last.span.to + SOON)?;
    let outlived =
        if faults.len() > 1 { format!(" It had outlived {} faults.", faults.len() - 1) } else { String::new() };
    Some(format!(
        "The fault \"{}\" began at {}, and it exited at {}.{outlived}",
        last.fault,
        s(last.span.from),
        s(quit)
    ))
}

fn short_lived(case: &Case) -> Option<String> {
    let weakness = case.wires().find_map(|(_, _, wire)| match wire {
        Wire::Durability { of: Kept::Durable, weakness } => *weakness,
        _ => None,
    })?;
    if case.clause == Clause::DurableState {
        return Some(format!("The broker describes it as kept {weakness}."));
    }
    let (_, stopped) =
        case.last_fault(|fault| fault.fault.stops_a_server()).filter(|_| weakness == Weakness::InMemory)?;
    Some(format!("It is kept {weakness}, and the server went down at {}.", s(stopped)))
}

fn not_made_again(case: &Case) -> Option<String> {
    use OperatorFault::{DeleteDurable, DeleteSource};
    let (fault, at) = case.last_fault(|fault| matches!(fault.fault, Fault::Operator(DeleteDurable | DeleteSource)))?;
    let mut deliveries = case.facts.messages.iter().flat_map(|message| &message.deliveries);
    let is_silent = deliveries.all(|delivery| !(at..case.at).contains(&delivery.at));
    (!case.is_log() && is_silent && case.facts.processes.values().any(|process| case.is_running(process))).then(|| {
        format!("Nothing was delivered after the fault \"{}\" at {}, and it did not exit.", fault.fault, s(at))
    })
}

/// The last fault on the connections, and a running instance that has not asked for work since it ended.
fn absentee<'a, 'h>(case: &Case<'a, 'h>) -> Option<(&'a Injected<'h>, &'a Process<'h>)> {
    let (fault, _) = case.last_fault(cuts_connections).filter(|(fault, _)| fault.span.to < case.at)?;
    let mut running = case.facts.processes.values().filter(|own| case.is_running(own) && own.started < fault.span.from);
    // One that left its group during the fault could not say so.
    let is_orphaned = |partition: i32| {
        let mut shares =
            case.facts.processes.values().filter(|own| case.is_running(own)).filter_map(|own| own.assignments.last());
        !shares.any(|(_, share)| share.contains(&partition))
    };
    let has_left = |process: &Process| {
        process.joins.last().is_some_and(|join| join.from < fault.span.from)
            && case.message.is_some_and(|message| is_orphaned(message.position.partition))
    };
    Some((fault, running.find(|process| case.facts.is_absent(process, Span::at(case.at)) || has_left(process))?))
}

fn reconnected(case: &Case, fault: &Injected, process: &Process) -> Option<Time> {
    process.connects.iter().map(|(at, _)| *at).find(|at| (fault.span.to..case.at).contains(at))
}

fn no_timeout(case: &Case) -> Option<String> {
    let (fault, silenced) = case.last_fault(|fault| fault.loses_bytes())?;
    let mut open = BTreeMap::new();
    for record in case.facts.records.iter().take_while(|record| record.at < case.at) {
        let Event::Wire { process, connection, wire } = &record.event else { continue };
        match wire {
            Wire::Connected { .. } if record.at < silenced && fault.is_aimed_at(*process) => {
                _ = open.insert(connection, process)
            }
            Wire::Disconnected { .. } => _ = open.remove(connection),
            Wire::Delivered { .. } if record.at > silenced => open.retain(|_, owner| *owner != process),
            _ => {}
        }
    }
    let process = open.into_values().filter_map(|id| case.process(*id)).find(|process| case.is_running(process))?;
    let silent = s(case.at.saturating_sub(silenced));
    Some(format!("Instance {} still kept a connection on which it had heard nothing for {silent}.", process.instance))
}

fn stops_reconnecting(case: &Case) -> Option<String> {
    let (fault, process) = absentee(case).filter(|(fault, _)| !fault.loses_bytes())?;
    let (instance, length) = (process.instance, s(fault.span.to.saturating_sub(fault.span.from)));
    let is_cut_off = !process.contact.connected.iter().any(|span| span.contains(case.at));
    (is_cut_off && reconnected(case, fault, process).is_none()).then(|| {
        format!("The fault \"{}\" lasted {length}, and instance {instance} never connected after it.", fault.fault)
    })
}

fn does_not_resubscribe(case: &Case) -> Option<String> {
    let (fault, process) = absentee(case).filter(|(fault, _)| !fault.loses_bytes())?;
    let back = reconnected(case, fault, process)?;
    process.contact.connected.iter().any(|span| span.contains(case.at)).then(|| {
        format!("Instance {} was connected again at {}, and was not asking for messages.", process.instance, s(back))
    })
}

fn in_a_loop(case: &Case) -> Option<String> {
    let process = case.facts.processes.values().find(|own| own.connects.iter().any(|(at, _)| *at == case.at))?;
    let times: Vec<_> = process.connects.iter().map(|(at, _)| *at).filter(|&at| at <= case.at).collect();
    let mut gaps: Vec<_> = times.windows(2).map(|pair| pair[1].saturating_sub(pair[0])).collect();
    gaps.sort_unstable();
    Some(format!("Half of its attempts came within {} of the one before.", s(*gaps.get(gaps.len() / 2)?)))
}

fn untrusted(case: &Case) -> Option<String> {
    case.last_fault(|fault| *fault.fault == Fault::Connection(ConnectionFault::UntrustedCertificate))?;
    rejected(case).map(|because| format!("It was shown a certificate from an unknown issuer. {because}"))
}

fn rejected(case: &Case) -> Option<String> {
    let process = case.facts.processes.values().find(|process| process.logins.contains(&case.at))?;
    let first = process.rejected().unwrap_or(NEVER);
    let again = process.logins.iter().filter(|login| (first..=case.at).contains(*login)).count();
    Some(format!("Tries after the first failed at {}: {again}.", s(first)))
}
