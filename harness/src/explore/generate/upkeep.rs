//! Draws episodes of what operators do: to the source, to the group and to the instances.

use proptest::{prelude::*, sample::select};

use super::{
    choice::{weighted, when},
    episode::{Episode, answered, everywhere, leave, settled},
    setting::Setting,
};
use crate::explore::schedule::table;

pub(super) fn operator(setting: &Setting) -> BoxedStrategy<Episode> {
    let (kafka, partitions) = (setting.is_kafka(), setting.partitions);
    let work = |name: &str| everywhere(name, 3, partitions);
    let rejected = |name: &str| work(name).and(answered(&["permanent"]));
    // The new messages and the last probe together must stay short of where the old ones ended.
    let old = || vec![everywhere("old", 8, partitions), rejected("old and rejected"), table!(await = "settled")];
    let (delete, pause, heal) = (table!(inject = "delete-source"), table!(watch = "1s"), table!(heal = "all"));
    let recreated = vec![
        delete.clone(),
        pause.clone(),
        heal.clone(),
        everywhere("new", 2, partitions),
        rejected("new and rejected"),
        settled(),
    ];
    let late = vec![delete, table!(start = "a"), pause.clone(), heal.clone(), work("in a late source")];
    let while_away = |change| {
        Episode::of([old(), leave("a"), vec![change, everywhere("new", 1, 6), table!(start = "a")]].concat())
            .with_instances(1)
    };
    let compacted = vec![
        table!(publish = "first", key = "first"),
        table!(publish = "replaced", count = 20, key = "price", transaction = "committed"),
        table!(publish = "latest", key = "price"),
        table!(compact = "all"),
        table!(start = "a"),
    ];
    let durable = || table!(inject = "delete-durable");
    let after_old = |steps| Episode::of([old(), steps].concat());
    weighted([
        (3, after_old(recreated).with_destination()),
        (1, Episode::of(late).with_instances(0)),
        (1, Episode::of(vec![table!(start = "a", dead_address = true), rejected("new")]).with_instances(0)),
        (when(kafka, 1), while_away(table!(inject = "reset-offsets"))),
        (when(kafka, 1), while_away(table!(grow = 6))),
        (when(kafka, 1), Episode::of(compacted).with_instances(0)),
        (when(!kafka, 1), after_old(vec![durable(), work("new")])),
        (when(!kafka, 1), after_old(vec![table!(inject = "refuse"), durable(), work("new"), pause, heal])),
    ])
}

/// A fault meets several instances, and then the others go, so that one has to do all the work.
pub(super) fn survivor(setting: &Setting) -> BoxedStrategy<Episode> {
    let partitions = weighted([(1, 1), (when(setting.is_kafka(), 1), 2)]);
    let parts = (select(&["reset", "refuse"]), partitions, select(&[("a", "b"), ("a", "b"), ("b", "a")]));
    let outlasted = parts.prop_map(|(fault, partitions, (first, second))| {
        let before =
            vec![table!(start = first), everywhere("before", 1, partitions), settled(), table!(start = second)];
        let outage = vec![
            table!(await = "balanced", within = "4s"),
            table!(inject = fault),
            table!(watch = "1s"),
            table!(heal = "all"),
            table!(await = "at-work"),
            table!(watch = "2500ms"),
        ];
        let alone = vec![everywhere("alone", 1, partitions), table!(await = "settled")];
        let steps = [before, outage, leave(first), alone].concat();
        Episode::of(steps).with_instances(0).with_partitions(partitions)
    });
    let last_delivery = vec![
        table!(publish = "orphan").and(answered(&["hold", "permanent"])),
        table!(publish = "behind the orphan", count = 3),
        table!(await = "call", of = "orphan", within = "4s"),
        table!(start = "b"),
        table!(kill = "a"),
        table!(watch = "ack-wait"),
    ];
    let orphaned = Episode::of(last_delivery).with_instances(1).under(table!(attempts = 1));
    prop_oneof![2 => outlasted, 1 => select(vec![orphaned.clone(), orphaned.with_destination()])].boxed()
}
