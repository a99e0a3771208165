//! Counts a run's ok calls: a bit for each message, and a number for each millisecond.

use std::{
    collections::{HashMap, HashSet},
    ops::Range,
    sync::{Mutex, MutexGuard},
    time::{Duration, SystemTime},
};

use async_trait::async_trait;
use fixedbitset::FixedBitSet;
use hdrhistogram::Histogram;
use tokio::sync::watch;

use super::{
    case::median,
    pauses::{longest_pause, standing_still},
    results::{Latency, Run, SLICE},
    workload::Workload,
};
use crate::{
    downstreams::http::Tally,
    model::{Broker, Content, FIRST_LONG_ID, GroupState, Inputs, LONG_ID_PREFIX, MessageId, ProcessId},
    scenario::Reply,
    sync::lock,
};

/// A shorter pause, beyond what the workload explains, is no standstill.
const HICCUP: Duration = Duration::from_millis(100);
/// A subject that ends its run further behind than this has not kept up.
const BEHIND: Duration = Duration::from_millis(500);

/// Which messages should be done.
pub(crate) enum Due {
    All,
    /// Those that the subject has committed, been delivered or gone past.
    Passed(Vec<GroupState>),
    /// Those below its commits or its ack floor.
    Settled(Vec<GroupState>),
}

pub(crate) struct Ledger {
    workload: Workload,
    /// Since 1970, which subjects count from. All other times here count from this one.
    opened: Duration,
    tally: Mutex<Counts>,
    reports: watch::Sender<HashMap<ProcessId, u64>>,
}

struct Counts {
    /// Had an ok call, or is in the destination.
    done: FixedBitSet,
    ok: FixedBitSet,
    failed_once: HashSet<u32>,
    duplicates: u64,
    /// First ok calls, by the millisecond in which they ended.
    fresh: Vec<u32>,
    offered_from: Option<Duration>,
    latencies_us: Histogram<u64>,
    /// The longest latency in each slice, counted from `offered_from`.
    worst: Vec<Duration>,
    garbage: Option<String>,
}

fn unix_time() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

fn slot<T: Default + Clone>(list: &mut Vec<T>, index: usize) -> &mut T {
    list.resize(list.len().max(index + 1), T::default());
    &mut list[index]
}

fn milliseconds(time: Duration) -> f64 {
    time.as_micros() as f64 / 1000.0
}

impl Ledger {
    pub(crate) fn new(workload: Workload, messages: u32) -> Self {
        let tally = Counts {
            done: FixedBitSet::with_capacity(messages as usize),
            ok: FixedBitSet::with_capacity(messages as usize),
            failed_once: HashSet::new(),
            duplicates: 0,
            fresh: Vec::new(),
            offered_from: None,
            latencies_us: Histogram::new_with_max(1 << 40, 3).expect("the bounds are valid"),
            worst: Vec::new(),
            garbage: None,
        };
        Self { workload, opened: unix_time(), tally: tally.into(), reports: watch::Sender::default() }
    }

    pub(crate) fn now(&self) -> Duration {
        unix_time().saturating_sub(self.opened)
    }

    /// The fixed rate begins now, which it returns.
    pub(crate) fn begin_offering(&self) -> Duration {
        *self.tally().offered_from.insert(self.now())
    }

    /// Returns once a process in bulk mode has told of every call that had ended by now.
    pub(crate) async fn caught_up(&self, process: ProcessId) {
        let mut reports = self.reports.subscribe();
        let Some(seen) = reports.borrow().get(&process).copied() else { return };
        // The next report may have been under way.
        let _ = reports.wait_for(|reports| reports[&process] >= seen + 2).await;
    }

    /// The first line of a report that could not be read.
    pub(crate) fn garbage(&self) -> Option<String> {
        self.tally().garbage.clone()
    }

    /// From the first fresh ok call to just past the latest.
    pub(crate) fn active(&self) -> Option<Range<Duration>> {
        let tally = self.tally();
        let first = tally.fresh.iter().position(|count| *count > 0)?;
        Some(Duration::from_millis(first as u64)..Duration::from_millis(tally.fresh.len() as u64))
    }

