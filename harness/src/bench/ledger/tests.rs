use super::*;
use crate::{
    bench::{
        case::Case,
        profile::{Load, Profile},
        results::Mark,
    },
    model::Position,
};

const PROCESS: ProcessId = ProcessId(0);

/// Opened a minute ago, with no failing message.
fn ledger(options: &str, messages: u32) -> Ledger {
    let mut ledger = Ledger::new(Workload { has_errors: false, ..Workload::of(options) }, messages);
    ledger.opened = Duration::from_secs(ledger.opened.as_secs() - 60);
    ledger
}

/// Each call is a message's number and the millisecond in which it ended.
fn tell(ledger: &Ledger, calls: impl IntoIterator<Item = (u32, u64)>) {
    let micros = |at| (ledger.opened + Duration::from_millis(at)).as_micros();
    let lines = calls.into_iter().map(|(number, at)| format!("ackid-n{} {}\n", FIRST_LONG_ID + number, micros(at)));
    assert!(ledger.report(PROCESS, lines.collect::<String>().as_bytes()));
}

fn summed(ledger: &Ledger, faults: Vec<Mark>) -> Run {
    let case = Case { subject: "a".into(), broker: Broker::Kafka, profile: Profile::Clean, load: Load::Rate };
    let mut run = Run { faults, ..Run::empty(case, 1) };
    ledger.sum_up(Duration::ZERO..Duration::from_secs(2), &mut run);
    run
}

#[test]
fn a_repeat_and_a_call_after_the_window_are_no_goodput() {
    let ledger = ledger("--keys 2", 10);
    tell(&ledger, [(0, 0), (1, 5), (1, 6), (2, 1999), (3, 2000)]);
    let run = summed(&ledger, vec![]);
    assert_eq!((run.goodput, run.duplicates, run.bulk, run.latency_ms), (1.5, 1, true, None));
}

#[test]
fn latency_counts_from_when_a_message_was_meant_to_be_sent() {
    let ledger = ledger("--rate 100", 100);
    ledger.tally().offered_from = Some(Duration::ZERO);
    tell(&ledger, (0..100).map(|number| (number, if number < 98 { u64::from(number) * 10 + 2 } else { 1990 })));
    let latency = summed(&ledger, vec![]).latency_ms.unwrap();
    assert_eq!([latency.p50, latency.p99, latency.p999].map(f64::floor), [2.0, 1000.0, 1010.0]);
}

#[test]
fn a_subject_that_ends_behind_has_queued_and_one_that_catches_up_has_not() {
    let queued = |ends_at: fn(u32) -> u32| {
        let ledger = ledger("--rate 100", 200);
        ledger.tally().offered_from = Some(Duration::ZERO);
        tell(&ledger, (0..200).map(|number| (number, ends_at(number).into())));
        summed(&ledger, vec![]).queued
    };
    assert_eq!([queued(|number| number * 20), queued(|number| (number * 10).max(1500))], [true, false]);
}

#[test]
fn only_long_pauses_are_standing_still_and_the_last_one_counts() {
    let ledger = ledger("--keys 2", 3000);
    tell(&ledger, (0..200).chain(250..600).chain(900..1500).map(|at| (at, at.into())));
    assert_eq!(summed(&ledger, vec![]).still_seconds, 0.8);
}

#[test]
fn calls_from_a_buffer_do_not_hide_the_time_to_recover() {
    let ledger = ledger("--keys 2", 3000);
    tell(&ledger, (0..600).chain(900..1500).chain(2200..2300).map(|at| (at, at.into())));
    let reset = |at| Mark { name: "reset".into(), from: at, to: at, recovery_ms: None };
    let run = summed(&ledger, vec![reset(0.5), reset(1.5)]);
    assert_eq!(run.faults.iter().map(|fault| fault.recovery_ms).collect::<Vec<_>>(), [Some(300.0), Some(700.0)]);
    assert_eq!(run.recovery_ms, Some(500.0));
}

#[test]
fn a_message_is_missing_once_a_commit_or_a_later_call_has_passed_it() {
    let ledger = ledger("--partitions 2", 12);
    tell(&ledger, [(0, 0), (4, 0), (1, 0)]);
    let state = GroupState { next: vec![Position { partition: 1, offset: 3 }], ..GroupState::default() };
    assert_eq!(ledger.missing(&Due::Passed(vec![state.clone()])), [2, 3, 5]);
    ledger.note_dead_letters(&[Content::of(b"ackid-n100000003", None, [])]);
    assert_eq!(ledger.missing(&Due::Passed(vec![state.clone()])), [2, 5]);
    assert_eq!(ledger.missing(&Due::Settled(vec![state])), [5]);
    assert_eq!(ledger.missing(&Due::All).len(), 8);
}

#[test]
fn an_ok_call_does_not_account_for_poison() {
    let ledger = Ledger { workload: Workload::of("--keys 2"), ..ledger("--keys 2", 5000) };
    tell(&ledger, (0..5000).map(|number| (number, 0)));
    let poison: Vec<_> = (0..5000).filter(|&number| ledger.workload.first_reply(number) == Reply::Permanent).collect();
    assert!(!poison.is_empty() && ledger.is_drained());
    assert_eq!(ledger.missing(&Due::All), poison);
}

#[test]
fn a_report_with_an_unknown_id_or_another_unit_is_refused() {
    let now = unix_time();
    let (micros, millis) = (now.as_micros(), now.as_millis());
    for line in [format!("ackid-n100000010 {micros}"), format!("ackid-n100000001 {millis}"), "ackid-né".repeat(3)] {
        let ledger = ledger("--keys 2", 10);
        assert!(!ledger.report(PROCESS, line.as_bytes()));
        assert_eq!(ledger.garbage(), Some(line));
    }
}
