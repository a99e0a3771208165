//! The request versions that Kafka 4 dropped and 3.9 still serves, written out by the protocol guide.

use std::io::Write;

use bytes::BufMut;
use kafka_protocol::messages::ApiKey;

use super::{kafka_frames::framed, *};
use crate::model::Content;

/// Fields in a row. Each is there from the version that it names.
fn fields(version: i16, fields: &[(i16, &[u8])]) -> Vec<u8> {
    fields.iter().filter(|(since, _)| version >= *since).flat_map(|(_, bytes)| *bytes).copied().collect()
}

fn string(text: &str) -> Vec<u8> {
    [&(text.len() as i16).to_be_bytes(), text.as_bytes()].concat()
}

/// One topic with partition 0, and what is said of that.
fn topic(name: &str, partition: &[u8]) -> Vec<u8> {
    [&[0, 0, 0, 1][..], &string(name), &[0, 0, 0, 1, 0, 0, 0, 0], partition].concat()
}

fn request(key: ApiKey, version: i16, body: &[u8]) -> Vec<u8> {
    framed(&[&(key as i16).to_be_bytes()[..], &version.to_be_bytes(), &[0, 0, 0, 9], &string("old"), body].concat())
}

fn response(body: &[u8]) -> Vec<u8> {
    framed(&[&[0, 0, 0, 9], body].concat())
}

fn message(format: u8, offset: i64, codec: u8, value: &[u8]) -> Vec<u8> {
    let head = fields(format.into(), &[(0, &[0; 4]), (0, &[format, codec]), (1, &[0; 8])]);
    let mut bytes = offset.to_be_bytes().to_vec();
    bytes.put(&framed(&[head, framed(b"key"), framed(value)].concat())[..]);
    bytes
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

impl Bench {
    #[track_caller]
    fn pass(&mut self, request: &[u8], response: &[u8]) {
        assert_eq!((&self.send(request)[..], &self.reply(response)[..]), (request, response));
    }

    /// The made-up reply.
    fn refused(&mut self, kind: Request, request: &[u8]) -> Vec<u8> {
        self.arm(kind, Action::Refuse { code: 6 });
        assert_eq!(self.send(request), NOTHING);
        self.reply(NOTHING)
    }
}

#[test]
fn old_fetches_deliver_and_can_be_refused() {
    for version in 0..=3 {
        let wanted = topic(SOURCE, &[&5_i64.to_be_bytes()[..], &[0; 4]].concat());
        let fetch = request(ApiKey::Fetch, version, &fields(version, &[(0, &[0; 12]), (3, &[0; 4]), (0, &wanted)]));
        let reply = |error: u8, end: i64, messages: &[u8]| {
            let partition = [&[0, error][..], &end.to_be_bytes(), &framed(messages)].concat();
            response(&fields(version, &[(1, &[0; 4]), (0, &topic(SOURCE, &partition))]))
        };
        let format = u8::from(version >= 2);
        let messages = [message(format, 6, 1, b"packed"), message(format, 7, 0, b"x"), vec![0; 10]].concat();
        let mut bench = Bench::new(Broker::Kafka);
        bench.pass(&fetch, &reply(0, 8, &messages));
        bench.expect([Wire::Fetched { from: Position { partition: 0, offset: 5 } }, delivered(0, 5, 7, 0)]);
        assert_eq!(bench.refused(Request::Fetch, &fetch), reply(6, -1, b""));
    }
}

#[test]
fn old_dead_letters_are_read_and_can_be_refused() {
    for version in 0..=2 {
        let format = u8::from(version == 2);
        let plain = message(format, 0, 0, b"body");
        let messages = framed(&[plain.clone(), message(format, 0, 1, &gzip(&plain))].concat());
        let produce =
            request(ApiKey::Produce, version, &[&[0, 1, 0, 0, 0, 0], &topic(DEAD_LETTER, &messages)[..]].concat());
        let reply = |error: u8| {
            let partition = fields(version, &[(0, &[0, error]), (0, &[255; 8]), (2, &[255; 8])]);
            response(&fields(version, &[(0, &topic(DEAD_LETTER, &partition)), (1, &[0; 4])]))
        };
        let mut bench = Bench::new(Broker::Kafka);
        bench.pass(&produce, &reply(0));
        let sent = |request| Wire::DeadLetterSent {
            request,
            content: Content::of(b"body", Some(b"key"), []),
            unreplicated: true,
        };
        bench.expect([sent(1), sent(2), answered(1, None, false), answered(2, None, false)]);
        assert_eq!(bench.refused(Request::DeadLetter, &produce), reply(6));
    }
}

#[test]
fn compression_inside_compression_is_refused() {
    let nested = message(0, 0, 1, &gzip(&message(0, 0, 1, &gzip(b""))));
    let produce = request(ApiKey::Produce, 0, &[&[0; 6], &topic(DEAD_LETTER, &framed(&nested))[..]].concat());
    assert!(Bench::new(Broker::Kafka).try_send(&produce).unwrap_err().to_string().contains("corrupt"));
}

#[test]
fn old_commits_settle_and_can_be_refused() {
    for version in 0..=1 {
        let offset = topic(SOURCE, &fields(version, &[(0, &7_i64.to_be_bytes()), (1, &[255; 8]), (0, &string(""))]));
        let body = fields(version, &[(0, &string(GROUP)), (1, &[0; 4]), (1, &string("member")), (0, &offset)]);
        let (commit, reply) =
            (request(ApiKey::OffsetCommit, version, &body), |error| response(&topic(SOURCE, &[0, error])));
        let mut bench = Bench::new(Broker::Kafka);
        bench.pass(&commit, &reply(0));
        bench.expect([settled(1, 0, 7, SettlementKind::Commit), answered(1, None, false)]);
        assert_eq!(bench.refused(Request::Settlement, &commit), reply(6));
    }
}

#[test]
fn old_offset_lookups_pass() {
    let mut bench = Bench::new(Broker::Kafka);
    let lookup = request(ApiKey::OffsetFetch, 0, &[string(GROUP), topic(SOURCE, b"")].concat());
    bench.pass(&lookup, &response(&topic(SOURCE, &[0; 12])));
    let list = request(ApiKey::ListOffsets, 0, &[&[255; 4], &topic(SOURCE, &[0; 12])[..]].concat());
    bench.pass(&list, &response(&topic(SOURCE, &[0; 6])));
}

/// A newer `kafka-protocol` that drops more versions must not make the tap advertise what it cannot read.
#[test]
fn no_other_version_is_older_than_the_codec_knows() {
    let known = ApiKey::iter().filter_map(|key| Some((key, crate::brokers::kafka::wire::request::versions(key)?.min)));
    let oldest: Vec<_> = known.filter(|(_, oldest)| *oldest > 0).collect();
    use ApiKey::*;
    assert_eq!(oldest, [(Produce, 3), (Fetch, 4), (ListOffsets, 1), (OffsetCommit, 2), (OffsetFetch, 1)]);
}
