//! What the judge reports beside the verdict: growth, and the situations that faults met.

use super::{builder::*, *};
use crate::model::{Event, Footprint, MessageState, Signal};

fn notes_on(threads: impl IntoIterator<Item = u64>) -> Vec<String> {
    let measured = threads.into_iter().fold(run(Broker::Nats, "").publish("m").handle("m"), |history, threads| {
        let footprint = Footprint { memory_kib: Some(50_000), threads: Some(threads), open_files: None };
        history.event(Event::Measured { process: history.process(), footprint })
    });
    let outcome = measured.end().outcome();
    assert_eq!(outcome.verdict, Verdict::Pass);
    outcome.notes
}

#[test]
fn only_steady_growth_after_the_warm_up_is_noted() {
    assert_eq!(notes_on(10..22), ["threads of instance a keeps growing: 14 early and 20 late, in 12 samples"]);
    let (warm_up, step, spike) = ([1, 5, 9, 9, 9, 9, 9, 9], [9, 9, 9, 9, 9, 9, 40, 40], [9, 9, 9, 9, 40, 40, 9, 9]);
    assert_eq!([warm_up, step, spike].map(notes_on).concat(), [""; 0]);
    assert_eq!(notes_on([10, 20, 30, 40, 50, 60, 70]), [""; 0]);
}

#[test]
fn a_signal_is_paired_with_the_state_of_each_delivered_message() {
    let busy = run(Broker::Nats, "")
        .publish("done held waiting unsent")
        .handle("done")
        .deliver("held")
        .deliver("waiting")
        .hold("held");
    let situations = busy.signal(Signal::Kill).end().outcome().situations;
    let found: Vec<_> = situations.iter().map(|situation| (situation.fault.as_str(), situation.state)).collect();
    assert_eq!(
        found,
        [MessageState::Buffered, MessageState::InCall, MessageState::Settled].map(|state| ("SIGKILL", state))
    );
}
