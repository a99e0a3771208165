//! The ledger: a small stream beside the durable, which remembers the messages that the server gave up on.
//!
//! The server announces each one once, to whoever listens at that moment, and the ledger keeps that as an entry.
//! It also keeps marks, which say how far a message's rescue has come.

use std::time::Duration;

use async_nats::header::NATS_EXPECTED_STREAM;
use async_nats::jetstream::{AckKind, ErrorCode};
use async_nats::{HeaderMap, HeaderValue, Request, StatusCode, Subject};
use futures::future::join_all;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::api::{ApiError, unanswered};
use super::holdings::MessageId;
use super::link::Link;
use super::{Config, stored};

/// Hands each entry to one instance at a time.
const READER: &str = "rescue";
const CLAIM_EXPIRY: Duration = Duration::from_secs(2);

pub(super) struct Ledger {
    pub(super) name: String,
    link: Link,
    source: String,
    advisories: String,
    /// The start of each mark's subject.
    marks: String,
}

/// An entry that this instance has claimed.
pub(super) struct Entry {
    /// Of the message in its own stream. `None` if the entry is no advisory.
    pub(super) sequence: Option<u64>,
    place: u64,
    lease: Subject,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Progress {
    /// The rescue has begun this many calls.
    Calls(u32),
    /// Its last attempt failed, so it was not stranded.
    UsedUp,
    /// The rescue lacks only its ack.
    Resolved,
}

#[derive(Serialize, Deserialize)]
struct Mark {
    /// As text, since JSON readers round such numbers.
    published: String,
    progress: Progress,
}

#[derive(Deserialize)]
struct Advisory {
    stream_seq: u64,
}

impl Ledger {
    pub(super) fn new(config: &Config, link: Link) -> Self {
        let Config { stream, durable, .. } = config;
        Self {
            name: format!("STRANDED~{stream}~{durable}"),
            link,
            source: stream.clone(),
            advisories: format!("$JS.EVENT.ADVISORY.CONSUMER.MAX_DELIVERIES.{stream}.{durable}"),
            marks: format!("$STRANDED.{stream}.{durable}"),
        }
    }

    /// Makes what is missing. With as many `replicas` as the durable, it outlasts the server whose death strands a
    /// message. An instance that dies keeps its entry for the length of the `lease`.
    pub(super) async fn prepare(&self, replicas: usize, lease: Duration) -> Result<(), ApiError> {
        let (name, marks) = (&self.name, json!(format!("{}.*", self.marks)));
        let found =
            self.link.find::<Value>(&format!("STREAM.INFO.{name}"), json!({}), ErrorCode::STREAM_NOT_FOUND).await?;
        match found.map(|mut info| info["config"].take()) {
            None => self.create(json!({ "name": name, "num_replicas": replicas }), marks).await?,
            Some(mut config) => {
                let mut subjects = config["subjects"].as_array().cloned().unwrap_or_default();
                if !subjects.contains(&marks) {
                    subjects.push(marks);
                    config["subjects"] = subjects.into();
                    self.ask("STREAM.UPDATE", config).await?;
                }
            }
        }
        let (filter, lease) = (&self.advisories, lease.as_nanos() as u64);
        let reader =
            json!({ "durable_name": READER, "ack_policy": "explicit", "filter_subject": filter, "ack_wait": lease });
        let body = json!({ "stream_name": name, "config": reader });
        self.link.ask::<Value>(&format!("CONSUMER.CREATE.{name}.{READER}"), body).await?;
        self.check_permissions().await
    }

    async fn create(&self, mut config: Value, marks: Value) -> Result<(), ApiError> {
        config["subjects"] = json!([self.advisories, marks]);
        let overlap = match self.ask("STREAM.CREATE", config.clone()).await {
            Err(error) if error.is(ErrorCode::STREAM_SUBJECT_OVERLAP) => error,
            created => return created,
        };
        // Only one stream can capture a subject, so the entries are copied from the operator's.
        let Some(other) = self.link.streams_of(&self.advisories).await?.pop() else { return Err(overlap) };
        let info: Value = self.link.ask(&format!("STREAM.INFO.{other}"), json!({})).await?;
        // From any other kind of stream, copying would take them away.
        if info["config"]["retention"] != "limits" {
            return Err(overlap);
        }
        let next = info["state"]["last_seq"].as_u64().unwrap_or_default() + 1;
        config["sources"] = json!([{ "name": other, "filter_subject": self.advisories, "opt_start_seq": next }]);
        config["subjects"] = json!([marks]);
        self.ask("STREAM.CREATE", config).await
    }

