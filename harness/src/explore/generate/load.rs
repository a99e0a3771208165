//! Draws episodes in which the work itself is the trouble: odd messages, wear, slow calls and volume.

use std::collections::BTreeMap;

use proptest::{prelude::*, sample::select};

use super::{
    choice::{one_of, weighted, when},
    episode::{Episode, answered, everywhere, leave, settled},
    setting::Setting,
};
use crate::explore::schedule::{Table, table};

pub(super) fn odd_messages() -> BoxedStrategy<Episode> {
    let bodies = select(vec![table!(), table!(body = "odd-json"), table!(body = "binary"), table!(size = 20_000)]);
    let episodes = (0..1000, bodies).prop_map(|(seed, body)| {
        let odd = |name: &str| table!(publish = name, odd = "all", count = 24, seed = seed);
        let steps = vec![
            odd("odd").and(body.clone()),
            odd("odd and rejected").and(body).and(answered(&["permanent"])),
            settled(),
        ];
        Episode::of(steps).with_destination().under(table!(ack_wait_ms = 10_000))
    });
    episodes.boxed()
}

/// Work that leaves a mark on a process that does not clean up after it.
pub(super) fn wearing_work(flaky: i64, rejected: i64) -> [Table; 2] {
    let tenant = table!(key = "order", headers = BTreeMap::from([("tenant-id", "acme")]));
    [
        table!(publish = "flaky", count = flaky, spread = true).and(answered(&["retryable", "reset", "ok"])),
        table!(publish = "refused", count = rejected).and(tenant).and(answered(&["permanent"])),
    ]
}

pub(super) fn quick_retries() -> Table {
    table!(attempts = 5, backoff_ms = 5, ack_wait_ms = 10_000)
}

pub(super) fn visit() -> Vec<Table> {
    [vec![table!(start = "visitor"), table!(await = "balanced", within = "4s")], leave("visitor")].concat()
}

pub(super) fn wear(setting: &Setting) -> BoxedStrategy<Episode> {
    let [flaky, refused] = wearing_work(150, 120);
    let alike = table!(publish = "alike", count = 6, body = "same").and(answered(&["permanent"]));
    let failing = |work: Vec<Table>| {
        Episode::of([work, vec![settled()]].concat()).with_instances(1).with_destination().under(quick_retries())
    };
    let turns = |count, trouble: Vec<Table>| {
        let steps = [vec![table!(repeat = count), table!(publish = "again"), settled()], trouble].concat();
        Episode::of(steps).with_instances(1).under(table!(attempts = 10, ack_wait_ms = 1000))
    };
    weighted([
        (1, failing(vec![flaky])),
        (1, failing(vec![alike, refused])),
        (1, turns(24, vec![table!(inject = "reset")])),
        (when(setting.is_kafka(), 1), turns(8, visit())),
    ])
}

pub(super) fn slowness(setting: &Setting) -> BoxedStrategy<Episode> {
    let (kafka, slow) =
        (setting.is_kafka(), |count: i64, calls: &[&str]| table!(publish = "slow", count = count).and(answered(calls)));
    let lasting = |work| {
        Episode::of(vec![
            table!(publish = "warm-up", count = 4),
            settled(),
            work,
            table!(await = "settled", within = "20s"),
        ])
    };
    let holder = |name: &str, owner: &str| table!(publish = name, owner = owner);
    let side_by_side = vec![
        holder("holding", "a").and(answered(&["hold", "ok"])),
        table!(await = "call", of = "holding"),
        holder("beside", "b"),
        table!(await = "call", of = "beside"),
        table!(release = "holding"),
    ];
    let fixed = weighted([
        (when(!kafka, 3), lasting(slow(6, &["ok after 1500ms"])).under(table!(ack_wait_ms = 2000, concurrency = 1))),
        (when(kafka, 1), lasting(slow(1, &["ok after 7s"])).under(table!(attempts = 3))),
        (
            when(kafka, 1),
            lasting(slow(36, &["ok after 250ms", "ok"])).with_instances(2).under(table!(max_poll_interval_ms = 6000)),
        ),
        (when(kafka, 1), Episode::of(side_by_side).with_instances(2).with_partitions(2)),
        (
            when(!kafka, 2),
            lasting(slow(5, &["ok after 2500ms", "ok"])).under(table!(
                attempts = 2,
                ack_wait_ms = 1000,
                concurrency = 1
            )),
        ),
    ]);
    one_of([(3, fixed), (2, slow_link())])
}

/// A last attempt, a dead letter or a shutdown meets a link that is slow and breaks nothing.
fn slow_link() -> BoxedStrategy<Episode> {
    let latency = table!(inject = "latency", delay = "1s");
    let links = weighted([(3, latency), (1, table!(inject = "upload-bandwidth", kilobytes_per_second = 20))]);
    let last_attempt = vec![table!(publish = "used up", size = 20_000).and(answered(&["retryable"])), settled()];
    let shutdown = vec![
        table!(publish = "first"),
        table!(publish = "second").and(answered(&["ok after 400ms"])),
        table!(publish = "third").and(answered(&["hold", "ok"])),
        table!(await = "call", of = "third", within = "8s"),
        table!(terminate = "a"),
        table!(release = "third"),
        table!(await = "exit", of = "a"),
    ];
    let episodes = (links, weighted([(1, last_attempt), (2, shutdown)])).prop_map(|(link, work)| {
        let steps =
            [vec![table!(publish = "warm-up"), settled(), link], work, vec![table!(heal = "all"), table!(start = "a")]]
                .concat();
        let timers = table!(io_timeout_ms = 10_000, ack_wait_ms = 10_000, session_timeout_ms = 20_000);
        Episode::of(steps).with_instances(1).with_destination().under(timers.and(table!(
            attempts = 2,
            backoff_ms = 100,
            concurrency = 1
        )))
    });
    episodes.boxed()
}

pub(super) fn volume(setting: &Setting) -> BoxedStrategy<Episode> {
    let backlog = vec![
        table!(publish = "in the way").and(answered(&["hold", "ok"])),
        table!(await = "call", of = "in the way", within = "4s"),
        table!(publish = "backlog", count = 2200, context = "none"),
        table!(await = "fetch-idle", within = "4s"),
        table!(release = "in the way"),
        table!(await = "settled", within = "30s"),
    ];
    let letters = vec![
        table!(tamper = "dead-letter", action = "hold-reply"),
        everywhere("large", 1, 8).and(table!(size = 700_000)).and(answered(&["permanent"])),
        table!(await = "answer", of = "large", count = 8, within = "3s"),
        table!(heal = "all"),
    ];
    let patient = |episode: Episode| episode.under(table!(ack_wait_ms = 30_000));
    weighted([
        (1, patient(Episode::of(backlog))),
        (when(setting.is_kafka(), 1), Episode::of(vec![everywhere("wide", 1, 48), settled()]).with_partitions(48)),
        (
            1,
            patient(Episode::of(letters))
                .with_instances(1)
                .with_partitions(8)
                .with_destination()
                .under(table!(concurrency = 8)),
        ),
    ])
}
