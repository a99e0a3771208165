//! The client libraries that Ackid knows by name, and their own words for the settings that its advice is about.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Library {
    #[strum(to_string = "the Java client")]
    Java,
    #[strum(to_string = "librdkafka and the clients on it")]
    Librdkafka,
    #[strum(to_string = "franz-go")]
    FranzGo,
    #[strum(to_string = "Sarama")]
    Sarama,
    #[strum(to_string = "kafka-go")]
    KafkaGo,
    #[strum(to_string = "KafkaJS")]
    KafkaJs,
    #[strum(to_string = "kafka-python")]
    KafkaPython,
    #[strum(to_string = "aiokafka")]
    Aiokafka,
    #[strum(to_string = "nats.go")]
    NatsGo,
    #[strum(to_string = "nats.py")]
    NatsPy,
    #[strum(to_string = "nats.js")]
    NatsJs,
    #[strum(to_string = "async-nats")]
    AsyncNats,
    #[strum(to_string = "jnats")]
    Jnats,
}

/// Something that most libraries can do, each under a name of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Setting {
    CommitAfterWork,
    CommitNextOffset,
    AwaitWrite,
    AllReplicas,
    StartAtEarliest,
    KeepMessage,
    ReconnectForEver,
    PaceReconnects,
    IoTimeout,
}

impl Library {
    /// By the software name in a Kafka client's first request or, where that has none, by its default client id.
    pub(crate) fn of_kafka_client(name: &str) -> Option<Self> {
        const BEGINNINGS: [(&str, Library); 10] = [
            ("apache-kafka-java", Library::Java),
            ("librdkafka", Library::Librdkafka),
            ("confluent-kafka-", Library::Librdkafka),
            ("karafka", Library::Librdkafka),
            ("kgo", Library::FranzGo),
            ("sarama", Library::Sarama),
            ("watermill", Library::Sarama),
            ("kafkajs", Library::KafkaJs),
            ("kafka-python", Library::KafkaPython),
            ("aiokafka", Library::Aiokafka),
        ];
        let known = BEGINNINGS.into_iter().find(|(beginning, _)| name.starts_with(beginning));
        known.map(|(_, library)| library).or(name.ends_with("segmentio/kafka-go)").then_some(Self::KafkaGo))
    }

    /// By the `lang` of a NATS client's CONNECT.
    pub(crate) fn of_nats_client(language: &str) -> Option<Self> {
        Some(match language {
            "go" => Self::NatsGo,
            "python3" => Self::NatsPy,
            "nats.js" => Self::NatsJs,
            "rust" => Self::AsyncNats,
            "java" => Self::Jnats,
            _ => return None,
        })
    }

