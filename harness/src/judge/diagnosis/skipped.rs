//! Why a message got no call, while the consumer went on with others.

use std::{collections::BTreeSet, time::Duration};

use super::case::{Case, causes, last_try, s, tries};
use crate::{
    judge::trace::{Attempt, Message},
    model::{Answer, Downstream, NEVER, Time, Wire},
};

causes! {
    "odd-message" on PASSING_OVER by odd_message:
        "The consumer cannot get past a message of an unusual but legal form",
        "Handle it like any other. Assume nothing of a message's body, key, headers or timestamp.";
    "source-not-read" on STOPPING by source_not_read:
        "One source is not read, while the others are",
        "Subscribe to every source, also after an error, and let none wait for another.";
    "starts-at-the-end" on PASSING_OVER by starts_at_the_end, StartAtEarliest:
        "With no position to go by, the consumer starts at the end and skips what is there",
        "Start from the earliest message. To start at the end once, store that position at once and keep it.";
    "gives-up-whole-batch" on LETTING_GO by whole_batch:
        "A good message is given up with its batch",
        "When a batch fails, split it, and give up only on a message that fails alone.";
    "no-rewind-after-abort" on PASSING_OVER by no_rewind:
        "After a transaction is aborted, the consumer reads on from where it was",
        "After an abort, seek back to the last committed offsets.";
    "drops-fetched" on LETTING_GO by drops_fetched:
        "Messages that were fetched are thrown away, and not fetched again",
        "Whenever a buffer is emptied or full, seek back to the first message that it does not keep.";
    "skips-redelivery" on LETTING_GO by skips_redelivery:
        "A message that comes again is taken for handled, though its first call did not succeed",
        "Mark a message as handled only together with its effect, as in the same transaction. A redelivery proves nothing.";
    "settles-without-call" on LETTING_GO by without_call:
        "Some messages are settled with no call at all",
        "Look for a path that settles and returns early, as for a message that seems stale or seen before.";
}

/// No scenario has a backlog this long unless it is there to fill a buffer.
const FULL_BUFFER: usize = 1000;
/// An instance that has made no call for this long has none waiting.
const IDLE: Duration = Duration::from_secs(3);

fn forms<'h>(message: &Message<'h>) -> impl Iterator<Item = &'h str> + use<'h> {
    message.publication.oddity.iter().flat_map(|oddity| oddity.split(" and "))
}

fn odd_message(case: &Case) -> Option<String> {
    let (facts, message) = (case.facts, case.message?);
    let log = case.neighbours(message);
    let is_suspect = |own: &&Message| {
        let is_handled_elsewhere = |form: &str| facts.attempts().any(|(other, _)| forms(other).any(|own| own == form));
        let is_odd = forms(own).any(|form| !is_handled_elsewhere(form)) || own.publication.undecodable;
        is_odd && !own.deliveries.is_empty() && tries(own).next().is_none() && own.letters.is_empty()
    };
    let first = log.iter().find(is_suspect)?;
    let goes_on = |past: &Message| case.moved_on(past, past.deliveries[0].process).is_some();
    let is_alone = |own: &&Message| goes_on(own) && log.iter().any(|other| other.settled.is_some());
    let earlier_are_done = log.iter().take_while(|own| own.position < first.position).all(|own| own.resolved.is_some());
    let has_quit = facts.processes.values().any(|process| process.quit().is_some());
    let (culprit, what) = match Some(message).filter(is_suspect).filter(is_alone) {
        Some(own) => (own, "got no call, while the messages after it did"),
        None if !goes_on(first) && (earlier_are_done || has_quit) => (first, "got no call, and nor did any after it"),
        None => return None,
    };
    let is_calm = !case.follows_a_fault()
        && facts.processes.values().all(|own| own.signals.is_empty())
        && facts.attempts().all(|(_, attempt)| !attempt.is(Answer::Retryable));
    let form = if culprit.publication.oddity.is_some() { "" } else { ", whose body is empty or cannot be decoded," };
    is_calm.then(|| format!("{}{form} {what}.", facts.label(culprit)))
}

