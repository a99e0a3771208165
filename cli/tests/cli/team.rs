//! A team's loop: known failures, trying waivers on a saved run, running the failures again, and merging shards.

use crate::{Desk, RUN, assert_has};

/// Makes the reference consumer send a nak that nobody asked for, which `retried` sees at once.
const NAKS: &str = "export ACKID_BACKOFF_MS=1\n";
/// Makes it settle what it should have dead-lettered.
const LOSES: &str = "unset ACKID_DEAD_LETTER\n";

fn desk(bugs: &str, more: &str) -> Desk {
    let desk = Desk::new();
    desk.write_scenario("plain", "{ publish = 'a' }", "");
    let steps = "{ publish = 'a', calls = ['retryable', 'permanent'] }, { await = 'settled' }";
    desk.write_scenario("retried", steps, "policy.dead_letter = true");
    rewrite(&desk, bugs, more);
    desk
}

fn rewrite(desk: &Desk, bugs: &str, more: &str) {
    desk.write_script(&format!("{bugs}exec \"$@\""), more);
}

#[test]
fn a_pattern_is_stale_only_when_all_that_it_matches_has_passed() {
    let listed = "known_failing = ['nats/custom/*']";
    let desk = desk(NAKS, listed);
    assert_has(&desk.ackid(RUN, 0).out, "PASS nats/custom/plain");
    desk.ackid(&format!("{RUN} *plain"), 0);

    let desk = Desk::new();
    ["one", "two"].iter().for_each(|name| desk.write_scenario(name, "{ publish = 'a' }", ""));
    desk.write_subject(listed);
    for shard in [1, 2] {
        desk.ackid(&format!("{RUN}-{shard} --shard {shard}/2"), 0);
    }
    assert_has(&desk.ackid("merge out-1 out-2 --out out", 1).out, "STALE nats/custom/two");
    assert_has(&desk.ackid(RUN, 1).out, "2 passed though known to fail");
}

#[test]
fn a_list_written_from_a_run_lets_that_failure_pass_and_stops_a_loss_in_the_same_scenario() {
    let rest = "# Ours.\nknown_failing = [\n  'kafka/auth/*', # Logins.\n  'nats/custom/plain',\n]\n\n[policy]\nattempts = 3 # As deployed.\n";
    let desk = desk(NAKS, rest);
    desk.ackid(RUN, 1);
    let before = desk.read("subject.toml");
    assert_has(
        &desk.ackid("check out --subject subject.toml --write-known", 0).err,
        "wrote 1 known failure, and took out 1",
    );
    let written = desk.read("subject.toml");
    let entry = "{ scenario = \"nats/custom/retried\", clause = \"redelivery.ack-wait\" }";
    assert_eq!(written, before.replace("'nats/custom/plain'", entry));
    desk.ackid("check out --subject subject.toml --write-known", 0);
    assert_eq!(desk.read("subject.toml"), written);
    assert_has(&desk.ackid(RUN, 0).out, "KNOWN nats/custom/retried");

    desk.write("subject.sh", format!("{NAKS}{LOSES}exec \"$@\""));
    let said = desk.ackid(RUN, 1).out;
    assert_has(&said, "FAIL nats/custom/retried    delivery.no-loss");
    assert_eq!(desk.report()["findings"].as_array().unwrap().len(), 1, "{said}");
}

#[test]
fn a_new_list_goes_above_the_tables() {
    let desk = desk(NAKS, "[policy]\nattempts = 3\n");
    desk.ackid(RUN, 1);
    desk.ackid("check out --subject subject.toml --write-known", 0);
    assert_has(&desk.read("subject.toml"), "clause = \"redelivery.ack-wait\" },\n]\n[policy]");
}

#[test]
fn waivers_are_tried_on_a_saved_run_without_the_program() {
    let desk = desk(NAKS, "unsupported = ['retry.jitter']");
    desk.write_scenario("spread", "{ publish = 'a' }", "clauses = ['retry.jitter']");
    desk.ackid(RUN, 1);
    let report = desk.read("out/report.json");
    let tried = |waivers: &str, code| {
        desk.write("other.toml", format!("name = 'mine'\ncommand = ['./not-built']\nbrokers = ['nats']\n{waivers}"));
        let said = desk.ackid("check out --subject other.toml", code);
        said.out + &said.err
    };
    let both = "unsupported = ['retry.jitter', 'redelivery.ack-wait']";
    assert_has(&tried(both, 0), "redelivery.ack-wait (broken in 1 scenario)");
    assert_has(&tried("unsupported = ['redelivery.ack-wait']", 3), "skipped it over a waiver that is gone");
    assert_has(
        &tried("known_failing = [{ scenario = '*/retried', clause = 'retry.backoff' }]", 1),
        "does not list for it",
    );
    assert_has(&tried("known_failing = ['nats/custom/typo']", 2), "matches no scenario");
    assert_eq!(desk.read("out/report.json"), report);
}

