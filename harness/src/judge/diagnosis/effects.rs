//! Why a message left too many rows or records, or too few.

use super::case::{Case, causes, s};
use crate::{
    judge::trace::{Attempt, Message},
    model::{Answer, Downstream, DownstreamFault, Fault, ProcessId, Time, Wire},
};

causes! {
    "second-copy-not-known" on [Once] by second_copy:
        "A message that the producer sent twice is not known by its id",
        "Put the message's own id under the unique key, not its offset or sequence.";
    "no-unique-key" on [Once] by race:
        "Two transactions for one message run side by side, and no unique key stops the second",
        "Put the message's id under a unique key. Looking for the row first is not enough.";
    "inbox-not-with-row" on [Once] by inbox_apart:
        "That a message is handled is not stored together with its row",
        "Put the message's id under a unique key, in the same transaction as the row.";
    "rows-not-durable" on [NoLoss] by not_durable:
        "Rows that were committed do not outlast a crash of the database",
        "Use logged tables, and leave `synchronous_commit` on.";
    "redoes-unknown-commit" on [Once] by redoes:
        "A transaction whose commit got no answer is taken for failed, and done again",
        "After a timeout, repeat the commit itself, or start afresh from the group's committed offsets.";
    "zombie-not-fenced" on [Once] by not_fenced:
        "An instance that has lost its partition can still commit its transaction",
        "Send the offsets with the group's generation, and keep each instance's transactional id across restarts.";
    "record-has-no-steady-id" on [Once] by no_steady_id:
        "A record that is written again is not known as the same one",
        "Give each record a message id made from its source message, or write it in a transaction with the offset.";
    "record-before-row" on [Atomic] by record_first:
        "A record is published before its row is committed",
        "Write the record to an outbox table in the row's transaction, and publish it from there.";
    "relay-waits-for-next-write" on [Atomic] by relay_sleeps:
        "A record that was left behind is published only when another message comes",
        "Read the outbox at each start and on a timer, not only after a write.";
    "relay-misses-late-commit" on [Atomic] by late_commit:
        "The relay misses a row that commits after a later one",
        "Read every outbox row that is still there, not those after the last number seen.";
    "record-not-kept" on [Atomic] by not_kept:
        "Nothing durable holds a row's record until the broker has confirmed it",
        "Write the record to an outbox table in the row's transaction, and delete it only after the confirmation.";
}

/// The first two writes that left a row.
fn two_rows<'a, 'h>(case: &Case<'a, 'h>) -> Option<(&'a Message<'h>, &'a Attempt<'h>, &'a Attempt<'h>)> {
    let message = case.message.filter(|own| case.facts.effects_of(own, Downstream::Postgres) > Some(1))?;
    let mut committed = message.attempts.iter().filter(|attempt| attempt.is(Answer::Ok));
    Some((message, committed.next()?, committed.next()?))
}

fn second_copy(case: &Case) -> Option<String> {
    let (message, ..) = two_rows(case)?;
    (message.has_twin && message.deliveries.len() == 1).then(|| "Each of its two copies left a row.".to_owned())
}

fn race(case: &Case) -> Option<String> {
    let (_, first, second) = two_rows(case).filter(|(_, first, second)| second.started < first.ended)?;
    Some(format!(
        "One ran from {} to {}, and the other began at {}.",
        s(first.started),
        s(first.ended),
        s(second.started)
    ))
}

fn inbox_apart(case: &Case) -> Option<String> {
    let (_, first, second) = two_rows(case)?;
    Some(format!(
        "Its row was committed at {}. It was tried again at {}, and left another.",
        s(first.ended),
        s(second.started)
    ))
}

fn not_durable(case: &Case) -> Option<String> {
    let message = case.message.filter(|own| case.facts.effects_of(own, Downstream::Postgres) == Some(0))?;
    let (_, killed) = case.last_fault(|own| *own.fault == Fault::Downstream(DownstreamFault::Kill))?;
    let committed = message.succeeded.filter(|&at| at < killed)?;
    Some(format!("Its row was committed at {}, and the database was killed at {}.", s(committed), s(killed)))
}

