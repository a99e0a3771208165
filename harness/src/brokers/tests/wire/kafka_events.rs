//! The events of a Kafka conversation and the rewriting of its replies, in every version.

use kafka_protocol::{
    messages::*,
    protocol::{Encodable, StrBytes},
    records::Compression,
};

use super::{kafka_frames::*, *};
use crate::model::{Content, GroupProtocol, Timer};

fn fetched_from(partition: i32, offset: i64) -> Wire {
    Wire::Fetched { from: Position { partition, offset } }
}

fn letter_sent(request: u64) -> Wire {
    letter(request, false)
}

fn letter(request: u64, unreplicated: bool) -> Wire {
    let headers = [("tenant", &b"a"[..]), ("null", b"")];
    Wire::DeadLetterSent { request, content: Content::of(b"body", Some(b"key"), headers), unreplicated }
}

#[test]
fn versions_are_clamped_to_what_the_tap_reads() {
    let api = |(key, min, max)| {
        api_versions_response::ApiVersion::default().with_api_key(key).with_min_version(min).with_max_version(max)
    };
    let offered =
        [(0, 0, 99), (8, 2, 10), (9, 1, 10), (19, 2, 99), (12, 0, 3), (1, 50, 51), (24, 0, 5), (28, 0, 6), (999, 0, 1)];
    let offered = ApiVersionsResponse::default().with_api_keys(offered.map(api).into());
    let clamped = [(0, 0, 13), (8, 2, 9), (9, 1, 9), (19, 2, 99), (12, 0, 3), (24, 0, 3), (28, 0, 5)].map(api);
    for version in versions::<ApiVersionsRequest>() {
        assert_eq!(Bench::kafka().exchange(version, &ApiVersionsRequest::default(), &offered).api_keys, clamped);
    }
}

#[test]
fn a_client_newer_than_the_tap_is_refused_by_the_broker_itself() {
    let api = |max| api_versions_response::ApiVersion::default().with_api_key(18).with_max_version(max);
    let mut bench = Bench::kafka();
    assert_eq!(bench.send(framed(&[0, 18, 0, 5, 0, 0, 0, 18])), framed(&[0, 18, 127, 255, 0, 0, 0, 18]));
    let refusal = ApiVersionsResponse::default().with_error_code(35).with_api_keys(vec![api(9)]);
    let passed = parse::<ApiVersionsRequest>(0, bench.reply(response::<ApiVersionsRequest>(0, &refusal)));
    assert_eq!((passed.error_code, passed.api_keys), (35, vec![api(4)]));
}

#[test]
fn every_advertised_address_leads_to_the_tap() {
    macro_rules! node {
        ($type:ty) => {
            <$type>::default().with_node_id(2.into()).with_host(name("kafka")).with_port(9092)
        };
    }
    let check = |host: &StrBytes, port: i32| assert_eq!((host.as_str(), port), ("127.0.0.1", 7002));
    let mut bench = Bench::kafka();
    for version in versions::<MetadataRequest>() {
        let reply = MetadataResponse::default().with_brokers(vec![node!(metadata_response::MetadataResponseBroker)]);
        let passed = bench.exchange(version, &MetadataRequest::default(), &reply);
        check(&passed.brokers[0].host, passed.brokers[0].port);
    }
    let passed = bench.exchange(3, &FindCoordinatorRequest::default(), &node!(FindCoordinatorResponse));
    check(&passed.host, passed.port);
    let absent = find_coordinator_response::Coordinator::default().with_node_id((-1).into()).with_port(-1);
    let coordinators = vec![node!(find_coordinator_response::Coordinator), absent.clone()];
    let reply = FindCoordinatorResponse::default().with_coordinators(coordinators);
    let passed = bench.exchange(6, &FindCoordinatorRequest::default(), &reply);
    check(&passed.coordinators[0].host, passed.coordinators[0].port);
    assert_eq!(passed.coordinators[1], absent);
    let node = describe_cluster_response::DescribeClusterBroker::default().with_broker_id(2.into());
    let reply = DescribeClusterResponse::default().with_brokers(vec![node.with_host(name("kafka"))]);
    let passed = bench.exchange(1, &DescribeClusterRequest::default(), &reply);
    check(&passed.brokers[0].host, passed.brokers[0].port);
    let reply = FetchResponse::default().with_node_endpoints(vec![node!(fetch_response::NodeEndpoint)]);
    let passed = bench.exchange(16, &fetch(&[]), &reply);
    check(&passed.node_endpoints[0].host, passed.node_endpoints[0].port);
    let reply = produced(6).with_node_endpoints(vec![node!(produce_response::NodeEndpoint)]);
    let passed = bench.exchange(10, &produce(Vec::new()), &reply);
    check(&passed.node_endpoints[0].host, passed.node_endpoints[0].port);
}

