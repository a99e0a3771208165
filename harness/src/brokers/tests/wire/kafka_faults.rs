//! Each action on a Kafka conversation.

use kafka_protocol::{messages::*, protocol::Request as Api, records::Compression};

use super::{Seen::*, kafka_frames::*, *};
use crate::rig::tap::Ending;

fn commit_sent(request: u64) -> Seen {
    Saw(settled(request, 0, 5, SettlementKind::Commit))
}

fn tampered(request: u64) -> Seen {
    Saw(Wire::Tampered { request })
}

/// One commit and its reply.
fn commit_frames() -> (Vec<u8>, Vec<u8>) {
    (request(8, &commit(&[5])), response::<OffsetCommitRequest>(8, &committed(&[0])))
}

fn armed(request: Request, action: Action) -> Bench {
    let bench = Bench::kafka();
    bench.arm(request, action);
    bench
}

#[test]
fn requests_wait_behind_a_held_one() {
    let (commit, _) = commit_frames();
    let mut bench = armed(Request::Settlement, Action::Hold);
    assert_eq!(bench.send(commit.repeat(2)), NOTHING);
    assert_eq!(bench.events(), [commit_sent(1), Fired, tampered(1), commit_sent(2), tampered(2)]);
    bench.traffic.heal(FaultId(99));
    assert_eq!(bench.send(""), NOTHING);
    bench.traffic.heal(FAULT);
    assert_eq!(bench.send(""), commit.repeat(2));
}

#[test]
fn replies_wait_behind_a_held_one() {
    let (commit, reply) = commit_frames();
    let mut bench = armed(Request::Settlement, Action::HoldReply);
    assert_eq!(bench.send(commit.repeat(2)), commit.repeat(2));
    assert_eq!(bench.reply(reply.repeat(2)), NOTHING);
    let withheld = |request| Saw(answered(request, None, true));
    assert_eq!(bench.events()[2..], [Fired, tampered(1), withheld(1), tampered(2), withheld(2)]);
    bench.traffic.heal(FAULT);
    assert_eq!(bench.reply(""), reply.repeat(2));
    bench.expect([Wire::Passed { request: 1 }, Wire::Passed { request: 2 }]);
}

#[test]
fn losing_a_request_or_reply_resets_the_connection() {
    let (commit, reply) = commit_frames();
    for action in [Action::Drop, Action::Reset] {
        let mut bench = armed(Request::Settlement, action);
        assert_eq!((&bench.send(commit.repeat(2))[..], bench.traffic.verdict), (NOTHING, Some(Ending::Reset)));
        assert_eq!(bench.events(), [commit_sent(1), Fired, tampered(1), commit_sent(2), tampered(2)]);
    }
    let mut bench = armed(Request::Settlement, Action::DropReply);
    assert_eq!(bench.send(&commit), commit);
    assert_eq!((&bench.reply(reply)[..], bench.traffic.verdict), (NOTHING, Some(Ending::Reset)));
    assert_eq!(bench.events(), [commit_sent(1), Fired, tampered(1), Saw(answered(1, None, true))]);
}

#[test]
fn a_refusal_waits_its_turn() {
    let (commit, reply) = commit_frames();
    let (beat, beat_reply) = (request(4, &heartbeat()), response::<HeartbeatRequest>(4, &Default::default()));
    let mut bench = armed(Request::Settlement, Action::Refuse { code: 16 });
    assert_eq!(bench.send([&beat[..], &commit, &commit].concat()), [&beat[..], &commit].concat());
    assert_eq!(bench.reply(""), NOTHING);
    let refusal = response::<OffsetCommitRequest>(8, &committed(&[16]));
    assert_eq!(bench.reply([&beat_reply[..], &reply].concat()), [beat_reply, refusal, reply].concat());
    let answers = [answered(1, Some("NotCoordinator (16)"), false), answered(2, None, false)];
    assert_eq!(bench.events()[4..], answers.map(Saw));
}

/// Refuses the request in every version, and checks the code that a client would find.
fn refuses<A: Api>(kind: Request, body: impl Fn(i16) -> A, code_in: impl Fn(A::Response) -> i16) {
    for version in versions::<A>() {
        let mut bench = armed(kind, Action::Refuse { code: 29 });
        assert_eq!(bench.send(request(version, &body(version))), NOTHING);
        assert_eq!(code_in(parse::<A>(version, bench.reply(""))), 29, "{kind:?} v{version}");
        assert_eq!(bench.events().last(), Some(&Saw(Wire::Denied)));
    }
}