    /// Makes each request of a rescue, in a form that the server refuses.
    async fn check_permissions(&self) -> Result<(), ApiError> {
        let (name, source) = (&self.name, &self.source);
        let calls = [
            format!("STREAM.MSG.GET.{source}"),
            format!("STREAM.MSG.GET.{name}"),
            format!("STREAM.MSG.DELETE.{name}"),
            format!("STREAM.PURGE.{name}"),
            format!("CONSUMER.MSG.NEXT.{name}.{READER}"),
        ];
        let subjects = calls.map(|call| self.link.subject_of(&call)).into_iter().chain([self.mark_subject(0)]);
        let probe = async |subject: String| {
            let elsewhere = HeaderMap::from_iter([(NATS_EXPECTED_STREAM, HeaderValue::from_lossy("none"))]);
            self.link.exchange(&subject, Request::new().headers(elsewhere).payload("{".into())).await.map(drop)
        };
        join_all(subjects.map(probe)).await.into_iter().collect()
    }

    /// Waits a moment for an entry that no other instance is working on.
    pub(super) async fn claim(&self, io_timeout: Duration) -> Result<Option<Entry>, ApiError> {
        let subject = self.link.subject_of(&format!("CONSUMER.MSG.NEXT.{}.{READER}", self.name));
        let body = json!({ "batch": 1, "expires": CLAIM_EXPIRY.as_nanos() as u64 }).to_string();
        // A delivery comes under its own subject, which the shared inbox would drop.
        let pull = Request::new().inbox(self.link.client.new_inbox()).timeout(Some(CLAIM_EXPIRY + io_timeout));
        let message = self.link.exchange(&subject, pull.payload(body.into())).await?;
        if message.status == Some(StatusCode::TIMEOUT) {
            return Ok(None);
        }
        let reason = message.description.clone().unwrap_or_default();
        let sequence = parse::<Advisory>(Some(&message.payload)).map(|advisory| advisory.stream_seq);
        let (_, id, receipt) = self.link.identify(message).ok_or_else(|| unanswered(&subject, reason))?;
        Ok(Some(Entry { sequence, place: id.sequence, lease: receipt.reply }))
    }

    /// Extends the claim, or hands the entry back. If this is lost, the lease runs out.
    pub(super) async fn answer(&self, entry: &Entry, kind: AckKind) {
        self.link.client.publish(entry.lease.clone(), kind.into()).await.ok();
    }

    /// Whether a message before `sequence` is the next to be rescued.
    pub(super) async fn has_entry_before(&self, sequence: u64) -> Result<bool, ApiError> {
        let first = self.read::<Advisory>(json!({ "seq": 1, "next_by_subj": self.advisories })).await?;
        Ok(first.is_some_and(|advisory| advisory.stream_seq < sequence))
    }

    pub(super) async fn progress(&self, id: MessageId) -> Result<Progress, ApiError> {
        let mark = self.read::<Mark>(json!({ "last_by_subj": self.mark_subject(id.sequence) })).await?;
        let own = mark.filter(|mark| mark.published == id.published_nanos.to_string());
        Ok(own.map_or(Progress::Calls(0), |mark| mark.progress))
    }

    pub(super) async fn mark(&self, id: MessageId, progress: Progress) -> Result<(), ApiError> {
        let body = json!(Mark { published: id.published_nanos.to_string(), progress }).to_string();
        self.link.request::<Value>(&self.mark_subject(id.sequence), Request::new().payload(body.into())).await.map(drop)
    }

    /// The entry goes first: without its marks it would lead to another call.
    pub(super) async fn strike(&self, entry: &Entry) -> Result<(), ApiError> {
        match self.ask("STREAM.MSG.DELETE", json!({ "seq": entry.place, "no_erase": true })).await {
            // An earlier request, or another instance, has deleted it.
            Err(error)
                if error.is(ErrorCode::SEQUENCE_NOT_FOUND) || error.is(ErrorCode::STREAM_MESSAGE_DELETE_FAILED) => {}
            deleted => deleted?,
        }
        self.answer(entry, AckKind::Ack).await;
        self.ask("STREAM.PURGE", json!({ "filter": self.mark_subject(entry.sequence.unwrap_or_default()) })).await
    }

    fn mark_subject(&self, sequence: u64) -> String {
        format!("{}.{sequence}", self.marks)
    }

    async fn ask(&self, call: &str, body: Value) -> Result<(), ApiError> {
        self.link.ask::<Value>(&format!("{call}.{}", self.name), body).await.map(drop)
    }

    async fn read<T: DeserializeOwned>(&self, query: Value) -> Result<Option<T>, ApiError> {
        let stored = stored::fetch(&self.link, &self.name, query).await?;
        Ok(stored.and_then(|stored| parse(stored.message.payload.as_deref())))
    }
}

fn parse<T: DeserializeOwned>(payload: Option<&[u8]>) -> Option<T> {
    serde_json::from_slice(payload?).ok()
}