#[test]
fn a_delivery_runs_from_the_fetch_offset_to_the_last_whole_batch() {
    let mut batches = [3..=6, 7..=9, 10..=12].map(|offsets| batch(offsets, Compression::Gzip, b"x")).concat();
    batches.pop();
    for version in versions::<FetchRequest>() {
        let mut bench = Bench::kafka();
        bench.exchange(version, &fetch(&[(0, 5), (1, 0)]), &fetched(0, Vec::new()));
        bench.exchange(version, &fetch(&[(0, 5), (1, 0)]), &fetched(0, batches.clone()));
        bench.expect([fetched_from(0, 5), fetched_from(1, 0), delivered(0, 5, 9, 0)]);
        bench.exchange(version, &fetch(&[(0, 5), (1, 0)]), &fetched(1, batches.clone()));
        bench.expect([fetched_from(0, 5), delivered(1, 3, 9, 0)]);
    }
}

#[test]
fn a_fetch_session_supplies_the_offsets_that_a_request_leaves_out() {
    for version in [7, 12, 18] {
        let mut bench = Bench::kafka();
        let step = |epoch, offsets| fetch(offsets).with_session_id(4).with_session_epoch(epoch);
        let reply = |partition| fetched(partition, batch(0..=9, Compression::None, b"x")).with_session_id(4);
        let opened = FetchResponse::default().with_session_id(4);
        bench.exchange(version, &fetch(&[(0, 5), (1, 6)]).with_session_epoch(0), &opened);
        bench.exchange(version, &step(1, &[]), &reply(0));
        bench.expect([fetched_from(0, 5), fetched_from(1, 6), delivered(0, 5, 9, 0)]);
        let forgotten = fetch_request::ForgottenTopic::default().with_topic(name(SOURCE)).with_topic_id(SOURCE_ID);
        let forget = step(2, &[(1, 8)]).with_forgotten_topics_data(vec![forgotten.with_partitions(vec![0])]);
        bench.exchange(version, &forget, &opened);
        bench.exchange(version, &step(3, &[]), &reply(1));
        bench.expect([fetched_from(1, 8), delivered(1, 8, 9, 0)]);
    }
}

#[test]
fn each_committed_partition_of_the_group_and_source_is_a_settlement() {
    for version in versions::<OffsetCommitRequest>() {
        let mut bench = Bench::kafka();
        bench.exchange(version, &commit(&[1]).with_group_id(name("other")), &committed(&[0]));
        bench.exchange(version, &commit(&[5, 6]), &committed(&[0, 30]));
        bench.expect([
            settled(1, 0, 5, SettlementKind::Commit),
            settled(2, 1, 6, SettlementKind::Commit),
            answered(1, None, false),
            answered(2, Some("GroupAuthorizationFailed (30)"), false),
            Wire::Denied,
        ]);
    }
}

#[test]
fn dead_letters_are_read_in_every_codec_and_a_duplicate_counts_as_stored() {
    for (version, codec) in versions::<ProduceRequest>().flat_map(|version| CODECS.map(|codec| (version, codec))) {
        let mut bench = Bench::kafka();
        bench.send(request(version, &produce(batch(0..=0, codec, b"body")).with_acks(0)));
        bench.exchange(version, &produce(batch(0..=1, codec, b"body")), &produced(46));
        let answers = [answered(2, None, false), answered(3, None, false)];
        bench.expect([letter(1, true), letter_sent(2), letter_sent(3)].into_iter().chain(answers));
    }
}

#[test]
fn a_dead_letter_is_unreplicated_unless_it_asks_for_every_replica() {
    use crate::model::{Kept, Weakness};
    for (acks, weakness) in [(0, Some(Weakness::Unconfirmed)), (1, Some(Weakness::OneNode)), (-1, None)] {
        let mut bench = Bench::kafka();
        bench.send(request(7, &produce(batch(0..=0, Compression::None, b"body")).with_acks(acks)));
        bench.expect([letter(1, weakness.is_some())]);
        assert_eq!(bench.choices(), [(Kept::DeadLetter, weakness)]);
    }
}

/// The batch with other records, said to be in this codec.
fn repacked(batch: &[u8], codec: u8, records: &[u8]) -> Vec<u8> {
    let mut batch = [&batch[..8], &framed(&[&batch[12..61], records].concat())].concat();
    batch[22] = codec;
    batch
}

