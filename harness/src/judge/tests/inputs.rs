//! Several sources, where a subject begins in one, and requests that are no calls.

use super::*;
use crate::model::{Event, Inputs, MessageId, Position, Wire};

fn two_sources(on: Broker) -> History {
    let sources = ["orders", "refunds"];
    let history = run(on, "").set(|setup| setup.inputs.sources.0 = sources.map(String::from).into());
    history.times(2, |history, input| {
        let name = sources[input];
        history.publish_as(name, Inputs::number(input, 0), |publication| publication.feed = Some(name.to_owned()))
    })
}

pairs! {
    one_stuck_source: Progress on BOTH, "(refunds", |on| {
        let first = two_sources(on).handle("orders");
        [first.wait(60), first.handle("refunds").wait(60)]
    };
    a_settlement_counts_for_its_own_source: NotEarly on BOTH, "(refunds", |on| {
        let first = two_sources(on).take("orders", OK);
        [first.settle("refunds"), first.settle("orders").handle("refunds")]
    };
}

#[test]
fn starting_again_at_the_end_is_named_as_the_cause_of_a_loss() {
    let missed = run(Broker::Kafka, "").publish("missed").restart();
    let skipped =
        missed.wire(Wire::Fetched { from: Position { partition: 0, offset: 1 } }).publish("later").handle("later");
    let outcome = skipped.wait(90).end().outcome();
    assert_eq!(broken_clauses(&outcome), [Clause::NoLoss, Clause::Progress, Clause::NotEarly]);
    assert!(outcome.violations.iter().all(|violation| violation.cause.contains("starts at the end")), "{outcome:#?}");
}

#[test]
fn calls_to_another_route_are_no_loss() {
    let delivered = run(Broker::Kafka, "").publish("m").deliver("m");
    let (process, request) = (delivered.process(), "POST /v2/labels".to_owned());
    let refused = delivered.event(Event::Unrouted { process, request, status: 404, message: Some(MessageId(1)) });
    let outcome = refused.settle("m").wait(60).end().outcome();
    assert_eq!(outcome.verdict, Verdict::Inconclusive);
    assert!(outcome.reason.unwrap().contains("POST /v2/labels got 404"));
}
