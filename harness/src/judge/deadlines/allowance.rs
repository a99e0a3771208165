//! How long the subject has to resolve and to settle.

use std::time::Duration;

use crate::{
    judge::{
        facts::Facts,
        trace::{Message, Process},
    },
    model::{Answer, NEVER, Signal, Span, Time, Timer},
};

/// A harness stalled for longer than this has stopped, and must not keep a scenario waiting for ever.
const MAX_STALL: Duration = Duration::from_secs(60);

impl Facts<'_> {
    /// The latest thing that Ackid did to the subject, from which its deadlines count.
    pub(crate) fn last_stimulus(&self) -> Time {
        self.stimuli.last().copied().unwrap_or_default()
    }

    /// How long the subject has, from `since`, to resolve everything.
    pub(crate) fn recovery_allowance(&self, since: Time) -> Duration {
        let silence = self.faults.iter().any(|fault| fault.span.from <= since && fault.leaves_silence());
        let struck = self.was_struck_by(since, self.setup.timeouts.recovery);
        let handover = (self.rules.handover(self) + self.stuck_joins(since)) * u32::from(struck);
        let timeouts = self.policy.io_timeout() * 3 * u32::from(silence);
        let waits = self.policy_waits(since) + self.rules.delivery_lag(self);
        self.with_stall(since, self.setup.timeouts.recovery + waits + handover + timeouts)
    }

    /// A deadline waits for a subject that keeps resolving new messages. Those are finite, and repeats do not count.
    pub(crate) fn put_off(&self, mut deadline: Time) -> Time {
        let pause = self.setup.timeouts.recovery / 3;
        loop {
            let latest = self.advances[..self.advances.partition_point(|&at| at <= deadline)].last();
            match latest.map(|&at| at + pause).filter(|&later| later > deadline) {
                Some(later) => deadline = later,
                None => return deadline,
            }
        }
    }

    /// A member's session is suspended while it joins, and a client waits long for the answer to a join.
    fn stuck_joins(&self, since: Time) -> Duration {
        let is_joining = |process: &Process, span: Span| {
            span.from <= since && process.joins.iter().any(|join| join.overlaps(span.from, span.to.min(since)))
        };
        let killed = self.processes.values().any(|process| {
            process.signalled(Signal::Kill).is_some_and(|at| is_joining(process, Span { from: at, to: at }))
        });
        let mut silences = self.faults.iter().filter(|fault| fault.loses_bytes());
        let unanswered = silences.any(|fault| self.processes.values().any(|process| is_joining(process, fault.span)));
        self.policy.session_timeout() * u32::from(killed) + self.timers.get(Timer::Rebalance) * u32::from(unanswered)
    }

    /// How long it has to settle what is resolved. After a fault it must first recover.
    pub(crate) fn settle_allowance(&self, since: Time) -> Duration {
        let struck = self.was_struck_by(since, self.setup.timeouts.settle);
        let before = if struck { self.recovery_allowance(since) } else { self.policy_waits(since) };
        self.with_stall(since, self.setup.timeouts.settle + before)
    }

    pub(super) fn with_stall(&self, since: Time, allowance: Duration) -> Duration {
        allowance + self.stall(since, since + allowance).min(MAX_STALL)
    }

    /// A blow counts until `timeout` has run. Nothing later may, or the restart that follows a missed deadline would
    /// move that deadline.
    fn was_struck_by(&self, time: Time, timeout: Duration) -> bool {
        let first_delivery = self.messages.iter().filter_map(|message| Some(message.deliveries.first()?.at)).min();
        let counted = first_delivery.unwrap_or(NEVER)..time + timeout;
        self.faults.iter().any(|fault| fault.span.from <= time)
            || self.blows.iter().any(|blow| blow.at <= time || counted.contains(&blow.at))
            || self.rules.hands_over(self, counted)
    }

    /// The waits that the policy itself puts between `since` and the last resolution.
    fn policy_waits(&self, since: Time) -> Duration {
        let open = self.messages.iter().filter(|message| message.resolved.is_none_or(|resolved| resolved > since));
        let waits = open.map(|message| self.waits_of(message));
        // Unordered messages wait side by side; a consumer that keeps order may take one at a time.
        if self.policy.is_ordered(self.setup.broker) { waits.sum() } else { waits.max().unwrap_or_default() }
    }

    fn waits_of(&self, message: &Message) -> Duration {
        let failures = message.attempts.iter().filter(|attempt| attempt.is(Answer::Retryable)).count();
        // A second round is allowed for, but an endless loop of failures must not buy endless time.
        let waits = (0..failures.min(2 * self.limit)).map(|earlier| match self.policy.backs_off() {
            true => self.policy.gap((earlier % self.limit) as u32 + 1).mul_f64(1.0 + self.policy.jitter()),
            false => self.rules.lease(self),
        });
        // The dead letter may wait for the broker to announce that the last lease has run out.
        waits.sum::<Duration>() + self.rules.lease(self) * u32::from(message.used_up.is_some())
    }
}
