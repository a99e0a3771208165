//! Draws one round: work is published, troubles strike at a moment of that work, and then all is mended.

use proptest::{collection::vec, prelude::*};

use super::{
    choice::{one_of, weighted, when},
    setting::Setting,
    trouble::{self, Trouble},
    work,
};
use crate::explore::schedule::{Table, table};

/// The state in which the troubles find the subject.
#[derive(Clone, Debug, Default)]
struct Moment {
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
        let steps = all(|trouble| &trouble.arm).chain([ahead, moment.publish, behind].into_iter().flatten());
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
    });
    let after_failure = work::failing(setting, failing.clone()).prop_map(move |publish| Moment {
        publish: Some(publish),
        reached: Some(table!(await = "answer", of = failing.clone(), within = "4s")),
        release: None,
    });
    let after = |event: &'static str| {
        work::succeeding(setting, name("done")).prop_map(move |publish| Moment {
            publish: Some(publish),
            reached: Some(table!(await = event, within = "4s")),
            release: None,
        })
    };
    one_of([
        (4, mid_call.boxed()),
        (3, after_failure.boxed()),
        (2, after("settled").boxed()),
        (when(setting.is_kafka(), 1), after("resolved").boxed()),
    ])
}

/// Which call is the held one, if not the first.
fn held_call(publish: &Table) -> Table {
    let first = publish.get("calls").and_then(|calls| calls.get(0)?.as_str());
    if first == Some("hold") { table!() } else { table!(count = "attempts") }
}
