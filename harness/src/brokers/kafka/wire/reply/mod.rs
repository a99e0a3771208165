//! Reads a Kafka reply for its events, and rewrites the versions and addresses in it.

mod cluster;
mod group;
mod reading;
mod records;
mod transactions;

use bytes::Bytes;
use kafka_protocol::{
    ResponseError,
    messages::{self as kafka, ApiKey},
};

use self::reading::Reading;
use super::{exchange::Exchange, frame, reader::Reader};
use crate::{
    model::Wire,
    rig::tap::{Frame, Link, Malformed, Reply},
};

/// `real` is false for a refusal that the tap made up, which no further fault hits.
pub(super) fn read(link: &Link, exchange: &Exchange, bytes: Bytes, real: bool) -> Result<Reply, Malformed> {
    let mut header = exchange.header;
    let mut start = Reader::new(&bytes[frame::PREFIX..]);
    if start.i32()? != header.correlation {
        return Err(Malformed::Syntax("a Kafka reply is out of order"));
    }
    // A broker that does not know the client's version of ApiVersions answers in version 0.
    if header.key == ApiKey::ApiVersions && start.i16()? == ResponseError::UnsupportedVersion.code() {
        header.version = 0;
    }
    let frame = Frame { bytes, kind: exchange.kind.filter(|_| real), in_order: true, ..Frame::default() };
    let mut reading = Reading { link, exchange, header, reply: Reply { frame, ..Reply::default() }, changed: false };
    reading.dispatch()?;
    Ok(reading.reply)
}

/// Whether a SASL server's token ends a successful login: PLAIN's is empty, and SCRAM's is its signature.
pub(super) fn completes_login(token: &[u8]) -> bool {
    token.is_empty() || token.starts_with(b"v=")
}

impl Reading<'_> {
    fn dispatch(&mut self) -> Result<(), Malformed> {
        match self.header.key {
            ApiKey::ApiVersions => self.visit(Self::api_versions),
            ApiKey::Metadata => self.visit(Self::metadata),
            ApiKey::FindCoordinator => self.visit(Self::coordinator),
            ApiKey::DescribeCluster => self.visit(Self::cluster),
            ApiKey::Fetch => self.visit(Self::fetch),
            ApiKey::Produce => self.visit(Self::produce),
            ApiKey::OffsetCommit => self.visit(Self::commit),
            ApiKey::OffsetFetch => self.visit(Self::offset_lookup),
            ApiKey::JoinGroup => self.visit(Self::join),
            ApiKey::SyncGroup => self.visit(Self::sync),
            ApiKey::ConsumerGroupHeartbeat => self.visit(Self::consumer_heartbeat),
            ApiKey::Heartbeat => self.visit(|this, reply: &mut kafka::HeartbeatResponse| {
                this.errors([reply.error_code]);
                this.throttle(1, &mut reply.throttle_time_ms);
            }),
            // Version 0 has a layout of its own, and a denial shows in the next fetch too.
            ApiKey::ListOffsets if self.header.version > 0 => {
                self.visit(|this, reply: &mut kafka::ListOffsetsResponse| {
                    this.errors(reply.topics.iter().flat_map(|topic| &topic.partitions).map(|it| it.error_code));
                })
            }
            ApiKey::LeaveGroup => self.visit(|this, it: &mut kafka::LeaveGroupResponse| this.errors([it.error_code])),
            ApiKey::InitProducerId => self.visit(Self::producer_id),
            ApiKey::AddPartitionsToTxn => self.visit(Self::partitions_added),
            ApiKey::AddOffsetsToTxn => {
                self.visit(|this, reply: &mut kafka::AddOffsetsToTxnResponse| this.errors([reply.error_code]))
            }
            ApiKey::TxnOffsetCommit => self.visit(Self::transaction_commit),
            ApiKey::EndTxn => self.visit(Self::transaction_end),
            ApiKey::SaslHandshake => {
                self.visit(|this, reply: &mut kafka::SaslHandshakeResponse| this.errors([reply.error_code]))
            }
            ApiKey::SaslAuthenticate => self.visit(|this, reply: &mut kafka::SaslAuthenticateResponse| {
                this.errors([reply.error_code]);
                if reply.error_code == 0 && completes_login(&reply.auth_bytes) {
                    this.note(Wire::LoginAccepted);
                }
            }),
            _ => Ok(()),
        }
    }
}
