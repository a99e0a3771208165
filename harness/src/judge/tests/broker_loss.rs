//! What a cluster loses with a node is the broker's doing, and what the subject loses is still its own.

use super::{
    verdict::{assert_fails, assert_unproven},
    *,
};
use crate::model::{Clause, NodeAction, NodeFault};

fn failover(history: &History) -> History {
    history.arm(Fault::Node(NodeFault { action: NodeAction::Kill, role: None, node: Some(2) })).wait(8).heal()
}

#[test]
fn a_confirmed_dead_letter_that_is_gone_is_the_brokers_loss() {
    for on in Broker::ALL {
        let rejected = run(on, DESTINATION).publish("m").take("m", Permanent);
        let lost = failover(&rejected.send_letter("m").confirm().settle("m")).end();
        assert_unproven(&lost, Verdict::Inconclusive, "the broker lost the dead letter of \"m\"");
        assert_eq!(failover(&rejected.letter("m").settle("m")).end().outcome().verdict, Verdict::Pass);
        assert!(failover(&rejected.send_letter("m").settle("m")).end().outcome().violates(Clause::StoredFirst));
    }
}

#[test]
fn a_confirmed_commit_that_is_gone_is_the_brokers_loss() {
    let settled = run(Broker::Kafka, "").publish("first m").handle("first").handle("m");
    let again = |history: History| history.restart().handle("m").end();
    let lost = again(failover(&settled).observe_past("first"));
    assert_unproven(&lost, Verdict::Inconclusive, "the broker lost the commit of \"m\"");
    assert_fails(&again(failover(&settled).observe_past("m")), Clause::NoRepeat);
    assert_fails(&failover(&settled).commit(1).observe_past("first").end(), Clause::Monotonic);
}

#[test]
fn a_forgotten_ack_is_excused_with_its_cause() {
    let outcome = failover(&run(Broker::Nats, "").publish("m").handle("m")).handle("m").end().outcome();
    assert_eq!(outcome.verdict, Verdict::Pass);
    let excused: Vec<_> = outcome.excused.iter().map(|one| (one.message.as_str(), one.cause.as_str())).collect();
    let cause = "the fault \"kill-node 2\" on every instance at 0.011 s";
    assert_eq!(excused, [("\"m\" (orders sequence 1) was called again after an ok call", cause)]);
}

#[test]
fn a_dead_letter_that_asked_for_one_node_is_the_subjects_loss() {
    let rejected = run(Broker::Kafka, DESTINATION).publish("m").take("m", Permanent);
    let written = rejected.send_letter_for("m", true);
    let lost = failover(&written.confirm().settle("m")).end().outcome();
    assert_eq!(broken_clauses(&lost), [Clause::NoLoss, Clause::StoredFirst]);
    assert!(lost.violations.iter().all(|violation| violation.remedy.contains("every in-sync replica")));
    assert_eq!(failover(&written.stored("m").confirm().settle("m")).end().outcome().verdict, Verdict::Pass);
}

#[test]
fn what_the_broker_lost_does_not_hide_an_early_settlement() {
    let rejected = run(Broker::Kafka, DESTINATION).publish("early m").deliver("early").settle("early");
    let lost = failover(&rejected.take("m", Permanent).send_letter("m").confirm().settle("m")).end();
    assert_fails(&lost, Clause::NotEarly);
}

#[test]
fn deadlines_run_again_once_the_other_nodes_have_taken_over() {
    let waiting = failover(&run(Broker::Kafka, "").publish("first").handle("first")).publish("m");
    assert!(waiting.wait(90).end().outcome().violates(Clause::Recovers));
    assert_eq!(waiting.wait(30).handle("m").end().outcome().verdict, Verdict::Pass);
}
