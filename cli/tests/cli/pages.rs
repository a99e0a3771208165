//! `compare`, and a run that the first format saved. `.ci/check-pages` opens the pages.

use std::fs;

use crate::{Desk, RUN, assert_has};

const FORMAT_1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/saved/format-1");

#[test]
fn a_run_saved_in_format_1_gets_the_verdicts_that_it_got_then() {
    let desk = Desk::new();
    std::os::unix::fs::symlink(FORMAT_1, desk.path("out")).unwrap();
    let said = desk.ackid("check out", 1).out;
    let verdicts = desk.verdicts();
    assert!(verdicts.len() > 2);
    for (id, verdict) in verdicts.iter().map(|line| line.split_once(' ').unwrap()) {
        assert_has(&said, &format!("{} {id} ", verdict.to_uppercase()));
    }
}

#[test]
fn a_history_of_format_1_that_lacks_one_half_of_something_is_inconclusive() {
    let (desk, id) = (Desk::new(), "kafka/retry/payment-gateway");
    let saved = |file: &str| fs::read_to_string(format!("{FORMAT_1}/{file}")).unwrap();
    desk.write("out/ackid-plan.json", saved("ackid-plan.json"));
    let file = format!("{id}/history.jsonl");
    let history = saved(&file);
    for event in ["published", "placed", "call-started", "call-ended", "dead-letter-sent", "read-back"] {
        let line = history.split_inclusive('\n').find(|line| line.contains(&format!("\"{event}\""))).unwrap();
        desk.write(&format!("out/{file}"), history.replacen(line, "", 1));
        assert_has(&desk.ackid("check out", 3).out, "a line was removed or added");
    }
}

#[test]
fn a_scoreboard_has_a_row_for_each_run_and_keeps_names_as_text() {
    let desk = Desk::new();
    desk.write_scenario("plain", "{ publish = 'a' }", "");
    desk.write_subject("unsupported = ['context.preserved']");
    desk.write("subject.toml", desk.read("subject.toml").replace("'mine'", "'<b>a|*b*'"));
    desk.ackid(RUN, 0);
    std::os::unix::fs::symlink(FORMAT_1, desk.path("old")).unwrap();

    let said = desk.ackid("compare out old --out board", 0).out;
    assert_has(&said, r"| \<b\>a\|\*b\* | nats | partial | pass | partial | 1 | 0 | 0 | 0 |  | context.preserved |");
    assert_has(&said, "| kafka | failed |");
    assert_has(&desk.read("board/scoreboard.md"), &said);
    for page in ["board/scoreboard.html", "out/report.html"].map(|file| desk.read(file)) {
        assert!(page.contains("&lt;b&gt;a|*b*") && page.contains("partial") && !page.contains("<b>"), "{page}");
    }
    assert_has(&desk.ackid("compare out missing", 2).err, "is not a saved run: it does not exist");
}
