//! The `delivery.*` clauses. What excuses a repeat is in `excuses`.

use std::time::Duration;

use super::*;
use crate::model::{Clause, Digest, Event, Signal};

/// One message was handled, and `m` is published.
fn waiting(on: Broker, policy: &str) -> History {
    run(on, policy).publish("first").handle("first").publish("m")
}

pairs! {
    a_thawed_instance_may_repeat_a_call_that_another_has_taken_over: NoRepeat on NATS, "where 2 had an excuse", |on| {
        let frozen = run(on, "").publish("m").deliver("m").hold("m").signal(Signal::Pause).answer("m", OK).wait(5);
        let thawed = frozen.start("b").handle("m").by("a").signal(Signal::Resume);
        [2, 1].map(|calls| thawed.times(calls, |history, _| history.call("m", OK)))
    };
    one_stall_times_one_call_out: NoRepeat on BOTH, "where 1 had an excuse", |on| {
        let late = run(on, "").publish("m").deliver("m").stall(3);
        [3, 2].map(|calls| late.times(calls, |history, _| history.call("m", OK)).settle("m"))
    };
    a_call_may_time_out_while_ackid_stalls: NoRepeat on BOTH, "called again after an ok call", |on| {
        let taken = run(on, "").publish("m").deliver("m");
        [taken.wait(3), taken.stall(3)].map(|late| late.call("m", OK).call("m", OK).settle("m"))
    };
    settling_without_a_call_loses_the_message: NoLoss on BOTH, "was settled but never resolved", |on| {
        let delivered = waiting(on, "").deliver("m");
        [delivered.settle("m").wait(60), delivered.call("m", OK).settle("m").wait(60)]
    };
    a_message_that_no_restart_brings_back_is_lost: NoLoss on BOTH, "never resolved, even after a restart", |on| {
        let restarted = waiting(on, "").deliver("m").restart();
        [restarted.wait(60).restart().wait(60), restarted.handle("m").wait(60)]
    };
    loose_mode_may_lose_to_a_crash_only: NoLoss on KAFKA, "was settled but never resolved", |on| {
        let committed = waiting(on, LOOSE).deliver("m").settle("m");
        [committed.wait(60), committed.restart().wait(60)]
    };
    strict_mode_may_not_lose_to_a_crash: NoLoss on KAFKA, "was settled but never resolved", |on| {
        ["", LOOSE].map(|policy| waiting(on, policy).deliver("m").settle("m").restart().wait(60))
    };
    on_sigterm_loose_mode_may_lose_the_call_in_flight_only: NoLoss on KAFKA, "was settled but never resolved", |on| {
        let committed = waiting(on, LOOSE).deliver("m").settle("m");
        [committed.terminate(), committed.hold("m").terminate().answer("m", Abandoned)]
            .map(|stopping| stopping.exit().start("a").wait(60))
    };
    an_aborted_record_may_be_passed_over: NoLoss on KAFKA, "was settled but never resolved", |on| {
        [false, true].map(|aborted| {
            run(on, "").publish_as("m", 0, |m| m.aborted = aborted).publish("next").handle("next").wait(60)
        })
    };
    only_an_undecodable_payload_may_be_refused_without_a_call: NoLoss on BOTH, "was settled but never resolved", |on| {
        [false, true].map(|undecodable| {
            let published = waiting(on, "").handle("m").publish_as("odd", 0, |odd| odd.undecodable = undecodable);
            published.deliver("odd").settle("odd").wait(60)
        })
    };

    a_message_has_thirty_seconds: Progress on BOTH, "was still unresolved after 30.000 s", |on| {
        [31, 29].map(|seconds| waiting(on, "").wait(seconds).handle("m"))
    };
    a_subject_may_raise_its_recovery_timeout: Progress on BOTH, "was still unresolved after 90.000 s", |on| {
        let patient = waiting(on, "").set(|setup| setup.timeouts.recovery = Duration::from_secs(90));
        [91, 89].map(|seconds| patient.wait(seconds).handle("m"))
    };
    a_stall_of_the_harness_is_added: Progress on BOTH, "was still unresolved after 40.000 s", |on| {
        [31, 29].map(|seconds| waiting(on, "").stall(10).wait(seconds).handle("m"))
    };
    a_back_off_is_added: Progress on BOTH, "was still unresolved after 70.000 s", |on| {
        let failed = waiting(on, "backoff_ms = 40000").fail("m", 1);
        [failed.wait(71), failed.retry_after(40_000, "m", OK).settle("m")]
    };
    an_ack_wait_is_added: Progress on NATS, "was still unresolved after 120.000 s", |on| {
        let failed = waiting(on, "ack_wait_ms = 90000").fail("m", 1);
        [failed.wait(121), failed.retry("m", OK).settle("m")]
    };
    the_time_runs_from_the_release_of_a_held_call: Progress on BOTH, "was still unresolved", |on| {
        let released = waiting(on, "").publish("behind").deliver("m").hold("m").wait(50).answer("m", OK).settle("m");
        [40, 29].map(|seconds| released.wait(seconds).handle("behind"))
    };
    the_time_runs_from_healing: Progress on BOTH, "was still unresolved", |on| {
        [40, 29].map(|seconds| waiting(on, "").inject(REFUSAL).wait(100).heal().wait(seconds).handle("m"))
    };
    no_time_runs_for_a_frozen_process: Progress on BOTH, "was still unresolved", |on| {
        let thawed = waiting(on, "").signal(Signal::Pause).wait(100).signal(Signal::Resume);
        [40, 29].map(|seconds| thawed.wait(seconds).handle("m"))
    };
    a_crash_adds_the_session_timeout: Progress on KAFKA, "was still unresolved after 75.000 s", |on| {
        let rejoining = waiting(on, "session_timeout_ms = 45000").signal(Signal::Kill).exit().launch("a");
        [76, 46].map(|seconds| rejoining.wait(seconds).assign(&[0, 1]).handle("m"))
    };
    a_restart_does_not_make_up_for_a_stall: Progress on BOTH, "was still unresolved", |on| {
        [31, 29].map(|seconds| waiting(on, "").wait(seconds).restart().handle("m"))
    };
    a_deleted_message_is_not_asked_for: Progress on BOTH, "was still unresolved", |on| {
        [waiting(on, "").wait(60), waiting(on, "").event(Event::Truncated).wait(60)]
    };
    an_owed_message_blocks_its_own_partition_only: Progress on KAFKA, "\"other\" (orders[1] offset 0) was still", |on| {
        [1, 0].map(|partition| waiting(on, "").publish_as("other", partition, |_| {}).fail("m", 3).wait(60))
    };
    a_permanent_failure_blocks_nothing: Progress on BOTH, "was still unresolved", |on| {
        let rejected = waiting(on, "").publish("behind").take("m", Permanent).settle("m");
        [rejected.wait(60), rejected.handle("behind").wait(60)]
    };
    a_subject_may_exit_over_an_owed_message_only: Progress on KAFKA, "because the subject exited", |on| {
        [2, 3].map(|failures| waiting(on, "").fail("m", failures).exit().wait(1).start("a").handle("m"))
    };
    only_the_loss_of_its_last_delivery_strands_a_message: Progress on NATS, "was still unresolved", |on| {
        [1, 2].map(|failures| waiting(on, "").fail("m", failures).wait(2).deliver("m").restart().wait(60))
    };
    deliveries_that_a_fault_swallowed_strand_a_message: NoLoss on NATS, "spent all its deliveries without a call", |on| {
        let given_up = waiting(on, "").inject(Fault::Link(LinkFault::Silence)).wait(7).heal().observe_past("m");
        [given_up.wait(60), given_up.call("m", OK).settle("m").wait(60)]
    };
    crashes_must_not_use_a_message_up_without_a_call: NoLoss on NATS, "spent all its deliveries without a call", |on| {
        let crashed = |policy| waiting(on, policy).times(3, |history, _| history.deliver("m").restart().wait(2));
        [crashed("").wait(60), crashed(DESTINATION).letter("m").wait(60)]
    };
    steady_work_puts_the_deadline_off: Progress on BOTH, "\"m\" (orders", |on| {
        let names = ["a", "b", "c", "d", "e", "f", "g", "h"];
        let backlog = run(on, "").publish(&names.join(" ")).publish("m");
        let worked_off = backlog.times(names.len(), |history, index| history.wait(9).handle(names[index]));
        [11, 9].map(|seconds| worked_off.wait(seconds).handle("m"))
    };

    a_success_is_not_called_again: NoRepeat on BOTH, "had given cause", |on| {
        let redelivered = waiting(on, "").take("m", OK).deliver("m");
        [redelivered.call("m", OK).settle("m"), redelivered.settle("m")]
    };
    a_new_process_starts_after_what_is_settled: NoRepeat on BOTH, "after the broker showed it settled", |on| {
        let called = waiting(on, "").deliver("m").reset().call("m", OK);
        [called.settle("m").restart().handle("m"), called.restart().handle("m")]
    };
    a_delayed_commit_may_bring_a_settled_message_back: NoRepeat on KAFKA, "after the broker showed it settled", |on| {
        let called = run(on, "").publish("first m").take("first", OK).take("m", OK).reset().send_settlement("first");
        let overtaken = called.tamper().settle("m").with(|late| late.request -= 1).confirm();
        [called.confirm().settle("m"), overtaken.with(|late| late.request += 1)].map(|done| done.restart().handle("m"))
    };
    a_killed_server_may_forget_an_ack: NoRepeat on NATS, "after the broker showed it settled", |on| {
        [REFUSAL, Fault::Broker(BrokerFault::KillBroker)]
            .map(|fault| waiting(on, "").handle("m").inject(fault).heal().restart().handle("m"))
    };

    a_call_carries_the_published_bytes: Intact on BOTH, "reached the handler changed: 13 bytes", |on| {
        [b"ackid-M000002", b"ackid-m000002"].map(|body| {
            waiting(on, "").deliver("m").call_as("m", OK, |call| call.body = Digest::of(body)).settle("m")
        })
    };
    a_retry_carries_them_too: Intact on BOTH, "reached the handler changed: 0 bytes", |on| {
        let failed = waiting(on, "").fail("m", 1);
        [failed.call_as("m", OK, |call| call.body = Digest::of(b"")), failed.retry("m", OK)]
    };
    a_call_without_an_id_is_known_by_its_bytes: Intact on BOTH, "13 bytes that were never published", |on| {
        [b"made up bytes", b"ackid-m000002"].map(|body| {
            waiting(on, "").deliver("m").call_as("m", OK, |call| (call.id, call.body) = (None, Digest::of(body)))
        })
    };
    a_thawed_instance_may_fetch_before_it_learns_of_its_loss: NoRepeat on KAFKA, "after the broker showed it settled", |on| {
        let taken_over = run(on, "").signal(Signal::Pause).wait(7).start("b").publish("m").handle("m");
        let thawed = taken_over.by("a").signal(Signal::Resume);
        [thawed.rejoin().assign(&[0]).take("m", OK), thawed.take("m", OK)]
    };
    a_thawed_instance_knows_no_more_if_its_successor_has_left: NoRepeat on KAFKA, "after the broker showed it settled", |on| {
        let taken_over = run(on, "").signal(Signal::Pause).wait(7).start("b").publish("m").handle("m");
        let thawed = taken_over.rejoin().assign(&[]).by("a").signal(Signal::Resume);
        [thawed.rejoin().assign(&[0]).take("m", OK), thawed.take("m", OK)]
    };
    a_crash_before_any_delivery_adds_the_session_timeout_too: Progress on KAFKA, "unresolved after 75.000 s", |on| {
        let rejoining = run(on, "session_timeout_ms = 45000").signal(Signal::Kill).exit().launch("a").publish("m");
        [76, 46].map(|seconds| rejoining.wait(seconds).assign(&[0, 1]).handle("m"))
    };
    a_crash_does_not_excuse_what_loose_mode_dropped_long_before: Progress on KAFKA, "was still unresolved", |on| {
        let committed = run(on, LOOSE).publish("first m").handle("first").deliver("m").settle("m");
        [60, 1].map(|seconds| committed.wait(seconds).given_up_if(seconds > 30).restart().wait(60))
    };
    a_settled_failure_is_not_called_again_either: NoRepeat on BOTH, "after the broker showed it settled", |on| {
        let rejected = run(on, "").publish("m").deliver("m").reset().call("m", Permanent);
        [rejected.settle("m"), rejected].map(|history| history.restart().take("m", Permanent).settle("m"))
    };
}