#[test]
fn snappy_may_be_one_bare_block() {
    let plain = batch(0..=0, Compression::None, b"body");
    let mut bench = Bench::kafka();
    let block = snap::raw::Encoder::new().compress_vec(&plain[61..]).unwrap();
    bench.send(request(7, &produce(repacked(&plain, 2, &block))));
    bench.expect([letter_sent(1)]);
}

#[test]
fn lengths_past_a_limit_are_refused_without_allocating_them() {
    let empty = batch(0..=0, Compression::None, b"");
    let zstd_bomb = zstd::encode_all(&vec![0; 33 << 20][..], 1).unwrap();
    let mut endless_array = request(2, &OffsetCommitRequest::default());
    endless_array.last_chunk_mut().map(|length| *length = i32::MAX.to_be_bytes()).unwrap();
    for input in [
        vec![1, 0, 0, 1],
        endless_array,
        request(7, &produce(repacked(&empty, 4, &zstd_bomb))),
        request(7, &produce(repacked(&empty, 2, &[0xff, 0xff, 0xff, 0xff, 0x07]))),
    ] {
        let mut bench = Bench::kafka();
        assert!(matches!(bench.try_send(&input), Err(Malformed::OverLimit { .. })));
        bench.expect([]);
    }
    for payload in [&[][..], &[0], &[0x7f, 0, 0, 0, 0, 0, 0, 0], &[0, 8, 0, 10, 0, 0, 0, 0, 0, 0]] {
        assert!(Bench::kafka().try_send(&framed(payload)).is_err());
    }
}

#[test]
fn the_classic_protocol_assigns_with_sync_group() {
    let topic = |text| consumer_protocol_assignment::TopicPartition::default().with_topic(name(text));
    let topics = vec![topic("other").with_partitions(vec![9]), topic(SOURCE).with_partitions(vec![2, 0])];
    let mut assignment = vec![0, 3];
    ConsumerProtocolAssignment::default().with_assigned_partitions(topics).encode(&mut assignment, 3).unwrap();
    for version in versions::<SyncGroupRequest>() {
        let mut bench = Bench::kafka();
        for (generation, assignor, protocol, bytes, partitions) in [
            (4, "cooperative-sticky", GroupProtocol::Cooperative, assignment.clone(), vec![0, 2]),
            (4, "stream", GroupProtocol::Cooperative, assignment.clone(), vec![0, 2]),
            // A second member of the process, in the same generation.
            (4, "range", GroupProtocol::Eager, vec![], vec![0, 2]),
            (5, "range", GroupProtocol::Eager, vec![], vec![]),
            (6, "range", GroupProtocol::Eager, vec![0, 0, 0x7f, 0xff, 0xff, 0xff], vec![]),
        ] {
            let joined = JoinGroupResponse::default().with_protocol_name(Some(name(assignor)));
            bench.exchange(version + 4, &JoinGroupRequest::default().with_group_id(name(GROUP)), &joined);
            let sync = SyncGroupRequest::default().with_group_id(name(GROUP)).with_generation_id(generation);
            bench.exchange(version, &sync, &SyncGroupResponse::default().with_error_code(27));
            bench.exchange(version, &sync, &SyncGroupResponse::default().with_assignment(bytes.into()));
            bench.expect([Wire::Unassigned, Wire::Assigned { generation, partitions, protocol }]);
        }
        for group in ["other", GROUP] {
            bench.exchange(version, &LeaveGroupRequest::default().with_group_id(name(group)), &Default::default());
        }
        bench.expect([Wire::Unassigned]);
    }
}

#[test]
fn the_consumer_protocol_assigns_with_heartbeats() {
    use consumer_group_heartbeat_response::{Assignment, TopicPartitions};
    let epoch = |epoch| ConsumerGroupHeartbeatResponse::default().with_member_epoch(epoch);
    let topics = vec![TopicPartitions::default().with_topic_id(SOURCE_ID).with_partitions(vec![1])];
    let share = Some(Assignment::default().with_topic_partitions(topics));
    let assigned = |generation| Wire::Assigned { generation, partitions: vec![1], protocol: GroupProtocol::Consumer };
    let mut bench = Bench::kafka();
    for (sent, reply, events) in [
        (0, epoch(1).with_assignment(share), vec![Wire::Unassigned, assigned(1)]),
        (1, epoch(1).with_heartbeat_interval_ms(5000), vec![Wire::Timer { timer: Timer::Heartbeat, ms: 5000 }]),
        (1, epoch(1).with_heartbeat_interval_ms(5000), vec![]),
        (1, epoch(2), vec![assigned(2)]),
        (2, epoch(0).with_error_code(16), vec![]),
        (2, epoch(0).with_error_code(110), vec![Wire::Unassigned]),
        (-1, epoch(-1), vec![Wire::Unassigned]),
        (-2, epoch(-2), vec![Wire::Unassigned]),
    ] {
        bench.exchange(1, &consumer_heartbeat(sent), &reply);
        bench.expect(events);
    }
}

