//! How to reach a cluster: the settings that consumers and producers share.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use rdkafka::config::FromClientConfigAndContext;
use rdkafka::error::KafkaError;
use rdkafka::{ClientConfig, ClientContext};

use crate::error::{require, require_timeout};
use crate::login::{Secret, require_tls};
use crate::{ClientCertificate, Error, Login};

/// Second names of properties that the library sets. With both given, which one wins would be left to chance.
const ALIASES: [(&str, &str); 7] = [
    ("sasl.mechanisms", "sasl.mechanism"),
    ("metadata.broker.list", "bootstrap.servers"),
    ("request.required.acks", "acks"),
    ("queue.buffering.max.ms", "linger.ms"),
    ("delivery.timeout.ms", "message.timeout.ms"),
    ("compression.type", "compression.codec"),
    ("auto.commit.enable", "enable.auto.commit"),
];
/// librdkafka refuses a first property that is below the second.
const AT_LEAST: [(&str, &str); 2] =
    [("fetch.max.bytes", "message.max.bytes"), ("reconnect.backoff.max.ms", "reconnect.backoff.ms")];

/// How a user name and password are checked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mechanism {
    /// Sends the password as it is, so use it with TLS.
    Plain,
    /// SCRAM with SHA-256.
    #[default]
    ScramSha256,
    /// SCRAM with SHA-512.
    ScramSha512,
}

impl Mechanism {
    /// The others need a system library, or a way to fetch tokens, that this build lacks.
    pub const ALL: &[Self] = &[Self::Plain, Self::ScramSha256, Self::ScramSha512];

    /// Its name in SASL, such as `SCRAM-SHA-512`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Plain => "PLAIN",
            Self::ScramSha256 => "SCRAM-SHA-256",
            Self::ScramSha512 => "SCRAM-SHA-512",
        }
    }
}

/// The address of a cluster and the way in. It has no `Debug`, as `properties` may hold secrets.
#[derive(Clone)]
#[non_exhaustive]
pub struct Connection {
    /// Comma-separated `host:port` addresses.
    pub servers: String,
    /// A user name and password. Default none.
    pub login: Option<Login>,
    /// Default SCRAM-SHA-256. The property `sasl.mechanism` overrides it.
    pub mechanism: Mechanism,
    /// Connects with TLS, and trusts the authorities in this PEM file alone. Default none.
    pub tls_ca: Option<PathBuf>,
    /// Shown to brokers that ask for one. It needs `tls_ca`. Default none.
    pub tls_certificate: Option<ClientCertificate>,
    /// How long a connection may stay silent before it is replaced. Default 10 s.
    pub io_timeout: Duration,
    /// How soon added partitions and restored permissions are noticed. Default 10 s.
    pub metadata_refresh: Duration,
    /// librdkafka properties for every client, such as `ssl.key.password`. They override the library's choices.
    pub properties: BTreeMap<String, String>,
}

impl Connection {
    /// A plain connection to `servers`.
    pub fn new(servers: impl Into<String>) -> Self {
        Self {
            servers: servers.into(),
            login: None,
            mechanism: Mechanism::default(),
            tls_ca: None,
            tls_certificate: None,
            io_timeout: Duration::from_secs(10),
            metadata_refresh: Duration::from_secs(10),
            properties: BTreeMap::new(),
        }
    }

    pub(super) fn validate(&self) -> Result<(), Error> {
        let has_password = matches!(self.login, None | Some(Login(Secret::Password { .. })));
        require(has_password, "login", "Kafka takes a user name and password, and no token or credentials file")?;
        require_tls(self.tls_certificate.as_ref(), self.tls_ca.as_ref())?;
        require_timeout(self.io_timeout, "io_timeout")?;
        require_timeout(self.metadata_refresh, "metadata_refresh")
    }