fn source_not_read(case: &Case) -> Option<String> {
    let (facts, message) = (case.facts, case.first_due()?);
    let handled_since = |since: Time| facts.messages.iter().filter(move |own| own.succeeded > Some(since));
    if let Some(forward) = message.forwards.last() {
        let (stored, name) = (forward.write.confirmed?, facts.setup.inputs.name(forward.position?.partition));
        let is_stuck = message.attempts.iter().all(|attempt| attempt.started < forward.write.sent)
            && handled_since(case.at).any(|own| own.forwards.is_empty());
        return (is_stuck && case.follows_a_fault())
            .then(|| format!("Nothing from {name} was handled after {}, while other sources went on.", s(stored)));
    }
    let feed = message.publication.feed.as_deref().filter(|_| message.settlement_sent.is_none())?;
    let others = handled_since(message.published)
        .filter(|own| own.publication.feed != message.publication.feed || own.published > message.published);
    let feeds: BTreeSet<_> = others.filter_map(|own| own.publication.feed.as_deref()).collect();
    (!feeds.is_empty() && !feeds.contains(feed) && tries(message).next().is_none()).then(|| {
        format!("Nothing from {feed} was handled after {}, while other sources went on.", s(message.published))
    })
}

fn starts_at_the_end(case: &Case) -> Option<String> {
    let message = case.message.filter(|message| message.deliveries.is_empty())?;
    let log = case.neighbours(message);
    case.facts.processes.iter().find_map(|(id, process)| {
        let deliveries = log.iter().flat_map(|own| own.deliveries.iter().map(move |delivery| (delivery, own.position)));
        let first =
            deliveries.filter(|(delivery, _)| delivery.process == *id).map(|(one, place)| (one.at, place)).min();
        let (began, place) = if case.is_log() {
            let fetches = process.fetches.iter().filter(|(_, from)| from.partition == message.position.partition);
            *fetches.take_while(|(at, _)| first.is_none_or(|(first, _)| *at < first)).last()?
        } else {
            (process.ready?, first?.1)
        };
        let was_there = message.published < began && message.settlement_sent.is_none_or(|(sent, _)| sent > began);
        (was_there && place > message.position && message.stranding.is_none()).then(|| {
            let place = case.facts.rules.place(case.facts, place);
            format!("Instance {} began at {place}, though no {} had come that far.", process.instance, case.word())
        })
    })
}

fn whole_batch(case: &Case) -> Option<String> {
    let batch = case.message?.attempts.last().map(|attempt| attempt.batch);
    let is_good = |own: &&Message| {
        own.attempts.is_empty()
            && own
                .collateral
                .last()
                .is_some_and(|last| batch.is_none_or(|batch| batch.is_some() && last.batch == batch))
    };
    let message =
        case.message.into_iter().chain(case.facts.messages.iter().filter(|_| batch.is_some())).find(is_good)?;
    // A transaction ends at its first failure, so the rest of its batch leaves no trace.
    let has_fellows = |failed: &Attempt| {
        let mut waiting = case.neighbours(message).iter().filter(|own| own.deliveries_by(failed.started) > 0);
        waiting.any(|own| tries(own).next().is_none() && own.gone.is_none() && own.settled.is_some())
    };
    let failed = message.collateral.last().filter(|failed| failed.batch.is_some() || has_fellows(failed))?;
    case.moved_on(message, failed.process)?;
    let lettered = message.letters.first().map(|letter| (letter.sent, "dead-lettered"));
    let (at, what) = lettered.or(message.settlement_sent.map(|(sent, _)| (sent, "settled")))?;
    let over = failed.error.map_or("over another message".to_owned(), |error| format!("with {error}"));
    let is_refused_commit = failed.error.is_some() && case.follows_a_fault();
    (failed.ended < at && !is_refused_commit).then(|| {
        format!(
            "The batch of {} failed {over}. It was {what} at {}, and never tried alone.",
            case.facts.label(message),
            s(at)
        )
    })
}

fn no_rewind(case: &Case) -> Option<String> {
    let message = case.message.filter(|message| message.succeeded.is_none())?;
    let (attempt, delivered) = (message.attempts.last()?, message.deliveries.last()?.at);
    let mut endings = case.wires().filter(|(at, by, _)| *by == attempt.process && *at > attempt.started);
    let (aborted, commits) = endings.find_map(|(at, _, wire)| match wire {
        Wire::TransactionEnding { commits, .. } => Some((at, *commits)),
        _ => None,
    })?;
    (!commits && delivered < aborted && case.moved_on(message, attempt.process).is_some())
        .then(|| format!("Its transaction was aborted at {}, and it was not fetched again.", s(aborted)))
}

