//! Which scenarios the options choose, as `list` shows them.

use std::{collections::BTreeSet, io, process::Stdio};

use crate::{Desk, Said, assert_has};

fn desk() -> Desk {
    let desk = Desk::new();
    for (file, more) in [
        ("top.toml", ""),
        ("retry/quick.toml", ""),
        ("retry/long.toml", "tags = ['slow']"),
        ("retry/own.toml", "tags = ['reference-only']"),
        (".hidden/draft.toml", "not TOML"),
    ] {
        desk.write(&format!("suite/{file}"), format!("about = 'About it'\nsteps = [{{ publish = 'a' }}]\n{more}"));
    }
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
