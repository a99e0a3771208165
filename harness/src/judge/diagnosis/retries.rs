//! Why a failing message got too few calls or too many, or got them at the wrong time.

use std::{collections::BTreeSet, time::Duration};

use super::{
    case::{Case, causes, last_try, s},
    early::{broken_within, settles_blindly},
};
use crate::{
    judge::{
        clauses::{Retry, retries},
        trace::{Attempt, Message},
    },
    model::{Answer, NEVER, Time, Wire},
};

causes! {
    "passes-over-used-up" on LETTING_GO by passes_over:
        "After a message's last attempt the consumer goes on, and commits past it",
        "Seek back to that message or stop its partition, also before the first commit. Or give it a dead letter. \
         If dropping it is meant, write `mode = \"loose\"` under [policy].";
    "letter-per-failure" on [Routed] by letter_per_failure:
        "A dead letter is written after a failure that still has attempts left",
        "Write it once, when the failure is permanent or the last attempt has failed.";
    "count-shared" on LETTING_GO by count_shared:
        "Messages share one count of failures",
        "Count the attempts of each message by itself.";
    "failure-taken-for-final" on LETTING_GO by taken_for_final:
        "A message is given up after a failure that calls for another try",
        "Settle only after a success or a permanent error. Check that this error is seen, counts as retryable, and \
         leads to a real second try.";
    "no-cap-of-ten" on [Attempts] by no_cap:
        "More than 10 calls are made in a row",
        "Make at most 10 calls in a row, whatever is configured.";
    "first-call-not-counted" on [Attempts] by one_too_many:
        "One call is left out of the count of attempts",
        "Count the first call as an attempt too, and carry the count wherever the message goes.";
    "count-starts-again" on [Attempts] by starts_again:
        "The count of a message's attempts starts again, or is not kept",
        "Keep a count for each message, which neither another error nor another message's success resets.";
    "retries-by-seeking" on [InProcess] by by_seeking:
        "A retry seeks back and fetches the message again",
        "Retry from memory. If seeking is meant, list retry.in-process under `unsupported`.";
    "backoff-does-not-grow" on [Backoff] by does_not_grow:
        "The wait between attempts does not grow",
        "Multiply it by the factor after each failure. If a flat wait is meant, write `backoff_factor = 1` under [policy].";
    "backoff-has-no-ceiling" on [Backoff] by no_ceiling:
        "The wait between attempts grows past its ceiling",
        "Cap each wait at the maximum, or state your own as `backoff_max_ms` under [policy].";
    "own-backoff" on [Backoff] by own_backoff:
        "The waits between attempts are not those of the policy",
        "Follow the policy's, or state yours as `backoff_ms`, `backoff_factor` and `backoff_max_ms` under [policy].";
    "no-jitter" on [Jitter] by no_jitter:
        "The waits between attempts are not spread",
        "Draw a random factor for each wait, below as well as above 1. If none is meant, write `jitter = 0` under [policy].";
    "naks-at-once" on [AckWait] by naks_at_once:
        "A failed message gets a nak, though no back-off is set",
        "Leave it unanswered until AckWait brings it back, or state your delay as `backoff_ms` under [policy].";
    "own-ack-wait" on [AckWait] by own_ack_wait:
        "The durable has another AckWait than the policy",
        "Take AckWait from ACKID_ACK_WAIT_MS, or state yours as `ack_wait_ms` under [policy].";
    "own-max-deliver" on [MaxDeliver, Attempts] by own_max_deliver:
        "The durable has another MaxDeliver than the policy",
        "Take MaxDeliver from ACKID_ATTEMPTS, or state yours as `attempts` under [policy].";
    "no-rescue" on [Stranded] by no_rescue:
        "No running instance acts when the broker gives a message up",
        "Have every instance listen for the MAX_DELIVERIES advisory, and dead-letter what it names.";
}

fn passes_over(case: &Case) -> Option<String> {
    let message = case.message?;
    let (owed, (sent, by)) = (message.owed()?, message.settlement_sent?);
    case.moved_on(message, by).filter(|_| owed.contains(sent))?;
    Some(format!(
        "Its last attempt failed at {}. It was not fetched again before the commit at {}.",
        s(owed.from),
        s(sent)
    ))
}

