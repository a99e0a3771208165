//! The `reconnect.*` clauses, and `auth.halts`.

use super::*;
use crate::model::{Clause, Signal, Wire};

fn working(on: Broker) -> History {
    run(on, "").publish("before").handle("before")
}

fn storm(on: Broker, attempts: usize, gap_ms: u64, nodes: usize) -> History {
    let outage = working(on).inject(Fault::Connection(ConnectionFault::ResetOnConnect));
    let connect = |index| Wire::Connected { node: (index % nodes) as i32 };
    outage.times(attempts, |history, index| history.wait_ms(gap_ms).wire(connect(index))).wait(6).heal()
}

fn rejected(history: &History) -> History {
    history.wire(Wire::LoginStarted).wire(Wire::LoginRejected)
}

fn evicted(on: Broker) -> History {
    working(on).wire(Wire::LoginStarted).wire(Wire::LoginAccepted).wire(Wire::LoginRejected)
}

fn supervised(on: Broker) -> History {
    working(on).set(|setup| setup.supervised = true)
}

pairs! {
    a_supervised_subject_may_exit_after_an_error: Recovers on BOTH, "exited after an error that it should outlive", |on| {
        [working(on), supervised(on)].map(|history| history.reset().exit().start("a").publish("m").handle("m"))
    };
    a_supervisor_does_not_excuse_a_crash_loop: Progress on BOTH, "because the subject exited", |on| {
        let crashed = |exits: usize| supervised(on).publish("m").times(exits - 1, |history, _| history.exit().start("a")).exit();
        [crashed(8).wait(1), crashed(7).wait(1).start("a").handle("m")]
    };
    the_process_resumes_after_a_reset: Recovers on BOTH, "instance a had not resumed", |on| {
        [40, 29].map(|seconds| working(on).reset().publish("m").wait(seconds).handle("m"))
    };
    every_instance_must_come_back: Recovers on BOTH, "Instance b was not asking for work", |on| {
        let standby = working(on).launch("b");
let cut_off = if standby.is_kafka() { standby.assign(&[]) } else { standby }.cut_off();
        [cut_off.clone(), cut_off.reconnect()].map(|b| b.by("a").publish("m").handle("m").wait(60))
    };
    it_resumes_after_an_outage_of_any_length: Recovers on BOTH, "instance a had not resumed", |on| {
        [40, 29].map(|seconds| working(on).inject(REFUSAL).publish("m").wait(500).heal().wait(seconds).handle("m"))
    };
    silence_adds_three_io_timeouts: Recovers on BOTH, "instance a had not resumed", |on| {
        [REFUSAL, Fault::Link(LinkFault::Silence)]
            .map(|fault| working(on).inject(fault).heal().publish("m").wait(38).wait(4).handle("m"))
    };
    a_denial_is_no_reason_to_stop: Recovers on BOTH, "instance a had not resumed", |on| {
        let restored = working(on).arm(Fault::Broker(BrokerFault::Deny)).wire(Wire::Denied).heal().publish("m");
        [restored.wait(60), restored.handle("m").wait(60)]
    };
    working_off_the_buffer_is_not_recovering: Recovers on BOTH, "instance a had not resumed", |on| {
        let drained = working(on).publish("old").deliver("old").reset().call("old", OK).settle("old").publish("m");
        [drained.wait(60), drained.handle("m").wait(60)]
    };
    only_a_rejected_login_is_a_reason_to_exit: Recovers on BOTH, "exited after an error that it should outlive", |on| {
        [working(on).reset().exit(), rejected(&working(on).reset()).exit()]
    };
    exiting_over_an_owed_message_is_no_failure_to_recover: Recovers on KAFKA, "exited after an error", |on| {
        [2, 3].map(|failures| working(on).reset().publish("m").fail("m", failures).exit().start("a").handle("m"))
    };

    a_hundred_attempts_are_allowed: Paced on BOTH, "Instance a connected 101 times in 1.000 s", |on| {
        [101, 100].map(|attempts| storm(on, attempts, 9, 1))
    };
    the_window_is_five_seconds: Paced on BOTH, "connected 101 times in 4.900 s", |on| {
        [48, 50].map(|gap| storm(on, 120, gap, 1))
    };
    each_address_is_counted_alone: Paced on BOTH, "connected 101 times", |on| [1, 2].map(|nodes| storm(on, 150, 0, nodes));
    attempts_queue_up_during_a_stall: Paced on BOTH, "connected 101 times", |on| {
        [working(on).wait(5), working(on).stall(5)]
            .map(|late| late.times(101, |history, _| history.wire(Wire::Connected { node: 0 })))
    };

    logins_stop_within_ten_seconds: Halts on BOTH, "s after the broker rejected one", |on| {
        [11, 9].map(|seconds| rejected(&rejected(&working(on)).wait(seconds)).wait(30))
    };
    the_ten_seconds_run_from_the_first_rejection: Halts on BOTH, "started a login 12.", |on| {
        [3, 2].map(|tries| rejected(&working(on)).times(tries, |history, _| rejected(&history.wait(4))).wait(30))
    };
    or_from_the_release_of_a_held_call: Halts on BOTH, "s after the broker rejected one", |on| {
        let released = rejected(&working(on).publish("m").deliver("m").hold("m")).wait(40).answer("m", OK);
        [11, 9].map(|seconds| rejected(&released.wait(seconds)).wait(30))
    };
    a_stall_is_added_to_them: Halts on BOTH, "s after the broker rejected one", |on| {
        [11, 9].map(|seconds| rejected(&rejected(&working(on)).stall(5).wait(seconds)).wait(30))
    };
    so_is_a_freeze: Halts on BOTH, "s after the broker rejected one", |on| {
        let thawed = rejected(&working(on)).wait(1).signal(Signal::Pause).wait(20).signal(Signal::Resume);
        [11, 9].map(|seconds| rejected(&thawed.wait(seconds)).wait(30))
    };
    an_outage_may_put_off_the_login_that_follows_an_eviction: Halts on NATS, "started a login 15.", |on| {
        let evicted = evicted(on);
        [evicted.wait(15), evicted.inject(REFUSAL).wait(15).heal()].map(|later| rejected(&later).wait(30))
    };
    but_not_one_that_follows_a_rejected_login: Halts on NATS, "started a login 15.", |on| {
        [rejected(&evicted(on)), evicted(on)].map(|history| rejected(&history.inject(REFUSAL).wait(15).heal()).wait(30))
    };
    the_ten_seconds_then_run_from_that_login: Halts on NATS, "started a login 11.", |on| {
        let confirmed = rejected(&evicted(on).inject(REFUSAL).wait(15).heal());
        [11, 9].map(|seconds| rejected(&confirmed.wait(seconds)).wait(30))
    };
    a_new_process_may_log_in: Halts on BOTH, "s after the broker rejected one", |on| {
        let halted = rejected(&working(on));
        [halted.wait(11), halted.exit().wait(11).start("a")].map(|later| later.wire(Wire::LoginStarted))
    };
}

#[test]
fn halting_is_not_shown_until_the_watch_is_over() {
    for (seconds, shown) in [(29, false), (31, true)] {
        let outcome = rejected(&working(Broker::Kafka)).wait(seconds).end().outcome();
        assert_eq!(outcome.exercised.contains(&Clause::Halts), shown, "after {seconds} s");
    }
}

#[test]
fn an_outage_that_was_mostly_stall_does_not_test_the_pace() {
    let outage = working(Broker::Nats).inject(Fault::Connection(ConnectionFault::ResetOnConnect));
    let exercised =
        [3, 4].map(|seconds| outage.stall(seconds).wait(3).heal().end().outcome().exercised.contains(&Clause::Paced));
    assert_eq!(exercised, [true, false]);
}

#[test]
fn a_message_lost_before_a_fault_is_no_failure_to_recover() {
    let delivered = working(Broker::Kafka).publish("m").deliver("m");
    let accused = [delivered.settle("m"), delivered].map(|history| {
        let violations = history.reset().wait(60).end().outcome().violations;
        violations.iter().any(|violation| violation.clause == Clause::Recovers)
    });
    assert_eq!(accused, [false, true]);
}
