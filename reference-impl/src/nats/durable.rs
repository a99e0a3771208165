//! Binds to the durable, or makes it if there is none, and reads from it the terms to consume on.

use std::collections::BTreeMap;
use std::time::Duration;

use async_nats::jetstream::ErrorCode;
use async_nats::jetstream::consumer::{self, AckPolicy, Info};
use serde::Deserialize;
use serde_json::{Value, json};
use tracing::warn;

use super::api::{ApiError, unanswered};
use super::ledger::Ledger;
use super::link::Link;
use super::{Config, feedback};
use crate::Error;
use crate::policy::NatsPolicy;

/// Messages that wait for a redelivery count as pending, so the server's default of 1,000 is soon reached.
const MAX_ACK_PENDING: i64 = 65_536;
/// In the metadata of a durable that this library made: the settings that it last gave it.
const SETTINGS_KEY: &str = "ackid-reference.settings";
const UNLIMITED: i64 = -1;

type Settings = BTreeMap<String, Value>;

#[derive(Debug, thiserror::Error)]
pub(super) enum BindError {
    #[error("cannot bind to the durable, check the stream and the permissions: {0}")]
    ForNow(#[from] ApiError),
    #[error(transparent)]
    ForGood(#[from] Error),
}

/// What the durable allows and expects.
#[derive(Clone, Default)]
pub(super) struct Terms {
    pub(super) policy: NatsPolicy,
    /// The server gives messages up after `policy.max_deliver`, and the ledger hears of it. If not, it never does.
    pub(super) has_ledger: bool,
    /// Never empty once bound.
    pub(super) filters: Vec<String>,
    pub(super) replicas: usize,
    pub(super) max_batch: Option<usize>,
    pub(super) max_bytes: Option<usize>,
    pub(super) max_expiry: Option<Duration>,
}

pub(super) struct Durable {
    pub(super) info: Info,
    /// With the fields that async-nats does not know, which an update must send back.
    config: Value,
}

pub(super) struct Binder<'a> {
    pub(super) config: &'a Config,
    pub(super) link: &'a Link,
    pub(super) ledger: &'a Ledger,
}

impl Binder<'_> {
    /// `earlier` are the terms of the last connection, which spare this one some checks.
    pub(super) async fn bind(&self, earlier: &Terms) -> Result<(Durable, Terms), BindError> {
        let Self { config, link, ledger } = self;
        let call = format!("CONSUMER.INFO.{}.{}", config.stream, config.durable);
        let found = link.find(&call, json!({}), ErrorCode::CONSUMER_NOT_FOUND).await?;
        let found = found.map(|reply| read(&call, reply)).transpose()?;
        let (is_new, max_deliver) = (found.is_none(), config.policy.max_deliver.into());
        let mut durable = match found {
            Some(durable) => durable,
            None => {
                feedback::refuse_loop(config, link, &filters(config.filter_subject.clone())).await?;
                let blank = json!({ "durable_name": config.durable, "ack_policy": "explicit" });
                self.save(blank, &Settings::new(), max_deliver).await?
            }
        };
        let replicas = 1 + durable.info.cluster.as_ref().map_or(0, |cluster| cluster.replicas.len());
        let given = durable.config["metadata"][SETTINGS_KEY].as_str().and_then(|text| serde_json::from_str(text).ok());
        if given.is_none() {
            self.check(&durable)?;
        }
        let needs_ledger = given.is_some() || durable.info.config.max_deliver > 0;
        let mut no_ledger = None;
        if needs_ledger && (is_new || !earlier.has_ledger) {
            match ledger.prepare(replicas, config.policy.ack_wait).await {
                Err(error) if matches!(error, ApiError::Denied(_)) || error.status().is_some_and(|it| it != 503) => {
                    warn!(%error, "there can be no ledger of stranded messages, so the server must not give any up");
                    no_ledger = Some(error);
                }
                prepared => prepared?,
            }
        }
        let max_deliver = if no_ledger.is_some() { UNLIMITED } else { max_deliver };
        if let Some(given) = given.filter(|given| *given != self.settings(max_deliver)) {
            durable = self.save(durable.config, &given, max_deliver).await?;
        }
        self.check(&durable)?;
        if let Some(error) = no_ledger.as_ref().filter(|_| durable.info.config.max_deliver > 0) {
            return Err(self.unusable(format!(
                "crashes could use up its MaxDeliver without a call, and the stream `{}` that would record this cannot \
                 be used ({error}); allow that, or set MaxDeliver to -1",
                ledger.name
            )));
        }
        let terms = self.terms(&durable.info.config, needs_ledger && no_ledger.is_none(), replicas);
        if !is_new && terms.filters != earlier.filters {
            feedback::refuse_loop(config, link, &terms.filters).await?;
        }
        Ok((durable, terms))
    }