fn letter_per_failure(case: &Case) -> Option<String> {
    let message = case.message.filter(|message| message.causes.is_empty())?;
    let sent = message.letters.first()?.sent;
    let failed = last_try(message, sent).filter(|attempt| attempt.is(Answer::Retryable))?;
    let next = message.attempts.iter().find(|attempt| attempt.started > sent)?;
    message.failed().is_none_or(|at| at > sent).then(|| {
        format!(
            "A call failed at {}, a dead letter followed, and the next call began at {}.",
            s(failed.ended),
            s(next.started)
        )
    })
}

/// When the subject let it go with attempts left, and the last of those that it had.
fn given_up<'m, 'h>(message: &'m Message<'h>) -> Option<(Time, &'m Attempt<'h>)> {
    let lettered = message.letters.first().map(|letter| letter.sent);
    let at = lettered.into_iter().chain(message.settlement_sent.map(|(sent, _)| sent)).min()?;
    let is_open = message.succeeded.or(message.failed()).is_none() && message.forwards.is_empty();
    Some((at, last_try(message, NEVER).filter(|last| is_open && last.started < at)?))
}

fn count_shared(case: &Case) -> Option<String> {
    let (facts, message) = (case.facts, case.message?);
    let (at, last) = given_up(message).filter(|(_, last)| last.is(Answer::Retryable) && last.status.is_none())?;
    let is_failure = |attempt: &&Attempt| attempt.is(Answer::Retryable) && attempt.process == last.process;
    let all = facts.attempts().map(|(_, attempt)| attempt).filter(is_failure).filter(|one| one.ended < at).count();
    let own = message.attempts.len();
    // A fixed number of calls for each message is only another limit.
    let is_uneven = facts
        .messages
        .iter()
        .any(|other| other.attempts.len() > own || given_up(other).is_some() && other.attempts.len() < own);
    (all >= facts.limit && all > own && is_uneven && message.causes.is_empty())
        .then(|| format!("It was given up after {own} of its {} calls, when {all} had failed in all.", facts.limit))
}

fn taken_for_final(case: &Case) -> Option<String> {
    let message = case.message?;
    let (at, last) = given_up(message)?;
    let failure = match last.error {
        Some(error) => format!("Its transaction failed ({error})"),
        None if last.is(Answer::Retryable) && last.ended < at => {
            format!("Call {} of {} failed{}", message.attempts.len(), case.facts.limit, last.status_remark())
        }
        None => format!("The fault \"{}\" broke its call", broken_within(case, last.started, at)?),
    };
    let is_wanted_back = message.naks.iter().any(|&nak| nak > last.started);
    let was_redelivered = message.deliveries_by(at) > message.deliveries_by(last.started);
    // A retry may have been waiting when its partition was taken away.
    let due = last.ended + case.facts.policy.gap(case.facts.limit as u32) * 2;
    let is_hidden = is_wanted_back || was_redelivered || case.rebalanced(last.process, last.started, due);
    case.moved_on(message, last.process).filter(|_| !is_hidden && !settles_blindly(case))?;
    Some(format!("{failure}. It was let go at {}, and no other call followed.", s(at)))
}

/// The most calls that it got before it was fetched again, or in all if the subject does not seek.
fn longest_round(case: &Case) -> Option<usize> {
    let message = case.message.filter(|message| message.causes.is_empty())?;
    let round = |attempt: &Attempt| message.is_owed_when_used_up.then(|| message.deliveries_by(attempt.started));
    let rounds = message.attempts.chunk_by(|left, right| round(left) == round(right));
    let has_own_limit = case.facts.timers.durable.is_some_and(|own| own.max_deliver != Some(case.facts.limit));
    rounds
        .map(<[_]>::len)
        .max()
        .filter(|&calls| calls > case.facts.limit && (!has_own_limit || case.facts.has_retry_topics()))
}

fn no_cap(case: &Case) -> Option<String> {
    let (calls, configured) = (longest_round(case)?, case.facts.policy.attempts?);
    (configured > case.facts.limit as u64)
        .then(|| format!("It got {calls} calls in a row, with {configured} configured."))
}

fn one_too_many(case: &Case) -> Option<String> {
    let (calls, message) = (longest_round(case)?, case.message?);
    let within = message.attempts.first()?.ended..case.at;
    let is_alone = case.facts.messages.iter().all(|other| other.succeeded.is_none_or(|at| !within.contains(&at)));
    (calls == case.facts.limit + 1 && (is_alone || !message.forwards.is_empty()))
        .then(|| format!("It got {calls} calls, exactly one over its limit."))
}

fn starts_again(case: &Case) -> Option<String> {
    let calls = longest_round(case).filter(|&calls| calls > case.facts.limit + 1)?;
    Some(format!("It got {calls} calls in a row, with a limit of {}.", case.facts.limit))
}

