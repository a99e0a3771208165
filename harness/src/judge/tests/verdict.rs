//! How breaches, doubts, waivers and expectations add up to a verdict.

use std::time::Duration;

use super::*;
use crate::model::{Clause, Closer, Event, Wire};

pub(super) fn correct() -> History {
    run(Broker::Kafka, "").publish("m").handle("m")
}

/// Breaks `commit.not-early`, and nothing else.
fn early() -> History {
    run(Broker::Kafka, "").publish("m").deliver("m").settle("m").call("m", OK)
}

/// Breaks `context.preserved`, and nothing else.
fn anonymous() -> History {
    run(Broker::Kafka, "").publish("m").deliver("m").call_as("m", OK, |call| call.headers.clear()).settle("m")
}

pub(super) fn expecting(history: &History, name: &str, expectation: &str) -> History {
    history.set(|setup| {
        setup.targets = vec![Clause::NoRepeat];
        setup.expectations.insert(name.to_owned(), toml::from_str(expectation).unwrap());
    })
}

fn waiving(history: &History, clause: Clause) -> History {
    history.set(|setup| setup.waived = [clause].into())
}

fn void(history: &History, trusted: Duration) -> History {
    history.event(Event::Voided { reason: "the broker died".to_owned(), trusted })
}

#[track_caller]
pub(super) fn assert_unproven(history: &History, verdict: Verdict, reason: &str) {
    let outcome = history.outcome();
    assert_eq!((outcome.verdict, accusations(&outcome)), (verdict, vec![]));
    assert!(outcome.reason.as_ref().is_some_and(|given| given.contains(reason)), "{:?}", outcome.reason);
    assert_eq!(outcome.exercised, [].into(), "what is not proven counts for no clause");
}

#[track_caller]
pub(super) fn assert_fails(history: &History, clause: Clause) {
    let outcome = history.outcome();
    assert_eq!((outcome.verdict, broken_clauses(&outcome), outcome.reason), (Verdict::Fail, vec![clause], None));
}

#[test]
fn a_pass_counts_only_for_the_clauses_that_had_something_to_judge() {
    let outcome = correct().end().outcome();
    assert_eq!((outcome.verdict, outcome.reason), (Verdict::Pass, None));
    let exercised: Vec<_> = outcome.exercised.iter().map(|clause| clause.id()).collect();
    let delivery = ["delivery.no-loss", "delivery.progress", "delivery.no-repeat", "delivery.intact"];
    let others = ["commit.not-early", "commit.eventually", "commit.in-range", "context.preserved"];
    assert_eq!(exercised, [delivery, others].concat());
}

#[test]
fn a_fault_that_never_fired_is_inconclusive() {
    let dropping = Fault::Request(RequestFault { request: Request::Settlement, action: Action::Drop, times: None });
    let armed = correct().arm(dropping.clone()).heal().end();
    assert_unproven(&armed, Verdict::Inconclusive, "the fault \"drop settlement\" never fired");
    assert_eq!(correct().inject(dropping).heal().end().outcome().verdict, Verdict::Pass);
}

#[test]
fn a_broker_fault_fires_when_the_subject_meets_it() {
    let effects = [
        (BrokerFault::Deny, Wire::Denied),
        (BrokerFault::DenyDeadLetter, Wire::Denied),
        (BrokerFault::RevokePassword, Wire::LoginRejected),
        (BrokerFault::KillBroker, Wire::Disconnected { by: Closer::Upstream }),
    ];
    for (fault, effect) in effects {
        let armed = correct().arm(Fault::Broker(fault));
        assert_unproven(&armed.heal().wire(effect.clone()).end(), Verdict::Inconclusive, "never fired");
        assert_eq!(armed.wire(effect).heal().end().outcome().verdict, Verdict::Pass, "{fault:?}");
    }
}

#[test]
fn a_subject_that_made_no_call_is_inconclusive() {
    for broker in Broker::ALL {
        assert_unproven(&run(broker, "").end(), Verdict::Inconclusive, "made no call");
        assert_unproven(&idle(broker, "").publish("m").wait(100).end(), Verdict::Inconclusive, "made no call");
    }
}

