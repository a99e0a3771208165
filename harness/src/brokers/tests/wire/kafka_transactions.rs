//! The events of a Kafka transaction, and each action on its end, in every version.

use kafka_protocol::messages::*;

use super::{Seen::*, kafka_frames::*, *};
use crate::{model::Timer, rig::tap::Ending};

fn converse<A: kafka_protocol::protocol::Request>(bench: &mut Bench, version: i16, body: &A, reply: &A::Response) {
    assert!(!bench.send(request(version, body)).is_empty());
    assert_eq!(bench.reply(response::<A>(version, reply)), response::<A>(version, reply));
}

#[test]
fn offsets_in_a_transaction_are_enlisted_settlements() {
    for version in versions::<TxnOffsetCommitRequest>() {
        let mut bench = Bench::kafka();
        converse(&mut bench, version, &transaction_commit("other", SOURCE, 4), &transaction_committed(0));
        converse(&mut bench, version, &transaction_commit(GROUP, SOURCE, 5), &transaction_committed(22));
        let refusal = answered(1, Some("IllegalGeneration (22)"), false);
        bench.expect([enlisted(1), settled(1, 0, 5, SettlementKind::Commit), refusal]);
    }
}

#[test]
fn a_write_is_enlisted_if_its_batch_is_transactional() {
    for version in versions::<ProduceRequest>() {
        let mut bench = Bench::kafka();
        let topics = [(OUTPUT, true), (DEAD_LETTER, true), (OUTPUT, false)];
        let write = produce_to(topics.map(|(topic, inside)| (topic, stamped((7, 0), inside, 0, "ackid-m000001"))));
        bench.send(request(version, &write.with_transactional_id(Some(name(TRANSACTION)))));
        let mut events = bench.events();
        assert!(matches!(events.remove(2), Saw(Wire::DeadLetterSent { request: 2, .. })));
        assert_eq!(
            events,
            [output_sent(1, &[1], false), enlisted(1), enlisted(2), output_sent(3, &[1], false)].map(Saw)
        );
    }
}

#[test]
fn a_new_transactional_producer_resets_its_id() {
    for version in versions::<InitProducerIdRequest>() {
        let mut bench = Bench::kafka();
        bench.send(request(version, &transactions_init().with_transactional_id(None)));
        bench.expect([]);
        bench.send(request(version, &transactions_init()));
        bench.expect([Wire::Timer { timer: Timer::Transaction, ms: 60_000 }, transactions_reset()]);
    }
}

#[test]
fn a_producer_that_was_fenced_resets_nothing() {
    for (code, resets) in [(0, true), (51, true), (90, false)] {
        let (mut bench, resume) =
            (Bench::kafka(), transactions_init().with_producer_id(7.into()).with_producer_epoch(2));
        converse(&mut bench, 4, &resume, &InitProducerIdResponse::default().with_error_code(code));
        assert_eq!(bench.events().contains(&Saw(transactions_reset())), resets);
    }
}

#[test]
fn faults_hit_only_an_end_that_commits() {
    for version in versions::<EndTxnRequest>() {
        let mut bench = Bench::kafka();
        bench.arm(Request::TransactionEnd, Action::Refuse { code: 90 });
        converse(&mut bench, version, &transaction_end(false), &Default::default());
        bench.expect([ending(1, false), answered(1, None, false)]);
        assert_eq!(bench.send(request(version, &transaction_end(true))), NOTHING);
        bench.reply("");
        let refusal = answered(2, Some("ProducerFenced (90)"), false);
        assert_eq!(bench.events(), [Saw(ending(2, true)), Fired, Saw(Wire::Tampered { request: 2 }), Saw(refusal)]);
    }
}

#[test]
fn an_end_and_its_reply_can_be_held_or_lost() {
    let (end, reply) = (request(5, &transaction_end(true)), response::<EndTxnRequest>(5, &Default::default()));
    for (action, arrives, is_lost) in [
        (Action::Hold, false, false),
        (Action::Drop, false, true),
        (Action::HoldReply, true, false),
        (Action::DropReply, true, true),
    ] {
        let mut bench = Bench::kafka();
        bench.arm(Request::TransactionEnd, action);
        assert_eq!(!bench.send(&end).is_empty(), arrives);
        assert_eq!(bench.reply(if arrives { &reply } else { NOTHING }), NOTHING);
        let mut events = vec![Saw(ending(1, true)), Fired, Saw(Wire::Tampered { request: 1 })];
        events.extend(arrives.then(|| Saw(answered(1, None, true))));
        assert_eq!((bench.events(), bench.traffic.verdict), (events, is_lost.then_some(Ending::Reset)));
        bench.traffic.heal(FAULT);
        assert_eq!([bench.send(""), bench.reply("")].concat().is_empty(), is_lost);
    }
}

#[test]
fn a_partition_that_may_not_join_a_transaction_is_a_denial() {
    use add_partitions_to_txn_response::{AddPartitionsToTxnPartitionResult, AddPartitionsToTxnTopicResult};
    let denied = AddPartitionsToTxnPartitionResult::default().with_partition_error_code(29);
    let topic = AddPartitionsToTxnTopicResult::default().with_results_by_partition(vec![denied]);
    let reply = AddPartitionsToTxnResponse::default().with_results_by_topic_v3_and_below(vec![topic]);
    let mut bench = Bench::kafka();
    converse(&mut bench, 3, &AddPartitionsToTxnRequest::default(), &reply);
    bench.expect([Wire::Denied]);
}

#[test]
fn a_benchmark_records_nothing_for_each_transaction() {
    let mut bench = Bench::configured(Broker::Kafka, |config| config.bulk = true);
    for (request, reply) in transaction_exchanges() {
        bench.send(request);
        bench.reply(reply);
    }
    let mut events = bench.events();
    events.dedup();
    assert_eq!(events, [Wire::Timer { timer: Timer::Transaction, ms: 60_000 }, transactions_reset()].map(Saw));
}
