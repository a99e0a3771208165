//! The `retry.*` clauses.

use std::time::Duration;

use super::{
    breach::{Findings, TIMER_GRAIN, seconds},
    delivery::unexcused_repeat,
};
use crate::{
    judge::{
        facts::Facts,
        trace::{Attempt, Message},
    },
    model::{Answer, Time},
};

const LATE_ALLOWANCE: Duration = Duration::from_millis(500);
/// A gap this much too long, which only stalls excuse, leaves the upper bound untested.
const HIDDEN_BY_STALLS: Duration = Duration::from_secs(1);
const JITTER_SAMPLE: usize = 40;
/// An even spread makes 15 of 40 gaps short, so fewer than 4 happens by chance once in 30,000 runs.
const SHORT_GAPS: usize = 4;
const EXPECTED_SHORT_GAPS: f64 = 15.0;
/// Below this, the noise of a call hides the spread.
const SMALLEST_SPREAD: Duration = Duration::from_millis(20);

pub(super) fn permanent_once(facts: &Facts, findings: &mut Findings) {
    for message in &facts.messages {
        let permanent =
            message.attempts.iter().find(|attempt| attempt.is(Answer::Permanent) && attempt.batch.is_none());
        findings.exercised |= permanent.is_some_and(|attempt| message.is_undisturbed_at(attempt.ended));
        if let Some((at, excuse)) = unexcused_repeat(message, Answer::Permanent) {
            findings.accuse(
                facts,
                message,
                at,
                "A permanent failure is tried again",
                &format!(
                    "was called again after a permanent failure{}, {excuse}.",
                    permanent.map(Attempt::status_remark).unwrap_or_default()
                ),
            );
        }
    }
}

pub(super) fn attempts(facts: &Facts, findings: &mut Findings) {
    let limit = facts.limit;
    for message in &facts.messages {
        let failures = message.attempts.iter().take_while(|attempt| attempt.may_be_retried()).count();
        let last_allowed = message.attempts[..failures].iter().filter(|attempt| attempt.batch.is_none()).nth(limit - 1);
        findings.exercised |= last_allowed.is_some_and(|attempt| message.is_undisturbed_at(attempt.ended));
        let returns = |at| if message.is_owed_when_used_up { message.deliveries_by(at) } else { 0 };
        let rounds = |at| returns(at).max(1 + message.excuses_by(at));
        let mut attempts =
            message.attempts.iter().take(failures + 1).filter(|attempt| attempt.batch.is_none()).enumerate();
        if let Some((index, attempt)) = attempts.find(|(index, attempt)| *index >= limit * rounds(attempt.started)) {
            findings.accuse(
                facts,
                message,
                attempt.started,
                "A failing message gets too many calls",
                &format!("got call {}, with a limit of {limit}.", index + 1),
            );
        }
        if failures > 0
            && failures + message.collateral.len() < limit
            && failures == message.attempts.len()
            && message.stranded().is_none()
            && let Some(at) = given_up(facts, message).filter(|&at| message.is_undisturbed_at(at))
        {
            findings.accuse(
                facts,
                message,
                at,
                "A failing message is given up too soon",
                &format!(
                    "was given up after {failures} of its {limit} calls{}.",
                    message.attempts[failures - 1].status_remark()
                ),
            );
        }
    }
}

fn given_up(facts: &Facts, message: &Message) -> Option<Time> {
    let lettered = message.letters.first().map(|letter| letter.sent);
    let settled = message.settlement_sent.filter(|_| !facts.is_loose()).map(|(at, _)| at);
    let is_last_word = |deadline: &Time| message.attempts.last().is_some_and(|attempt| attempt.started < *deadline);
    let overdue = facts.overdue(message).map(|lapse| lapse.deadline).filter(is_last_word);
    // A settlement proves nothing until the subject has had its time: it may be early, with the calls still to come.
    overdue.map(|overdue| [lettered, settled].into_iter().flatten().fold(overdue, Time::min)).or(lettered)
}

/// A failed call and the next one of the same round, with no cause having reached the message by then.
pub(crate) struct Retry<'a> {
    pub(crate) message: &'a Message<'a>,
    failed: &'a Attempt<'a>,
    pub(crate) next: &'a Attempt<'a>,
    /// 1 for the first retry of a round.
    pub(crate) number: u32,
}

pub(crate) fn retries<'a>(facts: &'a Facts) -> impl Iterator<Item = Retry<'a>> {
    facts.messages.iter().filter(|message| !message.failed_in_a_batch()).flat_map(move |message| {
        let pairs = message.attempts.windows(2).take_while(|pair| pair[0].may_be_retried()).enumerate();
        pairs.filter_map(move |(index, pair)| {
            let (failed, next, number) = (&pair[0], &pair[1], (index + 1) % facts.limit);
            let plain =
                failed.is(Answer::Retryable) && failed.ended < next.started && message.is_undisturbed_at(next.started);
            (plain && number != 0).then_some(Retry { message, failed, next, number: number as u32 })
        })
    })
}

