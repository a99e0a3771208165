//! Draws one round: work is published, troubles strike at a moment of that work, and then all is mended.

use proptest::{collection::vec, prelude::*, sample::select};

use super::{
    choice::{one_of, weighted, when},
    downstream,
    parts::{Trouble, fired},
    setting::Setting,
    trouble, work,
};
use crate::explore::schedule::{Table, table};

/// The state in which the troubles find the subject.
#[derive(Clone, Debug, Default)]
struct Moment {
    arm: Option<Table>,
    publish: Option<Table>,
    reached: Option<Table>,
    release: Option<Table>,
}

pub(super) fn any(setting: &Setting, number: u32) -> BoxedStrategy<Vec<Table>> {
    let maybe = |chance, name: &str| prop::option::weighted(chance, work::any(setting, format!("{name} {number}")));
    let work = (maybe(0.5, "ahead"), moment(setting, number), maybe(0.6, "behind"), maybe(0.4, "meanwhile"));
    let troubles = vec(trouble::any(setting, number), 3);
    let shape = (weighted([(2, 0), (6, 1), (3, 2), (1, 3)]), prop::bool::weighted(0.6), prop::bool::weighted(0.7));
    let start = (number == 1 && setting.instances == 0).then(|| table!(start = "a"));
    let steps = (work, troubles, shape).prop_map(move |(work, mut troubles, (count, releases_early, rests))| {
        let (ahead, moment, behind, meanwhile) = work;
        troubles.truncate(count);
        // No instance could start while the broker is out of reach.
        troubles.sort_by_key(|trouble| trouble.blocks_the_way);
        let all = |part: fn(&Trouble) -> &Vec<Table>| troubles.iter().flat_map(part).cloned();
        let (early, late) = if releases_early { (moment.release, None) } else { (None, moment.release) };
        let steps =
            all(|trouble| &trouble.arm).chain([ahead, moment.arm, moment.publish, behind].into_iter().flatten());
        let steps = steps.chain(start.clone()).chain(moment.reached).chain(all(|trouble| &trouble.strike));
        let steps = steps.chain(meanwhile).chain(early).chain(all(|trouble| &trouble.linger));
        let steps = steps.chain([table!(heal = "all")]).chain(late).chain(all(|trouble| &trouble.mend));
        steps.chain(rests.then(|| table!(await = "settled", within = "8s"))).collect()
    });
    steps.boxed()
}

fn moment(setting: &Setting, number: u32) -> BoxedStrategy<Moment> {
    let name = |word: &str| format!("{word} {number}");
    let (held, failing) = (name("held"), name("failing"));
    let answer = weighted([(4, table!()), (1, table!(answer = "retryable"))]);
    let mid_call = (work::held(setting, held.clone()), answer).prop_map(move |(publish, answer)| Moment {
        reached: Some(table!(await = "call", of = held.clone(), within = "4s").and(held_call(&publish))),
        publish: Some(publish),
        release: Some(table!(release = held.clone()).and(answer)),
        arm: None,
    });
    let after_failure = work::failing(setting, failing.clone()).prop_map(move |publish| Moment {
        publish: Some(publish),
        reached: Some(table!(await = "answer", of = failing.clone(), within = "4s")),
        ..Moment::default()
    });
    let after = |event: &'static str| {
        work::succeeding(setting, name("done")).prop_map(move |publish| Moment {
            publish: Some(publish),
            reached: Some(table!(await = event, within = "4s")),
            ..Moment::default()
        })
    };
    one_of([
        (4, mid_call.boxed()),
        (3, after_failure.boxed()),
        (2, after("settled").boxed()),
        (when(setting.is_kafka(), 1), after("resolved").boxed()),
        (if setting.claims.is_empty() { 2 } else { 8 }, mid_request(setting, name("awaited"))),
    ])
}

/// A request that ends the work on a message is under way, or its answer is.
fn mid_request(setting: &Setting, name: String) -> BoxedStrategy<Moment> {
    let own = downstream::requests(setting).into_iter().map(|(request, _)| (2, (request, vec!["ok"])));
    let requests = weighted(own.chain([
        (2, ("settlement", vec!["ok"])),
        (when(setting.has_destination(), 2), ("dead-letter", vec!["permanent"])),
        (when(setting.forwards, 2), ("forward", vec!["retryable", "ok"])),
    ]));
    let moments = (requests, select(&["hold", "hold-reply"])).prop_map(move |((request, calls), action)| Moment {
        arm: Some(table!(tamper = request, action = action)),
        publish: Some(table!(publish = name.clone(), calls = calls)),
        reached: Some(fired()),
        release: None,
    });
    moments.boxed()
}

/// Which call is the held one, if not the first.
fn held_call(publish: &Table) -> Table {
    let first = publish.get("calls").and_then(|calls| calls.get(0)?.as_str());
    if first == Some("hold") { table!() } else { table!(count = "attempts") }
}
