//! `bench`, on NATS. The figures depend on the machine, so only counts and verdicts are asserted.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::{AFTER_THE_SURVEY, Desk, assert_has};

const BENCH: &str = "bench --subject subject.toml --out out --duration 1s --rate 1500";

fn results(desk: &Desk) -> Value {
    serde_json::from_str(&desk.read("out/bench.json")).unwrap()
}

#[test]
fn every_fault_at_once_loses_nothing_and_is_marked() {
    let desk = Desk::new();
    let said = desk.ackid("bench --out out --duration 2s --rate 1500 --load rate --profile All", 0);
    assert_has(&said.out, "Goodput/s");
    let results = results(&desk);
    let runs = results["runs"].as_array().unwrap();
    assert_eq!(runs.iter().map(|run| &run["broker"]).collect::<Vec<_>>(), ["kafka", "nats"]);
    for run in runs {
        let faults = run["faults"].as_array().unwrap().iter().map(|fault| fault["name"].as_str().unwrap());
        assert_eq!(faults.collect::<BTreeSet<_>>(), ["kill", "outage", "reset"].into());
        assert!(run["seed"] == 1 && run["still_seconds"].as_f64() > Some(0.0), "{run}");
        assert!(run["lost"] == 0 && run["bulk"] == true && run["dead_letters"].as_u64() > Some(0), "{run}");
        assert!(run["latency_ms"]["p999"].is_f64() && run["peak_memory_mb"].as_f64() > Some(0.0), "{run}");
    }
}

#[test]
fn a_subject_without_bulk_mode_is_measured_by_its_calls() {
    let desk = Desk::new();
    desk.write_script("unset ACKID_BULK_URL; exec \"$@\"", "");
    desk.ackid(&format!("{BENCH} --load backlog --profile errors --messages 1200 --size 100"), 0);
    let run = &results(&desk)["runs"][0];
    assert!(run["lost"] == 0 && run["bulk"] == false && run["goodput"].as_f64() > Some(0.0), "{run}");
}

#[test]
fn a_lost_message_fails_the_run() {
    let desk = Desk::new();
    desk.write_script("unset ACKID_DEAD_LETTER; exec \"$@\"", "");
    let said = desk.ackid(&format!("{BENCH} --load backlog --profile errors --messages 4000"), 1);
    assert_has(&said.out, "FAIL nats/errors/backlog of mine: ");
    assert_has(&said.out, "lost, with no ok call and no dead letter, among them ackid-n1");
    assert!(results(&desk)["runs"][0]["lost"].as_u64() > Some(0));
}

#[test]
fn a_baseline_fails_a_slower_run_and_refuses_another_kind() {
    let desk = Desk::new();
    desk.write_subject("");
    let bench = format!("{BENCH} --load backlog --profile clean --messages 500 --repeat 1");
    desk.ackid(&bench, 0);
    let against = |goodput: f64, options: &str, code| {
        let mut earlier = results(&desk);
        earlier["runs"][0]["goodput"] = goodput.into();
        desk.write("earlier.json", earlier.to_string());
        desk.ackid(&format!("{bench} --baseline earlier.json {options}"), code)
    };
    against(0.001, "", 0);
    assert_has(&against(1e15, "--max-regression 50%", 1).out, "goodput fell by 100.0%");
    assert_has(&against(1.0, "--size 512", 2).err, "was measured with other options");
    assert_has(&against(1.0, "--profile resets", 2).err, "has no run of nats/resets/backlog");
    assert_has(&desk.ackid(&format!("{bench} --baseline subject.toml"), 2).err, "is no baseline");
}

#[test]
fn a_second_subject_of_the_same_name_is_a_baseline() {
    let desk = Desk::new();
    desk.write_script("export ACKID_CONCURRENCY=1; exec \"$@\"", "");
    std::fs::rename(desk.path("subject.toml"), desk.path("narrow.toml")).unwrap();
    desk.write_subject("");
    let options = "--load backlog --profile clean --messages 200 --concurrency 200 --handler-time 300ms --duration 1s";
    let said =
        desk.ackid(&format!("bench --subject narrow.toml --baseline-subject subject.toml --out out {options}"), 1);
    assert_has(&said.out, "FAIL nats/clean/backlog of mine: goodput fell by");
    let results = results(&desk);
    let seeds: Vec<_> = results["runs"].as_array().unwrap().iter().map(|run| &run["seed"]).collect();
    assert_eq!(seeds, [1, 1, 2, 2, 3, 3]);
    assert!(results["runs"][1]["subject"] == "mine (baseline)" && results["comparisons"][0]["noise"].is_f64());
}

/// Two calls of 20 ms at once make at most 100 a second.
const SLOW: &str = "bench --out out --broker nats --load rate --profile clean --concurrency 2 --handler-time 20ms";

#[test]
fn the_rate_suits_a_slow_subject() {
    let desk = Desk::new();
    assert_has(&desk.ackid(&format!("{SLOW} --duration 1s"), 0).err, "reference handles about ");
    let run = &results(&desk)["runs"][0];
    assert!((1..=55).contains(&run["rate"].as_u64().unwrap()) && run["unchecked"] == 0, "{run}");
}

#[test]
fn a_rate_beyond_the_subject_is_called_a_queue_and_not_drained_to_its_end() {
    let desk = Desk::new();
    let said = desk.ackid(&format!("{SLOW} --duration 3s --rate 2000"), 0);
    assert_has(&said.out, "QUEUE nats/clean/rate of reference: ");
    assert_has(&said.err, "draining: ");
    let run = &results(&desk)["runs"][0];
    assert!(run["queued"] == true && run["unchecked"].as_u64() > Some(0) && run["lost"] == 0, "{run}");
}

#[test]
fn a_subject_that_never_calls_is_inconclusive() {
    let desk = Desk::new();
    desk.write_script("echo no licence; exit 1", "");
    let said = desk.ackid(&format!("{BENCH} --load backlog --profile clean --messages 10"), 3);
    assert_has(&said.err, "exited (exit status: 1) before it asked the broker for work");
    assert_has(&said.err, "no licence");
    desk.write_script(&format!("{AFTER_THE_SURVEY}echo no licence; exit 1"), "");
    let said = desk.ackid(&format!("{BENCH} --load backlog --profile clean --messages 10"), 3);
    assert_has(&said.out, "INCONCLUSIVE nats/clean/backlog of mine: the subject made no ok call");
    assert_has(&said.out, "no licence");
}

#[test]
fn bad_options_are_refused_before_a_broker_starts() {
    let desk = Desk::new();
    desk.write_subject("");
    for (options, cause) in [
        ("--duration 10", "with its unit"),
        ("--handler-time 5ms..1ms", "a rising range"),
        ("--profile reset", "resets"),
        ("--messages 100000000 --size 1000", "pass the limit of 8 GiB"),
        ("--subject subject.toml --broker kafka", "does not claim that broker"),
        ("--subject subject.toml --subject subject.toml", "two subjects are called"),
    ] {
        assert_has(&desk.ackid(&format!("bench {options}"), 2).err, cause);
    }
}