    fn settings(&self, max_deliver: i64) -> Settings {
        let config = self.config;
        Settings::from([
            ("filter_subject".into(), json!(config.filter_subject)),
            ("ack_wait".into(), json!(config.policy.ack_wait.as_nanos() as u64)),
            ("max_deliver".into(), json!(max_deliver)),
            ("max_ack_pending".into(), json!(if config.ordered { 1 } else { MAX_ACK_PENDING })),
        ])
    }

    /// Writes only the settings that differ from those `given` before, so that an operator's changes stay.
    async fn save(&self, mut durable: Value, given: &Settings, max_deliver: i64) -> Result<Durable, BindError> {
        let settings = self.settings(max_deliver);
        durable["metadata"][SETTINGS_KEY] = json!(settings).to_string().into();
        for (name, value) in settings.into_iter().filter(|(name, value)| given.get(name) != Some(value)) {
            durable[name] = value;
        }
        let Config { stream, durable: name, .. } = self.config;
        let call = format!("CONSUMER.CREATE.{stream}.{name}");
        let save = async |durable: &Value| {
            // Permissions may tie a user to one filter, which is then part of the subject.
            let filter = durable["filter_subject"].as_str().map(|filter| format!(".{filter}")).unwrap_or_default();
            self.link.ask(&format!("{call}{filter}"), json!({ "stream_name": stream, "config": durable })).await
        };
        let mut saved = save(&durable).await;
        if saved.as_ref().is_err_and(|error| error.is(ErrorCode::CONSUMER_MAX_PENDING_ACK_EXCESS)) {
            // Left to itself, the server chooses a number within its cap.
            durable["max_ack_pending"] = Value::Null;
            saved = save(&durable).await;
        }
        match saved {
            Err(error) if error.status() == Some(400) => Err(self.unusable(format!("the server refuses it: {error}"))),
            saved => Ok(read(&call, saved?)?),
        }
    }

    fn check(&self, durable: &Durable) -> Result<(), BindError> {
        let own = &durable.info.config;
        let one_at_a_time = own.max_ack_pending == 1;
        let problem = if own.deliver_subject.is_some() {
            "it is a push consumer; make it again without a deliver subject".into()
        } else if !(own.ack_policy == AckPolicy::Explicit || own.ack_policy == AckPolicy::All && one_at_a_time) {
            "its ack policy would settle messages that were not handled; make it again with explicit acks".into()
        } else if own.headers_only {
            "it delivers headers without payloads; turn that off".into()
        } else if durable.config["priority_groups"].is_array() {
            "it has priority groups, which this library does not join; remove them".into()
        } else if self.config.ordered && !one_at_a_time {
            "`ordered` needs a MaxAckPending of 1; set that, or turn `ordered` off".into()
        } else if let Some(wanted) = self.config.filter_subject.as_ref().filter(|it| filters_of(own) != [it.as_str()]) {
            format!("it reads {:?}, and `filter_subject` is `{wanted}`; change one of them", filters_of(own))
        } else {
            return Ok(());
        };
        Err(self.unusable(problem))
    }

    fn terms(&self, own: &consumer::Config, has_ledger: bool, replicas: usize) -> Terms {
        let limit = |number: i64| usize::try_from(number).ok().filter(|number| *number > 0);
        let mut policy = self.config.policy;
        policy.ack_wait = own.backoff.iter().copied().fold(own.ack_wait, Duration::min);
        policy.max_deliver = u32::try_from(own.max_deliver).ok().filter(|it| *it > 0).unwrap_or(policy.max_deliver);
        Terms {
            policy,
            has_ledger: has_ledger && own.max_deliver > 0,
            filters: filters_of(own),
            replicas,
            max_batch: limit(own.max_batch),
            max_bytes: limit(own.max_bytes),
            max_expiry: Some(own.max_expires).filter(|expiry| !expiry.is_zero()),
        }
    }

    fn unusable(&self, problem: String) -> BindError {
        let problem = format!("on the stream `{}`, {problem}", self.config.stream);
        Error::Durable { name: self.config.durable.clone(), problem }.into()
    }
}

fn read(call: &str, mut reply: Value) -> Result<Durable, ApiError> {
    let info = Info::deserialize(&reply).map_err(|error| unanswered(call, error))?;
    Ok(Durable { info, config: reply["config"].take() })
}

fn filters_of(durable: &consumer::Config) -> Vec<String> {
    filters(durable.filter_subjects.iter().chain([&durable.filter_subject]).cloned())
}

fn filters(subjects: impl IntoIterator<Item = String>) -> Vec<String> {
    let named: Vec<_> = subjects.into_iter().filter(|subject| !subject.is_empty()).collect();
    if named.is_empty() { vec![">".into()] } else { named }
}