/// When each of its records was sent, if it has more than one and no more than one row.
fn records(case: &Case) -> Option<Vec<(Time, ProcessId)>> {
    let message = case.message.filter(|own| case.facts.effects_of(own, Downstream::Postgres) <= Some(1))?;
    let sent = case.wires().filter_map(|(at, by, wire)| match wire {
        Wire::OutputSent { messages, .. } if messages.contains(&message.publication.message) => Some((at, by)),
        _ => None,
    });
    Some(sent.collect::<Vec<_>>()).filter(|sent| sent.len() > 1)
}

fn has_transactions(case: &Case) -> bool {
    case.wires().any(|(_, _, wire)| matches!(wire, Wire::Enlisted { .. }))
}

fn redoes(case: &Case) -> Option<String> {
    let records = records(case)?;
    let [(first, by), (second, _), ..] = records[..] else { return None };
    let within = || case.wires().filter(|(at, own, _)| *own == by && (first..second).contains(at));
    let (sent, ending) = within().find_map(|(at, _, wire)| match wire {
        Wire::TransactionEnding { request, commits: true, .. } => Some((at, *request)),
        _ => None,
    })?;
    within().any(|(_, _, wire)| *wire == Wire::Tampered { request: ending }).then(|| {
        format!("The answer to the commit of {} was lost, and the record was sent again at {}.", s(sent), s(second))
    })
}

fn not_fenced(case: &Case) -> Option<String> {
    let records = records(case).filter(|_| has_transactions(case))?;
    let was_frozen = |id: &ProcessId| case.process(*id).is_some_and(|own| own.pauses().next().is_some());
    let frozen = records.iter().map(|(_, by)| *by).find(was_frozen)?;
    let instance = case.facts.instance(frozen);
    records
        .iter()
        .any(|(_, by)| *by != frozen)
        .then(|| format!("Instance {instance} was frozen, another took the message over, and both committed."))
}

fn no_steady_id(case: &Case) -> Option<String> {
    let records = records(case).filter(|_| !has_transactions(case))?;
    Some(format!("The record was sent at {} and at {}, and the broker stored both.", s(records[0].0), s(records[1].0)))
}

fn record_first(case: &Case) -> Option<String> {
    let message = case.message.filter(|message| message.succeeded.is_none())?;
    Some(format!("The record was stored at {}, and no row was ever committed.", s(message.output?)))
}

fn relay_sleeps(case: &Case) -> Option<String> {
    let message = case.message?;
    let (row, record, due) = (message.succeeded?, message.output?, case.facts.record_deadline(message)?);
    let next = case.facts.messages.iter().filter_map(|other| other.succeeded).find(|at| (due..record).contains(at))?;
    Some(format!(
        "The row was committed at {}. Its record came at {}, after the next row at {}.",
        s(row),
        s(record),
        s(next)
    ))
}

fn late_commit(case: &Case) -> Option<String> {
    let message = case
        .message
        .filter(|own| own.output.is_none() && case.facts.faults.is_empty() && case.facts.blows.is_empty())?;
    let own = message.attempts.iter().find(|attempt| attempt.is(Answer::Ok))?;
    let is_between = |other: &&Message| other.output.is_some_and(|at| (own.started..own.ended).contains(&at));
    let other = case.facts.label(case.facts.messages.iter().find(is_between)?);
    Some(format!(
        "Its transaction was open from {} to {}, and the record of {other} went out meanwhile.",
        s(own.started),
        s(own.ended)
    ))
}

fn not_kept(case: &Case) -> Option<String> {
    let message = case.message.filter(|message| message.output.is_none())?;
    let own = message.attempts.iter().find(|attempt| attempt.is(Answer::Ok))?;
    let blow = case.facts.blows.iter().find(|blow| blow.at > own.started)?;
    Some(format!(
        "The row was committed at {}, a fault or a kill came at {}, and no record followed.",
        s(own.ended),
        s(blow.at)
    ))
}