impl Retry<'_> {
    pub(crate) fn gap(&self) -> Duration {
        self.next.started - self.failed.ended
    }

    fn stall(&self, facts: &Facts) -> Duration {
        facts.stall(self.failed.ended, self.next.started)
    }

    /// One by way of a retry topic cannot start before the broker has delivered the copy.
    fn came_back(&self) -> Time {
        let mut copies = self.message.deliveries.iter().filter(|delivery| delivery.copy.is_some());
        let first = copies.find(|delivery| (self.failed.ended..self.next.started).contains(&delivery.at));
        first.map_or(Time::ZERO, |delivery| delivery.at)
    }

    /// A retry that falls due while other calls fill the instance has to wait its turn.
    fn queued_until(&self, facts: &Facts) -> Time {
        let Some(process) = facts.processes.get(&self.next.process) else { return Time::ZERO };
        let earlier = &process.attempts[..process.attempts.partition_point(|attempt| attempt.from < self.next.started)];
        let latest = earlier.iter().rev().take(facts.policy.concurrency());
        latest.map(|attempt| attempt.to.min(self.next.started)).max().unwrap_or_default()
    }
}

pub(super) fn in_process(facts: &Facts, findings: &mut Findings) {
    for Retry { message, failed, next, .. } in retries(facts) {
        let is_own_round = !message.was_forwarded_within(Time::ZERO..next.started);
        let Some(process) = facts.processes.get(&next.process).filter(|_| is_own_round) else { continue };
        findings.exercised = true;
        let later = &process.fetches[process.fetches.partition_point(|(at, _)| *at < failed.ended)..];
        let rewind = later.iter().take_while(|(at, _)| *at < next.started).find(|(at, from)| {
            let for_earlier_message = message.blocked.iter().any(|owed| owed.contains(*at));
            from.partition == message.position.partition && *from <= message.position && !for_earlier_message
        });
        if let Some((at, _)) = rewind {
            findings.accuse(
                facts,
                message,
                *at,
                "A retry fetches the message again",
                "was fetched again between two calls of one round.",
            );
        }
    }
}

pub(super) fn backoff(facts: &Facts, findings: &mut Findings) {
    let (jitter, mut in_doubt) = (facts.policy.jitter(), false);
    for retry in retries(facts).filter(|_| facts.rules.retries_in_process() || facts.policy.backs_off()) {
        findings.exercised |= facts.policy.backs_off();
        let nominal = facts.policy.gap(retry.number);
        let shortest = nominal.mul_f64(1.0 - jitter).saturating_sub(TIMER_GRAIN);
        let longest = nominal.mul_f64(1.0 + jitter) + LATE_ALLOWANCE;
        let due = (retry.failed.ended + longest).max(retry.queued_until(facts) + LATE_ALLOWANCE);
        let latest = due.max(retry.came_back() + LATE_ALLOWANCE) + retry.stall(facts);
        in_doubt |= retry.next.started > due + HIDDEN_BY_STALLS;
        let bound = match retry.gap() {
            gap if gap < shortest => format!("at least {}", seconds(shortest)),
            _ if retry.next.started > latest => format!("at most {}", seconds(longest)),
            _ => continue,
        };
        let predicate =
            format!("waited {} after failure {}, where {bound} is due.", seconds(retry.gap()), retry.number);
        findings.accuse(
            facts,
            retry.message,
            retry.next.started,
            "The waits between attempts do not follow the back-off",
            &predicate,
        );
    }
    findings.exercised &= !in_doubt;
}

pub(super) fn jitter(facts: &Facts, findings: &mut Findings) {
    let (mut gaps, mut short, mut expected, mut last) = (0, 0, 0.0, Time::ZERO);
    for retry in retries(facts) {
        let nominal = facts.policy.gap(retry.number);
        let spread = nominal.mul_f64(facts.policy.jitter());
        if spread / 4 >= SMALLEST_SPREAD {
            gaps += 1;
            short += usize::from(retry.gap() < nominal - spread / 4);
            // The chance that an evenly spread gap is still short after this stall.
            expected += (spread * 3 / 4).saturating_sub(retry.stall(facts)).div_duration_f64(spread * 2);
            last = last.max(retry.next.started);
        }
    }
    // Short gaps prove a spread on any machine. Their absence proves something only on a calm one.
    findings.exercised = gaps >= JITTER_SAMPLE && (short >= SHORT_GAPS || expected >= EXPECTED_SHORT_GAPS);
    if findings.exercised && short < SHORT_GAPS {
        findings.report(
            last,
            "The waits between attempts have no jitter",
            format!("Only {short} of {gaps} gaps fell clearly below the nominal back-off."),
        );
    } else if findings.exercised && short == gaps {
        findings.report(
            last,
            "The waits between attempts are all short",
            format!("All {gaps} gaps fell clearly below the nominal back-off, so they are not spread."),
        );
    }
}