    /// How many messages have had an ok call.
    pub(crate) fn handled(&self) -> usize {
        self.tally().fresh.iter().map(|&count| count as usize).sum()
    }

    /// Whether nothing is left but what can never have an ok call.
    pub(crate) fn is_drained(&self) -> bool {
        let tally = self.tally();
        tally.done.zeroes().all(|number| self.workload.first_reply(number as u32) == Reply::Permanent)
    }

    pub(crate) fn note_dead_letters(&self, letters: &[Content]) {
        let mut tally = self.tally();
        for number in letters.iter().filter_map(|letter| tally.number(letter.id)).collect::<Vec<_>>() {
            tally.done.insert(number as usize);
        }
    }

    /// The messages that are due and not done, in order.
    pub(crate) fn missing(&self, due: &Due) -> Vec<u32> {
        let tally = self.tally();
        let open = tally.done.zeroes().map(|number| number as u32);
        let (Due::Passed(states) | Due::Settled(states)) = due else { return open.collect() };
        let is_settled = matches!(due, Due::Settled(_));
        let partitions = self.workload.partitions() as usize;
        // NATS counts from 1, and its ack floor stops at the first message that awaits an ack.
        let mut taken = vec![0; partitions * self.workload.inputs as usize];
        for (state, next) in states.iter().flat_map(|state| state.next.iter().map(move |next| (state, next))) {
            let (input, partition) = Inputs::split(next.partition);
            let count = match self.workload.broker {
                Broker::Kafka => next.offset,
                Broker::Nats if is_settled => next.offset - 1,
                Broker::Nats => state.delivered,
            };
            taken.get_mut(input * partitions + partition as usize).into_iter().for_each(|taken| *taken = count);
        }
        let mut frontier = vec![0; taken.len()];
        for number in 0..tally.ok.len() as u32 {
            let partition = self.workload.lane(number);
            taken[partition] -= 1;
            if taken[partition] >= 0 || !is_settled && tally.ok[number as usize] {
                frontier[partition] = number + 1;
            }
        }
        open.filter(|&number| number < frontier[self.workload.lane(number)]).collect()
    }

    pub(crate) fn drop_done(&self, numbers: &mut Vec<u32>) {
        let tally = self.tally();
        numbers.retain(|&number| !tally.done[number as usize]);
    }

    /// Fills in what follows from the calls, given the run's faults.
    pub(crate) fn sum_up(&self, window: Range<Duration>, run: &mut Run) {
        let tally = self.tally();
        let index = |at: Duration| (at.as_millis() as usize).min(tally.fresh.len());
        let fresh = &tally.fresh[index(window.start)..index(window.end)];
        let per_second = |counts: &[u32], time: Duration| {
            (counts.iter().map(|&count| f64::from(count)).sum::<f64>() / time.as_secs_f64() * 10.0).round() / 10.0
        };
        let length = (window.end - window.start).max(Duration::from_millis(1));
        run.seconds = length.as_millis() as f64 / 1000.0;
        run.goodput = per_second(fresh, length);
        run.goodput_over_time =
            fresh.chunks(SLICE.as_millis() as usize).map(|slice| per_second(slice, SLICE)).collect();
        run.goodput_over_time.resize(length.div_duration_f64(SLICE) as usize, 0.0);
        let mut usual = HICCUP + self.workload.longest_work();
        if tally.offered_from.is_some() {
            let rate = self.workload.rate();
            let overdue = self.workload.due_before(length.saturating_sub(BEHIND + usual));
            let expected = (0..overdue).filter(|&number| self.workload.first_reply(number) != Reply::Permanent);
            (run.rate, run.queued) = (Some(rate), (fresh.iter().sum::<u32>() as usize) < expected.count());
            usual += Duration::from_secs(1) / rate;
        }
        run.still_seconds = standing_still(fresh, length, usual);
        run.latency_ms_over_time = tally.worst.iter().copied().map(milliseconds).collect();
        run.latency_ms = (!tally.latencies_us.is_empty()).then(|| {
            let [p50, p99, p999] =
                [0.5, 0.99, 0.999].map(|part| tally.latencies_us.value_at_quantile(part) as f64 / 1000.0);
            Latency { p50, p99, p999 }
        });
        (run.duplicates, run.bulk) = (tally.duplicates, !self.reports.borrow().is_empty());

        let at = |seconds: f64| index(window.start + Duration::from_secs_f64(seconds));
        let is_active = |seconds: f64| tally.fresh[at(seconds)..].iter().any(|count| *count > 0);
        let nexts: Vec<_> = run.faults.iter().skip(1).map(|next| next.from).chain([run.seconds]).collect();
        for (fault, next) in run.faults.iter_mut().zip(nexts).filter(|(fault, _)| is_active(fault.to)) {
            fault.recovery_ms =
                Some(longest_pause(&tally.fresh[at(fault.to)..], at(next).saturating_sub(at(fault.to))));
        }
        run.recovery_ms = median(run.faults.iter().filter_map(|fault| fault.recovery_ms));
    }

