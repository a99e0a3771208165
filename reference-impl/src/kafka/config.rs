//! The Kafka consumer's settings, and the librdkafka properties they become.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use rdkafka::ClientConfig;

use super::Connection;
use super::connection::{apply, millis};
use crate::error::{require, require_timeout};
use crate::policy::KafkaPolicy;
use crate::{Calls, Error};

/// How a group shares out its partitions. All members must use the same one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum GroupProtocol {
    /// Every member gives up every partition in each rebalance.
    Eager,
    /// Only partitions that move are revoked.
    #[default]
    Cooperative,
    /// The broker assigns partitions (KIP-848, Kafka 4.0 and later).
    Consumer,
}

/// Which messages wait for each other.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Order {
    /// Those of one partition.
    #[default]
    Partition,
    /// Those of one key, while other keys of the partition go on. Commits stop at the first unresolved message.
    Key,
}

/// The settings of one Kafka consumer.
#[derive(Clone)]
#[non_exhaustive]
pub struct Config {
    /// The cluster.
    pub connection: Connection,
    /// The topic to read. A group without commits starts at its beginning. One that starts with `^` is a regular
    /// expression for whole names, and stands for every topic that matches, but for the dead-letter topic.
    pub topic: String,
    /// Further topics or patterns to read in the same group. Default none.
    pub more_topics: Vec<String>,
    /// The group id.
    pub group: String,
    /// Where permanent and used-up messages go. Default none.
    pub dead_letter_topic: Option<String>,
    /// Attempts, back-off and mode.
    pub policy: KafkaPolicy,
    /// Limits on handler calls.
    pub calls: Calls,
    /// Default by partition.
    pub order: Order,
    /// Default cooperative.
    pub protocol: GroupProtocol,
    /// Makes it a static member. A process that comes back under this name within the session timeout has its
    /// partitions at once, but one that stops leaves them idle for that long. No two running processes may share a name.
    /// Default none.
    pub instance_id: Option<String>,
    /// Default 45 s. Under [`GroupProtocol::Consumer`] the broker decides: give its value here.
    pub session_timeout: Duration,
    /// Default 3 s. Under [`GroupProtocol::Consumer`] the broker decides: give its value here.
    pub heartbeat_interval: Duration,
    /// Default 300 s. Slow handlers and long back-offs do not count against it.
    pub max_poll_interval: Duration,
    /// How often resolved offsets are committed. Default 100 ms.
    pub commit_interval: Duration,
    /// How long a rebalance or reconnect waits for calls in flight and their commit. Default 5 s.
    pub handover_timeout: Duration,
    /// How long a strict consumer waits before it fetches a used-up message again. Default 5 s.
    pub rewind_pause: Duration,
    /// Bytes waiting for the handler, over all partitions. Default 16 MiB; librdkafka holds about 8 MiB more.
    pub prefetch_bytes: usize,
    /// librdkafka properties for the consumer alone. Automatic commits cannot be turned on.
    pub properties: BTreeMap<String, String>,
}

impl Config {
    /// Default settings for reading `topic` as a member of `group`.
    pub fn new(connection: Connection, topic: impl Into<String>, group: impl Into<String>) -> Self {
        Self {
            connection,
            topic: topic.into(),
            more_topics: Vec::new(),
            group: group.into(),
            dead_letter_topic: None,
            policy: KafkaPolicy::default(),
            calls: Calls::default(),
            order: Order::default(),
            protocol: GroupProtocol::default(),
            instance_id: None,
            session_timeout: Duration::from_secs(45),
            heartbeat_interval: Duration::from_secs(3),
            max_poll_interval: Duration::from_secs(300),
            commit_interval: Duration::from_millis(100),
            handover_timeout: Duration::from_secs(5),
            rewind_pause: Duration::from_secs(5),
            prefetch_bytes: 16 << 20,
            properties: BTreeMap::new(),
        }
    }

    /// Each topic and pattern once, since librdkafka refuses a list with repeats.
    pub(super) fn topics(&self) -> Vec<&str> {
        let all = self.more_topics.iter().chain([&self.topic]).map(String::as_str);
        all.collect::<BTreeSet<_>>().into_iter().collect()
    }

    pub(super) fn reads_several(&self) -> bool {
        is_pattern(&self.topic) || self.more_topics.iter().any(|topic| *topic != self.topic)
    }

    /// One to ask a broker about, unless there are only patterns.
    pub(super) fn named_topic(&self) -> Option<&str> {
        self.topics().into_iter().find(|topic| !is_pattern(topic))
    }

