//! The `shutdown.drains` clause.

use super::*;

fn succeeded(on: Broker) -> History {
    run(on, "").publish("m").take("m", OK)
}

pairs! {
    a_subject_exits_within_the_timeout: Drains on BOTH, "Instance a was still running 35.000 s after SIGTERM", |on| {
        [36, 34].map(|seconds| succeeded(on).settle("m").terminate().wait(seconds).exit())
    };
    the_timeout_runs_from_the_release: Drains on BOTH, "was still running 35.000 s after SIGTERM", |on| {
        let released = run(on, "").publish("m").deliver("m").hold("m").terminate().wait(50).answer("m", OK).settle("m");
        [36, 34].map(|seconds| released.wait(seconds).exit())
    };
    a_stall_is_added_to_the_timeout: Drains on BOTH, "was still running 40.000 s after SIGTERM", |on| {
        [36, 34].map(|seconds| succeeded(on).settle("m").terminate().stall(5).wait(seconds).exit())
    };
    nothing_is_asked_while_the_broker_is_out_of_reach: Drains on BOTH, "was still running", |on| {
        let outage = succeeded(on).settle("m").inject(REFUSAL);
        [outage.heal(), outage].map(|history| history.terminate().wait(60).exit())
    };
    what_is_resolved_is_settled_first: Drains on BOTH, "its instance shut down without settling it", |on| {
        let stopping = succeeded(on).wait(1).terminate();
        [stopping.exit(), stopping.settle("m").exit()]
    };
    an_answer_may_still_be_under_way: Drains on BOTH, "shut down without settling it", |on| {
        [300, 200].map(|since| succeeded(on).wait_ms(since).terminate().exit())
    };
    a_next_call_shows_that_the_answer_arrived: Drains on BOTH, "shut down without settling it", |on| {
        let abandoned = succeeded(on).publish("n").deliver("n").hold("n").terminate().answer("n", Abandoned);
        [abandoned.exit(), abandoned.settle("m").exit()]
    };
    a_last_settlement_may_be_read_after_the_exit: Drains on BOTH, "shut down without settling it", |on| {
        let exited = succeeded(on).wait(1).terminate().exit();
        [exited.start("a").handle("m"), exited.send_settlement("m")]
    };
    no_commit_is_due_behind_a_call_in_flight: Drains on KAFKA, "shut down without settling it", |on| {
        [1, 0].map(|partition| {
            let held = run(on, "concurrency = 2").publish("slow").deliver("slow").hold("slow");
            let passed = held.publish_as("m", partition, |_| {}).take("m", OK).wait(1);
            passed.terminate().answer("slow", Abandoned).exit()
        })
    };
}