#[test]
fn an_assignment_waits_for_the_names_of_its_topics() {
    use consumer_group_heartbeat_response::{Assignment, TopicPartitions};
    let id = uuid::Uuid::from_u128(77);
    let share = [(SOURCE_ID, 1), (id, 0)]
        .map(|(id, own)| TopicPartitions::default().with_topic_id(id).with_partitions(vec![own]));
    let share = Some(Assignment::default().with_topic_partitions(share.into()));
    let mut bench = Bench::kafka();
    bench.exchange(
        1,
        &consumer_heartbeat(1),
        &ConsumerGroupHeartbeatResponse::default().with_member_epoch(1).with_assignment(share),
    );
    bench.expect([]);
    let topic = metadata_response::MetadataResponseTopic::default().with_name(Some(name("other"))).with_topic_id(id);
    for events in
        [vec![Wire::Assigned { generation: 1, partitions: vec![1], protocol: GroupProtocol::Consumer }], vec![]]
    {
        bench.exchange(12, &MetadataRequest::default(), &MetadataResponse::default().with_topics(vec![topic.clone()]));
        bench.expect(events);
    }
}

#[test]
fn a_login_is_accepted_at_its_last_token() {
    let mut bench = Bench::kafka();
    bench.exchange(1, &SaslHandshakeRequest::default(), &Default::default());
    bench.expect([Wire::LoginStarted]);
    let secret = SaslAuthenticateRequest::default().with_auth_bytes("\0user\0secret".into());
    let accepted = Some(Wire::LoginAccepted);
    for (code, token, event) in
        [(0, "r=1", None), (0, "v=1", accepted.clone()), (0, "", accepted), (58, "", Some(Wire::LoginRejected))]
    {
        let reply = SaslAuthenticateResponse::default().with_error_code(code).with_auth_bytes(token.into());
        bench.exchange(2, &secret, &reply);
        bench.expect(event);
    }
}

#[test]
fn the_oldest_handshake_is_followed_by_bare_tokens() {
    let mut bench = Bench::kafka();
    bench.exchange(0, &SaslHandshakeRequest::default(), &Default::default());
    for (sent, reply) in [(b"n,,n=user", b"r=1"), (b"c=biws,p=", b"v=1")] {
        assert_eq!((bench.send(framed(sent)), bench.reply(framed(reply))), (framed(sent), framed(reply)));
    }
    bench.exchange(0, &heartbeat(), &HeartbeatResponse::default().with_error_code(30));
    bench.expect([Wire::LoginStarted, Wire::LoginAccepted, Wire::Denied]);
}

#[test]
fn share_groups_are_out_of_scope_once() {
    for frame in [request(1, &ShareGroupHeartbeatRequest::default()), request(1, &ShareFetchRequest::default())] {
        let mut bench = Bench::kafka();
        assert_eq!(bench.send(frame.repeat(2)), frame.repeat(2));
        assert!(matches!(bench.events()[..], [Seen::Saw(Wire::OutOfScope { .. })]));
    }
}

#[test]
fn the_timers_of_a_join_and_a_fetch_are_recorded_when_they_grow() {
    let timer = |timer, ms| Wire::Timer { timer, ms };
    let join = JoinGroupRequest::default().with_group_id(name(GROUP)).with_session_timeout_ms(45_000);
    for version in versions::<JoinGroupRequest>() {
        let (mut bench, rebalance) = (Bench::kafka(), if version == 0 { 45_000 } else { 300_000 });
        bench.send(request(version, &join.clone().with_rebalance_timeout_ms(300_000)));
        bench.send(request(version, &join.clone().with_group_id(name("other")).with_session_timeout_ms(90_000)));
        bench.expect([timer(Timer::Session, 45_000), timer(Timer::Rebalance, rebalance), Wire::Unassigned]);
    }
    let mut bench = Bench::kafka();
    for wait in [500, 500, 100, 5000] {
        bench.send(request(18, &fetch(&[(0, 0)]).with_max_wait_ms(wait)));
    }
    bench.expect([timer(Timer::Fetch, 500), fetched_from(0, 0), timer(Timer::Fetch, 5000)]);
}