    fn tally(&self) -> MutexGuard<'_, Counts> {
        lock(&self.tally)
    }
}

#[async_trait]
impl Tally for Ledger {
    /// Plays the handler for a subject that makes a request for each call.
    async fn call(&self, ids: &[Option<MessageId>]) -> Reply {
        let numbers: Option<Vec<_>> = ids.iter().map(|id| self.tally().number(*id)).collect();
        let Some(numbers) = numbers else { return Reply::Permanent };
        let work = numbers.iter().map(|&number| self.workload.work(number)).max().unwrap_or_default();
        if !work.is_zero() {
            tokio::time::sleep(work).await;
        }
        let mut tally = self.tally();
        let reply = Reply::worst(numbers.iter().map(|&number| match self.workload.first_reply(number) {
            Reply::Retryable if !tally.failed_once.insert(number) => Reply::Ok,
            reply => reply,
        }));
        numbers
            .iter()
            .filter(|_| reply == Reply::Ok)
            .for_each(|&number| tally.count(&self.workload, number, self.now()));
        reply
    }

    /// Takes lines of `ID MICROSECONDS`, and says whether they all were such.
    fn report(&self, process: ProcessId, body: &[u8]) -> bool {
        let (now, mut tally) = (self.now(), self.tally());
        for line in String::from_utf8_lossy(body).lines() {
            let parsed = line.strip_prefix(LONG_ID_PREFIX).and_then(|line| {
                let (id, micros) = (line.get(..9)?, line.get(9..)?.strip_prefix(' ')?);
                let at = Duration::from_micros(micros.parse().ok()?).checked_sub(self.opened)?;
                Some((tally.number(id.parse().ok().map(MessageId))?, at.min(now)))
            });
            let Some((number, at)) = parsed else {
                tally.garbage.get_or_insert_with(|| line.chars().take(80).collect());
                return false;
            };
            tally.count(&self.workload, number, at);
        }
        self.reports.send_modify(|reports| *reports.entry(process).or_default() += 1);
        true
    }
}

impl Counts {
    fn number(&self, id: Option<MessageId>) -> Option<u32> {
        id?.0.checked_sub(FIRST_LONG_ID).filter(|&number| (number as usize) < self.ok.len())
    }

    fn count(&mut self, workload: &Workload, number: u32, at: Duration) {
        // Only its dead letter accounts for poison.
        if workload.first_reply(number) == Reply::Permanent {
            return;
        }
        if self.ok.put(number as usize) {
            self.duplicates += 1;
            return;
        }
        self.done.insert(number as usize);
        *slot(&mut self.fresh, at.as_millis() as usize) += 1;
        if let Some(since) = self.offered_from.map(|from| at.saturating_sub(from)) {
            let latency = since.saturating_sub(workload.due_at(number));
            self.latencies_us.saturating_record(latency.as_micros() as u64);
            let worst = slot(&mut self.worst, since.div_duration_f64(SLICE) as usize);
            *worst = latency.max(*worst);
        }
    }
}

#[cfg(test)]
mod tests;
