//! The `retry.*` clauses.

use super::*;
use crate::model::Clause;

const GROWING: &str = "attempts = 5, backoff_ms = 1000, backoff_factor = 3, backoff_max_ms = 4000";
const JITTERED: &str = "backoff_ms = 1000, jitter = 0.2";

fn published(on: Broker, policy: &str) -> History {
    run(on, policy).publish("m")
}

/// `m` fails before each of these gaps, in milliseconds, and then succeeds.
fn gaps(on: Broker, policy: &str, gaps: &[u64]) -> History {
    let answer = |index| if index + 1 == gaps.len() { OK } else { Retryable };
    let failed = published(on, policy).fail("m", 1);
    failed.times(gaps.len(), |history, index| history.retry_after(gaps[index], "m", answer(index))).settle("m")
}

/// Each message is retried once: the first `short` of them after 850 ms, the others after 1,000 ms.
fn spread(on: Broker, messages: usize, short: usize) -> History {
    run(on, JITTERED).times(messages, |history, index| {
        let (name, gap) = (format!("m{index}"), if index < short { 850 } else { 1000 });
        history.publish(&name).fail(&name, 1).retry_after(gap, &name, OK).settle(&name)
    })
}

pairs! {
    a_permanent_failure_gets_one_call: PermanentOnce on BOTH, "had given cause", |on| {
        let rejected = published(on, "").take("m", Permanent);
        [rejected.retry("m", Permanent).settle("m"), rejected.settle("m")]
    };
    a_permanent_failure_ends_the_retries: PermanentOnce on BOTH, "called again after a permanent failure", |on| {
        let rejected = published(on, "").fail("m", 1).retry("m", Permanent);
        [rejected.retry("m", Permanent).settle("m"), rejected.settle("m")]
    };
    a_kill_permits_one_more_permanent_call: PermanentOnce on BOTH, "2 times, where 1 had an excuse", |on| {
        let again = published(on, "").take("m", Permanent).restart().take("m", Permanent);
        [again.retry("m", Permanent).settle("m"), again.settle("m")]
    };

    attempts_include_the_first: Attempts on BOTH, "got call 4, with a limit of 3", |on| {
        [4, 3].map(|calls| published(on, DESTINATION).fail("m", calls).letter("m").settle("m"))
    };
    a_dead_letter_may_not_come_early: Attempts on BOTH, "was given up after 2 of its 3 calls", |on| {
        [2, 3].map(|calls| published(on, DESTINATION).fail("m", calls).letter("m").settle("m"))
    };
    loose_mode_makes_every_call_too: Attempts on KAFKA, "was given up after 2 of its 3 calls", |on| {
        [2, 3].map(|calls| published(on, LOOSE).fail("m", calls).settle("m").wait(60))
    };
    the_server_may_not_stop_early: Attempts on NATS, "was given up after 2 of its 3 calls", |on| {
        [2, 3].map(|calls| published(on, "").fail("m", calls).wait(60))
    };
    kafka_caps_attempts_at_ten: Attempts on KAFKA, "got call 11, with a limit of 10", |on| {
        [11, 10].map(|calls| published(on, "attempts = 25, mode = 'loose'").fail("m", calls).settle("m"))
    };
    nats_has_no_cap: Attempts on NATS, "was given up after 10 of its 12 calls", |on| {
        [10, 12].map(|calls| published(on, "attempts = 12").fail("m", calls).wait(100))
    };
    another_success_does_not_reset_the_count: Attempts on BOTH, "got call 4, with a limit of 3", |on| {
        let other = published(on, DESTINATION).publish("n").fail("m", 2).take("n", OK).retry("m", Retryable);
        [other.retry("m", Retryable), other].map(|done| done.letter("m").settle("m").settle("n"))
    };
    a_second_round_needs_a_rewind: Attempts on KAFKA, "got call 4, with a limit of 3", |on| {
        let owed = published(on, "").fail("m", 3);
        [owed.retry("m", Retryable), owed.fail("m", 3)]
    };
    a_second_round_is_as_long_as_the_first: Attempts on KAFKA, "got call 7, with a limit of 3", |on| {
        [4, 3].map(|calls| published(on, "").fail("m", 3).fail("m", calls))
    };
    a_kill_permits_one_more_round: Attempts on KAFKA, "got call 7, with a limit of 3", |on| {
        [4, 3].map(|calls| published(on, DESTINATION).fail("m", 3).restart().fail("m", calls).letter("m").settle("m"))
    };
    an_abandoned_call_uses_an_attempt: Attempts on KAFKA, "got call 4, with a limit of 3", |on| {
        let used_up = published(on, LOOSE).fail("m", 2).hold("m").answer("m", Abandoned);
        [used_up.retry("m", Retryable).settle("m"), used_up.settle("m")]
    };

    a_retry_comes_from_memory: InProcess on KAFKA, "was fetched again between two calls of one round", |on| {
        let failed = published(on, "").publish("next").fail("m", 1);
        ["m", "next"].map(|from| failed.fetch(from).retry("m", OK).settle("m"))
    };
    other_partitions_may_be_fetched_meanwhile: InProcess on KAFKA, "was fetched again", |on| {
        let failed = run(on, "").publish("first m").publish_as("other", 1, |_| {}).handle("first").fail("m", 1);
        ["first", "other"].map(|from| failed.fetch(from).retry("m", OK).settle("m"))
    };
    a_rewind_between_rounds_is_no_retry: InProcess on KAFKA, "was fetched again", |on| {
        [2, 3].map(|failures| published(on, "").fail("m", failures).handle("m"))
    };
    a_disturbed_message_may_be_fetched_again: InProcess on KAFKA, "was fetched again", |on| {
        let failed = published(on, "").fail("m", 1);
        [failed.handle("m"), failed.reset().handle("m")]
    };

    a_gap_may_be_five_milliseconds_short: Backoff on BOTH, "after failure 1, where at least 0.995 s is due", |on| {
        [992, 994].map(|gap| gaps(on, GROWING, &[gap]))
    };
    a_gap_may_be_half_a_second_long: Backoff on BOTH, "after failure 1, where at most 1.500 s is due", |on| {
        [1500, 1498].map(|gap| gaps(on, GROWING, &[gap]))
    };
    gaps_grow_by_the_factor: Backoff on BOTH, "after failure 2, where at least 2.995 s is due", |on| {
        [2000, 3000].map(|gap| gaps(on, GROWING, &[1000, gap]))
    };
    gaps_stop_at_the_ceiling: Backoff on BOTH, "after failure 3, where at most 4.500 s is due", |on| {
        [9000, 4000].map(|gap| gaps(on, GROWING, &[1000, 3000, gap]))
    };
    jitter_lowers_the_shortest_gap: Backoff on BOTH, "where at least 0.795 s is due", |on| {
        [790, 800].map(|gap| gaps(on, JITTERED, &[gap]))
    };
    jitter_raises_the_longest_gap: Backoff on BOTH, "where at most 1.700 s is due", |on| {
        [1710, 1690].map(|gap| gaps(on, JITTERED, &[gap]))
    };
    no_back_off_means_at_once: Backoff on KAFKA, "where at most 0.500 s is due", |on| {
        [600, 400].map(|gap| gaps(on, "", &[gap]))
    };
    a_stall_excuses_a_late_retry: Backoff on BOTH, "where at most 1.500 s is due", |on| {
        let failed = published(on, GROWING).fail("m", 1);
        [failed.wait(2), failed.stall(2)].map(|late| late.retry_after(1000, "m", OK).settle("m"))
    };
    a_retry_may_wait_for_a_free_worker: Backoff on BOTH, "where at most 1.500 s is due", |on| {
        let freed = published(on, GROWING).publish("n").fail("m", 1).deliver("n").hold("n").wait(3).answer("n", OK);
        [600, 400].map(|late| freed.retry_after(late, "m", OK).settle("m").settle("n"))
    };
    a_restart_may_cut_a_gap_short: Backoff on BOTH, "where at least 0.995 s is due", |on| {
        let failed = published(on, GROWING).fail("m", 1);
        [failed.retry_after(0, "m", OK).settle("m"), failed.restart().handle("m")]
    };

    four_of_forty_gaps_are_short: Jitter on BOTH, "Only 3 of 40 gaps", |on| [spread(on, 40, 3), spread(on, 40, 4)];
    gaps_that_are_all_short_are_not_spread: Jitter on BOTH, "All 40 gaps", |on| [spread(on, 40, 40), spread(on, 40, 39)];
    too_few_gaps_prove_nothing: Jitter on BOTH, "Only 0 of 40 gaps", |on| [spread(on, 40, 0), spread(on, 39, 0)];
}

#[test]
fn a_gap_that_only_stalls_excuse_does_not_pass_for_a_tested_back_off() {
    let failed = published(Broker::Kafka, GROWING).fail("m", 1);
    let exercised = [1, 3].map(|seconds| {
        let late = failed.stall(seconds).retry_after(1000, "m", OK).settle("m");
        late.end().outcome().exercised.contains(&Clause::Backoff)
    });
    assert_eq!(exercised, [true, false]);
}
