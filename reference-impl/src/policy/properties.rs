//! Seeded properties of the policy, and the table of its outcomes.

use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{Backoff, KafkaPolicy, KafkaStep, Mode, NatsPolicy, NatsStep};
use crate::Failure;

/// Room for rounding between floats and durations.
const ROUNDING: Duration = Duration::from_micros(1);
const NO_JITTER: f64 = 0.5;

fn backoffs() -> impl Strategy<Value = Backoff> {
    let millis = || (0..100_000u64).prop_map(Duration::from_millis);
    (millis(), 1.0..10.0, proptest::option::of(millis()), 0.0..=1.0)
        .prop_map(|(initial, factor, max, jitter)| Backoff { initial, factor, max, jitter })
}

fn kafka_policies() -> impl Strategy<Value = KafkaPolicy> {
    (prop_oneof![Just(Mode::Strict), Just(Mode::Loose)], 1..40u32, backoffs())
        .prop_map(|(mode, attempts, backoff)| KafkaPolicy { mode, attempts, backoff })
}

fn nats_policies() -> impl Strategy<Value = NatsPolicy> {
    (1..40u32, proptest::option::of(backoffs())).prop_map(|(max_deliver, backoff)| NatsPolicy {
        max_deliver,
        backoff,
        ..NatsPolicy::default()
    })
}

fn failure(retryable: bool) -> Failure {
    if retryable { Failure::retryable("busy") } else { Failure::permanent("malformed") }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(8842), failure_persistence: None, ..Default::default() })]

    #[test]
    fn gaps_grow_and_keep_under_the_ceiling(backoff in backoffs(), failures in prop_oneof![1..20u32, 1..u32::MAX]) {
        let (gap, next) = (backoff.gap(failures, NO_JITTER), backoff.gap(failures + 1, NO_JITTER));
        prop_assert!(gap <= next);
        prop_assert!(backoff.max.is_none_or(|max| next <= max + ROUNDING));
    }

    #[test]
    fn jitter_spans_its_whole_range_and_no_more(backoff in backoffs(), failures in 1..20u32, roll in 0.0..=1.0) {
        let nominal = backoff.gap(failures, NO_JITTER);
        let (shortest, longest) = (backoff.gap(failures, 0.0), backoff.gap(failures, 1.0));
        prop_assert!(shortest.abs_diff(nominal.mul_f64(1.0 - backoff.jitter)) <= ROUNDING);
        prop_assert!(longest.abs_diff(nominal.mul_f64(1.0 + backoff.jitter)) <= ROUNDING);
        prop_assert!((shortest..=longest).contains(&backoff.gap(failures, roll)));
    }

    #[test]
    fn no_numbers_make_a_gap_overflow(
        seconds: u64, factor in prop_oneof![1.0..1e300, Just(f64::INFINITY)],
        jitter in 0.0..=1.0, failures: u32, roll in 0.0..=1.0,
    ) {
        let backoff = Backoff { initial: Duration::from_secs(seconds), factor, max: None, jitter };
        prop_assert!(backoff.gap(failures, roll) <= Duration::from_secs(48 * 60 * 60));
    }

    #[test]
    fn kafka_makes_the_configured_calls_up_to_ten(policy in kafka_policies(), destination: bool) {
        let is_retried = |call| matches!(policy.after(&failure(true), call, destination, 0.0), KafkaStep::Retry(_));
        prop_assert_eq!((1..).find(|call| !is_retried(*call)), Some(policy.attempts.min(10)));
    }

    #[test]
    fn a_permanent_failure_is_never_tried_again(
        kafka in kafka_policies(), nats in nats_policies(), attempt in 1..50u32, destination: bool,
    ) {
        let steps = (
            kafka.after(&failure(false), attempt, destination, 0.0),
            nats.after(&failure(false), attempt, destination, 0.0),
        );
        let expected =
            if destination { (KafkaStep::DeadLetter, NatsStep::DeadLetter) } else { (KafkaStep::Commit, NatsStep::Terminate) };
        prop_assert_eq!(steps, expected);
    }

    #[test]
    fn with_a_destination_nothing_is_dropped_or_held(policy in kafka_policies(), attempt in 1..50u32, retryable: bool) {
        let step = policy.after(&failure(retryable), attempt, true, 0.0);
        prop_assert!(matches!(step, KafkaStep::Retry(_) | KafkaStep::DeadLetter));
    }

    #[test]
    fn nats_naks_only_with_a_back_off_and_deliveries_left(
        policy in nats_policies(), delivery in 1..50u32, destination: bool,
    ) {
        let step = policy.after(&failure(true), delivery, destination, 0.0);
        let used_up = delivery >= policy.max_deliver;
        prop_assert_eq!(matches!(step, NatsStep::Nak(_)), policy.backoff.is_some() && !used_up);
        prop_assert_eq!(step == NatsStep::DeadLetter, destination && used_up);
        prop_assert_ne!(step, NatsStep::Terminate);
    }
}

#[test]
fn the_default_gaps_double_from_one_second_to_thirty() {
    let gaps: Vec<_> = (1..=7).map(|failures| Backoff::default().gap(failures, NO_JITTER).as_secs()).collect();
    assert_eq!(gaps, [1, 2, 4, 8, 16, 30, 30]);
}

#[test]
fn only_the_mode_separates_holding_a_used_up_message_from_dropping_it() {
    let used_up = |mode| KafkaPolicy { mode, ..KafkaPolicy::default() }.after(&failure(true), 3, false, 0.0);
    assert_eq!((used_up(Mode::Strict), used_up(Mode::Loose)), (KafkaStep::Rewind, KafkaStep::Commit));
}
