//! Draws `publish` steps: how many messages, where they go, what they hold and how their calls end.

use std::collections::BTreeMap;

use proptest::prelude::*;

use super::{
    choice::{one_of, weighted, when},
    setting::Setting,
};
use crate::explore::schedule::{Table, table};

/// Any messages at all.
pub(super) fn any(setting: &Setting, name: String) -> BoxedStrategy<Table> {
    one_of([(4, succeeding(setting, name.clone())), (5, failing(setting, name))])
}

pub(super) fn succeeding(setting: &Setting, name: String) -> BoxedStrategy<Table> {
    let calls = weighted([
        (4, table!()),
        (4, table!(count = 4)),
        (1, table!(count = 60)),
        (2, table!(count = 6, calls = vec!["ok after 200ms"])),
    ]);
    publish(setting, name, calls)
}

pub(super) fn failing(setting: &Setting, name: String) -> BoxedStrategy<Table> {
    // Without a destination, a message that never succeeds may block its partition for the rest of the schedule.
    let endless = if setting.has_destination() || !setting.is_kafka() { 3 } else { 1 };
    let script = weighted([
        (2, vec!["retryable", "ok"]),
        (3, vec!["retryable * attempts - 1", "ok"]),
        (2, vec!["retryable * attempts", "ok"]),
        (1, vec!["reset", "retryable", "reset", "retryable", "reset", "ok"]),
        (1, vec!["retryable after 200ms", "ok after 200ms"]),
        (1, vec!["retryable", "permanent"]),
        (3, vec!["permanent"]),
        (endless, vec!["retryable"]),
    ]);
    let count = weighted([(5, table!()), (3, table!(count = 2)), (1, table!(count = 4))]);
    let few = (script, count).prop_map(|(calls, count)| count.and(table!(calls = calls))).boxed();
    // Enough gaps to show whether they are spread.
    let many = Just(table!(count = 24, calls = vec!["retryable * 2", "ok"])).boxed();
    publish(setting, name, one_of([(3, few), (when(setting.policy.get("jitter").is_some(), 1), many)]))
}

pub(super) fn held(setting: &Setting, name: String) -> BoxedStrategy<Table> {
    let script = weighted([
        (6, vec!["hold", "ok"]),
        (1, vec!["hold", "permanent"]),
        (2, vec!["retryable * attempts - 1", "hold", "ok"]),
    ]);
    publish(setting, name, script.prop_map(|calls| table!(calls = calls)).boxed())
}

pub(super) fn rejected(setting: &Setting, name: String) -> BoxedStrategy<Table> {
    publish(setting, name, Just(table!(calls = vec!["permanent"])).boxed())
}

fn publish(setting: &Setting, name: String, calls: BoxedStrategy<Table>) -> BoxedStrategy<Table> {
    let (kafka, several) = (setting.is_kafka(), setting.partitions > 1);
    let header = |name: &str, value: &str| table!(headers = BTreeMap::from([(name, value)]));
    let mut parts = vec![
        calls,
        weighted([
            (3, table!()),
            (when(several, 2), table!(partition = setting.partitions - 1)),
            (when(several, 4), table!(spread = true)),
        ]),
        weighted([(3, table!()), (3, table!(key = "order")), (1, table!(keys = 2))]),
        weighted([
            (12, table!()),
            (2, table!(body = "odd-json")),
            (1, table!(body = "binary")),
            (1, table!(body = "truncated")),
            (1, table!(body = if kafka { "null" } else { "empty" })),
            (1, table!(size = 20_000)),
            (when(!setting.is_soak, 1), table!(odd = "all")),
        ]),
        weighted([(8, table!()), (1, table!(context = "no-tenant")), (1, table!(context = "none"))]),
        weighted([
            (16, table!()),
            (2, header("origin", "shop")),
            (when(!setting.claims.is_empty(), 6), table!(twice = true)),
            (when(kafka, 1), table!(codec = "lz4")),
            (when(kafka, 1), table!(codec = "zstd")),
            (when(kafka, 1), table!(transaction = "committed")),
            (when(kafka, 1), table!(transaction = "aborted")),
        ]),
    ];
    parts.extend(
        (setting.sources > 1).then(|| (1..=setting.sources).prop_map(|source| table!(source = source)).boxed()),
    );
    let whole = move |(parts, seed): (Vec<Table>, i64)| {
        let publish = parts.into_iter().fold(table!(publish = name.clone()), Table::and);
        if publish.get("odd").is_some() { publish.and(table!(seed = seed)) } else { publish }
    };
    (parts, 0..1000_i64).prop_map(whole).boxed()
}
