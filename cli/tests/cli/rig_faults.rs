//! The broker, Toxiproxy or Ackid itself ends in the middle of a scenario.

use std::fs;

use nix::sys::signal::Signal;

use crate::{
    ACKID, Desk, RUN, assert_has,
    live::{CONSUME, GATED, Live, PATIENT, eventually, is_gone},
};

fn desk() -> Desk {
    let desk = Desk::new();
    desk.write_scenario("gated", GATED, "");
    desk.write_script(CONSUME, PATIENT);
    desk
}

/// Ends the run with this signal, and sees that all that it had started goes with it.
#[track_caller]
fn end_by(signal: Signal, run: Live, desk: &Desk, code: Option<i32>) -> String {
    let (processes, folders) = (run.descendants(), || fs::read_dir(desk.path("tmp")).unwrap().count());
    for program in ["nats-server", "toxiproxy", ACKID, "sh"] {
        assert!(processes.iter().any(|(_, name)| name.contains(program)), "no {program} in {processes:?}");
    }
    assert_ne!(folders(), 0);
    run.signal(signal);
    let said = run.end(code);
    eventually(|| processes.iter().all(|(process, _)| is_gone(*process)) && folders() == 0);
    said
}

#[test]
fn a_broker_that_dies_voids_its_own_scenario_and_no_other() {
    let desk = desk();
    let mut run = Live::start(&desk, "--repeat 2");
    run.wait_at_gate("repeat-1/nats/custom/gated");
    run.wait_at_gate("repeat-2/nats/custom/gated");
    run.kill_server("nats-server");
    run.open_gate();
    let said = run.end(Some(3));
    assert_has(&said, "nats-server died (signal: 9");
    assert_has(&said, "(1 passed, 1 inconclusive");
}

#[test]
fn a_toxiproxy_that_dies_voids_what_was_running_and_is_replaced() {
    let desk = desk();
    let mut run = Live::start(&desk, "--repeat 2 --jobs 1");
    run.wait_at_gate("repeat-1/nats/custom/gated");
    run.kill_server("toxiproxy");
    run.open_gate();
    assert_has(&run.end(Some(3)), "Toxiproxy died (signal: 9");
    assert_eq!(desk.verdicts(), ["nats/custom/gated inconclusive", "nats/custom/gated pass"]);
}

#[test]
fn a_shared_kafka_that_dies_voids_what_was_running_and_is_started_again() {
    let desk = desk();
    desk.write("subject.toml", desk.read("subject.toml").replace("['nats']", "['kafka']"));
    let mut run = Live::start(&desk, "--repeat 2 --jobs 1");
    run.wait_at_gate("repeat-1/kafka/custom/gated");
    run.kill_server("java");
    run.open_gate();
    assert_has(&run.end(Some(3)), "starting it again");
    assert_eq!(desk.verdicts(), ["kafka/custom/gated inconclusive", "kafka/custom/gated pass"]);
    assert!(desk.path("out/broker-logs/kafka.log").exists() && desk.path("out/broker-logs/kafka-2.log").exists());
}

#[test]
fn an_interrupted_run_reports_and_leaves_nothing_behind() {
    for signal in [Signal::SIGINT, Signal::SIGTERM] {
        let desk = desk();
        let mut run = Live::start(&desk, "--repeat 2 --jobs 1");
        run.wait_at_gate("repeat-1/nats/custom/gated");
        assert_has(&desk.ackid(RUN, 2).err, "another run is using this folder");
        assert_has(&end_by(signal, run, &desk, Some(3)), "2 did not finish: the run was interrupted");
        assert_eq!(desk.verdicts(), ["nats/custom/gated inconclusive"; 2]);
    }
}

#[test]
fn a_killed_run_leaves_nothing_but_histories_that_can_be_judged() {
    let desk = desk();
    desk.write_scenario("nak", &GATED.replacen("'a'", "'a', calls = ['retryable', 'ok']", 1), "");
    desk.write_script(CONSUME, &format!("{PATIENT}env.ACKID_BACKOFF_MS = '1'"));
    let mut run = Live::start(&desk, "");
    run.wait_at_gate("nats/custom/gated");
    run.wait_at_gate("nats/custom/nak");
    end_by(Signal::SIGKILL, run, &desk, None);
    assert!(!desk.path("out/report.json").exists());

    let checked = desk.ackid("check out", 1).out;
    assert_has(&checked, "FAIL nats/custom/nak    redelivery.ack-wait");
    assert_has(&checked, "INCONCLUSIVE nats/custom/gated");
    assert_has(&checked, "cut short");
    let history = "out/nats/custom/nak/history.jsonl";
    desk.write(history, desk.read(history) + r#"{"us":99999999999,"event":"end"#);
    assert_eq!(desk.ackid("check out", 1).out, checked);
}
