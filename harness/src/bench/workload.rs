//! A benchmark's messages. All about one follows from its number, so none has to be remembered.

use std::{ops::Range, time::Duration};

use super::{capacity::HIGHEST_CHOSEN, options::Settings};
use crate::{
    brokers::{Booking, Outgoing, PublishOptions},
    messages::payload,
    model::{Broker, FIRST_LONG_ID, MessageId},
    rig::StackError,
    scenario::{Publish, Reply},
    subject::MessageShape,
};

/// Under a fixed rate, the messages that are due go out together this often.
pub(crate) const TICK: Duration = Duration::from_millis(5);
const TICKS_PER_SECOND: u64 = 200;
const CHUNK_BYTES: u32 = 3 << 20;

#[derive(Clone, Copy)]
pub(crate) struct Workload {
    pub(crate) settings: Settings,
    pub(crate) broker: Broker,
    pub(crate) has_errors: bool,
    /// Messages take turns among this many topics or NATS subjects, and so many topics or streams hold them.
    pub(crate) feeds: u32,
    pub(crate) inputs: u32,
}

impl Workload {
    pub(crate) fn partitions(&self) -> u32 {
        if self.broker == Broker::Kafka { self.settings.partitions.into() } else { 1 }
    }

    pub(crate) fn partition(&self, number: u32) -> usize {
        (number % self.settings.keys % self.partitions()) as usize
    }

    fn feed(&self, number: u32) -> usize {
        (number % self.settings.keys / self.partitions() % self.feeds) as usize
    }

    fn input_of(&self, feed: usize) -> usize {
        feed.min(self.inputs as usize - 1)
    }

    /// The index of its partition among those of all the sources.
    pub(crate) fn lane(&self, number: u32) -> usize {
        self.input_of(self.feed(number)) * self.partitions() as usize + self.partition(number)
    }

    /// How its first call ends. Each thousand has the same share of failures, shifted so that they fall on all keys.
    pub(crate) fn first_reply(&self, number: u32) -> Reply {
        let place = || (number + fastrand::Rng::with_seed((number / 1000).into()).u32(..1000)) % 1000;
        match self.has_errors.then(place) {
            Some(0) => Reply::Permanent,
            Some(place) if place % 100 == 50 => Reply::Retryable,
            _ => Reply::Ok,
        }
    }

    pub(crate) fn work(&self, number: u32) -> Duration {
        let time = self.settings.handler_time;
        Duration::from_micros(fastrand::Rng::with_seed(!u64::from(number)).u32(time.least_us..=time.most_us).into())
    }

    /// Until one is chosen, the highest that may be.
    pub(crate) fn rate(&self) -> u32 {
        self.settings.rate.unwrap_or(HIGHEST_CHOSEN)
    }

    pub(crate) fn longest_work(&self) -> Duration {
        Duration::from_micros(self.settings.handler_time.most_us.into())
    }

    /// Under a fixed rate, when it is meant to be sent.
    pub(crate) fn due_at(&self, number: u32) -> Duration {
        TICK * (u64::from(number) * TICKS_PER_SECOND / u64::from(self.rate())) as u32
    }

    /// Under a fixed rate, how many are meant to be sent before this time.
    pub(crate) fn due_before(&self, time: Duration) -> u32 {
        let ticks = time.as_micros().div_ceil(TICK.as_micros()) as u64;
        (ticks * u64::from(self.rate())).div_ceil(TICKS_PER_SECOND) as u32
    }

    pub(crate) async fn publish(
        &self,
        booking: &Booking,
        numbers: Range<u32>,
        shape: &MessageShape,
    ) -> Result<(), StackError> {
        let chunk = (CHUNK_BYTES / self.settings.size).max(1);
        for first in numbers.clone().step_by(chunk as usize) {
            let mut messages: Vec<_> =
                (first..numbers.end.min(first + chunk)).map(|number| self.message(number, shape)).collect();
            // A stream's order is that of the numbers, so only topics and streams are set apart.
            messages.sort_by_key(|message| self.input_of(message.feed));
            booking.publish(messages, PublishOptions::default()).await?;
        }
        Ok(())
    }

    fn message(&self, number: u32, shape: &MessageShape) -> Outgoing {
        let (id, size) = (MessageId(FIRST_LONG_ID + number), self.settings.size as usize);
        let (body, headers) = if !shape.is_standard() {
            let publish = Publish {
                size: if shape.body.as_ref().is_none_or(|body| body.can_grow()) { size } else { 0 },
                ..Publish::default()
            };
            (payload::body(id, &publish, shape), payload::headers(id, &publish, shape))
        } else {
            let call = match self.first_reply(number) {
                Reply::Permanent => 'p',
                Reply::Retryable => 'r',
                _ => 'o',
            };
            let work = self.work(number).as_micros();
            let head = format!(r#"{{"id":"{}","call":"{call}","work_us":"{work:07}","note":""#, id.text());
            (Some(payload::padded(id, head.as_bytes(), br#""}"#, size)), Vec::new())
        };
        let key = Some(format!("k{}", number % self.settings.keys).into());
        Outgoing {
            feed: self.feed(number),
            partition: self.partition(number) as i32,
            key,
            body,
            headers,
            ..Outgoing::default()
        }
    }
}

#[cfg(test)]
impl Workload {
    pub(super) fn of(options: &str) -> Self {
        let options =
            <super::BenchOptions as clap::Parser>::parse_from(["bench"].into_iter().chain(options.split(' ')));
        Self { settings: options.settings, broker: Broker::Kafka, has_errors: true, feeds: 1, inputs: 1 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fields_of_a_body_stand_where_the_contract_says() {
        let body = Workload::of("--size 72 --handler-time 2500us").message(12, &MessageShape::default()).body.unwrap();
        assert_eq!((&body[7..23], body[33], &body[47..54]), (&b"ackid-n100000012"[..], b'o', &b"0002500"[..]));
        assert_eq!((body.len(), MessageId::find_in(&body)), (72, Some(MessageId(100_000_012))));
        serde_json::from_slice::<serde_json::Value>(&body).unwrap();
    }

    #[test]
    fn one_in_a_hundred_fails_once_and_one_in_a_thousand_for_good() {
        let workload = Workload::of("--keys 1000");
        for first in (0..20_000).step_by(1000) {
            let count = |reply| (first..first + 1000).filter(|&number| workload.first_reply(number) == reply).count();
            assert_eq!((count(Reply::Retryable), count(Reply::Permanent)), (10, 1));
        }
    }

    #[test]
    fn a_message_is_counted_as_due_from_its_own_time_on() {
        for rate in [1, 199, 2000, 12_345] {
            let workload = Workload::of(&format!("--rate {rate}"));
            assert_eq!(workload.due_before(Duration::from_secs(3)), rate * 3);
            for number in 0..rate * 2 {
                let at = workload.due_at(number);
                assert!((workload.due_before(at)..workload.due_before(at + TICK)).contains(&number));
            }
        }
    }
}