#[test]
fn the_last_failures_run_again() {
    let desk = desk(NAKS, "");
    let run = "run --scenarios suite --subject subject.toml";
    assert_has(&desk.ackid(&format!("{run} --failed"), 2).err, "holds no run of \"mine\"");
    desk.ackid(run, 1);
    assert_has(&desk.ackid("run --scenarios suite --failed", 2).err, "holds no run of \"reference\"");
    assert_has(&desk.ackid("run --subject subject.toml --failed", 2).err, "give the same --scenarios");
    desk.ackid(&format!("{RUN} --failed"), 1);
    assert_eq!(desk.verdicts(), ["nats/custom/retried fail"]);
    desk.ackid(&format!("{RUN} *plain"), 0);
    assert_has(&desk.ackid(&format!("{RUN} --failed"), 2).err, "nothing to run again");
}

#[test]
fn shards_merge_into_the_run_that_they_are_parts_of() {
    let desk = desk(NAKS, "");
    let codes =
        [1, 2].map(|shard| desk.command(&format!("{RUN}-{shard} --shard {shard}/2")).output().unwrap().status.code());
    assert_eq!(codes, [Some(0), Some(1)]);
    assert_has(&desk.read("out-2/report.json"), "\"shard\": \"2/2\"");
    for (arguments, cause) in [
        ("out-1 --out out", "shard 2/2 is missing"),
        ("out-1 out-2 out-1 --out out", "both hold nats/custom/plain"),
        ("out-1 out-2 --out ./out-2", "is one of the runs to merge"),
    ] {
        assert_has(&desk.ackid(&format!("merge {arguments}"), 2).err, cause);
    }
    let merged = desk.ackid("merge out-2 out-1 --out out --junit all.xml", 1).out;
    assert_eq!(desk.verdicts(), ["nats/custom/plain pass", "nats/custom/retried fail"]);
    assert_eq!(desk.read("all.xml"), desk.read("out/junit.xml"));
    let report = desk.report();
    assert_eq!(report["version"], env!("CARGO_PKG_VERSION"));
    assert!(report["date"].as_str().unwrap().ends_with('Z') && report["selection"]["shard"].is_null(), "{report}");
    assert_eq!(report["selection"]["scenarios"], "suite");

    desk.write("out-1/ackid-plan.json", desk.read("out-1/ackid-plan.json").replace("\"mine\"", "\"other\""));
    assert_has(&desk.ackid("merge out-1 out-2 --out other", 2).err, "differ in their subject");
    ["out-1", "out-2"].iter().for_each(|shard| std::fs::remove_dir_all(desk.path(shard)).unwrap());
    assert_has(&desk.ackid("check out", 1).out, &merged);
}

#[test]
fn a_finding_has_its_scenario_and_its_log_everywhere_and_the_scenario_ends_before_its_long_wait() {
    let desk = Desk::new();
    let steps = "{ publish = 'a', calls = ['permanent'] }, { watch = '10m' }, { publish = 'never' }";
    desk.write_scenario("lossy", steps, "policy.dead_letter = true");
    rewrite(&desk, &format!("{LOSES}echo 'no <destination> today'\n"), "");
    let said = desk.ackid(RUN, 1).out;
    let junit = desk.read("out/junit.xml");
    let message = junit.split_once("message=\"").unwrap().1.split_once('"').unwrap().0;
    for text in [&said, &desk.read("out/report.html"), message] {
        for part in ["with no dead letter written", "The step at the time: ", "a: no ", "and no write followed"] {
            assert_has(text, part);
        }
    }
    assert_eq!(desk.report()["findings"][0]["example"]["diagnosis"]["id"], "letter-not-written");
    assert!(!desk.read("out/nats/custom/lossy/history.jsonl").contains("never"));
}
