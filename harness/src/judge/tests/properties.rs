//! Seeded properties of the judge. `PROPTEST_CASES` sets how long they run.

use std::{sync::LazyLock, time::Duration};

use proptest::{
    collection::vec,
    prelude::*,
    sample::{Index, select},
    test_runner::RngSeed,
};
use serde_json::Value;

use super::*;
use crate::model::{Event, Record, Setup};

/// The short histories of the pairs, which hold nearly every kind of event in an order that reaches every clause.
static SEEDS: LazyLock<Vec<History>> = LazyLock::new(|| {
    let rare = verdict::correct().event(Event::Grown { partitions: 3 });
    all_histories().chain([rare]).map(|history| history.end()).filter(|history| history.records.len() < 60).collect()
});

const POLICIES: [&str; 3] = [
    "attempts = 1\nack_wait_ms = 100\njitter = 1\nbackoff_ms = 1\ndead_letter = true",
    "attempts = 1000\nbackoff_ms = 3600000\nbackoff_factor = 100\njitter = 1\nack_wait_ms = 3600000\nordered = true",
    "mode = 'loose'\nconcurrency = 10000\nio_timeout_ms = 3600000\nsession_timeout_ms = 3600000",
];

#[derive(Clone, Debug)]
enum Edit {
    Remove,
    /// An event of any seed.
    Insert(Index, Index),
    Swap(Index),
    /// One of the event's numbers gets this value, if its type can hold it.
    Number(Index, Value),
    /// The event comes this many microseconds after the one before it.
    Gap(u64),
}

fn edits() -> impl Strategy<Value = Vec<(Index, Edit)>> {
    let signed = [0, 1, -1, 65_535, i32::MIN.into(), i32::MAX.into(), u32::MAX.into(), i64::MIN, i64::MAX];
    let numbers: Vec<Value> = signed.into_iter().map(Value::from).chain([u64::MAX.into()]).collect();
    let edit = prop_oneof![
        1 => Just(Edit::Remove),
        3 => any::<(Index, Index)>().prop_map(|(seed, event)| Edit::Insert(seed, event)),
        1 => any::<Index>().prop_map(Edit::Swap),
        4 => (any::<Index>(), select(numbers)).prop_map(|(which, value)| Edit::Number(which, value)),
        2 => select(vec![0, 1, 40_000_000, u64::MAX / 2, u64::MAX]).prop_map(Edit::Gap),
    ];
    vec((any::<Index>(), edit), 0..40)
}

fn numbers(value: &mut Value) -> Vec<&mut Value> {
    match value {
        Value::Number(_) => vec![value],
        Value::Array(items) => items.iter_mut().flat_map(numbers).collect(),
        Value::Object(fields) => fields.values_mut().flat_map(numbers).collect(),
        _ => Vec::new(),
    }
}

fn with_number(event: &Event, which: Index, value: Value) -> Option<Event> {
    let mut json = serde_json::to_value(event).unwrap();
    let mut numbers = numbers(&mut json);
    let index = which.index(numbers.len().max(1));
    **numbers.get_mut(index)? = value;
    serde_json::from_value(json).ok()
}

/// Time never runs backwards, since the reader refuses that; anything else may happen.
fn mutate(seed: &History, edits: Vec<(Index, Edit)>) -> Vec<Record> {
    let gap = |pair: &[Record]| (pair[1].at - pair[0].at).as_micros() as u64;
    let mut events: Vec<_> = seed.records.windows(2).map(|pair| (gap(pair), pair[1].event.clone())).collect();
    for (at, edit) in edits {
        let (at, length) = (at.index(events.len()), events.len());
        match edit {
            Edit::Remove if length > 1 => drop(events.remove(at)),
            Edit::Remove => {}
            Edit::Insert(seed, event) => events.insert(at, (1, event.get(&seed.get(&SEEDS).records).event.clone())),
            Edit::Swap(other) => events.swap(at, other.index(length)),
            Edit::Number(which, value) => {
                events[at].1 = with_number(&events[at].1, which, value).unwrap_or_else(|| events[at].1.clone());
            }
            Edit::Gap(gap) => events[at].0 = gap,
        }
    }
    let mut now = 0_u64;
    let records = events.into_iter().map(|(gap, event)| {
        now = now.saturating_add(gap);
        Record { at: Duration::from_micros(now), event }
    });
    seed.records[..1].iter().cloned().chain(records).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_events_get_a_verdict_that_agrees_with_its_violations(seed: Index, edits in edits()) {
        let seed = seed.get(&SEEDS);
        let records = mutate(seed, edits);
        let policies = POLICIES.map(|policy| toml::from_str(policy).unwrap());
        for policy in policies.into_iter().chain([seed.setup.policy.clone()]) {
            for broker in Broker::ALL {
                let setup = Setup { broker, policy: Policy::clone(&policy), ..seed.setup.clone() };
                let outcome = crate::judge::judge(&setup, &records);
                prop_assert_eq!(outcome.verdict == Verdict::Fail, !outcome.violations.is_empty());
                prop_assert_eq!(matches!(outcome.verdict, Verdict::Inconclusive | Verdict::Skipped), outcome.reason.is_some());
                prop_assert!(broken_clauses(&outcome).iter().all(|clause| clause.applies_to(broker)));
            }
        }
    }
}

#[test]
fn no_beginning_of_a_correct_history_is_accused() {
    for pair in all_pairs() {
        for &broker in pair.brokers {
            let [_, near_miss] = (pair.histories)(broker);
            for length in 1..=near_miss.records.len().min(60) {
                let outcome = crate::judge::judge(&near_miss.setup, &near_miss.records[..length]);
                assert_eq!(accusations(&outcome), [""; 0], "{} on {broker}, cut after {length} events", pair.name);
            }
        }
    }
}
