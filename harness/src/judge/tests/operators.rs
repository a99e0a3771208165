//! What an operator does, and what is asked of the subject afterwards.

use super::{builder::*, *};
use crate::model::{Event, OperatorFault, Position, SettlementKind, Signal, Wire};

fn rewound(history: &History) -> History {
    let fault = if history.is_kafka() { OperatorFault::ResetOffsets } else { OperatorFault::DeleteDurable };
    history.arm(Fault::Operator(fault)).heal()
}

fn worked(on: Broker) -> History {
    run(on, "").publish("old").handle("old")
}

fn grown(on: Broker) -> History {
    worked(on).event(Event::Grown { partitions: 3 }).rejoin().assign(&[0, 1, 2])
}

fn repeats_after_rejoining(history: History) -> History {
    history.publish("m").take("m", OK).rejoin().assign(&[0, 1, 2]).handle("m")
}

pairs! {
    each_member_finds_new_partitions_in_its_own_time: NoRepeat on KAFKA, "had given cause", |on| {
        [661, 600].map(|seconds| repeats_after_rejoining(grown(on).wait(seconds)))
    };
    a_member_that_started_later_has_none_to_find: NoRepeat on KAFKA, "had given cause", |on| {
        let replaced = grown(on).terminate().exit().launch("a").assign(&[0, 1, 2]);
        [replaced, grown(on)].map(|history| repeats_after_rejoining(history.wait(60)))
    };
    a_topic_that_is_made_again_is_found_likewise: NoRepeat on KAFKA, "had given cause", |on| {
        let deleted = worked(on).arm(Fault::Operator(OperatorFault::DeleteSource));
        let found = deleted.event(Event::Recreated).rejoin().assign(&[0, 1]).heal();
        let again = |history: History| history.rejoin().assign(&[0, 1]).handle("m");
        [661, 600].map(|seconds| again(found.wait(seconds).publish("m").take("m", OK)))
    };
    a_rewind_allows_the_old_messages_again: NoRepeat on BOTH, "called again", |on| {
        [worked(on), rewound(&worked(on))].map(|history| history.restart().handle("old").publish("new").handle("new"))
    };
    a_rewind_allows_no_repeat_of_a_later_message: NoRepeat on BOTH, "\"new\"", |on| {
        let later = rewound(&worked(on)).restart().publish("new").handle("new");
        [later.call("new", OK), later]
    };
    a_rewind_takes_the_commits_back: Monotonic on KAFKA, "took the offset back from 2", |on| {
        let ahead = worked(on).publish("second").handle("second");
        [ahead.clone(), rewound(&ahead)].map(|history| history.commit(1).commit(2))
    };
    an_instance_may_exit_over_its_durable: Recovers on NATS, "exited after an error", |on| {
        [worked(on).reset(), rewound(&worked(on))].map(|history| history.exit().start("a").publish("new").handle("new"))
    };
    a_commit_for_the_deleted_topic_is_no_commit_for_the_new: InRange on KAFKA, "orders[0] = 5 passes the log's end", |on| {
        let recreated = worked(on).arm(Fault::Operator(OperatorFault::DeleteSource)).event(Event::Recreated).heal();
        [1, 0].map(|life| recreated.send(SettlementKind::Commit, Position { partition: 0, offset: 5 }.in_life(life)).confirm())
    };
    compaction_spares_the_last_message_of_each_key: NotEarly on KAFKA, "\"skipped\"", |on| {
        ["other", "price"].map(|key| {
            let log = idle(on, "").publish_keyed("skipped", key).publish_keyed("latest", "price");
            log.event(Event::Compacted).start("a").handle("latest")
        })
    };
    an_instance_gets_past_a_dead_address: Recovers on BOTH, "never got past its first address", |on| {
        let started = idle(on, "").spawn("a");
        let misdirected = started.event(Event::Misdirected { process: started.process() });
        let working = if on == Broker::Kafka { misdirected.connect().assign(&[0, 1]) } else { misdirected.connect() };
        [misdirected.exit().start("a"), working].map(|history| history.publish("m").handle("m"))
    };
    a_standby_that_leaves_its_group_is_not_at_work: Recovers on KAFKA, "Instance b was not asking for work", |on| {
        let cut = worked(on).launch("b").assign(&[]).reset().wire(Wire::Unassigned);
        [cut.clone(), cut.assign(&[])].map(|history| history.by("a").publish("new").handle("new").wait(60))
    };
}

#[test]
fn the_successor_of_an_instance_that_exited_over_its_durable_shows_the_recovery() {
    let history = rewound(&worked(Broker::Nats)).exit().start("a").publish("new").handle("new");
    assert!(history.end().outcome().exercised.contains(&Clause::Recovers));
}

#[test]
fn a_replay_is_reported_with_its_cause() {
    let outcome = rewound(&worked(Broker::Nats)).signal(Signal::Kill).exit().start("a").handle("old").end().outcome();
    let [replay] = &outcome.excused[..] else { panic!("{:?}", outcome.excused) };
    assert!(replay.message.ends_with("was handled anew") && replay.cause.contains("delete-durable"), "{replay:?}");
}

#[test]
fn equal_bodies_without_their_ids_are_not_judged() {
    let same =
        |publication: &mut crate::model::Publication| publication.content.body = crate::model::Digest::of(b"same");
    let delivered =
        run(Broker::Nats, "").publish_as("one", 0, same).publish_as("other", 0, same).deliver("one").deliver("other");
    let verdicts = [true, false].map(|has_id| {
        let handle = |history: History, name| {
            history.call_as(name, OK, |call| call.id = call.id.filter(|_| has_id)).settle(name)
        };
        ["one", "other"].into_iter().fold(delivered.clone(), handle).end().outcome().verdict
    });
    assert_eq!(verdicts, [Verdict::Pass, Verdict::Skipped]);
}