    /// The shared settings, then those of the client's `role`, then the user's.
    pub(super) fn client_config(&self, role: &[(&str, &str)]) -> ClientConfig {
        let mut config = ClientConfig::new();
        config
            .set("bootstrap.servers", &self.servers)
            .set("socket.timeout.ms", millis(self.io_timeout))
            .set("api.version.request.timeout.ms", millis(self.io_timeout))
            .set("socket.connection.setup.timeout.ms", millis(self.io_timeout.max(Duration::from_secs(1))))
            .set("socket.keepalive.enable", "true")
            .set("socket.nagle.disable", "true")
            // librdkafka also dials "any broker" once per half of this, which sets the pace during an outage.
            .set("reconnect.backoff.ms", "300")
            .set("reconnect.backoff.max.ms", "1000")
            .set("topic.metadata.refresh.interval.ms", millis(self.metadata_refresh))
            // Left alone it is three refreshes, and a short outage would empty the cache.
            .set("metadata.max.age.ms", "900000")
            .set("enable.metrics.push", "false");
        if let Some(authorities) = &self.tls_ca {
            config.set("security.protocol", "SSL").set("ssl.ca.location", authorities.to_string_lossy());
        }
        if let Some(ClientCertificate { chain, key }) = &self.tls_certificate {
            config
                .set("ssl.certificate.location", chain.to_string_lossy())
                .set("ssl.key.location", key.to_string_lossy());
        }
        if let Some(Login(Secret::Password { username, password })) = &self.login {
            config
                .set("security.protocol", if self.tls_ca.is_some() { "SASL_SSL" } else { "SASL_PLAINTEXT" })
                .set("sasl.username", username)
                .set("sasl.password", password)
                .set("sasl.mechanism", self.mechanism.name());
        }
        for (name, value) in role {
            config.set(*name, *value);
        }
        apply(&self.properties, &mut config);
        config
    }
}

/// Sets a user's properties, and moves the earlier ones that they would contradict.
pub(super) fn apply(properties: &BTreeMap<String, String>, config: &mut ClientConfig) {
    for (name, value) in properties {
        config.set(ALIASES.iter().find(|(alias, _)| alias == name).map_or(name.as_str(), |(_, usual)| usual), value);
    }
    for (upper, lower) in AT_LEAST.into_iter().filter(|(upper, _)| !properties.contains_key(*upper)) {
        let number = |name| config.get(name)?.trim().parse::<u64>().ok();
        if let Some((upper_value, lower_value)) = number(upper).zip(number(lower)) {
            config.set(upper, upper_value.max(lower_value).to_string());
        }
    }
}

pub(super) fn millis(duration: Duration) -> String {
    duration.as_millis().to_string()
}

/// Creates a client. rdkafka's own error would quote a refused property's value, which may be a secret.
pub(super) fn create<C, T>(config: &ClientConfig, context: C) -> Result<T, Error>
where
    C: ClientContext,
    T: FromClientConfigAndContext<C>,
{
    let built_in: Vec<_> = Mechanism::ALL.iter().map(|mechanism| mechanism.name()).collect();
    let is_built_in = config.get("sasl.mechanism").is_none_or(|mechanism| built_in.contains(&mechanism));
    require(is_built_in, "sasl.mechanism", &format!("it must be one of {}", built_in.join(", ")))?;
    config.create_with_context(context).map_err(|error| match error {
        KafkaError::ClientConfig(_, problem, name, _) => Error::Setting { name, problem },
        other => Error::Client(other.to_string()),
    })
}

#[cfg(test)]
mod tests {
    use rdkafka::producer::{BaseProducer, DefaultProducerContext};

    use super::*;

    #[test]
    fn each_mechanism_on_offer_is_built_in() {
        for mechanism in Mechanism::ALL.iter().map(|mechanism| mechanism.name()) {
            let mut connection = Connection::new("");
            connection.login = Some(Login::new("app", "secret"));
            connection.properties.insert("sasl.mechanisms".into(), mechanism.into());
            let config = connection.client_config(&[]);
            assert_eq!((config.get("sasl.mechanism"), config.get("sasl.mechanisms")), (Some(mechanism), None));
            create::<_, BaseProducer>(&config, DefaultProducerContext).unwrap();
        }
    }

    #[test]
    fn a_login_that_would_go_unused_is_refused() {
        let (mut token, mut certificate) = (Connection::new(""), Connection::new(""));
        token.login = Some(Login::token("secret"));
        certificate.tls_certificate = Some(ClientCertificate::new("app.pem", "app.key"));
        for (connection, setting) in [(token, "login"), (certificate, "tls_certificate")] {
            assert!(matches!(connection.validate(), Err(Error::Setting { name, .. }) if name == setting));
        }
    }

    #[test]
    fn a_misspelt_property_is_named_without_its_value() {
        let mut connection = Connection::new("");
        connection.properties.insert("ssl.key.pasword".into(), "hunter2".into());
        let created = create::<_, BaseProducer>(&connection.client_config(&[]), DefaultProducerContext);
        let error = created.expect_err("the property is unknown").to_string();
        assert!(error.contains("ssl.key.pasword") && !error.contains("hunter2"), "{error}");
    }
}
