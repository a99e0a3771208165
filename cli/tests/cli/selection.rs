//! Which scenarios the options choose, as `list` shows them.

use std::{collections::BTreeSet, io, process::Stdio};

use crate::{Desk, Said, assert_has};

fn desk() -> Desk {
    let desk = Desk::new();
    for (file, more) in [
        ("top.toml", ""),
        ("retry/quick.toml", "clauses = ['retry.attempts']"),
        ("retry/long.toml", "tags = ['slow']"),
        ("retry/own.toml", "tags = ['reference-only']"),
        (".hidden/draft.toml", "not TOML"),
        ("retry/~$quick.toml", "not TOML"),
    ] {
        desk.write(&format!("suite/{file}"), format!("about = 'About it'\nsteps = [{{ publish = 'a' }}]\n{more}"));
    }
    std::os::unix::fs::symlink("someone@somewhere.1234", desk.path("suite/retry/.#quick.toml")).unwrap();
    desk.write_subject("");
    desk
}

fn ids(desk: &Desk, arguments: &str) -> Vec<String> {
    let listed = desk.ackid(&format!("list {arguments}"), 0).out;
    listed.lines().map(|line| line.split(' ').next().unwrap().to_owned()).collect()
}

#[test]
fn options_and_patterns_narrow_the_suite() {
    let desk = desk();
    for (arguments, expected) in [
        ("--broker Kafka", "kafka/custom/top kafka/retry/own kafka/retry/quick"),
        ("nats/retry --slow", "nats/retry/long nats/retry/own nats/retry/quick"),
        ("*quick nats/*/quick", "kafka/retry/quick nats/retry/quick"),
        ("nats/retry/long", "nats/retry/long"),
        ("--exclude kafka --exclude */own", "nats/custom/top nats/retry/quick"),
        ("--clause retry.attempts --clause auth.halts", "kafka/retry/quick nats/retry/quick"),
        ("--subject subject.toml", "nats/custom/top nats/retry/quick"),
        ("--subject subject.toml nats/retry/own", "nats/retry/own"),
    ] {
        assert_eq!(ids(&desk, &format!("--scenarios suite {arguments}")).join(" "), expected, "{arguments}");
    }
    assert_has(&desk.ackid("list --scenarios suite *long", 2).err, "slow scenarios need --slow");
}

#[test]
fn a_lone_file_is_in_the_custom_area() {
    let listed = desk().ackid("list --scenarios suite/retry/long.toml --slow", 0).out;
    assert_eq!(listed, "kafka/custom/long  About it [slow]\nnats/custom/long   About it [slow]\n");
}

#[test]
fn the_list_comes_as_json_too() {
    let listed = desk().ackid("list --scenarios suite --subject subject.toml *quick --json", 0).out;
    let quick = serde_json::json!([{
        "id": "nats/retry/quick", "broker": "nats", "about": "About it", "clauses": ["retry.attempts"], "slow": false, "skipped": null,
    }]);
    assert_eq!(serde_json::from_str::<serde_json::Value>(&listed).unwrap(), quick);
}

#[test]
fn a_scenarios_steps_are_explained() {
    let desk = Desk::new();
    let steps = "{ tamper = 'settlement', action = 'drop', times = 1 }, { publish = 'a', calls = ['retryable * 2', 'ok'] }, { kill = 'a' }";
    desk.write_scenario("one", steps, "");
    let expected = "  1. drop the next commit or ack\n  2. publish \"a\" (answers: retryable * 2, then ok)\n  3. kill instance a\n";
    assert_has(&desk.ackid("explain nats/custom/one --scenarios suite", 0).out, expected);
    assert!(desk.ackid("explain *", 0).out.matches("\nSteps\n").count() >= ids(&desk, "--slow").len());
}

#[test]
fn variants_that_are_alike_for_a_subject_run_once() {
    let desk = Desk::new();
    desk.write_scenario("one", "", "variants = { default = {}, wide = { concurrency = 4 } }");
    let listed = |policy: &str, options: &str| {
        desk.write_subject(policy);
        desk.ackid(&format!("list --scenarios suite --subject subject.toml {options}"), 0).out
    };
    assert!(!listed("", "").contains("skipped") && !listed("policy.concurrency = 4", "*one").contains("skipped"));
    let same_as = |id| format!("a [skipped: for this subject it is the same as nats/custom/{id}]\n");
    assert_eq!(
        listed("policy.concurrency = 4", ""),
        format!("nats/custom/one       {}nats/custom/one-wide  a\n", same_as("one-wide"))
    );
    assert_eq!(listed("policy.concurrency = 1", "--shard 2/2"), format!("nats/custom/one-wide  {}", same_as("one")));
}

#[test]
fn two_files_cannot_share_an_id() {
    let desk = desk();
    desk.write("suite/custom/top.toml", desk.read("suite/top.toml"));
    assert_has(&desk.ackid("list --scenarios suite", 2).err, "two scenarios have the id \"kafka/custom/top\"");
}

#[test]
fn shards_split_the_built_in_suite_without_gap_or_overlap() {
    let desk = Desk::new();
    let shards = [1, 2, 3].map(|index| ids(&desk, &format!("--shard {index}/3")));
    assert!(shards.iter().all(|shard| shard.len().abs_diff(shards[0].len()) <= 1));
    let whole = ids(&desk, "");
    assert_eq!(shards.concat().len(), whole.len());
    assert_eq!(BTreeSet::from_iter(shards.concat()), BTreeSet::from_iter(whole));
}

#[test]
fn a_closed_pipe_is_no_error() {
    let (reader, writer) = io::pipe().unwrap();
    drop(reader);
    let output = Desk::new().command("list").stdout(writer).stderr(Stdio::piped()).output().unwrap();
    assert_eq!(Said::with_code(output, 0).err, "");
}
