//! A slow call excuses a repeat only if it is longer than the subject's own limit.

use super::{builder::*, *};
use crate::model::{LinkFault, Signal, Timer, Wire};

impl History {
    fn slow_call(&self, name: &str, milliseconds: u64) -> Self {
        self.hold(name).wait_ms(milliseconds).answer(name, OK)
    }
}

pairs! {
    a_call_within_ack_wait_excuses_nothing_behind_it: NoRepeat on NATS, "neither Ackid nor the broker had given cause", |on| {
        [1500, 2100].map(|length| {
            let first = run(on, "").publish("first m").deliver("first").deliver("m").slow_call("first", length).settle("first");
            first.hold("m").wait_ms(600).deliver("m").answer("m", OK).call("m", OK).settle("m")
        })
    };
    a_call_within_the_poll_interval_excuses_no_eviction: NoRepeat on KAFKA, "neither Ackid nor the broker had given cause", |on| {
        [12_000, 20_000].map(|length| run(on, "").publish("m").deliver("m").slow_call("m", length).rejoin().assign(&[0, 1]).handle("m"))
    };
    a_mild_latency_does_not_excuse_a_shutdown: Drains on BOTH, "shut down without settling it", |on| {
        [100, 3000].map(|delay| {
            let slowed = run(on, "").publish("m").inject(Fault::Link(LinkFault::Latency(std::time::Duration::from_millis(delay))));
            slowed.take("m", OK).wait(1).signal(Signal::Terminate).exit().heal().start("a").handle("m")
        })
    };
    no_latency_is_mild_that_the_brokers_heartbeats_run_into: Drains on KAFKA, "shut down without settling it", |on| {
        [10_000, 500].map(|ms| {
            let member = run(on, "io_timeout_ms = 10000\nack_wait_ms = 10000").publish("m");
            let member = member.wire(Wire::Timer { timer: Timer::Heartbeat, ms });
            let slowed = member.inject(Fault::Link(LinkFault::Latency(std::time::Duration::from_secs(1))));
            slowed.take("m", OK).wait(1).signal(Signal::Terminate).exit().heal().start("a").handle("m")
        })
    };
}

#[test]
fn a_repeat_that_only_a_stall_excuses_is_no_pass() {
    let called = run(Broker::Kafka, "").publish("m").deliver("m").call("m", OK).stall(10);
    let exercised = [called.settle("m"), called.rejoin().assign(&[0, 1]).handle("m")].map(|history| {
        let outcome = history.end().outcome();
        (outcome.violations.len(), outcome.exercised.contains(&Clause::NoRepeat))
    });
    assert_eq!(exercised, [(0, true), (0, false)]);
}

#[test]
fn a_call_that_only_a_stall_made_overlong_is_no_pass() {
    let exercised = [1500, 2100].map(|length| {
        let first = run(Broker::Nats, "").publish("first m").deliver("first").deliver("m").stall(1);
        let late = first.slow_call("first", length).settle("first").hold("m").deliver("m").answer("m", OK);
        let outcome = late.call("m", OK).settle("m").end().outcome();
        (outcome.violations.len(), outcome.exercised.contains(&Clause::NoRepeat))
    });
    assert_eq!(exercised, [(0, false), (0, true)]);
}

#[test]
fn only_a_busy_machine_earns_an_untested_scenario_a_second_try() {
    let idle = run(Broker::Nats, "").set(|setup| setup.targets = vec![Clause::Jitter]).publish("m").handle("m");
    let outcomes = [idle.wait(10), idle.stall(10)].map(|history| history.end().outcome());
    assert!(outcomes.iter().all(|outcome| outcome.verdict == Verdict::Inconclusive));
    assert_eq!(outcomes.map(|outcome| outcome.may_tell_in_calm), [false, true]);
}
