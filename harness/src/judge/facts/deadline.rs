//! Finds the calm periods, in which nothing hinders the subject and its deadlines run.

use std::time::Duration;

use super::{BrokerFault, Facts, Fault, Lapse, Message, NEVER, Process, Span, Time, UpsetKind};
use crate::history::{Answer, ProcessId, Signal, Timer};

/// A harness stalled for longer than this has stopped, and must not keep a scenario waiting for ever.
const MAX_STALL: Duration = Duration::from_secs(60);
const HALT_GRACE: Duration = Duration::from_secs(10);
const HALT_WATCH: Duration = Duration::from_secs(20);
/// The server redelivers within about 4 ms of a lease's end; the rest is room for a busy machine.
const REDELIVERY_LAG: Duration = Duration::from_millis(500);

impl Facts<'_> {
    pub(super) fn find_calm(&mut self) {
        let mut unrest: Vec<Span> = self.faults.iter().map(|fault| fault.span).collect();
        unrest.extend(self.holds.iter().map(|(_, hold)| *hold));
        for process in self.processes.values() {
            let gone = process.exited.unwrap_or(NEVER);
            unrest.extend(process.pauses());
            unrest.push(Span { from: process.started, to: process.ready.unwrap_or(NEVER).min(gone) });
            unrest
                .extend(process.dismissed().into_iter().chain(process.rejected()).map(|from| Span { from, to: gone }));
        }
        self.stimuli.extend(unrest.iter().flat_map(|span| [span.from, span.to]));
        self.stimuli.extend(self.messages.iter().filter_map(|message| Some(message.owed()?.to)));
        self.stimuli.retain(|&at| at <= self.end);
        self.stimuli.sort();
        self.stimuli.dedup();

        unrest.sort_by_key(|span| span.from);
        let mut unrest = unrest.into_iter().peekable();
        let mut restless_until = Time::ZERO;
        for (index, &from) in self.stimuli.iter().enumerate() {
            while let Some(span) = unrest.next_if(|span| span.from <= from) {
                restless_until = restless_until.max(span.to);
            }
            if restless_until <= from && self.on_duty(from).next().is_some() {
                self.calm.push(Span { from, to: self.stimuli.get(index + 1).copied().unwrap_or(self.end) });
            }
        }
        self.lapses = self.calm.iter().filter_map(|&calm| self.lapse(calm)).collect();
    }

    fn lapse(&self, Span { from, to }: Span) -> Option<Lapse> {
        // Nothing will ever be resolved by instances that have all quit, so there is no need to wait.
        let last_moment = to.saturating_sub(Duration::from_micros(1));
        if self.is_deserted(last_moment) {
            return Some(Lapse { from, deadline: last_moment });
        }
        let deadline = (from + self.setup.timeouts.recovery < to).then(|| from + self.recovery_allowance(from))?;
        (deadline < to).then_some(Lapse { from, deadline })
    }

    /// The processes that Ackid started and has not told to end, those that quit included.
    fn on_duty(&self, at: Time) -> impl Iterator<Item = &Process<'_>> {
        self.processes.values().filter(move |process| {
            let relieved = process.dismissed().into_iter().chain(process.rejected()).any(|relieved| relieved <= at);
            let replaced = self.processes.values().any(|later| {
                later.instance == process.instance && process.started < later.started && later.started <= at
            });
            process.ready.is_some_and(|ready| ready <= at) && !relieved && !replaced
        })
    }

    /// Every instance on duty has quit, and none will be started again.
    pub(crate) fn is_deserted(&self, at: Time) -> bool {
        let quit = |process: &Process| process.quit().is_some_and(|quit| quit <= at) && !self.earns_restart(process);
        self.on_duty(at).next().is_some() && self.on_duty(at).all(quit)
    }

    /// The latest thing that Ackid did to the subject, from which its deadlines count.
    pub(crate) fn last_stimulus(&self) -> Time {
        self.stimuli.last().copied().unwrap_or_default()
    }

    /// How long the subject has, from `since`, to resolve everything.
    pub(crate) fn recovery_allowance(&self, since: Time) -> Duration {
        let silence = self.faults.iter().any(|fault| fault.span.from <= since && fault.leaves_silence());
        let upset = self.was_upset_by(since, self.setup.timeouts.recovery);
        let handover = (self.handover() + self.stuck_joins(since)) * u32::from(upset);
        let timeouts = self.policy.io_timeout() * 3 * u32::from(silence);
        // A Kafka broker may sit on records until the fetch's time is up. NATS sends each as it comes.
        let fetch = self.timers.get(Timer::Fetch) * u32::from(self.is_kafka());
        self.with_stall(since, self.setup.timeouts.recovery + self.policy_waits(since) + handover + timeouts + fetch)
    }

    /// How long the broker may take to hand on the work of an instance that is gone or cut off.
    pub(crate) fn handover(&self) -> Duration {
        if self.is_kafka() {
            return self.policy.session_timeout();
        }
        // The first redelivery may go to a pull that the subject has forgotten, or the server may have forgotten one.
        (self.longest_lease() * 2).max(self.timers.get(Timer::Fetch))
    }

    /// The longest that NATS waits for an ack.
    pub(crate) fn longest_lease(&self) -> Duration {
        self.policy.ack_wait().max(self.timers.get(Timer::BackOff))
    }

    /// Kafka suspends a member's session while it joins, and a client waits long for the answer to a join.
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
        let upset = self.was_upset_by(since, self.setup.timeouts.settle);
        let before = if upset { self.recovery_allowance(since) } else { self.policy_waits(since) };
        self.with_stall(since, self.setup.timeouts.settle + before)
    }

    fn with_stall(&self, since: Time, allowance: Duration) -> Duration {
        allowance + self.stall(since, since + allowance).min(MAX_STALL)
    }

    /// What the subject suffers by itself, such as an eviction, counts until `timeout` has run. Nothing later may, or
    /// the restart that follows a missed deadline would move that deadline.
    fn was_upset_by(&self, time: Time, timeout: Duration) -> bool {
        let stops = |process: &Process| process.signals.first().map(|(at, _)| *at).or(process.exited);
        let first_delivery = self.messages.iter().filter_map(|message| Some(message.deliveries.first()?.at)).min();
        let counted = first_delivery.unwrap_or(NEVER)..time + timeout;
        let mut upsets = self.upsets.iter().filter(|upset| counted.contains(&upset.at));
        self.faults.iter().any(|fault| fault.span.from <= time)
            || self.processes.values().flat_map(stops).any(|stopped| stopped <= time)
            || !self.is_kafka() && !self.holds.is_empty()
            || upsets.any(|upset| !matches!(upset.kind, UpsetKind::Assigned { .. }))
    }

    /// The back-offs and AckWaits that the policy itself puts between `since` and the last resolution.
    fn policy_waits(&self, since: Time) -> Duration {
        let open = self.messages.iter().filter(|message| message.resolved.is_none_or(|resolved| resolved > since));
        let waits = open.map(|message| self.waits_of(message));
        // The server times unordered redeliveries side by side; a Kafka consumer may take one message at a time.
        if self.policy.is_ordered(self.broker) { waits.sum() } else { waits.max().unwrap_or_default() }
    }

    fn waits_of(&self, message: &Message) -> Duration {
        let failures = message.calls.iter().filter(|call| call.is(Answer::Retryable)).count();
        // A second round is allowed for, but an endless loop of failures must not buy endless time.
        let waits =
            (0..failures.min(2 * self.attempts)).map(|earlier| match self.is_kafka() || self.policy.backs_off() {
                true => self.policy.gap((earlier % self.attempts) as u32 + 1).mul_f64(1.0 + self.policy.jitter()),
                false => self.longest_lease(),
            });
        // On NATS the dead letter may wait for the advisory, which comes one AckWait after the last delivery.
        let advisory = !self.is_kafka() && message.used_up.is_some();
        waits.sum::<Duration>() + self.longest_lease() * u32::from(advisory)
    }

    /// The first deadline that passed in calm after this time.
    pub(crate) fn lapse_after(&self, time: Time) -> Option<Time> {
        self.lapses.iter().map(|lapse| lapse.deadline).find(|&deadline| deadline > time)
    }

    /// The first deadline that passed with work still to do on this message.
    pub(crate) fn overdue(&self, message: &Message) -> Option<Lapse> {
        self.lapses.iter().copied().find(|lapse| message.is_due_at(lapse.deadline))
    }

    /// From when a process whose login was rejected may start no other, to when it has been watched for long enough.
    pub(crate) fn halt_watch(&self, id: ProcessId) -> Option<Span> {
        let free = self.free_to_halt(id, self.reason_to_halt(id)?);
        let from = free + self.with_stall(free, HALT_GRACE);
        Some(Span { from, to: from + HALT_WATCH })
    }

    /// Clients try one login after an eviction, to learn whether it stands. A fault may put that off for any time.
    pub(crate) fn reason_to_halt(&self, id: ProcessId) -> Option<Time> {
        let process = self.processes.get(&id)?;
        let is_put_off = |at: Time| {
            let mut others = self.faults.iter().filter(|one| *one.fault != Fault::Broker(BrokerFault::RevokePassword));
            process.logins.last() > Some(&at)
                && others.any(|fault| fault.span.overlaps(at, self.free_to_halt(id, at) + HALT_GRACE))
        };
        let binding = process.rejections.iter().find(|rejection| !(rejection.is_eviction && is_put_off(rejection.at)));
        binding.map(|rejection| rejection.at)
    }

    fn free_to_halt(&self, id: ProcessId, rejected: Time) -> Time {
        let thawed = |free: Time, pause: Span| if pause.overlaps(free, free + HALT_GRACE) { pause.to } else { free };
        self.processes.get(&id).into_iter().flat_map(Process::pauses).fold(self.released(id, rejected), thawed)
    }

    pub(crate) fn shutdown_deadline(&self, id: ProcessId, told: Time) -> Time {
        let free = self.released(id, told);
        free + self.with_stall(free, self.setup.timeouts.shutdown)
    }

    /// When NATS would have delivered a message once more, had its last delivery not been the last.
    pub(crate) fn lease_over(&self, message: &Message) -> Option<Time> {
        let renewed = self.last_delivery(message).and(message.lease_renewed())?;
        let nak_delay = message
            .naks
            .last()
            .filter(|&&nak| nak > renewed)
            .map(|&nak| nak + self.policy.gap(self.attempts as u32).mul_f64(1.0 + self.policy.jitter()));
        Some(nak_delay.unwrap_or(renewed + self.longest_lease()) + REDELIVERY_LAG)
    }

    /// The messages that were left unsettled for too long, in calm and with an instance running.
    pub(crate) fn missed_settlements(&self) -> Vec<(&Message<'_>, Lapse)> {
        let timeout = self.setup.timeouts.settle;
        let long_calms = self.calm.iter().filter(|calm| calm.from + timeout < calm.to && !self.is_deserted(calm.to));
        let long_calms: Vec<_> = long_calms.map(|calm| (calm, self.settle_allowance(calm.from))).collect();
        let missed = self.settleable().into_iter().filter_map(|(message, since)| {
            long_calms.iter().find_map(|(calm, allowance)| {
                let lapse = Lapse { from: calm.from.max(since), deadline: calm.from.max(since) + *allowance };
                (lapse.deadline < calm.to.min(message.settled.unwrap_or(NEVER))).then_some((message, lapse))
            })
        });
        missed.collect()
    }

    /// Each message that must be settled, with the time from which nothing before it was unresolved.
    pub(crate) fn settleable(&self) -> Vec<(&Message<'_>, Time)> {
        let mut found = Vec::new();
        for partition in self.partitions() {
            let mut clear_since = Time::ZERO;
            for message in partition {
                let cleared = message.cleared().or(message.lost_to_crash.then_some(Time::ZERO)).unwrap_or(NEVER);
                clear_since = if self.is_kafka() { clear_since.max(cleared) } else { cleared };
                let left_to_server = !self.is_kafka() && message.used_up.or(message.stranded).is_some();
                if clear_since < NEVER && message.resolved.is_some() && message.gone.is_none() && !left_to_server {
                    found.push((message, clear_since));
                }
            }
        }
        found
    }
}
