//! No command changes anything before it has checked everything, or removes what Ackid did not write.

use std::{collections::BTreeMap, fs, path::PathBuf};

use crate::{Desk, RUN, assert_has};

const EXPLORE: &str = "explore --subject subject.toml --schedules 1 --out out";
const EXPLORED: &str = r#"{"format": 1, "subject": "a", "seed": 1, "finding": null}"#;

fn contents(folder: PathBuf) -> BTreeMap<PathBuf, Vec<u8>> {
    let entries = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path());
    let inside = entries
        .flat_map(|path| if path.is_dir() { contents(path) } else { [(path.clone(), fs::read(path).unwrap())].into() });
    inside.chain([(folder, Vec::new())]).collect()
}

#[track_caller]
fn assert_refused_untouched(desk: &Desk, arguments: &str, cause: &str) {
    let before = contents(desk.path(""));
    assert_has(&desk.ackid(arguments, 2).err, cause);
    assert!(before == contents(desk.path("")), "`{arguments}` changed something");
}

fn desk() -> Desk {
    let desk = Desk::new();
    desk.write_subject("");
    desk.write_scenario("plain", "{ publish = 'a' }", "");
    desk
}

#[test]
fn a_refused_run_leaves_the_earlier_one_whole() {
    let desk = desk();
    desk.ackid(&format!("{RUN} --junit copy.xml"), 0);
    for junit in ["suite", "subject.toml/junit.xml", "new/"] {
        assert_refused_untouched(&desk, &format!("{RUN} --junit {junit}"), "cannot be written");
    }
    assert_refused_untouched(&desk, "run --junit suite", "cannot be written");
    assert_refused_untouched(&desk, "run --out new/run --junit new", "cannot be written");
    desk.write("out/repeat-2", "mine");
    assert_refused_untouched(&desk, &format!("{RUN} --repeat 2 --junit copy.xml"), "cannot be written");
    desk.write_scenario("more", "{ publish = 'a' }", "");
    desk.write("out/nats/custom/more/history.jsonl", "mine");
    assert_refused_untouched(&desk, RUN, "more/history.jsonl: is not from an earlier run");

    for name in ["scoreboard.md", "scoreboard.html"] {
        desk.write(&format!("board-{name}/{name}"), "mine");
        assert_refused_untouched(&desk, &format!("compare out out --out board-{name}"), "is not from an earlier run");
    }
    for _ in 0..2 {
        desk.ackid("compare out out --out board", 0);
    }
}

#[test]
fn a_users_logs_outlast_a_second_run() {
    let desk = desk();
    desk.ackid(RUN, 0);
    let logs = ["out/nats/custom/plain/debugging.log", "out/broker-logs/last-week.log"];
    logs.iter().for_each(|log| desk.write(log, "mine"));
    desk.ackid(RUN, 0);
    assert_eq!(logs.map(|log| desk.read(log)), ["mine"; 2]);
}

#[test]
fn an_exploration_removes_nothing_of_the_users() {
    for (summary, own, in_the_way) in [
        ("{}", "notes.txt", "explore.json"),
        (EXPLORED, "found/notes.txt", "found"),
        (EXPLORED, "replay/report.json", "replay"),
        (EXPLORED, "inconclusive/3/notes.txt", "notes.txt"),
        (EXPLORED, "shrunk.toml", "shrunk.toml"),
    ] {
        let desk = desk();
        desk.write("out/explore.json", summary);
        desk.write("out/broker-logs/toxiproxy.log", "");
        desk.write(&format!("out/{own}"), "mine");
        assert_refused_untouched(&desk, EXPLORE, &format!("{in_the_way}: is not from an earlier run"));
    }
}

#[test]
fn a_benchmark_replaces_nothing_of_the_users() {
    for own in ["bench.json", "bench.html", "broker-logs/toxiproxy.log"] {
        let desk = desk();
        desk.write(&format!("out/{own}"), "mine");
        let bench = "bench --subject subject.toml --profile clean --duration 1s --repeat 1 --out out";
        assert_refused_untouched(&desk, bench, &format!("{own}: is not from an earlier run"));
    }
}

#[test]
fn init_writes_all_or_nothing() {
    let desk = Desk::new();
    desk.write("src", "mine");
    assert_refused_untouched(&desk, "init --lang rust", "src exists already");
}
