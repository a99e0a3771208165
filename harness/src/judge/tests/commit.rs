//! The `commit.*` clauses.

use std::time::Duration;

use super::*;
use crate::model::{AckPolicy, Position, SettlementKind, Wire};

fn delivered(on: Broker, policy: &str) -> History {
    run(on, policy).publish("m").deliver("m")
}

fn with_acks(acks: AckPolicy) -> History {
    run(Broker::Nats, "").wire(Wire::Consumer { name: "group".to_owned(), acks, max_deliver: 3, ack_wait_ms: 2000 })
}

fn both_handled(on: Broker) -> History {
    run(on, "").publish("m n").take("m", OK).take("n", OK)
}

fn redelivered_after_a_dropped_ack(on: Broker) -> History {
    delivered(on, "attempts = 2").call("m", OK).send_settlement("m").tamper().wait(2).deliver("m")
}

pairs! {
    a_settlement_follows_the_call: NotEarly on BOTH, "was settled before any call for it", |on| {
        [delivered(on, "").settle("m").call("m", OK), delivered(on, "").call("m", OK).settle("m")]
    };
    a_settlement_follows_the_answer: NotEarly on BOTH, "was settled while its call was in flight", |on| {
        let held = delivered(on, "").hold("m");
        [held.settle("m").answer("m", OK), held.answer("m", OK).settle("m")]
    };
    a_failure_with_attempts_left_is_not_settled: NotEarly on BOTH, "after a failure, with attempts left", |on| {
        [Retryable, Permanent].map(|answer| delivered(on, "").call("m", answer).settle("m"))
    };
    a_refused_settlement_was_still_sent: NotEarly on BOTH, "was settled before any call for it", |on| {
        let held = delivered(on, "");
        [held.send_settlement("m").refuse().call("m", OK), held.call("m", OK).send_settlement("m").refuse().settle("m")]
    };
    a_term_is_a_settlement: NotEarly on NATS, "after a failure, with attempts left", |on| {
        let position = Position { partition: 0, offset: 1 };
        [Retryable, Permanent].map(|answer| delivered(on, "").call("m", answer).send(SettlementKind::Term, position))
    };
    a_commit_covers_earlier_offsets: NotEarly on KAFKA, "\"m\" (orders[0] offset 0) was settled after a failure", |on| {
        [0, 1].map(|partition| run(on, "").publish("m").publish_as("n", partition, |_| {}).fail("m", 1).handle("n"))
    };
    a_commit_may_stand_at_an_owed_message: NotEarly on KAFKA, "must be delivered again", |on| {
        [2, 1].map(|offset| run(on, "").publish("first m").take("first", OK).fail("m", 3).commit(offset))
    };
    loose_mode_commits_a_used_up_message: NotEarly on KAFKA, "must be delivered again", |on| {
        ["", LOOSE].map(|policy| run(on, policy).publish("m").fail("m", 3).settle("m"))
    };
    loose_mode_may_commit_first: NotEarly on KAFKA, "was settled before any call for it", |on| {
        ["", LOOSE].map(|policy| delivered(on, policy).settle("m").call("m", OK))
    };
    a_destination_must_hold_the_failure_first: NotEarly on BOTH, "before its dead letter was stored", |on| {
        let rejected = delivered(on, DESTINATION).call("m", Permanent);
        [rejected.settle("m").letter("m"), rejected.letter("m").settle("m")]
    };
    a_delay_does_not_excuse_an_ack_without_a_call: NotEarly on NATS, "was settled before any call for it", |on| {
        let slow = Fault::Link(LinkFault::Latency(Duration::from_millis(150)));
        let delivered = run(on, "attempts = 1").publish("first").handle("first").arm(slow).publish("m").deliver("m");
        [delivered.clone(), delivered.call("m", OK)].map(|history| history.settle("m").heal())
    };
    nor_does_a_fault_that_strands_the_message: NotEarly on NATS, "was settled before any call for it", |on| {
        let stranded = run(on, "attempts = 1").publish("first").handle("first").publish("m").deliver("m").reset();
        [stranded.clone(), stranded.call("m", OK)].map(|history| history.settle("m"))
    };
    ack_all_covers_earlier_messages: NotEarly on NATS, "\"m\" (orders sequence 1) was settled after a failure", |_| {
        [AckPolicy::All, AckPolicy::Explicit].map(|acks| with_acks(acks).publish("m n").fail("m", 1).handle("n"))
    };
    ack_none_settles_on_delivery: NotEarly on NATS, "was settled before any call for it", |_| {
        [AckPolicy::None, AckPolicy::Explicit].map(|acks| with_acks(acks).publish("m").handle("m"))
    };

    a_success_is_settled_within_fifteen_seconds: Eventually on BOTH, "not settled within 15.000 s", |on| {
        [16, 14].map(|seconds| delivered(on, "").call("m", OK).wait(seconds).settle("m"))
    };
    a_permanent_failure_is_settled_too: Eventually on BOTH, "not settled within 15.000 s", |on| {
        [16, 14].map(|seconds| delivered(on, "").call("m", Permanent).wait(seconds).settle("m"))
    };
    a_stall_is_added_to_the_settle_timeout: Eventually on BOTH, "not settled within 20.000 s", |on| {
        [16, 14].map(|seconds| delivered(on, "").call("m", OK).stall(5).wait(seconds).settle("m"))
    };
    a_refused_settlement_is_made_again: Eventually on BOTH, "was resolved, but not settled", |on| {
        let refused = delivered(on, "").call("m", OK).send_settlement("m").refuse();
        [refused.wait(100), refused.settle("m").wait(100)]
    };
    a_commit_without_a_reply_counts_once_the_broker_shows_it: Eventually on KAFKA, "but not settled", |on| {
        let sent = delivered(on, "").call("m", OK).send_settlement("m");
        [sent.wait(100), sent.observe_past("m").wait(100)]
    };
    a_commit_names_the_next_offset: Eventually on KAFKA, "but not settled", |on| {
        [0, 1].map(|offset| delivered(on, "").call("m", OK).commit(offset).wait(100))
    };
    an_ack_needs_no_reply_unless_a_fault_hit_it: Eventually on NATS, "but not settled", |on| {
        let sent = delivered(on, "").call("m", OK).send_settlement("m");
        [sent.tamper().wait(100), sent.wait(100)]
    };
    the_ack_floor_alone_proves_nothing: Eventually on NATS, "but not settled", |on| {
        let called = delivered(on, "").call("m", OK);
        [called.clone(), called.send_settlement("m").tamper()].map(|history| history.observe_past("m").wait(100))
    };
    an_ack_counts_behind_a_stuck_floor_once_none_is_awaited: Eventually on NATS, "but not settled", |on| {
        let sent = run(on, "").publish("used m").fail("used", 3).take("m", OK).send_settlement("m").tamper();
        [1, 0].map(|awaiting_ack| sent.observe("used", "m", awaiting_ack).wait(100))
    };
    an_exhausted_message_does_not_show_a_dropped_ack: Eventually on NATS, "but not settled", |on| {
        let last = redelivered_after_a_dropped_ack(on);
        [3, 1].map(|seconds| last.wait(seconds).observe("m", "m", 0).wait(100))
    };
    nor_does_a_floor_that_passes_it: Eventually on NATS, "but not settled", |on| {
        let last = redelivered_after_a_dropped_ack(on);
        [last.clone(), last.send_settlement("m").tamper()].map(|history| history.wait(3).observe_past("m").wait(100))
    };
    a_stall_in_that_last_lease_strands_it: Eventually on NATS, "but not settled", |on| {
        let last = redelivered_after_a_dropped_ack(on);
        [last.wait(2), last.stall(2)].map(|expired| expired.wait(1).observe("m", "m", 0).wait(100))
    };
    ack_all_settles_earlier_successes: Eventually on NATS, "\"m\" (orders sequence 1) was resolved", |_| {
        [AckPolicy::Explicit, AckPolicy::All].map(|acks| with_acks(acks).publish("m n").take("m", OK).handle("n").wait(100))
    };
    no_settlement_is_due_in_an_outage: Eventually on BOTH, "but not settled", |on| {
        let healed = delivered(on, "").call("m", OK).inject(REFUSAL).wait(100).heal();
        [60, 40].map(|seconds| healed.wait(seconds).settle("m"))
    };
    no_commit_is_due_behind_an_owed_message: Eventually on KAFKA, "but not settled", |on| {
        [1, 0].map(|partition| {
            run(on, "").publish("m").publish_as("n", partition, |_| {}).take("n", OK).fail("m", 3).wait(100)
        })
    };
    a_used_up_nats_message_needs_no_settlement: Eventually on NATS, "but not settled", |on| {
        [OK, Retryable].map(|last| run(on, "").publish("m").fail("m", 2).retry("m", last).wait(100))
    };
    a_used_up_loose_message_needs_one: Eventually on KAFKA, "but not settled", |on| {
        let used_up = run(on, LOOSE).publish("m").fail("m", 3);
        [used_up.wait(100), used_up.settle("m").wait(100)]
    };

    a_commit_may_reach_the_end_of_the_log: InRange on KAFKA, "orders[0] = 3 passes the log's end, which is 2", |on| {
        [3, 2].map(|offset| both_handled(on).commit(offset))
    };
    a_transaction_marker_takes_an_offset: InRange on KAFKA, "orders[0] = 3 passes the log's end, which is 2", |on| {
        [3, 2].map(|offset| run(on, "").publish_as("m", 0, |m| m.transactional = true).take("m", OK).commit(offset))
    };
    the_end_is_the_one_at_the_time_of_the_commit: InRange on KAFKA, "= 1 passes the log's end, which is 0", |on| {
        [1, 0].map(|offset| run(on, LOOSE).commit(offset).publish("m").handle("m"))
    };

    a_commit_may_repeat_but_not_fall: Monotonic on KAFKA, "orders[0] = 1 was accepted, and took the offset back", |on| {
        [1, 2].map(|offset| both_handled(on).commit(2).commit(offset))
    };
    a_refused_commit_lowers_nothing: Monotonic on KAFKA, "took the offset back from 2", |on| {
        let stale = both_handled(on).settle("n").send_settlement("m");
        [stale.confirm(), stale.refuse()]
    };
    a_commit_that_ackid_held_may_fall: Monotonic on KAFKA, "took the offset back from 2", |on| {
        let stale = both_handled(on).settle("n").send_settlement("m");
        [stale.confirm(), stale.tamper().confirm()]
    };
    a_commit_on_a_frozen_link_may_fall: Monotonic on KAFKA, "took the offset back from 2", |on| {
        let thawing = both_handled(on).settle("n").inject(Fault::Connection(ConnectionFault::Hold));
        [thawing.heal().settle("m"), thawing.send_settlement("m").heal().confirm()]
    };
    commits_in_flight_on_two_connections_have_no_order: Monotonic on KAFKA, "took the offset back from 2", |on| {
        [0, 1].map(|connection| {
            let stale = both_handled(on).send_settlement("n").with(|next| next.connection = connection).settle("m");
            stale.with(|next| (next.connection, next.request) = (0, 1)).confirm()
        })
    };
    each_partition_has_its_own_mark: Monotonic on KAFKA, "took the offset back from 2", |on| {
        let settled = both_handled(on).publish_as("other", 1, |_| {}).take("other", OK).settle("n");
        ["m", "other"].map(|name| settled.settle(name))
    };
}
