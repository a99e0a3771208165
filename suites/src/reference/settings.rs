//! Turns the `ACKID_*` variables into the reference consumer's settings.

use std::fmt::Display;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use ackid_reference::kafka::{self, GroupProtocol, Mechanism, Order};
use ackid_reference::policy::{Backoff, Mode};
use ackid_reference::{Calls, ClientCertificate, Login, nats};

/// A variable that is missing or cannot be used.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum SettingError {
    #[error("{0} is not set; `ackid run` sets it when it starts this consumer")]
    Missing(&'static str),
    #[error("{0} is invalid: {1}")]
    Invalid(&'static str, String),
    #[error("more than one of ACKID_USERNAME, ACKID_TOKEN and ACKID_CREDENTIALS is set; keep one")]
    SeveralLogins,
}

type Result<T> = std::result::Result<T, SettingError>;

/// The settings of a consumer for one broker.
pub enum Broker {
    Kafka(Box<kafka::Config>),
    Nats(Box<nats::Config>),
}

/// Looks variables up by name.
pub struct Variables<F = fn(&str) -> Option<String>>(F);

impl Variables {
    pub fn of_process() -> Self {
        Self(|name| std::env::var_os(name).map(|value| value.to_string_lossy().into_owned()))
    }
}

impl<F: Fn(&str) -> Option<String>> Variables<F> {
    pub fn broker(&self) -> Result<Broker> {
        let is_kafka = self.choice("ACKID_BROKER", &[("kafka", true), ("nats", false)])?;
        Ok(match is_kafka.ok_or(SettingError::Missing("ACKID_BROKER"))? {
            true => Broker::Kafka(self.kafka()?.into()),
            false => Broker::Nats(self.nats()?.into()),
        })
    }

    fn kafka(&self) -> Result<kafka::Config> {
        let mut connection = kafka::Connection::new(self.required::<String>("ACKID_SERVERS")?);
        connection.login = self.login()?;
        let mechanisms: Vec<_> = Mechanism::ALL.iter().map(|&mechanism| (mechanism.name(), mechanism)).collect();
        connection.mechanism = self.choice("ACKID_SASL_MECHANISM", &mechanisms)?.unwrap_or_default();
        connection.tls_ca = self.optional("ACKID_TLS_CA")?;
        connection.tls_certificate = self.certificate()?;
        connection.io_timeout = self.millis("ACKID_IO_TIMEOUT_MS")?.unwrap_or(connection.io_timeout);
        connection.metadata_refresh = Duration::from_secs(1);

        let ((topic, more_topics), group) = (self.sources()?, self.required::<String>("ACKID_GROUP")?);
        let mut config = kafka::Config::new(connection, topic, group);
        config.more_topics = more_topics;
        config.dead_letter_topic = self.optional("ACKID_DEAD_LETTER")?;
        config.calls = self.calls()?;
        let orders = [("partition", Order::Partition), ("key", Order::Key)];
        config.order = self.choice("ACKID_REFERENCE_ORDER", &orders)?.unwrap_or_default();
        let modes = [("strict", Mode::Strict), ("loose", Mode::Loose)];
        config.policy.mode = self.choice("ACKID_MODE", &modes)?.unwrap_or_default();
        config.policy.attempts = self.required("ACKID_ATTEMPTS")?;
        config.policy.backoff = self.backoff()?;
        let protocols = [
            ("eager", GroupProtocol::Eager),
            ("cooperative", GroupProtocol::Cooperative),
            ("consumer", GroupProtocol::Consumer),
        ];
        config.protocol = self.choice("ACKID_GROUP_PROTOCOL", &protocols)?.unwrap_or_default();
        if self.optional("ACKID_REFERENCE_STATIC")?.unwrap_or(false) {
            config.instance_id = Some(self.required("ACKID_INSTANCE")?);
        }
        config.session_timeout = self.millis("ACKID_SESSION_TIMEOUT_MS")?.unwrap_or(config.session_timeout);
        config.max_poll_interval = self.millis("ACKID_MAX_POLL_INTERVAL_MS")?.unwrap_or(config.max_poll_interval);
        // Scenarios last seconds, so the waits that no variable sets are short too.
        config.heartbeat_interval = (config.session_timeout / 4).min(Duration::from_millis(500));
        config.handover_timeout = (config.max_poll_interval / 2).min(Duration::from_secs(1));
        config.rewind_pause = Duration::from_secs(1);
        Ok(config)
    }

    fn nats(&self) -> Result<nats::Config> {
        let ((stream, more_streams), durable) = (self.sources()?, self.required::<String>("ACKID_GROUP")?);
        let mut config = nats::Config::new(self.required::<String>("ACKID_SERVERS")?, stream, durable);
        config.more_streams = more_streams.into_iter().map(nats::Source::new).collect();
        config.login = self.login()?;
        config.tls_ca = self.optional("ACKID_TLS_CA")?;
        config.tls_certificate = self.certificate()?;
        config.io_timeout = self.millis("ACKID_IO_TIMEOUT_MS")?.unwrap_or(config.io_timeout);
        config.dead_letter_subject = self.optional("ACKID_DEAD_LETTER")?;
        config.calls = self.calls()?;
        config.ordered = self.optional("ACKID_ORDERED")?.unwrap_or(false);
        config.policy.max_deliver = self.required("ACKID_ATTEMPTS")?;
        config.policy.ack_wait = self.millis("ACKID_ACK_WAIT_MS")?.unwrap_or(config.policy.ack_wait);
        config.policy.backoff = Some(self.backoff()?).filter(|backoff| !backoff.initial.is_zero());
        Ok(config)
    }

    /// The first, and the rest.
    fn sources(&self) -> Result<(String, Vec<String>)> {
        let list: String = self.required("ACKID_SOURCE")?;
        let mut names = list.split(',').map(|name| name.trim().to_owned());
        Ok((names.next().unwrap_or_default(), names.collect()))
    }

    fn login(&self) -> Result<Option<Login>> {
        match (self.0("ACKID_USERNAME"), self.0("ACKID_TOKEN"), self.0("ACKID_CREDENTIALS")) {
            (None, None, None) => Ok(None),
            (Some(username), None, None) => Ok(Some(Login::new(username, self.required::<String>("ACKID_PASSWORD")?))),
            (None, Some(token), None) => Ok(Some(Login::token(token))),
            (None, None, Some(path)) => Ok(Some(Login::credentials_file(path))),
            _ => Err(SettingError::SeveralLogins),
        }
    }

    fn certificate(&self) -> Result<Option<ClientCertificate>> {
        if self.0("ACKID_TLS_CERT").or(self.0("ACKID_TLS_KEY")).is_none() {
            return Ok(None);
        }
        let file = |name| self.required::<PathBuf>(name);
        Ok(Some(ClientCertificate::new(file("ACKID_TLS_CERT")?, file("ACKID_TLS_KEY")?)))
    }

    fn calls(&self) -> Result<Calls> {
        let mut calls = Calls::default();
        calls.concurrency = self.required("ACKID_CONCURRENCY")?;
        // Ackid holds an answer for under 60 s.
        calls.timeout = Duration::from_secs(90);
        Ok(calls)
    }

    fn backoff(&self) -> Result<Backoff> {
        let mut backoff = Backoff::default();
        backoff.initial = self.millis("ACKID_BACKOFF_MS")?.unwrap_or_default();
        backoff.factor = self.optional("ACKID_BACKOFF_FACTOR")?.unwrap_or(1.0);
        backoff.max = self.millis("ACKID_BACKOFF_MAX_MS")?;
        backoff.jitter = self.optional("ACKID_JITTER")?.unwrap_or(0.0);
        Ok(backoff)
    }

    pub fn required<T: FromStr<Err: Display>>(&self, name: &'static str) -> Result<T> {
        self.optional(name)?.ok_or(SettingError::Missing(name))
    }

    pub(super) fn optional<T: FromStr<Err: Display>>(&self, name: &'static str) -> Result<Option<T>> {
        let parsed = self.0(name).map(|value| value.parse::<T>()).transpose();
        parsed.map_err(|error| SettingError::Invalid(name, error.to_string()))
    }

    fn millis(&self, name: &'static str) -> Result<Option<Duration>> {
        Ok(self.optional(name)?.map(Duration::from_millis))
    }

    fn choice<T: Copy>(&self, name: &'static str, choices: &[(&str, T)]) -> Result<Option<T>> {
        let Some(value) = self.0(name) else { return Ok(None) };
        let chosen = choices.iter().find(|(word, _)| *word == value).map(|(_, choice)| Some(*choice));
        chosen.ok_or_else(|| {
            let words: Vec<_> = choices.iter().map(|(word, _)| *word).collect();
            SettingError::Invalid(name, format!("it must be one of {}", words.join(", ")))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(extra: &'static [(&str, &str)]) -> Variables<impl Fn(&str) -> Option<String>> {
        let always = &[
            ("ACKID_SERVERS", "127.0.0.1:1"),
            ("ACKID_SOURCE", "payments"),
            ("ACKID_GROUP", "billing"),
            ("ACKID_ATTEMPTS", "3"),
            ("ACKID_CONCURRENCY", "2"),
        ];
        Variables(move |name: &str| {
            extra.iter().chain(always).find(|(key, _)| *key == name).map(|(_, value)| (*value).into())
        })
    }

    #[test]
    fn unset_means_no_back_off_and_so_no_nak() {
        assert_eq!(with(&[]).kafka().unwrap().policy.backoff.gap(3, 0.9), Duration::ZERO);
        assert_eq!(with(&[]).nats().unwrap().policy.backoff, None);
        let steady = with(&[("ACKID_BACKOFF_MS", "250")]).nats().unwrap().policy.backoff.unwrap();
        assert_eq!(steady.gap(3, 0.9), Duration::from_millis(250));
    }

    #[test]
    fn the_source_is_a_list() {
        let variables = with(&[("ACKID_SOURCE", "orders, refunds")]);
        let (kafka, nats) = (variables.kafka().unwrap(), variables.nats().unwrap());
        assert_eq!([kafka.topic, kafka.more_topics.concat()], ["orders", "refunds"]);
        assert_eq!([&nats.stream, &nats.more_streams[0].stream], ["orders", "refunds"]);
    }

    #[test]
    fn half_a_login_and_two_logins_are_refused() {
        assert_eq!(with(&[("ACKID_TLS_KEY", "app.key")]).kafka().err(), Some(SettingError::Missing("ACKID_TLS_CERT")));
        let both = with(&[("ACKID_TOKEN", "secret"), ("ACKID_CREDENTIALS", "app.creds")]);
        assert_eq!(both.nats().err(), Some(SettingError::SeveralLogins));
    }

    #[test]
    fn a_bad_value_is_named_with_its_choices() {
        let error = with(&[("ACKID_MODE", "lax")]).kafka().err().unwrap();
        assert_eq!(error.to_string(), "ACKID_MODE is invalid: it must be one of strict, loose");
    }
}
