//! The way of logging in that a service has built in.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::model::{Broker, LoginMethod};

/// With a method for its broker, the subject logs in in every scenario.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Logins {
    pub(crate) kafka: Option<SaslMechanism>,
    pub(crate) nats: Option<NatsLogin>,
    /// It shows a client certificate, and so always speaks TLS.
    pub(crate) certificate: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
pub(crate) enum SaslMechanism {
    #[serde(rename = "scram-sha-256", alias = "SCRAM-SHA-256")]
    ScramSha256,
    #[serde(rename = "scram-sha-512", alias = "SCRAM-SHA-512")]
    ScramSha512,
    #[serde(rename = "plain", alias = "PLAIN", alias = "Plain")]
    Plain,
    #[serde(rename = "none", alias = "None", alias = "NONE")]
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum NatsLogin {
    #[serde(alias = "Password", alias = "PASSWORD")]
    Password,
    #[serde(alias = "Token", alias = "TOKEN")]
    Token,
    #[serde(alias = "Credentials", alias = "CREDENTIALS")]
    Credentials,
    #[serde(alias = "None", alias = "NONE")]
    None,
}

impl Logins {
    /// It cannot log in at all.
    pub(crate) fn is_absent(&self, broker: Broker) -> bool {
        match broker {
            Broker::Kafka => self.kafka == Some(SaslMechanism::None),
            Broker::Nats => self.nats == Some(NatsLogin::None),
        }
    }

    pub(crate) fn method(&self, broker: Broker) -> Option<LoginMethod> {
        match broker {
            Broker::Kafka => Some(match self.kafka? {
                SaslMechanism::None => return None,
                SaslMechanism::ScramSha256 => LoginMethod::Password,
                SaslMechanism::ScramSha512 => LoginMethod::ScramSha512,
                SaslMechanism::Plain => LoginMethod::Plain,
            }),
            Broker::Nats => Some(match self.nats? {
                NatsLogin::None => return None,
                NatsLogin::Password => LoginMethod::Password,
                NatsLogin::Token => LoginMethod::Token,
                NatsLogin::Credentials => LoginMethod::Credentials,
            }),
        }
    }
}