fn drops_fetched(case: &Case) -> Option<String> {
    let (facts, message) = (case.facts, case.message.filter(|_| case.is_log())?);
    let delivery = message.deliveries.last().filter(|_| message.failed().is_none() && message.succeeded.is_none())?;
    let (holder, tried) = (delivery.process, last_try(message, NEVER).filter(|one| one.started > delivery.at));
    // A second try on a database may end before it reaches the table.
    let may_have_retried = tried.is_some() && facts.setup.claims.has(Downstream::Postgres);
    let moved_on = case.moved_on(message, holder).filter(|_| !may_have_retried)?;
    let within = tried.map_or(delivery.at, |tried| tried.started)..moved_on;
    let is_settled_before = |at: Time| message.settlement_sent.is_some_and(|(sent, _)| sent < at);
    let mut assignments = case.process(holder)?.assignments.iter().map(|(at, _)| *at);
    let rebalance = assignments.find(|at| within.contains(at)).map(|at| (at, "a rebalance".to_owned()));
    let is_untried = tried.is_none_or(|tried| tried.is(Answer::Abandoned));
    let retry = facts.attempts().filter(|(other, _)| is_untried && other.position != message.position).find_map(
        |(other, attempt)| {
            let is_near = attempt.process == holder && (delivery.at..moved_on).contains(&attempt.ended);
            (is_near && attempt.is(Answer::Retryable))
                .then(|| (attempt.ended, format!("a failure of {}", facts.label(other))))
        },
    );
    let waiting = |own: &&Message| own.position < message.position && own.resolved > Some(delivery.at);
    let ahead = case.neighbours(message).iter().filter(waiting).count();
    let full = (is_untried && ahead >= FULL_BUFFER).then(|| (delivery.at, format!("{ahead} others were waiting")));
    let (at, trigger) = rebalance.or(retry).or(full).filter(|(at, _)| !is_settled_before(*at))?;
    Some(format!(
        "It was fetched at {}. At {}, {trigger}. Then only later messages were called.",
        s(delivery.at),
        s(at)
    ))
}

fn skips_redelivery(case: &Case) -> Option<String> {
    let (message, settlement) = case.settled_early()?;
    let tried = last_try(message, NEVER).filter(|_| message.failed().is_none())?;
    let mut deliveries = message.deliveries.iter().filter(|delivery| delivery.process == settlement.process);
    let again = deliveries.find(|delivery| (tried.started..settlement.sent).contains(&delivery.at))?;
    let is_called_again =
        |other: &Message| tries(other).any(|one| one.is(Answer::Ok) && other.deliveries_by(one.started) > 1);
    // With an inbox, a message that had not been tried is called however often it has come.
    let calls_others_again = case.facts.messages.iter().any(|other| tries(other).count() > 1 && is_called_again(other));
    case.moved_on(message, settlement.process).filter(|_| !calls_others_again)?;
    Some(format!(
        "Its call of {} did not succeed. It came again at {}, and got no other.",
        s(tried.started),
        s(again.at)
    ))
}

fn without_call(case: &Case) -> Option<String> {
    let (facts, (message, settlement)) =
        (case.facts, case.settled_early().filter(|(own, _)| tries(own).next().is_none())?);
    let delivered = message.deliveries.iter().find(|delivery| delivery.process == settlement.process)?.at;
    let process = case.process(settlement.process)?;
    let mut calls = facts.messages.iter().flat_map(tries).filter(|call| call.process == settlement.process);
    let has_failed_unseen = case.last_fault(|fault| fault.fault.is_on_the_downstream()).is_some()
        || facts.setup.claims.has(Downstream::Postgres)
            && calls.any(|call| !call.is(Answer::Ok) && (delivered..settlement.sent).contains(&call.started));
    let last_busy = process.attempts.iter().map(|call| call.to.max(settlement.sent)).max()?;
    let has_had_time = last_busy + IDLE < process.exited.unwrap_or(facts.end);
    let is_passed = has_had_time || case.moved_on(message, settlement.process).is_some();
    (is_passed && !has_failed_unseen && !message.publication.undecodable).then(|| {
        format!("It was settled {} after its delivery, and never called.", s(settlement.sent.saturating_sub(delivered)))
    })
}
