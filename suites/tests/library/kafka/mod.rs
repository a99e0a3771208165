//! One Kafka for all tests, each with topics of its own.

mod dead_letters;
mod raw;
mod settings;
mod sources;
mod strategies;

use std::net::SocketAddr;
use std::time::Duration;

use ackid_harness::workbench::BareBroker;
use ackid_reference::kafka::{Config, Connection, Consumer, PollErrorStrategy, Recover};
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use rdkafka::consumer::{Consumer as _, StreamConsumer};
use rdkafka::message::OwnedMessage;
use rdkafka::producer::{FutureProducer, FutureRecord};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};
use tokio::sync::OnceCell;

use crate::probe::{Running, in_time};

const REQUEST: Duration = Duration::from_secs(60);

/// A source topic and its dead-letter topic. The group is named after the source.
struct Topics {
    address: SocketAddr,
    source: &'static str,
    dead: String,
}

impl Topics {
    async fn new(source: &'static str) -> Self {
        Self::with(source, &[], &[]).await
    }

    async fn with(source: &'static str, of_source: &[(&str, &str)], of_dead: &[(&str, &str)]) -> Self {
        static KAFKA: OnceCell<BareBroker> = OnceCell::const_new();
        let address = KAFKA.get_or_init(async || BareBroker::kafka().await.unwrap()).await.address;
        let topics = Self { address, source, dead: format!("{source}.dead") };
        let wanted = [(source, of_source), (&topics.dead, of_dead)].map(|(name, config)| NewTopic {
            config: config.to_vec(),
            ..NewTopic::new(name, 1, TopicReplication::Fixed(1))
        });
        let admin: AdminClient<_> = topics.client().create().unwrap();
        for created in admin.create_topics(&wanted, &AdminOptions::new()).await.unwrap() {
            created.unwrap();
        }
        topics
    }

    fn client(&self) -> ClientConfig {
        let mut client = ClientConfig::new();
        client.set("bootstrap.servers", self.address.to_string());
        client
    }

    /// The library's defaults, but for the timers.
    fn config(&self) -> Config {
        let mut config = Config::new(Connection::new(self.address.to_string()), self.source, self.source);
        config.dead_letter_topic = Some(self.dead.clone());
        (config.session_timeout, config.heartbeat_interval) = (Duration::from_secs(6), Duration::from_millis(500));
        config
    }

    async fn publish(&self, codec: &str, payload: &[u8]) {
        let producer: FutureProducer =
            self.client().set("compression.codec", codec).set("message.max.bytes", "10000000").create().unwrap();
        producer.send(FutureRecord::<(), _>::to(self.source).payload(payload), REQUEST).await.unwrap();
    }

    fn reader(&self, topic: &str) -> (StreamConsumer, TopicPartitionList) {
        let mut list = TopicPartitionList::new();
        list.add_partition_offset(topic, 0, Offset::Beginning).unwrap();
        (self.client().set("group.id", self.source).set("enable.auto.commit", "false").create().unwrap(), list)
    }

    async fn dead_letter(&self) -> OwnedMessage {
        let (reader, list) = self.reader(&self.dead);
        reader.assign(&list).unwrap();
        in_time("a dead letter", reader.recv()).await.unwrap().detach()
    }

    fn committed(&self) -> Offset {
        let (reader, list) = self.reader(self.source);
        reader.committed_offsets(list, REQUEST).unwrap().elements()[0].offset()
    }
}

fn run(config: Config) -> Running {
    run_with(Recover::default(), config)
}

fn run_with(strategy: impl PollErrorStrategy, config: Config) -> Running {
    Running::start(false, |probe, stop| {
        Consumer::new(config, probe).on_poll_error(strategy).run(async { drop(stop.await) })
    })
}
