//! The `redelivery.*` clauses.

use super::*;

fn failed(on: Broker, policy: &str, times: usize) -> History {
    run(on, policy).publish("m").fail("m", times)
}

pairs! {
    an_owed_message_comes_back_after_a_restart: AfterExhaustion on KAFKA, "never came back, even after a restart", |on| {
        let restarted = failed(on, "", 3).restart();
        [restarted.wait(60), restarted.handle("m").wait(60)]
    };
    a_subject_may_hold_the_partition_until_then: AfterExhaustion on KAFKA, "never came back", |on| {
        let holding = failed(on, "", 3).wait(100);
        [holding.restart().wait(60), holding]
    };
    a_fetch_without_a_call_is_not_coming_back: AfterExhaustion on KAFKA, "never came back", |on| {
        let restarted = failed(on, "", 3).restart();
        [restarted.deliver("m").wait(60), restarted.fail("m", 3).wait(60)]
    };
    only_the_first_owed_message_of_a_partition_is_due: AfterExhaustion on KAFKA, "never came back", |on| {
        [1, 0].map(|partition| {
            let owed = failed(on, "", 3).publish_as("n", partition, |_| {}).fail("n", 3);
            owed.restart().fail("m", 3).wait(60)
        })
    };

    a_retryable_failure_sends_no_nak: AckWait on NATS, "got a nak after a retryable failure", |on| {
        [failed(on, "", 1).nak("m"), failed(on, "", 1)].map(|waiting| waiting.retry("m", OK).settle("m"))
    };
    a_back_off_asks_for_a_nak: AckWait on NATS, "got a nak after a retryable failure", |on| {
        ["", "backoff_ms = 500"].map(|policy| failed(on, policy, 1).nak("m").retry_after(500, "m", OK).settle("m"))
    };
    a_stopping_subject_may_hand_a_message_back: AckWait on NATS, "got a nak after a retryable failure", |on| {
        [failed(on, "", 1).nak("m").terminate(), failed(on, "", 1).terminate().nak("m")]
            .map(|stopping| stopping.exit().start("a").handle("m"))
    };
    a_message_comes_back_after_ack_wait: AckWait on NATS, "before its AckWait of 2.000 s was over", |on| {
        [1980, 1997].map(|gap| failed(on, "", 1).retry_after(gap, "m", OK).settle("m"))
    };
    each_delivery_has_an_ack_wait_of_its_own: AckWait on NATS, "before its AckWait of 2.000 s was over", |on| {
        [1900, 1997].map(|gap| failed(on, "", 2).retry_after(gap, "m", OK).settle("m"))
    };
    ack_wait_runs_from_the_delivery_not_the_call: AckWait on NATS, "before its AckWait of 2.000 s was over", |on| {
        let late = run(on, "").publish("m").deliver("m").wait(1).call("m", Retryable);
        [900, 1000].map(|gap| late.retry_after(gap, "m", OK).settle("m"))
    };
    an_in_progress_ack_renews_it: AckWait on NATS, "before its AckWait of 2.000 s was over", |on| {
        let renewed = run(on, "").publish("m").deliver("m").wait(1).in_progress("m").call("m", Retryable);
        [1000, 2000].map(|gap| renewed.retry_after(gap, "m", OK).settle("m"))
    };

    deliveries_stop_at_the_limit: MaxDeliver on NATS, "had delivery 4, with MaxDeliver at 3", |on| {
        [failed(on, "", 3).wait(2).deliver("m"), failed(on, "", 3).wait(3)]
    };
    a_kill_earns_no_delivery_past_the_limit: MaxDeliver on NATS, "had delivery 4, with MaxDeliver at 3", |on| {
        let stranded = failed(on, "", 2).wait(2).deliver("m").restart().wait(3);
        [stranded.handle("m"), stranded]
    };
    each_durable_has_its_own_limit: MaxDeliver on NATS, "had delivery 3, with MaxDeliver at 2", |on| {
        [2, 4].map(|limit| {
            let second = failed(on, "", 3).launch_in("b", "audit", Some(limit));
            second.with(|next| next.messages.get_mut("m").unwrap().deliveries = 0).fail("m", 4.min(limit + 1).into())
        })
    };
}
