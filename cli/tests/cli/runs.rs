//! Runs on a real NATS: every exit code, the run's folder, and `check`.

use std::{fs, process::Command};

use crate::{AFTER_THE_SURVEY, Desk, RUN, Said, assert_has};

/// Makes the reference consumer send a nak that nobody asked for, which `retried` sees at once.
const FLAW: &str = "[env]\nACKID_BACKOFF_MS = '1'";
const RETRIED: &str = "{ publish = 'a', calls = ['retryable', 'ok'] }";

fn desk(subject: &str) -> Desk {
    let desk = Desk::new();
    desk.write_scenario("plain", "{ publish = 'a' }", "");
    desk.write_subject(subject);
    desk
}

fn flawed_desk(subject: &str) -> Desk {
    let desk = desk(&format!("{subject}\n{FLAW}"));
    desk.write_scenario("retried", RETRIED, "");
    desk
}

/// Runs, then checks that `check` says the same. Only the order of the lines may differ.
#[track_caller]
fn run_and_check(desk: &Desk, arguments: &str, code: i32) -> String {
    let ran = desk.ackid(&format!("{RUN} {arguments}"), code).out;
    let report = desk.read("out/report.json");
    let checked = desk.ackid("check out", code).out;
    let [ran_lines, checked_lines] = [&ran, &checked].map(|text| {
        let mut lines: Vec<_> = text.lines().collect();
        lines.sort_unstable();
        lines
    });
    assert_eq!(ran_lines, checked_lines);
    assert_eq!(desk.read("out/report.json"), report);
    ran
}

#[test]
fn a_correct_consumer_passes_on_the_evidence_of_its_histories() {
    let desk = desk("");
    desk.write_scenario("rejected", "{ publish = 'a', calls = ['permanent'] }", "policy.dead_letter = true");
    assert_has(&run_and_check(&desk, "--junit ci/junit.xml", 0), "Result for mine: passed (2 passed");
    assert_eq!(desk.verdicts(), ["nats/custom/plain pass", "nats/custom/rejected pass"]);
    assert_eq!((&desk.report()["format"], &desk.report()["subject"]), (&1.into(), &"mine".into()));
    assert_eq!(desk.read("ci/junit.xml"), desk.read("out/junit.xml"));
    assert!(!desk.path("out/broker-logs/kafka.log").exists());

    let history = desk.read("out/nats/custom/plain/history.jsonl");
    let without_call: String = history.split_inclusive('\n').filter(|line| !line.contains("call-ended")).collect();
    desk.write("out/nats/custom/plain/history.jsonl", without_call);
    assert_has(&desk.ackid("check out", 3).out, "a line was removed or added");
    desk.write("out/nats/custom/plain/history.jsonl", "damaged\n");
    assert_has(&desk.ackid("check out", 3).out, "INCONCLUSIVE nats/custom/plain");
    fs::remove_file(desk.path("out/nats/custom/plain/history.jsonl")).unwrap();
    assert_has(&desk.ackid("check out", 3).out, "no history was saved");
}

#[test]
fn a_violation_exits_1_and_its_command_reproduces_it() {
    let desk = flawed_desk("");
    let said = run_and_check(&desk, "", 1);
    assert_eq!(desk.verdicts(), ["nats/custom/plain pass", "nats/custom/retried fail"]);
    assert_has(&said, "<- here");
    let again = said.lines().find_map(|line| line.strip_prefix("  Again: ")).unwrap();
    let output = Command::new("sh").args(["-c", again]).current_dir(desk.path("")).output().unwrap();
    assert_has(&Said::with_code(output, 1).out, "(0 passed, 1 failed");
    assert_eq!(fs::read_dir(desk.path("ackid-runs")).unwrap().count(), 1);
}

#[test]
fn a_known_failure_makes_the_run_partial_until_it_passes() {
    let desk = flawed_desk("known_failing = ['*/custom/retried']");
    assert_has(&run_and_check(&desk, "", 0), "Result for mine: partial");
    assert_eq!(desk.report()["result"], "partial");
    assert_has(&desk.read("out/junit.xml"), "mine (partial)");

    desk.write_subject("known_failing = ['*/custom/plain']");
    assert_has(&run_and_check(&desk, "*plain", 1), "STALE nats/custom/plain");
}

#[test]
fn fail_fast_leaves_the_rest_inconclusive() {
    let desk = flawed_desk("");
    assert_has(&run_and_check(&desk, "*retried --repeat 3 --jobs 1 --fail-fast", 1), "2 did not finish: --fail-fast");
}

#[test]
fn a_run_with_nothing_but_skips_exits_3_and_starts_no_broker() {
    let desk = desk("[policy]\nattempts = 5");
    desk.write_scenario("retried", RETRIED, "policy.attempts = 3\nexact = ['attempts']");
    assert_has(&run_and_check(&desk, "*retried", 3), "nothing passed");
    assert_eq!(desk.verdicts(), ["nats/custom/retried skipped"]);
    assert!(desk.report()["stack"].is_null());
}

#[test]
fn every_repetition_counts_and_has_a_history_of_its_own() {
    let desk = flawed_desk("");
    desk.write_script(&format!(r#"{AFTER_THE_SURVEY}mkdir first && exit; exec "$@""#), FLAW);
    let said = run_and_check(&desk, "*retried --repeat 2 --jobs 1", 1);
    assert_has(&said, "INCONCLUSIVE nats/custom/retried #1");
    assert_has(&said, "FAIL nats/custom/retried #2");
    assert_eq!(desk.report()["scenarios"][1]["folder"], "repeat-2/nats/custom/retried");
}

#[test]
fn a_reused_folder_loses_the_earlier_run_and_nothing_else() {
    let desk = desk("");
    run_and_check(&desk, "*plain --repeat 2", 0);
    assert_eq!(desk.verdicts(), ["nats/custom/plain pass"; 2]);
    let own_files = ["out/notes.log", "out/repeat-1/nats/custom/plain/notes.txt"];
    own_files.iter().for_each(|file| desk.write(file, "mine"));
    run_and_check(&desk, "*plain", 0);
    assert_eq!(own_files.map(|file| desk.read(file)), ["mine"; 2]);
    assert_eq!(fs::read_dir(desk.path("out/repeat-1/nats/custom/plain")).unwrap().count(), 1);
    assert!(!desk.path("out/repeat-2").exists());
}

#[test]
fn a_stack_that_cannot_start_exits_3_with_the_remedy() {
    let desk = desk("");
    let without_engine = |arguments: &str| {
        let mut command = desk.command(arguments);
        command.env("ACKID_BACKEND", "containers").env("DOCKER_HOST", format!("unix://{}", desk.path("no").display()));
        Said::with_code(command.output().unwrap(), 3)
    };
    assert_has(&without_engine(RUN).err, "--backend local");
    assert_eq!(desk.verdicts(), ["nats/custom/plain inconclusive"]);
    assert_has(&without_engine("doctor").out, "MISSING container engine");
    assert_has(&desk.ackid("doctor", 0).out, "Ready");
}
