//! Why a dead letter, a forward or a record did not make its message safe.

use std::time::Duration;

use super::{
    case::{Case, causes, last_try, s},
    early::settles_blindly,
};
use crate::{
    judge::{
        broker_loss::gambled_letter,
        trace::{Letter, Message, Settlement},
    },
    model::{Clause, Downstream, NEVER, Time, Weakness, Wire, is_the_brokers_own},
};

causes! {
    "one-replica" on [DurableWrites, StoredFirst, NoLoss] by one_replica, AllReplicas:
        "A write that stands in for a message is not confirmed by every replica",
        "Have every in-sync replica confirm dead letters, forwards and output records.";
    "letter-ids-collide" on [NoLoss, Routed] by ids_collide:
        "Dead letters of different messages share an id",
        "Make a dead letter's id from what only its message has: the stream, the sequence and the timestamp.";
    "letter-not-awaited" on LETTING_GO by letter_not_awaited, AwaitWrite:
        "A message is settled without waiting for its dead letter to be confirmed",
        "Wait for the broker's answer to the dead letter, write it again if that is an error, and only then settle.";
    "goes-on-before-letter" on [PerKey] by goes_on_first, AwaitWrite:
        "The next message of a key is called before the last one's dead letter is confirmed",
        "Wait for the broker's answer to the dead letter, and only then go on.";
    "letter-not-written" on LETTING_GO by letter_not_written:
        "A message that failed for good is settled with no dead letter written",
        "Look for a path that goes on without the write: a failure that is not noticed, an error from the client itself, a full queue, a limit.";
    "letter-keeps-conditions" on STOPPING by keeps_conditions:
        "A dead letter copies the headers that instruct the broker, and is refused for them",
        "Leave the broker's own headers out of the dead letter.";
    "forward-not-awaited" on LETTING_GO by forward_not_awaited, AwaitWrite:
        "A message is settled without waiting for its write to a retry topic to be confirmed",
        "Wait for the broker's answer to that write, write it again if that is an error, and only then settle.";
    "offsets-outside-transaction" on [NotEarly, NoLoss, Progress, Once] by outside_transaction:
        "Offsets are committed outside the transaction that holds their records",
        "Send the offsets to the producer's transaction, and commit none through the consumer.";
    "record-asks-no-answer" on LETTING_GO by blind_record:
        "Records are sent without asking the broker for an answer",
        "Have the broker confirm each record, wait for that, and only then settle.";
    "record-not-awaited" on LETTING_GO by record_not_awaited, AwaitWrite:
        "A message is settled without waiting for its record to be confirmed",
        "Wait for the broker's answer to the record, write it again if that is an error, and only then settle.";
    "store-not-awaited" on LETTING_GO by store_not_awaited:
        "A message is settled without waiting for its write to the store to succeed",
        "Wait for the store's answer, write again if that is an error, and only then settle.";
}

/// By then a client has sent what it had queued.
const LINGER: Duration = Duration::from_secs(1);

fn one_replica(case: &Case) -> Option<String> {
    if case.clause != Clause::DurableWrites {
        let because = "Its dead letter asked for one node only, and that node was lost.";
        return gambled_letter(case.facts, case.message?).then(|| because.to_owned());
    }
    case.wires().find_map(|(at, _, wire)| match wire {
        Wire::Durability { weakness: Some(weakness), .. } if at == case.at => {
            Some(format!("The write asks for acks={}.", u8::from(*weakness != Weakness::Unconfirmed)))
        }
        _ => None,
    })
}

fn ids_collide(case: &Case) -> Option<String> {
    let message = case.message.filter(|message| message.read_back.is_empty())?;
    let letter = message.letters.iter().find(|letter| letter.is_duplicate)?;
    Some(format!("The broker dropped the dead letter of {} as one that it had already.", s(letter.sent)))
}

/// How a write stood when the settlement left, if none was confirmed by then.
fn unconfirmed<'l>(
    case: &Case,
    what: &str,
    writes: impl Iterator<Item = &'l Letter<'l>>,
    sent: Time,
) -> Option<String> {
    let writes: Vec<_> = writes.collect();
    let write = writes.iter().rfind(|write| write.sent < sent).or(writes.first())?;
    let confirmed = writes.iter().filter_map(|write| write.confirmed).min();
    let refused = write.faulted.filter(|_| write.is_refused());
    because(case, what, sent, Fate { sent: write.sent, refused, confirmed })
}

struct Fate {
    sent: Time,
    refused: Option<Time>,
    confirmed: Option<Time>,
}

fn because(case: &Case, what: &str, settled: Time, write: Fate) -> Option<String> {
    let left = format!("The {} left at {}", case.word(), s(settled));
    Some(match (write.refused.filter(|&at| at < settled), write.confirmed) {
        (_, Some(confirmed)) if confirmed < settled => return None,
        (Some(refused), _) => format!("{left}, after the {what} was refused at {}.", s(refused)),
        (None, Some(confirmed)) => format!("{left}, before the {what} was confirmed at {}.", s(confirmed)),
        (None, None) => format!("{left}. The {what}, sent at {}, was never confirmed.", s(write.sent)),
    })
}

/// The message, with its first settlement since it failed for good.
fn settled_after_failure<'a, 'h>(case: &Case<'a, 'h>) -> Option<(&'a Message<'h>, &'a Settlement)> {
    let message = case.message.filter(|message| message.succeeded.is_none() && case.facts.policy.has_destination())?;
    let sent = message.last_settlements().next().filter(|_| !settles_blindly(case))?.0;
    message.failed().filter(|&failed| failed < sent)?;
    Some((message, case.settlement_of(message, sent)?))
}