    pub(super) fn validate(&self) -> Result<(), Error> {
        let is_topic = |name: &str| {
            (1..=249).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
        };
        let topic_rule = "it must be 1 to 249 letters, digits, dots, underscores or hyphens";
        let is_source = |name: &String| is_topic(name) || is_pattern(name) && !name.contains('\0');
        let source_rule = format!("{topic_rule}, or a pattern that starts with ^");
        require(is_source(&self.topic), "topic", &source_rule)?;
        require(self.more_topics.iter().all(is_source), "more_topics", &source_rule)?;
        require(self.dead_letter_topic.as_deref().is_none_or(is_topic), "dead_letter_topic", topic_rule)?;
        let loops = self.dead_letter_topic.as_deref().is_some_and(|topic| self.topics().contains(&topic));
        require(!loops, "dead_letter_topic", "it must differ from every topic that is read")?;
        require(self.instance_id.as_deref().is_none_or(is_topic), "instance_id", topic_rule)?;
        require(!self.group.is_empty(), "group", "it must not be empty")?;
        require(self.policy.attempts > 0, "attempts", "it must be at least 1")?;
        require_timeout(self.session_timeout, "session_timeout")?;
        require_timeout(self.heartbeat_interval, "heartbeat_interval")?;
        require_timeout(self.max_poll_interval, "max_poll_interval")?;
        require_timeout(self.commit_interval, "commit_interval")?;
        require_timeout(self.handover_timeout, "handover_timeout")?;
        require_timeout(self.rewind_pause, "rewind_pause")?;
        let hands_over_in_time = self.handover_timeout < self.max_poll_interval;
        require(hands_over_in_time, "handover_timeout", "it must be shorter than max_poll_interval")?;
        self.policy.backoff.validate()?;
        self.calls.validate()?;
        self.connection.validate()
    }

    pub(super) fn client_config(&self) -> ClientConfig {
        let (max_poll, session, heartbeat) =
            (millis(self.max_poll_interval), millis(self.session_timeout), millis(self.heartbeat_interval));
        let mut role = vec![
            ("group.id", self.group.as_str()),
            ("auto.offset.reset", "earliest"),
            ("isolation.level", "read_committed"),
            ("max.poll.interval.ms", &max_poll),
            ("queued.max.messages.kbytes", "4096"),
            ("fetch.max.bytes", "4194304"),
            // The default of 1 s would starve the handler each time that small queue fills.
            ("fetch.queue.backoff.ms", "10"),
            // A resumed partition joins only the next fetch.
            ("fetch.wait.max.ms", "250"),
            // Connecting on demand takes a pause of half the back-off before each new connection.
            ("enable.sparse.connections", "false"),
            // Without that pause, going back to the bootstrap servers is a busy loop. A new client does it instead.
            ("metadata.recovery.strategy", "none"),
            ("reconnect.backoff.ms", "100"),
            // Two connections go to the coordinator's broker, so it is dialled up to 14 times a second in an outage.
            ("reconnect.backoff.max.ms", "150"),
            // A fetch that a lost connection failed would otherwise rest for 500 ms.
            ("fetch.error.backoff.ms", "50"),
        ];
        role.extend(self.instance_id.as_deref().map(|name| ("group.instance.id", name)));
        let classic = |assignor| {
            [
                ("partition.assignment.strategy", assignor),
                ("session.timeout.ms", session.as_str()),
                ("heartbeat.interval.ms", heartbeat.as_str()),
            ]
        };
        match self.protocol {
            GroupProtocol::Eager => role.extend(classic("range")),
            GroupProtocol::Cooperative => role.extend(classic("cooperative-sticky")),
            GroupProtocol::Consumer => role.push(("group.protocol", "consumer")),
        }
        let mut config = self.connection.client_config(&role);
        apply(&self.properties, &mut config);
        config
            .set("enable.auto.commit", "false")
            .set("enable.auto.offset.store", "false")
            .set("enable.partition.eof", "false");
        config
    }
}

fn is_pattern(topic: &str) -> bool {
    topic.starts_with('^')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn properties_override_tuning_but_not_manual_commits() {
        let mut config = Config::new(Connection::new(""), "payments", "billing");
        config.properties.insert("fetch.wait.max.ms".into(), "7".into());
        config.properties.insert("enable.auto.commit".into(), "true".into());
        let client = config.client_config();
        assert_eq!((client.get("fetch.wait.max.ms"), client.get("enable.auto.commit")), (Some("7"), Some("false")));
    }

    #[test]
    fn dead_letters_may_not_loop_back() {
        let mut config = Config::new(Connection::new(""), "payments", "billing");
        assert!(config.validate().is_ok());
        config.more_topics = vec!["refunds".into()];
        for topic in ["payments", "refunds"] {
            config.dead_letter_topic = Some(topic.into());
            assert!(matches!(config.validate(), Err(Error::Setting { name, .. }) if name == "dead_letter_topic"));
        }
    }

    #[test]
    fn a_topic_that_is_named_twice_is_one_source() {
        let mut config = Config::new(Connection::new(""), "payments", "billing");
        config.more_topics = vec!["payments".into()];
        assert_eq!((config.topics(), config.reads_several()), (vec!["payments"], false));
        config.more_topics.push(String::new());
        assert!(matches!(config.validate(), Err(Error::Setting { name, .. }) if name == "more_topics"));
    }
}
