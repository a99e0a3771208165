//! Causes on written histories: what each says, and the histories that refute it. The flawed consumers try the rest.

use std::collections::BTreeSet;

use super::*;
use crate::judge::{Facts, causes};

fn violation(history: &History, clause: Clause) -> Violation {
    let outcome = history.end().outcome();
    outcome.violations.iter().find(|one| one.clause == clause).unwrap_or_else(|| panic!("{outcome:#?}")).clone()
}

/// Its id and its reason, or nothing.
fn cause(history: &History, clause: Clause) -> String {
    violation(history, clause).diagnosis.map(|found| format!("{}: {}", found.id, found.because)).unwrap_or_default()
}

fn on(library: Library, broker: Broker, policy: &str) -> History {
    run(broker, policy).wire(Wire::Client { library })
}

#[test]
fn a_commit_of_the_messages_own_offset_is_told_from_a_missing_or_a_late_one() {
    let handled = on(Library::Sarama, Broker::Kafka, "").publish("a").take("a", OK);
    let short = handled.commit(0).wait(20);
    assert_eq!(
        cause(&short, Clause::Eventually),
        "commits-own-offset: It committed 0, where covering offset 0 takes 1."
    );
    let Violation { remedy, evidence, .. } = violation(&short, Clause::Eventually);
    assert!(remedy.ends_with("In Sarama: `MarkMessage` adds the 1, and `MarkOffset` does not."), "{remedy}");
    assert!(evidence.iter().any(|line| line.text.ends_with("= 0, which stops short of it")), "{evidence:?}");

    let stuck = handled.publish("b").take("b", Permanent).settle("a").call("b", Permanent).publish("c").deliver("c");
    assert!(cause(&stuck.wait(20), Clause::Eventually).starts_with("retries-permanent"));

    let none = violation(&handled.wait(20), Clause::Eventually);
    assert_eq!((none.diagnosis, none.remedy.as_str()), (None, ""));
    let late = handled.wait(20).publish("b").handle("b");
    assert!(cause(&late, Clause::Eventually).starts_with("settles-only-when-busy"));
}

#[test]
fn a_commit_ahead_of_its_dead_letter_has_both_times_and_blames_no_automatic_commit() {
    let sent = on(Library::Java, Broker::Kafka, DESTINATION).publish("a").take("a", Permanent).send_letter("a");
    let letter = sent.request;
    let history = sent.wait(2).settle("a").wait(1).with(|next| next.request = letter).confirm().stored("a");
    for clause in [Clause::StoredFirst, Clause::NotEarly] {
        let because = "The commit left at 2.014 s, before the dead letter was confirmed at 3.016 s.";
        assert_eq!(cause(&history, clause), format!("letter-not-awaited: {because}"));
        assert!(!violation(&history, clause).remedy.to_lowercase().contains("auto"));
    }
}

#[test]
fn only_a_commit_that_nothing_prompted_is_put_down_to_a_timer() {
    for (library, broker, word) in [(Library::Java, Broker::Kafka, "commit"), (Library::NatsGo, Broker::Nats, "ack")] {
        let first = on(library, broker, "").publish("a").deliver("a").settle("a").call("a", OK);
        let found = cause(&first, Clause::NotEarly);
        assert!(found.starts_with(&format!("settles-first: The {word} came at")) && found.contains("before the call,"));
        assert!(!violation(&first, Clause::NotEarly).remedy.to_lowercase().contains("auto"));
    }
    let timed = on(Library::Java, Broker::Kafka, "").publish("a").deliver("a").hold("a").wait(5).settle("a");
    assert!(violation(&timed.answer("a", OK), Clause::NotEarly).remedy.contains("`enable.auto.commit=false`"));
}

#[test]
fn missing_jitter_shows_the_gaps_and_nothing_else() {
    let even = run(Broker::Kafka, "backoff_ms = 400, jitter = 0.5").times(40, |history, index| {
        let name = &format!("m{index}");
        history.publish(name).take(name, Retryable).retry_after(400, name, OK).settle(name)
    });
    let Violation { remedy, evidence, .. } = violation(&even, Clause::Jitter);
    let because = "After failure 1, 40 waits took 0.401 s to 0.401 s, where 0.200 s to 0.600 s is asked for.";
    assert_eq!(cause(&even, Clause::Jitter), format!("no-jitter: {because}"));
    assert!(remedy.contains("`jitter = 0`") && evidence.iter().all(|line| line.text.contains("waited 0.401 s")));
}

#[test]
fn a_wait_of_the_subjects_own_is_shown_beside_the_policys() {
    let late = run(Broker::Kafka, "backoff_ms = 100").publish("a").take("a", Retryable).retry_after(2000, "a", OK);
    assert_eq!(
        cause(&late.settle("a"), Clause::Backoff),
        "own-backoff: It waited 2.001 s, where the policy has 0.100 s."
    );
}

#[test]
fn one_stuck_source_is_named() {
    let pair = all_pairs().find(|pair| pair.name == "one_stuck_source").unwrap();
    for &broker in pair.brokers {
        let found = cause(&(pair.histories)(broker)[0], Clause::Progress);
        assert!(found.starts_with("source-not-read: Nothing from refunds was handled"), "{found}");
    }
}

#[test]
fn a_service_that_passes_no_context_is_told_of_the_waiver() {
    let bare =
        run(Broker::Nats, "").publish("a").deliver("a").call_as("a", OK, |call| call.headers.clear()).settle("a");
    assert!(violation(&bare, Clause::Context).remedy.contains("`unsupported`"));
}

#[test]
fn an_early_settlement_is_a_loss_without_a_deadline_only_once_its_holder_is_gone_or_has_moved_on() {
    for &broker in BOTH {
        let early = run(broker, "").publish("a").deliver("a").settle("a");
        let is_lost = |history: History| history.end().outcome().violates(Clause::NoLoss);
        assert!(is_lost(early.restart()) && is_lost(early.publish("b").handle("b").wait(2)));
        assert!(!is_lost(early.wait(5)) && !is_lost(early.hold("a").publish("b").handle("b").wait(2)));
    }
}

#[test]
fn no_history_that_passes_is_ever_decided_on_its_way() {
    for history in all_histories().map(|history| history.end()).filter(|own| own.outcome().verdict == Verdict::Pass) {
        for length in (1..history.records.len()).rev().take(40) {
            let groups = Facts::per_group(&history.setup, &history.records[..length]);
            assert!(!groups.iter().any(Facts::is_decided), "{:#?}", &history.records[..length]);
        }
    }
}

#[test]
fn causes_have_ids_and_titles_of_their_own_and_every_clause_has_one() {
    let (ids, titles): (BTreeSet<_>, BTreeSet<_>) = causes().map(|cause| (cause.id, cause.title)).unzip();
    assert_eq!([ids.len(), titles.len()], [causes().count(); 2]);
    assert!(Clause::ALL.iter().all(|clause| causes().any(|cause| cause.clauses.contains(clause))));
}
