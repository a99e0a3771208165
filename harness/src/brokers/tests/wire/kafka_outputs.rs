//! Writes to a Kafka output, alone and among others in one request.

use kafka_protocol::{messages::*, records::Compression};

use super::{Seen::*, kafka_frames::*, *};

fn naming(value: &str) -> Vec<u8> {
    batch(0..=0, Compression::None, value.as_bytes())
}

fn mixed() -> ProduceRequest {
    produce_to(["changelog", OUTPUT, DEAD_LETTER].map(|topic| (topic, naming("ackid-m000001"))))
}

fn codes(reply: Vec<u8>) -> Vec<i16> {
    parse::<ProduceRequest>(9, reply).responses.iter().map(|topic| topic.partition_responses[0].error_code).collect()
}

#[test]
fn an_output_is_recorded_if_it_names_a_message_and_is_blind_without_acks() {
    for version in versions::<ProduceRequest>() {
        let mut bench = Bench::kafka();
        let write = produce_to([(OUTPUT, [naming("a heartbeat"), naming("ackid-m000002 ackid-m000001")].concat())]);
        bench.send(request(version, &write.clone().with_acks(0)));
        bench.exchange(version, &write.with_acks(1), &produced_to([(OUTPUT, 0)]));
        bench.expect([output_sent(1, &[2, 1], true), output_sent(2, &[2, 1], false), answered(2, None, false)]);
    }
}

#[test]
fn no_fault_hits_an_output_that_names_no_message() {
    let mut bench = Bench::kafka();
    bench.arm(Request::Output, Action::Drop);
    bench.exchange(9, &produce_to([(OUTPUT, naming("a heartbeat"))]), &produced_to([(OUTPUT, 0)]));
    bench.expect([]);
}

#[test]
fn a_frame_tells_a_script_of_its_outputs_alone() {
    let mut bench = Bench::kafka();
    bench.arm(Request::Output, Action::Hold);
    bench.send(request(9, &mixed()));
    let (frame, _) = bench.traffic.requests.take_held().remove(0);
    assert_eq!((frame.requests, frame.writes), (vec![1, 2], vec![(1, vec![MessageId(1)])]));
}

#[test]
fn each_write_of_a_mixed_request_gets_its_own_answer() {
    for version in [7, 13] {
        let mut bench = Bench::kafka();
        bench.exchange(version, &mixed(), &produced_to([(DEAD_LETTER, 0), ("changelog", 6), (OUTPUT, 19)]));
        let answers = [answered(2, None, false), answered(1, Some("NotEnoughReplicas (19)"), false)];
        assert_eq!(bench.events()[2..], answers.map(Saw));
    }
}

#[test]
fn a_fault_finds_its_kind_anywhere_in_a_mixed_request() {
    for kind in [Request::Output, Request::DeadLetter] {
        let mut bench = Bench::kafka();
        bench.arm(kind, Action::Refuse { code: 19 });
        assert_eq!(bench.send(request(9, &mixed())), NOTHING);
        assert_eq!(codes(bench.reply("")), [19; 3]);
    }
}

#[test]
fn no_batch_overtakes_a_producers_refused_first_one() {
    let write =
        |producer, sequence| request(9, &produce_to([(OUTPUT, stamped(producer, false, sequence, "ackid-m000001"))]));
    let mut bench = Bench::kafka();
    bench.arm(Request::Output, Action::Refuse { code: 6 });
    assert_eq!((bench.send(write((7, 0), 0)), codes(bench.reply(""))), (vec![], vec![6]));
    bench.events();

    let beside = produce_to([
        (OUTPUT, stamped((7, 0), false, 1, "ackid-m000002")),
        ("changelog", stamped((7, 0), false, 5, "")),
    ]);
    assert_eq!((bench.send(request(9, &beside)), codes(bench.reply(""))), (vec![], vec![45, 19]));
    let refusal = answered(2, Some("OutOfOrderSequenceNumber (45)"), false);
    bench.expect([output_sent(2, &[2], false), Wire::Tampered { request: 2 }, refusal]);

    let unhindered = [write((8, 0), 1), write((7, 1), 1), write((7, 0), 0), write((7, 0), 1)].concat();
    assert_eq!(bench.send(&unhindered), unhindered);
}

#[test]
fn the_broker_itself_notices_a_later_gap() {
    let write = |sequence| request(9, &produce_to([(OUTPUT, stamped((7, 0), false, sequence, "ackid-m000001"))]));
    let mut bench = Bench::kafka();
    bench.arm(Request::Output, Action::Refuse { code: 19 });
    assert_eq!(bench.send([write(1), write(2)].concat()), write(2));
}
