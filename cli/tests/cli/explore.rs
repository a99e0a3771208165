//! `ackid explore`.

use nix::sys::signal::Signal;
use serde_json::Value;

use crate::{AFTER_THE_SURVEY, Desk, assert_has, live::Live};

const EXPLORE: &str = "explore --subject subject.toml --seed 1 --jobs 8 --out out";
/// Makes the reference consumer take more calls at once than it is told to.
const GREEDY: &str = "env.ACKID_CONCURRENCY = 64\n";

fn summary(desk: &Desk) -> Value {
    serde_json::from_str(&desk.read("out/explore.json")).unwrap()
}

#[test]
fn a_bug_is_found_and_shrunk_to_a_file_that_fails_the_subject_and_passes_the_reference() {
    let desk = Desk::new();
    desk.write_subject(GREEDY);
    let said = desk.ackid(EXPLORE, 1);
    let finding = &summary(&desk)["finding"];
    assert_eq!((&finding["clause"], &finding["minimal"]), (&"back-pressure.bounded".into(), &true.into()));
    assert!(
        finding["steps"].as_u64() < finding["steps_at_first"].as_u64() && finding["steps"].as_u64() <= Some(4),
        "{finding}"
    );
    let reliability = format!("It reproduces the violation in {} of 10 runs.", finding["reproduced"]);
    assert_has(&said.out, &reliability);
    assert_has(&desk.read("out/shrunk.toml"), &reliability);
    assert_has(&said.out, "Clauses exercised");

    let replay = desk.ackid("run --scenarios out/shrunk.toml --subject subject.toml --repeat 10 --out again", 1);
    assert_has(&replay.out, "back-pressure.bounded");
    desk.ackid("run --scenarios out/shrunk.toml --out reference", 0);
    desk.ackid("check out/replay", 1);

    desk.write_subject("");
    assert_has(&desk.ackid(&format!("{EXPLORE} --schedules 2"), 0).out, "2 schedules: 2 passed");
    assert!(!desk.path("out/shrunk.toml").exists() && !desk.path("out/running").exists());
}

#[test]
fn an_interruption_keeps_the_best_schedule_so_far() {
    let desk = Desk::new();
    desk.write_subject(GREEDY);
    let mut run = Live::of(&desk, EXPLORE);
    run.wait_until(|| desk.path("out/shrunk.toml").exists());
    run.signal(Signal::SIGINT);
    assert_has(&run.end(Some(1)), "Shrinking was cut short");
    assert_has(&desk.ackid("list --scenarios out/shrunk.toml", 0).out, "nats/custom/shrunk");
    assert_eq!(summary(&desk)["finding"]["minimal"], false);
}

#[test]
fn a_subject_that_cannot_start_ends_the_search_with_its_last_words() {
    let desk = Desk::new();
    desk.write_script("echo no database; exit 1", "");
    assert_has(&desk.ackid(&format!("{EXPLORE} --for 1h"), 3).err, "no database");
    desk.write_script(&format!("{AFTER_THE_SURVEY}echo no database; exit 1"), "");
    let said = desk.ackid(&format!("{EXPLORE} --for 1h"), 3);
    assert_has(&said.out, "tested nothing");
    assert_has(&said.out, "no database");
}

#[test]
fn bad_usage_is_refused_before_anything_runs() {
    let desk = Desk::new();
    desk.write_subject("");
    assert_has(&desk.ackid(&format!("{EXPLORE} --for 5"), 2).err, "with its unit");
    assert_has(&desk.ackid(&format!("{EXPLORE} --broker kafka"), 2).err, "does not list that broker");
    desk.write("out/found/notes.txt", "mine");
    assert_has(&desk.ackid(EXPLORE, 2).err, "is not from an earlier run");
    assert_eq!(desk.read("out/found/notes.txt"), "mine");
}

#[test]
fn a_soak_reports_what_keeps_growing() {
    let desk = Desk::new();
    // A process more for each dead letter in its log, each with a thread and open files of its own.
    let leak = "\"$@\" 2>&1 | while read -r line; do case $line in *'dead letter stored'*) sleep 600 & ;; esac; done";
    desk.write_script(leak, "");
    let said = desk.ackid(&format!("{EXPLORE} --soak --broker nats --for 1s"), 0);
    assert_has(&said.out, "On nats, threads of instance a keeps growing");
    let growth = summary(&desk)["growth"].clone();
    assert!(growth.as_array().unwrap().iter().all(|figure| figure["keeps_growing"] == true), "{growth}");
}