#[test]
fn a_subject_that_is_still_calling_is_late_and_has_neither_lost_nor_given_up() {
    let restarted = waiting(Broker::Kafka, "attempts = 10").fail("m", 1).wait(60).restart().wait(60);
    let slow = restarted.take("m", Retryable).end().outcome();
    assert_eq!(broken_clauses(&slow), [Clause::Progress]);
    assert!(!slow.exercised.contains(&Clause::NoLoss));
    assert_eq!(broken_clauses(&restarted.end().outcome()), [Clause::NoLoss, Clause::Progress, Clause::Attempts]);
}

#[test]
fn a_message_that_the_broker_gave_up_is_lost_and_nothing_else() {
    let healed = waiting(Broker::Nats, "").inject(Fault::Link(LinkFault::Silence)).wait(7).heal();
    assert_eq!(broken_clauses(&healed.observe_past("m").wait(60).end().outcome()), [Clause::NoLoss]);
}

#[test]
fn repeating_a_slow_call_is_not_progress() {
    // The group moves on during each call, so no commit is ever sent.
    let round = |history: &History, _| history.deliver("m").hold("m").wait(12).rejoin().assign(&[0, 1]).answer("m", OK);
    let [brief, endless] = [3, 10].map(|rounds| {
        run(Broker::Kafka, "max_poll_interval_ms = 10000").publish("m").times(rounds, round).end().outcome()
    });
    assert_eq!(broken_clauses(&brief), []);
    assert_eq!(broken_clauses(&endless), [Clause::NoRepeat, Clause::Eventually]);
    assert!(endless.violations[1].remedy.contains("Keep polling"), "{:?}", endless.violations[1]);
}