#[test]
fn a_voided_run_is_held_against_the_subject_up_to_the_trusted_time() {
    let sent = Duration::from_secs_f64(early().outcome().violations[0].evidence.last().unwrap().seconds);
    let tick = Duration::from_micros(10);
    assert_unproven(&void(&early(), sent - tick), Verdict::Inconclusive, "the broker died");
    assert_fails(&void(&early(), sent + tick), Clause::NotEarly);
    assert_unproven(&void(&correct(), correct().now), Verdict::Inconclusive, "the broker died");
}

#[test]
fn a_way_of_settling_that_is_out_of_scope_voids_even_earlier_breaches() {
    let transactional = early().wire(Wire::OutOfScope { reason: "transactional commits".to_owned() });
    assert_unproven(&transactional.end(), Verdict::Inconclusive, "transactional commits");
}

#[test]
fn a_run_that_was_cut_short_or_gave_up_cannot_pass() {
    assert_unproven(&correct(), Verdict::Inconclusive, "cut short");
    let gave_up = |history: History, reason: &str| history.event(Event::GaveUp { reason: reason.to_owned() });
    assert_unproven(&gave_up(gave_up(correct(), "first cause"), "second").end(), Verdict::Inconclusive, "first cause");
}

#[test]
fn a_scenario_that_turns_out_not_to_apply_is_skipped() {
    let skipped = correct().event(Event::Skipped { reason: "another protocol".to_owned() });
    assert_unproven(&skipped, Verdict::Skipped, "another protocol");
}

#[test]
fn a_history_that_ends_before_a_deadline_can_tell_is_inconclusive() {
    let working = run(Broker::Nats, "attempts = 1").publish("first").handle("first");
    let given_up = working.publish("m").deliver("m").restart().wait(3);
    assert_unproven(&given_up.end(), Verdict::Inconclusive, "before anything became of \"m\"");
    let alone = working.launch("b").cut_off().by("a").publish("m").handle("m").wait(3);
    assert_unproven(&alone.end(), Verdict::Inconclusive, "before instance b had asked for work again");
}

#[test]
fn a_violation_outranks_every_doubt() {
    assert_fails(&early(), Clause::NotEarly);
    assert_fails(&early().arm(Fault::Broker(BrokerFault::Deny)).heal().end(), Clause::NotEarly);
    assert_fails(&early().event(Event::GaveUp { reason: "no call".to_owned() }).end(), Clause::NotEarly);
    assert_fails(&early().set(|setup| setup.targets = vec![Clause::Jitter]).end(), Clause::NotEarly);
}

#[test]
fn a_target_that_nothing_exercised_is_inconclusive() {
    let aimed = correct().set(|setup| setup.targets = vec![Clause::NoLoss, Clause::Jitter]).end();
    assert_unproven(&aimed, Verdict::Inconclusive, "nothing exercised retry.jitter");
    assert_unproven(
        &aimed.set(|setup| setup.departures = [Departure::Retries].into()),
        Verdict::Skipped,
        "under the subject's fixed policy",
    );
    assert_eq!(waiving(&aimed, Clause::Jitter).outcome().verdict, Verdict::Pass);
}

#[test]
fn a_waived_breach_is_kept_and_its_clause_has_not_passed() {
    assert_fails(&anonymous().end(), Clause::Context);
    let outcome = waiving(&anonymous(), Clause::Context).end().outcome();
    assert_eq!(outcome.verdict, Verdict::Pass);
    assert!(!outcome.exercised.contains(&Clause::Context));
    assert!(outcome.waived[&Clause::Context].starts_with("\"m\"") && outcome.notes.is_empty());
    assert_fails(&waiving(&early(), Clause::Context).end(), Clause::NotEarly);
}

