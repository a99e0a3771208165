//! Saved histories: judged as the live ones were, readable after a kill, and refused with a reason when wrong.

use std::{fs, path::Path};

use tempfile::NamedTempFile;

use super::{verdict::correct, *};
use crate::{
    history::{HistoryError, Recorder, encode, read_history},
    model::{Event, ProcessId, Wire},
};

fn lines(history: &History) -> Vec<String> {
    history.records.iter().enumerate().map(|(index, record)| encode(index, record).unwrap()).collect()
}

fn judge_saved(path: &Path) -> Result<Outcome, HistoryError> {
    read_history(path).map(|(setup, records)| crate::judge::judge(&setup, &records))
}

fn saved(bytes: impl AsRef<[u8]>) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    fs::write(file.path(), bytes).unwrap();
    file
}

/// The error, with `FILE` for the path.
fn refusal(bytes: impl AsRef<[u8]>) -> String {
    let file = saved(bytes);
    judge_saved(file.path()).unwrap_err().to_string().replace(file.path().to_str().unwrap(), "FILE")
}

#[test]
fn every_pair_is_judged_the_same_from_its_file() {
    for history in all_histories().chain([verdict::expecting(&correct(), "m", "calls = 'attempts - 1'")]) {
        let history = history.end();
        assert_eq!(judge_saved(saved(lines(&history).concat()).path()).unwrap(), history.outcome());
    }
}

#[test]
fn the_recorder_writes_what_it_keeps_and_nothing_after_the_end() {
    let (file, history) = (saved(""), correct().end());
    let recorder = Recorder::create(file.path()).unwrap();
    history.event(Event::Truncated).records.into_iter().for_each(|record| recorder.record(record.event));
    let (setup, records) = read_history(file.path()).unwrap();
    assert_eq!((setup, &records), (history.setup, &recorder.since(0)));
    assert!(records.iter().map(|record| &record.event).eq(history.records.iter().map(|record| &record.event)));
    assert!(records.is_sorted_by(|earlier, later| earlier.at < later.at), "no two events share an instant");
}

#[test]
fn a_history_that_fills_up_is_voided_and_can_still_be_read() {
    let (file, history) = (saved(""), correct());
    let recorder = Recorder::create(file.path()).unwrap();
    history.records.into_iter().for_each(|record| recorder.record(record.event));
    let wire = Wire::Garbage { reason: "x".repeat(1 << 20) };
    for _ in 0..40 {
        recorder.record(Event::Wire { process: ProcessId(0), connection: 0, wire: wire.clone() });
    }
    assert_eq!(file.as_file().metadata().unwrap().len() >> 20, 16);
    let outcome = judge_saved(file.path()).unwrap();
    assert_eq!(outcome.verdict, Verdict::Inconclusive);
    assert!(outcome.reason.unwrap().contains("passed its limit of 16 MiB"));
}

#[test]
fn a_flood_does_not_hide_what_was_broken_before_it() {
    let (file, early) = (saved(""), correct().publish("early").settle("early"));
    let recorder = Recorder::create(file.path()).unwrap();
    early.records.into_iter().for_each(|record| recorder.record(record.event));
    let wire = Wire::Garbage { reason: "x".repeat(17 << 20) };
    recorder.record(Event::Wire { process: ProcessId(0), connection: 0, wire });
    assert!(recorder.is_closed());
    assert_eq!(broken_clauses(&judge_saved(file.path()).unwrap()), [Clause::NotEarly]);
}

#[test]
fn a_history_with_any_middle_line_removed_or_doubled_is_not_judged() {
    let whole = lines(&correct().end());
    for index in 1..whole.len() - 1 {
        let removed = [&whole[..index], &whole[index + 1..]].concat();
        let doubled = [&whole[..=index], &whole[index..]].concat();
        for (lines, number) in [(removed, index + 1), (doubled, index + 2)] {
            assert!(refusal(lines.concat()).starts_with(&format!("FILE:{number}: a line was removed or added")));
        }
    }
}

#[test]
fn a_history_cut_at_any_byte_is_read_up_to_its_last_whole_line() {
    let history = run(Broker::Kafka, "").publish("café").handle("café").end();
    let text = lines(&history).concat();
    let file = saved(&text);
    for length in (0..text.len()).rev() {
        file.as_file().set_len(length as u64).unwrap();
        match text.bytes().take(length).filter(|&byte| byte == b'\n').count() {
            0 => assert!(matches!(read_history(file.path()), Err(HistoryError::Malformed { line: 1, .. }))),
            whole => {
                let (setup, records) = read_history(file.path()).unwrap();
                assert_eq!(records, history.records[..whole]);
                assert_eq!(crate::judge::judge(&setup, &records).verdict, Verdict::Inconclusive, "{whole} lines");
            }
        }
    }
}

#[test]
fn a_newer_format_asks_for_an_upgrade_whatever_else_it_holds() {
    let newer = format!("{{\"format\":{},\"event\":\"unheard-of\"}}\n", HISTORY_FORMAT + 1);
    assert_eq!(refusal(newer), "FILE: has format 4, and this Ackid reads up to 3; upgrade Ackid");
}

#[test]
fn a_malformed_line_is_named_by_file_and_line() {
    let wrong = [
        ("not json\n", "expected"),
        ("\n", "EOF"),
        ("{\"us\":2000,\"event\":\"unheard-of\"}\n", "unknown variant `unheard-of`"),
        ("{\"us\":2000,\"event\":\"grown\"}\n", "missing field `partitions`"),
        ("{\"us\":0,\"event\":\"truncated\"}\n", "its time runs backwards"),
    ];
    for (line, cause) in wrong {
        let mut lines = lines(&correct().end());
        lines[2] = line.to_owned();
        let error = refusal(lines.concat());
        assert!(error.starts_with("FILE:3: ") && error.contains(cause), "{error}");
    }
    assert!(refusal(b"\xff\xfe\n").starts_with("FILE:1: "));
}

#[test]
fn a_history_starts_with_a_setup_that_is_in_range() {
    let lines = lines(&run(Broker::Kafka, "attempts = 3").end());
    assert!(refusal(lines[1..].concat()).contains("the first event must be \"began\""));
    let error = refusal(lines.concat().replace("\"attempts\":3", "\"attempts\":0"));
    assert!(error.starts_with("FILE:1: ") && error.contains("0 is out of range"), "{error}");
}

#[test]
fn a_missing_or_oversized_file_is_refused() {
    let file = saved("");
    assert!(matches!(read_history(&file.path().with_extension("missing")), Err(HistoryError::Unreadable { .. })));
    file.as_file().set_len(1 << 30).unwrap();
    assert!(matches!(read_history(file.path()), Err(HistoryError::TooLarge { .. })));
}
