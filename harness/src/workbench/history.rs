//! The history of a correct consumer, of any length.

use std::time::Duration;

use crate::{
    judge::judge,
    messages::payload,
    model::{Broker, HISTORY_FORMAT, Policy, Publication, Verdict, *},
    scenario::Publish,
    subject::MessageShape,
};

const PROCESS: ProcessId = ProcessId(0);
const PARTITIONS: i32 = 4;
const BATCH: u32 = 10;

/// Messages with keys and context, in batches of ten. One in a hundred fails once, and one in a thousand for good.
pub struct SampleHistory {
    setup: Setup,
    records: Vec<Record>,
    letters: Vec<Content>,
}

impl SampleHistory {
    /// A history of this many messages.
    pub fn new(broker: Broker, messages: u32) -> Self {
        let setup = Setup {
            about: String::new(),
            format: HISTORY_FORMAT,
            scenario: "sample".to_owned(),
            broker,
            subject: "sample".to_owned(),
            inputs: Inputs::only("orders"),
            claims: Claims::default(),
            batches: false,
            group: "group".to_owned(),
            partitions: if broker == Broker::Kafka { PARTITIONS } else { 1 },
            policy: Policy { backoff_ms: Some(1), dead_letter: Some(true), ..Policy::default() },
            departures: Default::default(),
            timeouts: Default::default(),
            targets: Vec::new(),
            waived: Default::default(),
            expectations: Default::default(),
            supervised: false,
            tls: false,
            random: false,
            headers: Default::default(),
        };
        let mut history = Self { setup, records: Vec::new(), letters: Vec::new() };
        history.add(Event::Started { process: PROCESS, instance: "a".into(), group: "group".into(), attempts: None });
        history.wire(match broker {
            Broker::Kafka => {
                Wire::Assigned { generation: 1, partitions: (0..PARTITIONS).collect(), protocol: GroupProtocol::Eager }
            }
            Broker::Nats => Wire::Listening,
        });
        (0..messages / BATCH).for_each(|batch| history.batch(batch));
        history.add(Event::ReadBack { letters: history.letters.clone() });
        history.add(Event::Ended);
        history
    }

    /// How many events it has.
    pub fn events(&self) -> u64 {
        self.records.len() as u64
    }

    /// Judges it by every clause.
    pub fn judge(&self) -> Verdict {
        judge(&self.setup, &self.records).verdict
    }

    fn batch(&mut self, batch: u32) {
        let (is_kafka, partitions) = (self.setup.broker == Broker::Kafka, self.setup.partitions as u32);
        let base = i64::from(batch / partitions * BATCH) + i64::from(!is_kafka);
        let at = |index: u32| Position { partition: (batch % partitions) as i32, offset: base + i64::from(index) };
        let contents: Vec<_> = (0..BATCH).map(|index| self.publish(batch * BATCH + index, at(index))).collect();
        if is_kafka {
            self.wire(Wire::Fetched { from: at(0) });
            self.deliver(at(0), at(BATCH - 1), 0);
        }
        for (index, content) in (0..).zip(contents) {
            let number = batch * BATCH + index;
            let answers: &[_] = match number {
                _ if number % 1000 == 7 => &[Answer::Permanent],
                _ if number % 100 == 3 => &[Answer::Retryable, Answer::Ok],
                _ => &[Answer::Ok],
            };
            for (count, &answer) in (1..).zip(answers) {
                if !is_kafka {
                    self.deliver(at(index), at(index), count);
                }
                self.call(&content, answer);
            }
            if !is_kafka {
                self.request(|request| Wire::SettlementSent {
                    request,
                    position: at(index),
                    kind: SettlementKind::Ack,
                });
            }
        }
        if is_kafka {
            self.request(|request| Wire::SettlementSent { request, position: at(BATCH), kind: SettlementKind::Commit });
        }
    }

    fn publish(&mut self, number: u32, position: Position) -> Content {
        let (message, publish, shape) = (MessageId(number + 1), Publish::default(), MessageShape::default());
        let (body, headers) = (payload::body(message, &publish, &shape), payload::headers(message, &publish, &shape));
        let headers = headers.iter().map(|(name, value)| (name.as_str(), value.as_deref().unwrap_or_default()));
        let content = Content::of(&body.unwrap_or_default(), None, headers);
        self.add(Event::Published(Box::new(Publication {
            feed: None,
            message,
            name: "order".to_owned(),
            number: Some(number + 1),
            key: Some(format!("key-{}", number % 40)),
            content: content.clone(),
            undecodable: false,
            transactional: false,
            aborted: false,
            oddity: None,
            twin_of: None,
        })));
        self.add(Event::Placed { message, position });
        content
    }

    fn deliver(&mut self, first: Position, last: Position, count: u32) {
        self.wire(Wire::Delivered { first, last: last.offset, count, requested: Duration::ZERO });
    }

    fn call(&mut self, content: &Content, answer: Answer) {
        let call = self.events();
        self.add(Event::CallStarted { call, process: PROCESS, content: content.clone(), held: false, batch: None });
        self.add(Event::CallEnded { call, answer, status: None, error: None, since_us: None });
        if answer == Answer::Permanent {
            self.request(|request| Wire::DeadLetterSent { request, content: content.clone(), unreplicated: false });
            self.letters.push(content.clone());
        }
    }

    fn request(&mut self, wire: impl FnOnce(u64) -> Wire) {
        let request = self.events();
        self.wire(wire(request));
        self.wire(Wire::Answered { request, refusal: None, withheld: false });
    }

    fn wire(&mut self, wire: Wire) {
        self.add(Event::Wire { process: PROCESS, connection: 1, wire });
    }

    fn add(&mut self, event: Event) {
        self.records.push(Record { at: Duration::from_millis(self.events() + 1), event });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_passes_and_fails_without_one_answer() {
        for broker in Broker::ALL {
            let mut history = SampleHistory::new(broker, 1000);
            assert_eq!(history.judge(), Verdict::Pass);
            let answer = history.records.iter().position(|record| matches!(record.event, Event::CallEnded { .. }));
            history.records.remove(answer.unwrap());
            assert_eq!(history.judge(), Verdict::Fail);
        }
    }
}