#[test]
fn each_expectation_is_checked_and_a_miss_counts_against_the_first_target() {
    let cases = [
        ("calls = 1", "calls = 2", "calls = 1, where the scenario expects 2"),
        ("calls = 'attempts - 2'", "calls = 'attempts'", "calls = 1, where the scenario expects 3"),
        ("answer = 'ok'", "answer = 'permanent'", "answer = ok, where the scenario expects permanent"),
        ("settled = true", "settled = false", "settled = true, where the scenario expects false"),
        ("dead_letters = 0", "dead_letters = 1", "dead_letters = 0, where the scenario expects 1"),
        ("instances = 1", "instances = 2", "instances = 1, where the scenario expects 2"),
        ("disturbed = false", "disturbed = true", "disturbed = false, where the scenario expects true"),
    ];
    for (met, missed, complaint) in cases {
        assert_eq!(expecting(&correct(), "m", met).end().outcome().verdict, Verdict::Pass, "{met}");
        let missed = expecting(&correct(), "m", missed).end();
        assert_fails(&missed, Clause::NoRepeat);
        assert!(missed.outcome().violations[0].message.contains(complaint), "{:?}", accusations(&missed.outcome()));
    }
}

#[test]
fn an_expected_answer_needs_a_call() {
    let refused = correct().publish_as("odd", 0, |odd| odd.undecodable = true).deliver("odd").settle("odd");
    assert_fails(&expecting(&refused, "odd", "answer = 'ok'").end(), Clause::NoRepeat);
}

#[test]
fn a_miss_that_something_else_may_explain_is_no_failure() {
    let repeated = run(Broker::Kafka, "").publish("m").take("m", OK).reset().handle("m");
    assert_unproven(&expecting(&repeated, "m", "calls = 1").end(), Verdict::Inconclusive, "calls = 2");
    assert_fails(&expecting(&repeated, "m", "disturbed = false").end(), Clause::NoRepeat);

    let retried = run(Broker::Kafka, "").publish("m").take("m", Retryable).call("m", OK).settle("m");
    let adapted = expecting(&retried, "m", "calls = 3").set(|setup| setup.departures = [Departure::Retries].into());
    assert_unproven(&adapted.end(), Verdict::Skipped, "under the subject's fixed policy");
    let waived = waiving(&expecting(&anonymous(), "m", "calls = 2"), Clause::Context);
    assert_unproven(&waived.end(), Verdict::Skipped, "with the subject's waivers");
}

#[test]
fn a_fixed_policy_excuses_a_miss_only_where_it_came_into_play() {
    let repeated = run(Broker::Kafka, "").publish("m").take("m", OK).reset().handle("m");
    let missed = expecting(&repeated, "m", "calls = 1\ndisturbed = false").end();
    assert_fails(&missed, Clause::NoRepeat);
    assert_fails(
        &missed.set(|setup| setup.departures = [Departure::Mode, Departure::Retries].into()),
        Clause::NoRepeat,
    );
}

#[test]
fn three_breaches_of_a_clause_are_shown_and_the_rest_are_counted() {
    let outcome = correct().publish("a b c d e").settle("e").end().outcome();
    assert_eq!(broken_clauses(&outcome), [Clause::NotEarly; 3]);
    assert!(outcome.violations[2].message.ends_with("There are 2 more like it."));
}

#[test]
fn an_excusable_miss_hides_no_other() {
    let both = run(Broker::Kafka, "").publish("a").take("a", OK).reset().handle("a").publish("b").handle("b");
    let expecting = expecting(&expecting(&both, "a", "calls = 1"), "b", "calls = 2");
    assert_eq!(expecting.end().outcome().verdict, Verdict::Fail);
}

#[test]
fn a_fault_that_never_fires_does_not_spoil_a_random_schedule() {
    let dud = correct().arm(Fault::Connection(ConnectionFault::Hold)).heal().reset();
    assert_unproven(&dud.end(), Verdict::Inconclusive, "never fired");
    let outcome = dud.set(|setup| setup.random = true).end().outcome();
    assert_eq!((outcome.verdict, outcome.faults), (Verdict::Pass, ["reset".to_owned()].into()));
}
