//! Timers that the wire shows take the place of those that the subject was told.

use super::*;
use crate::model::{AckPolicy, Signal, Timer, Wire};

impl History {
    fn timer(&self, timer: Timer, seconds: u64) -> Self {
        self.wire(Wire::Timer { timer, ms: seconds * 1000 })
    }

    fn durable(&self, name: &str, ack_wait_ms: u64) -> Self {
        self.durable_with(name, ack_wait_ms, 3)
    }

    fn durable_with(&self, name: &str, ack_wait_ms: u64, max_deliver: i64) -> Self {
        self.wire(Wire::Consumer { name: name.to_owned(), acks: AckPolicy::Explicit, max_deliver, ack_wait_ms })
    }
}

fn waiting(on: Broker) -> History {
    run(on, "").publish("first").handle("first").publish("m")
}

/// The instance is killed, and its successor waits this long for its assignment.
fn replaced(history: &History, seconds: u64) -> History {
    history.signal(Signal::Kill).exit().launch("a").wait(seconds).assign(&[0, 1]).handle("m")
}

pairs! {
    the_session_timeout_is_the_one_in_the_join: Progress on KAFKA, "was still unresolved after 75.000 s", |on| {
        [76, 74].map(|seconds| replaced(&waiting(on).timer(Timer::Session, 45), seconds))
    };
    a_member_that_is_killed_while_it_joins_costs_another: Progress on KAFKA, "was still unresolved after 120.000 s", |on| {
        [121, 119].map(|seconds| replaced(&waiting(on).timer(Timer::Session, 45).rejoin(), seconds))
    };
    only_a_join_that_is_lost_adds_the_rebalance_timeout: Progress on KAFKA, "was still unresolved after 45.000 s", |on| {
        let stable = waiting(on).timer(Timer::Rebalance, 300);
        [stable.clone(), stable.rejoin()].map(|member| {
            let silent = member.inject(Fault::Connection(ConnectionFault::HalfOpen)).heal().wait(305);
            silent.with(|next| next.connection += 1).reconnect().assign(&[0, 1]).handle("m")
        })
    };
    a_fetch_may_wait_for_a_minute_at_most: Progress on KAFKA, "was still unresolved after 90.000 s", |on| {
        [91, 89].map(|seconds| waiting(on).timer(Timer::Fetch, 3600).wait(seconds).handle("m"))
    };
    a_pull_that_a_fault_cut_may_run_out_first: Progress on NATS, "was still unresolved after 80.000 s", |on| {
        [81, 79].map(|seconds| waiting(on).timer(Timer::Fetch, 50).reset().wait(seconds).handle("m"))
    };
    a_queue_group_may_go_on_pushing_to_a_half_open_member: Progress on NATS, "was still unresolved after 99.000 s", |on| {
        [false, true].map(|is_shared| {
            let member = waiting(on).durable("group", 30_000).wire(Wire::Pushed { is_shared });
            let silent = member.inject(Fault::Connection(ConnectionFault::HalfOpen)).heal();
            silent.with(|next| next.connection += 1).reconnect().wait(150).handle("m")
        })
    };
    ack_wait_is_that_of_the_subjects_own_durable: Progress on NATS, "was still unresolved after 32.000 s", |on| {
        ["other", "group"].map(|name| {
            waiting(on).durable(name, 60_000).fail("m", 1).retry_after(60_000, "m", OK).settle("m")
        })
    };
    a_short_ack_wait_is_kept_too: AckWait on NATS, "before its AckWait of 0.500 s was over", |on| {
        [100, 500].map(|gap| waiting(on).durable("group", 500).fail("m", 1).retry_after(gap, "m", OK).settle("m"))
    };
    the_durables_ack_wait_is_the_policys: AckWait on NATS, "an AckWait of 30.000 s, where the policy has 2.000 s", |on| {
        let aimed = waiting(on).set(|setup| setup.targets = vec![Clause::AckWait]);
        [30_000, 2000].map(|ms| aimed.durable("group", ms).fail("m", 1).retry_after(ms, "m", OK).settle("m"))
    };
    so_is_its_max_deliver: MaxDeliver on NATS, "has no MaxDeliver, where the policy has 3 attempts", |on| {
        [-1, 3].map(|limit| waiting(on).durable_with("group", 2000, limit).fail("m", 1).retry("m", OK).settle("m"))
    };
    the_servers_back_off_is_added: Progress on NATS, "was still unresolved after 90.000 s", |on| {
        let failed = waiting(on).timer(Timer::BackOff, 60).fail("m", 1);
        [91_000, 60_000].map(|gap| failed.retry_after(gap, "m", OK).settle("m"))
    };
}