#[test]
fn refusals_are_well_formed_in_every_version() {
    let letter = |_| produce(batch(0..=0, Compression::None, b"x"));
    refuses(Request::Fetch, |_| fetch(&[(0, 1)]), |it| it.responses[0].partitions[0].error_code);
    refuses(Request::DeadLetter, letter, |it| it.responses[0].partition_responses[0].error_code);
    refuses(Request::Settlement, |_| commit(&[1]), |it| it.topics[1].partitions[0].error_code);
    refuses(Request::Settlement, |_| transaction_commit(GROUP, SOURCE, 1), |it| it.topics[0].partitions[0].error_code);
    refuses(Request::TransactionEnd, |_| transaction_end(true), |it| it.error_code);
    refuses(Request::OffsetLookup, offset_lookup, |it| match &it.groups[..] {
        [_, own] => own.error_code,
        _ => it.topics[0].partitions[0].error_code,
    });
    refuses(Request::Heartbeat, |_| heartbeat(), |it| it.error_code);
    refuses(Request::Heartbeat, |_| consumer_heartbeat(1), |it| it.error_code);
    refuses(Request::Login, |_| SaslHandshakeRequest::default(), |it| it.error_code);
    refuses(Request::Credentials, |_| SaslAuthenticateRequest::default(), |it| it.error_code);
}

#[test]
fn refusing_an_incremental_fetch_ends_its_session() {
    let mut bench = armed(Request::Fetch, Action::Refuse { code: 6 });
    bench.send(request(12, &fetch(&[(0, 1)]).with_session_id(4).with_session_epoch(1)));
    assert_eq!(parse::<FetchRequest>(12, bench.reply("")).error_code, 6);
}

#[test]
fn a_refused_mechanism_is_a_rejected_login() {
    let mut bench = armed(Request::Login, Action::Refuse { code: 33 });
    bench.send(request(1, &SaslHandshakeRequest::default()));
    bench.reply("");
    assert_eq!(bench.events(), [Saw(Wire::LoginStarted), Fired, Saw(Wire::LoginRejected)]);
    assert_eq!(bench.traffic.verdict, Some(Ending::Close));
}

#[test]
fn a_refused_write_without_acks_gets_no_reply() {
    let mut bench = armed(Request::DeadLetter, Action::Refuse { code: 19 });
    bench.send(request(4, &heartbeat()));
    assert_eq!(bench.send(request(7, &produce(batch(0..=0, Compression::None, b"x")).with_acks(0))), NOTHING);
    let reply = response::<HeartbeatRequest>(4, &Default::default());
    assert_eq!(bench.reply(&reply), reply);
}

#[test]
fn throttling_changes_only_the_pause_and_skips_versions_without_one() {
    let action = Action::Throttle { milliseconds: 250 };
    let mut bench = armed(Request::Settlement, action);
    for (version, pause) in [(2, 0), (8, 250), (8, 0)] {
        let passed = bench.exchange(version, &commit(&[5]), &committed(&[0]));
        assert_eq!(passed, committed(&[0]).with_throttle_time_ms(pause));
        assert_eq!(bench.events().contains(&Fired), pause > 0);
    }
    for version in [2, 3] {
        let mut bench = armed(Request::Settlement, action);
        bench.exchange(version, &commit(&[5]), &committed(&[0]));
        assert_eq!(super::lock(&bench.scene.request_faults).met_old_version(super::FAULT), version == 2);
    }
    let records = batch(0..=0, Compression::None, b"x");
    let passed = armed(Request::Fetch, action).exchange(16, &fetch(&[(0, 0)]), &fetched(0, records.clone()));
    assert_eq!((passed.throttle_time_ms, passed.responses[0].partitions[0].records.as_deref()), (250, Some(&*records)));
    assert_eq!(armed(Request::DeadLetter, action).exchange(9, &produce(records), &produced(0)).throttle_time_ms, 250);
    assert_eq!(armed(Request::Heartbeat, action).exchange(4, &heartbeat(), &Default::default()).throttle_time_ms, 250);
}
