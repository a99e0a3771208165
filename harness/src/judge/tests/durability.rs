//! The choices that decide whether the broker keeps what a subject gives it.

use super::{builder::*, *};
use crate::model::{Answer::Permanent, Kept, Weakness, Wire};

fn lettered(on: Broker, policy: &str, weakness: Option<Weakness>) -> History {
    let failed = run(on, policy).publish("m").take("m", Permanent);
    failed.wire(Wire::Durability { of: Kept::DeadLetter, weakness }).letter("m").settle("m")
}

pairs! {
    a_dead_letter_needs_every_replica: DurableWrites on KAFKA, "its dead letters kept on one node only", |on| {
        [Some(Weakness::OneNode), None].map(|weakness| lettered(on, DESTINATION, weakness))
    };
    only_a_scenario_that_is_about_the_choice_judges_it: DurableWrites on KAFKA, "with no confirmation", |on| {
        let history = lettered(on, DESTINATION, Some(Weakness::Unconfirmed));
        [Clause::DurableWrites, Clause::Routed].map(|target| history.set(|setup| setup.targets = vec![target]))
    };
    loose_mode_may_trust_the_leader: DurableWrites on KAFKA, "on one node only", |on| {
        [DESTINATION, "dead_letter = true, mode = 'loose'"].map(|policy| lettered(on, policy, Some(Weakness::OneNode)))
    };
    a_durable_is_kept_on_disk: DurableState on NATS, "its durable kept in memory only", |on| {
        [Some(Weakness::InMemory), None]
            .map(|weakness| run(on, "").wire(Wire::Durability { of: Kept::Durable, weakness }).publish("m").handle("m"))
    };
    a_dead_letter_that_passes_for_another_is_lost: NoLoss on NATS, "took its dead letter for a second copy", |on| {
        let sent = run(on, DESTINATION).publish("m").take("m", Permanent).send_letter("m");
        let dropped = sent.wire(Wire::Deduplicated { request: sent.request }).confirm().settle("m");
        [dropped.clone(), dropped.stored("m")]
    };
}