    pub(crate) fn words_for(self, setting: Setting) -> Option<&'static str> {
        use self::{Library::*, Setting::*};
        Some(match (setting, self) {
            (CommitAfterWork, Java) => "`enable.auto.commit=false`, and `commitSync` after the work",
            (CommitAfterWork, Librdkafka) => "`enable.auto.offset.store=false`, and store each offset after its work",
            (CommitAfterWork, FranzGo) => "`kgo.AutoCommitMarks()`, and `MarkCommitRecords` after the work",
            (CommitAfterWork, Sarama) => "call `MarkMessage` after the work",
            (CommitAfterWork, KafkaGo) => {
                "`FetchMessage` in place of `ReadMessage`, and `CommitMessages` after the work"
            }
            (CommitAfterWork, KafkaJs) => "`await` the work inside `eachMessage`",
            (CommitAfterWork, KafkaPython | Aiokafka) => "`enable_auto_commit=False`, and `commit` after the work",

            (CommitNextOffset, Java) => "`new OffsetAndMetadata(record.offset() + 1)`",
            (CommitNextOffset, Librdkafka) => {
                "committing a message adds the 1, and committing a list of offsets does not"
            }
            (CommitNextOffset, FranzGo) => "`CommitRecords` adds the 1, and `CommitOffsets` does not",
            (CommitNextOffset, Sarama) => "`MarkMessage` adds the 1, and `MarkOffset` does not",
            (CommitNextOffset, KafkaGo) => "`CommitMessages` adds the 1",
            (CommitNextOffset, KafkaJs) => "`resolveOffset` adds the 1, and `commitOffsets` does not",
            (CommitNextOffset, KafkaPython | Aiokafka) => "give `commit` the value `message.offset + 1`",

            (AwaitWrite, Java | KafkaPython) => "`send` only queues the record; call `get()` on its result",
            (AwaitWrite, Librdkafka) => {
                "`produce` only queues the record; wait for its delivery report, and check that"
            }
            (AwaitWrite, FranzGo) => "`ProduceSync`, and check `FirstErr()`",
            (AwaitWrite, Sarama) => "use a `SyncProducer`, and check the error of `SendMessage`",
            (AwaitWrite, KafkaGo) => "`Async: false`, and check the error of `WriteMessages`",
            (AwaitWrite, KafkaJs) => "`await producer.send(...)`",
            (AwaitWrite, Aiokafka) => "`await producer.send_and_wait(...)`",
            (AwaitWrite, NatsGo) => {
                "JetStream's `Publish`, not `PublishAsync` or the connection's, and check its error"
            }
            (AwaitWrite, NatsPy | NatsJs) => "`await js.publish(...)`, not the connection's `publish`",
            (AwaitWrite, AsyncNats) => "await twice, as in `jetstream.publish(...).await?.await?`",
            (AwaitWrite, Jnats) => "`JetStream.publish`, not `publishAsync` or the connection's",

            (AllReplicas, Java | Librdkafka) => "`acks=all`",
            (AllReplicas, FranzGo) => "`kgo.RequiredAcks(kgo.AllISRAcks())`",
            (AllReplicas, Sarama) => "`Producer.RequiredAcks = sarama.WaitForAll`",
            (AllReplicas, KafkaGo) => "`RequiredAcks: kafka.RequireAll`",
            (AllReplicas, KafkaJs) => "`acks: -1`",
            (AllReplicas, KafkaPython | Aiokafka) => "`acks=\"all\"`",

            (StartAtEarliest, Java | Librdkafka) => "`auto.offset.reset=earliest`",
            (StartAtEarliest, FranzGo) => "`kgo.ConsumeResetOffset(kgo.NewOffset().AtStart())`",
            (StartAtEarliest, Sarama) => "`Consumer.Offsets.Initial = sarama.OffsetOldest`",
            (StartAtEarliest, KafkaGo) => "`StartOffset: kafka.FirstOffset`",
            (StartAtEarliest, KafkaJs) => "`fromBeginning: true`",
            (StartAtEarliest, KafkaPython | Aiokafka) => "`auto_offset_reset=\"earliest\"`",
            (StartAtEarliest, NatsGo) => "`DeliverPolicy: jetstream.DeliverAllPolicy`",
            (StartAtEarliest, NatsPy) => "`deliver_policy=DeliverPolicy.ALL`",
            (StartAtEarliest, NatsJs | Jnats) => "`DeliverPolicy.All`",
            (StartAtEarliest, AsyncNats) => "`DeliverPolicy::All`",

            (KeepMessage, Java) => "lower `max.poll.records`, or raise `max.poll.interval.ms`",
            (KeepMessage, Librdkafka) => "`pause` the partitions and go on polling, or raise `max.poll.interval.ms`",
            (KeepMessage, KafkaJs) => "call `heartbeat()` during the work",
            (KeepMessage, KafkaPython | Aiokafka) => "lower `max_poll_records`, or raise `max_poll_interval_ms`",
            (KeepMessage, NatsGo) => "`InProgress()`",
            (KeepMessage, NatsPy) => "`in_progress()`",
            (KeepMessage, NatsJs) => "`working()`",
            (KeepMessage, AsyncNats) => "`ack_with(AckKind::Progress)`",
            (KeepMessage, Jnats) => "`inProgress()`",

            (ReconnectForEver, NatsGo) => "`nats.MaxReconnects(-1)`",
            (ReconnectForEver, NatsPy) => "`max_reconnect_attempts=-1`",
            (ReconnectForEver, NatsJs) => "`maxReconnectAttempts: -1`",
            (ReconnectForEver, AsyncNats) => "`max_reconnects(None)`",
            (ReconnectForEver, Jnats) => "`maxReconnects(-1)`",

            (PaceReconnects, Java | Librdkafka) => "`reconnect.backoff.ms`",
            (PaceReconnects, KafkaPython) => "`reconnect_backoff_ms`",
            (PaceReconnects, NatsGo) => "`nats.ReconnectWait`",
            (PaceReconnects, NatsPy) => "`reconnect_time_wait`",
            (PaceReconnects, NatsJs) => "`reconnectTimeWait`",
            (PaceReconnects, AsyncNats) => "`reconnect_delay_callback`",
            (PaceReconnects, Jnats) => "`reconnectWait`",

            (IoTimeout, Java) => "`request.timeout.ms`",
            (IoTimeout, Librdkafka) => "`socket.timeout.ms`",
            (IoTimeout, Sarama) => "`Net.ReadTimeout`",
            (IoTimeout, KafkaJs) => "`requestTimeout`, with `enforceRequestTimeout: true`",
            (IoTimeout, KafkaPython | Aiokafka) => "`request_timeout_ms`",
            (IoTimeout, NatsGo) => "`nats.PingInterval`",
            (IoTimeout, NatsPy | AsyncNats) => "`ping_interval`",
            (IoTimeout, NatsJs | Jnats) => "`pingInterval`",
            _ => return None,
        })
    }
}