fn letter_not_awaited(case: &Case) -> Option<String> {
    let (message, settlement) = settled_after_failure(case)?;
    unconfirmed(case, "dead letter", message.letters.iter(), settlement.sent)
}

fn goes_on_first(case: &Case) -> Option<String> {
    let message = case.message?;
    let earlier = case.neighbours(message).iter().find(|other| {
        other.position < message.position
            && other.publication.key == message.publication.key
            && other.is_due_at(case.at)
    })?;
    let (failed, stored) = (earlier.failed().filter(|&at| at < case.at)?, earlier.letter_stored()?);
    Some(format!("That message failed for good at {}, and its dead letter was stored at {}.", s(failed), s(stored)))
}

fn letter_not_written(case: &Case) -> Option<String> {
    let (facts, (message, settlement)) = (case.facts, settled_after_failure(case)?);
    let gone = case.process(settlement.process)?.exited.unwrap_or(NEVER).min(facts.end);
    // A write may wait in the client, behind a fault or another write.
    let mut faults = facts.faults.iter().filter(|fault| fault.span.to > settlement.sent);
    let has_had_time = faults.all(|fault| fault.span.to + LINGER < gone) && settlement.sent + LINGER < gone;
    let others = facts.messages.iter().filter(|other| !other.letters.is_empty()).count();
    (message.letters.is_empty() && message.attempts.last()?.batch.is_none() && has_had_time).then(|| {
        let sent = s(settlement.sent);
        format!(
            "The {} left at {sent}, and no write followed. Other messages with a dead letter: {others}.",
            case.word()
        )
    })
}

fn keeps_conditions(case: &Case) -> Option<String> {
    let message = case.first_due().filter(|message| message.letter_stored().is_none())?;
    let letter = message.letters.iter().rfind(|letter| letter.is_refused())?;
    let mut names = letter.content.headers.iter().map(|(name, _)| name).filter(|name| is_the_brokers_own(name));
    let name = names.find(|name| name.to_ascii_lowercase().contains("expected"))?;
    (!case.facts.is_faulted(letter.sent, letter.sent))
        .then(|| format!("The broker refused the dead letter, which carries the header {name} of its message."))
}

fn forward_not_awaited(case: &Case) -> Option<String> {
    let (message, settlement) = case.settled_early()?;
    let ended = message.attempts.iter().rfind(|attempt| attempt.ended < settlement.sent)?.ended;
    let next = message.attempts.iter().find(|attempt| attempt.started > ended).map_or(NEVER, |next| next.started);
    let writes = message.forwards.iter().map(|forward| &forward.write);
    let writes = writes.filter(|write| (ended..next).contains(&write.sent));
    unconfirmed(case, "write to the retry topic", writes, settlement.sent)
}

fn outside_transaction(case: &Case) -> Option<String> {
    let enlisted = |wanted: u64| {
        case.wires().any(|(_, _, wire)| matches!(wire, Wire::Enlisted { request, .. } if *request == wanted))
    };
    let record = case.wires().find_map(|(_, _, wire)| match wire {
        Wire::OutputSent { request, .. } => Some(*request),
        _ => None,
    })?;
    let (at, commit) = case
        .wires()
        .filter_map(|(at, _, wire)| match wire {
            Wire::SettlementSent { request, .. } => Some((at, *request)),
            _ => None,
        })
        .last()?;
    (enlisted(record) && !enlisted(commit))
        .then(|| format!("The records are part of a transaction, and the commit at {} is not.", s(at)))
}

/// The request, time and blindness of each of the message's records.
fn records<'h>(case: &Case<'_, 'h>, message: &Message) -> Vec<(u64, Time, bool)> {
    let id = message.publication.message;
    let sent = case.wires().filter_map(|(at, _, wire)| match wire {
        Wire::OutputSent { request, messages, blind } if messages.contains(&id) => Some((*request, at, *blind)),
        _ => None,
    });
    sent.filter(|_| case.facts.setup.claims.main() == Downstream::Output).collect()
}

fn blind_record(case: &Case) -> Option<String> {
    let message = case.message.filter(|message| message.settlement_sent.is_some())?;
    let (_, sent, _) = records(case, message).into_iter().find(|(_, _, blind)| *blind)?;
    Some(format!("The record of {} asked for no answer, so nothing could tell the subject of its loss.", s(sent)))
}

fn record_not_awaited(case: &Case) -> Option<String> {
    let (message, settlement) = case.settled_early()?;
    let records = records(case, message);
    let &(own, sent, _) = records.iter().rfind(|(_, sent, _)| *sent < settlement.sent).or(records.first())?;
    let mut refused = None;
    for (at, _, wire) in case.wires() {
        match wire {
            Wire::Enlisted { request, .. } if *request == own => return None,
            Wire::Answered { request, refusal: Some(_), .. } if *request == own => refused = Some(at),
            _ => {}
        }
    }
    because(case, "record", settlement.sent, Fate { sent, refused, confirmed: message.output })
}

fn store_not_awaited(case: &Case) -> Option<String> {
    let (facts, (message, settlement)) = (case.facts, case.settled_early()?);
    let mut faults = facts.faults.iter().filter(|fault| fault.fault.is_on_the_downstream());
    let delivered = message.deliveries.first()?.at;
    let fault = faults.find(|fault| fault.span.overlaps(delivered, settlement.sent))?;
    let is_lost = message.listed.is_none() && last_try(message, NEVER).is_none_or(|one| one.answer.is_none());
    (facts.setup.claims.main() == Downstream::Store && is_lost).then(|| {
        let (word, sent) = (case.word(), s(settlement.sent));
        format!("The {word} left at {sent}, while the fault \"{}\" kept writes from the store.", fault.fault)
    })
}