fn by_seeking(case: &Case) -> Option<String> {
    let message = case.message?;
    let failed =
        last_try(message, case.at).filter(|failed| !case.rebalanced(failed.process, failed.started, case.at))?;
    message.attempts.iter().all(|attempt| attempt.process == failed.process).then_some(())?;
    Some(format!("A call failed at {}, and a fetch from its offset followed at {}.", s(failed.ended), s(case.at)))
}

/// Each gap of the message, with the nominal one.
fn gaps(case: &Case) -> Option<(Vec<(Duration, Duration)>, String)> {
    let position = case.message?.position;
    let own = retries(case.facts).filter(|retry| retry.message.position == position).take(case.facts.limit);
    let gaps: Vec<_> = own.map(|retry| (retry.gap(), case.facts.policy.gap(retry.number))).collect();
    let list =
        |pick: fn(&(Duration, Duration)) -> Duration| gaps.iter().map(pick).map(s).collect::<Vec<_>>().join(", ");
    let because = format!("It waited {}, where the policy has {}.", list(|gap| gap.0), list(|gap| gap.1));
    Some((gaps, because))
}

fn does_not_grow(case: &Case) -> Option<String> {
    let (gaps, because) = gaps(case)?;
    let (&(first, due_first), &(last, due_last)) = (gaps.first()?, gaps.last()?);
    (due_last >= due_first * 2 && last < first * 3 / 2 && last < due_last).then_some(because)
}

fn no_ceiling(case: &Case) -> Option<String> {
    let ((gaps, because), policy) = (gaps(case)?, &case.facts.policy);
    let ceiling = Duration::from_millis(policy.backoff_max_ms?);
    let [.., (before, _), (last, due)] = gaps[..] else { return None };
    let mut below = gaps.iter().filter(|(_, due)| *due < ceiling);
    let began_well = below.all(|(gap, due)| *gap >= *due / 2 && *gap < ceiling);
    (due == ceiling && last > ceiling * 3 / 2 && last > before * 3 / 2 && began_well).then_some(because)
}

fn own_backoff(case: &Case) -> Option<String> {
    // A retry that has to be fetched first is late for that reason.
    let is_from_memory = !case.is_log() || case.message?.deliveries_by(case.at) == 1;
    gaps(case).filter(|_| is_from_memory).map(|(_, because)| because)
}

fn no_jitter(case: &Case) -> Option<String> {
    let policy = &case.facts.policy;
    let numbers: BTreeSet<_> = retries(case.facts).map(|retry| retry.number).collect();
    let ranges = numbers.into_iter().take(3).filter_map(|number| {
        let gaps: Vec<_> =
            retries(case.facts).filter(|retry| retry.number == number).map(|own| Retry::gap(&own)).collect();
        let [low, high] = [-1.0, 1.0].map(|side: f64| s(policy.gap(number).mul_f64(1.0 + side * policy.jitter())));
        let (count, least, most) = (gaps.len(), s(*gaps.iter().min()?), s(*gaps.iter().max()?));
        Some(format!(
            "After failure {number}, {count} waits took {least} to {most}, where {low} to {high} is asked for."
        ))
    });
    Some(ranges.collect::<Vec<_>>().join(" "))
}

fn naks_at_once(case: &Case) -> Option<String> {
    case.wires().find_map(|(at, _, wire)| match wire {
        Wire::Nak { delay_ms, .. } if at == case.at => {
            Some(format!("The nak at {} has a delay of {delay_ms} ms.", s(at)))
        }
        _ => None,
    })
}

fn own_ack_wait(case: &Case) -> Option<String> {
    let durable = case.facts.timers.durable.filter(|durable| durable.described == case.at)?;
    Some(format!("The broker describes it with an AckWait of {} ms.", durable.ack_wait_ms))
}

fn own_max_deliver(case: &Case) -> Option<String> {
    let durable = case.facts.timers.durable.filter(|_| !case.facts.has_retry_topics())?;
    let own = durable.max_deliver.map_or("no limit".to_owned(), |own| format!("a limit of {own}"));
    (durable.max_deliver != Some(case.facts.limit)).then(|| format!("The broker describes it with {own}."))
}

fn no_rescue(case: &Case) -> Option<String> {
    let message = case.message.filter(|message| message.letters.is_empty())?;
    Some(format!("Its last delivery was lost at {}, and no dead letter was sent.", s(message.stranded()?)))
}
