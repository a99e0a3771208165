//! Rows, output records, Kafka transactions and a store.

use super::*;
use crate::model::{
    Answer::Collateral,
    Downstream::{Output, Postgres, Store},
};

const ID: &str = "producer";

/// "a" is delivered to a subject that claims exactly one effect in each of these.
fn delivered(on: Broker, policy: &str, downstreams: &[Downstream]) -> History {
    let claims = downstreams.iter().map(|&downstream| Claim { downstream, once: downstream != Store });
    run(on, policy).set(|setup| setup.claims = Claims(claims.collect())).publish("a").deliver("a")
}

fn on_request(request: Request, action: Action) -> Fault {
    Fault::Request(RequestFault { request, action, times: Some(1) })
}

impl History {
    fn ids(&self, names: &str) -> Vec<MessageId> {
        names.split_whitespace().filter_map(|name| self.messages[name].content.id).collect()
    }

    fn holds(&self, downstream: Downstream, names: &str) -> Self {
        self.event(Event::Effects { downstream, messages: self.ids(names), since_us: self.now.as_micros() as u64 })
    }

    fn end_call(&self, answer: Answer, error: Option<&str>, since: Option<Time>) -> Self {
        let (call, error) = (*self.messages["a"].calls.last().unwrap(), error.map(str::to_owned));
        let since_us = since.map(|since| since.as_micros() as u64);
        self.event(Event::CallEnded { call, answer, status: None, error, since_us })
    }

    fn send_record(&self, name: &str) -> Self {
        self.request(|request| Wire::OutputSent { request, messages: self.ids(name), blind: false })
    }

    fn record(&self, name: &str) -> Self {
        self.send_record(name).confirm()
    }

    /// The next request is part of a transaction.
    fn enlisting(&self) -> Self {
        self.wire(Wire::Enlisted { request: self.request + 1, transaction: ID.to_owned() })
    }

    fn end_transaction(&self, commits: bool) -> Self {
        self.request(|request| Wire::TransactionEnding { request, transaction: ID.to_owned(), commits })
    }

    /// The record and the offset of "a" are in a transaction that is still open.
    fn transact(&self) -> Self {
        self.enlisting().record("a").enlisting().settle("a")
    }
}

pairs! {
    a_redelivery_adds_no_row: Once on BOTH, "has 2 rows in the table", |on| {
        let again = delivered(on, "", &[Postgres]).call("a", OK).restart().deliver("a");
        [again.call("a", OK).settle("a").holds(Postgres, "a a"), again.settle("a").holds(Postgres, "a")]
    };
    a_twin_may_be_tried_and_adds_no_row: Once on BOTH, "has 2 rows in the table", |on| {
        let first = delivered(on, "", &[Postgres]).call("a", OK).settle("a");
        let original = first.messages["a"].content.clone();
        let twin = first.publish_as("twin", 0, |own| (own.twin_of, own.content) = (original.id, original));
        ["a a", "a"].map(|rows| twin.deliver("twin").call("a", OK).settle("twin").holds(Postgres, rows))
    };
    a_row_may_come_while_the_table_is_read: NoLoss on BOTH, "has no row for it", |on| {
        let written = delivered(on, "", &[Postgres]).hold("a");
        [written.answer("a", OK).holds(Postgres, ""), written.holds(Postgres, "").answer("a", OK)]
            .map(|history| history.settle("a"))
    };
    a_row_has_its_record: Atomic on BOTH, "and no record in the output", |on| {
        let back = delivered(on, "", &[Postgres, Output]).call("a", OK).restart().deliver("a").settle("a");
        [back.wait(90).holds(Postgres, "a").holds(Output, ""), back.record("a").holds(Postgres, "a").holds(Output, "a")]
    };
    a_record_does_not_wait_for_the_next_message: Atomic on BOTH, "still no record in the output at the deadline", |on| {
        let back = delivered(on, "", &[Postgres, Output]).call("a", OK).restart().deliver("a").settle("a");
        [90, 5].map(|seconds| back.wait(seconds).record("a").holds(Postgres, "a").holds(Output, "a"))
    };
    a_rejected_row_has_no_record: Atomic on BOTH, "and no row in the table", |on| {
        let start = delivered(on, "", &[Postgres, Output]);
        [(start.record("a"), "a"), (start, "")]
            .map(|(history, records)| history.call("a", Permanent).settle("a").holds(Postgres, "").holds(Output, records))
    };
    a_commit_counts_from_when_it_was_let_go_on: NotEarly on BOTH, "before its row was committed", |on| {
        let written = delivered(on, "", &[Postgres]).hold("a");
        let settled = written.settle("a");
        [settled.now, written.now].map(|since| settled.end_call(OK, None, Some(since)).holds(Postgres, "a"))
    };
    a_failed_commit_is_not_settled: NotEarly on BOTH, "after its transaction had failed", |on| {
        let failed = delivered(on, "", &[Postgres]).hold("a").end_call(Collateral, Some("40001: no"), None);
        [failed.settle("a").holds(Postgres, ""), failed.call("a", OK).settle("a").holds(Postgres, "a")]
    };
    a_lost_reply_excuses_a_second_write: NoRepeat on BOTH, "called again after an ok call", |on| {
        let written = delivered(on, "", &[Postgres]).hold("a");
        [written.clone(), written.inject(on_request(Request::Commit, Action::DropReply)).heal()]
            .map(|history| history.answer("a", OK).call("a", OK).settle("a").holds(Postgres, "a"))
    };
    an_outage_may_use_a_message_up_unseen: Routed on BOTH, "though neither permanent nor used up", |on| {
        let start = delivered(on, DESTINATION, &[Postgres]).publish("b").deliver("b").call("b", OK);
        [start.clone(), start.arm(Fault::Downstream(DownstreamFault::Refuse)).heal()]
            .map(|history| history.letter("a").settle("a").settle("b").holds(Postgres, "b"))
    };
    only_a_subject_that_batches_may_try_a_lone_poison_again: PermanentOnce on BOTH, "after a permanent failure", |on| {
        let split = delivered(on, "", &[Postgres]).publish("b").deliver("b").call("a", Permanent).call("a", Permanent);
        let done = split.call("b", OK).settle("a").settle("b").holds(Postgres, "b");
        [done.clone(), done.set(|setup| setup.batches = true)]
    };
    a_committed_row_is_there_in_the_end: NoLoss on BOTH, "the table has no row for it", |on| {
        ["", "a"].map(|rows| delivered(on, "", &[Postgres]).call("a", OK).settle("a").holds(Postgres, rows))
    };
    a_record_is_confirmed_before_the_settlement: NotEarly on BOTH, "before its record was confirmed", |on| {
        let sent = delivered(on, "", &[Output]).send_record("a");
        let answer = Wire::Answered { request: sent.request, refusal: None, withheld: false };
        [sent.settle("a").wire(answer), sent.confirm().settle("a")].map(|history| history.holds(Output, "a"))
    };
    a_blind_record_counts_unless_it_is_kept_back: NotEarly on BOTH, "before its record was confirmed", |on| {
        let start = delivered(on, "", &[Output]);
        let sent = start.request(|request| Wire::OutputSent { request, messages: start.ids("a"), blind: true });
        [sent.wire(Wire::Held { request: sent.request }), sent].map(|history| history.settle("a").holds(Output, "a"))
    };
    the_records_of_one_delivery_are_one_attempt: NoRepeat on BOTH, "called again after an ok call", |on| {
        let first = delivered(on, "", &[Output]).set(|setup| setup.claims.0[0].once = false).record("a");
        [first.deliver("a"), first].map(|history| history.record("a").settle("a").holds(Output, "a a"))
    };
    an_offset_outside_the_transaction_is_early: NotEarly on KAFKA, "before its record was confirmed and committed", |on| {
        let start = delivered(on, "", &[Output]);
        [start.enlisting().record("a").settle("a"), start.transact()]
            .map(|history| history.end_transaction(true).confirm().holds(Output, "a"))
    };
    an_aborted_transaction_settles_nothing: Progress on KAFKA, "was still unresolved", |on| {
        let again = delivered(on, "", &[Output]).transact().end_transaction(false).confirm().deliver("a");
        [again.wait(90).holds(Output, ""), again.transact().end_transaction(true).confirm().holds(Output, "a")]
    };
    a_commit_without_an_answer_counts_once_the_broker_shows_it: Progress on KAFKA, "was still unresolved", |on| {
        let unsure = delivered(on, "", &[Output]).transact().end_transaction(true).restart();
        [unsure.wait(90).holds(Output, ""), unsure.observe_past("a").wait(90).holds(Output, "a")]
    };
    a_store_has_a_message_once_it_lists_it: NoLoss on BOTH, "settled but never resolved", |on| {
        let start = delivered(on, "", &[Store]);
        let sent = start.request(|request| Wire::StoreSent { request, messages: start.ids("a") }).settle("a");
        [sent.wait(90).holds(Store, ""), sent.event(Event::Listed { messages: sent.ids("a") }).holds(Store, "a")]
    };
}

#[test]
fn what_a_downstream_does_not_show_is_untested() {
    let start = |downstream| delivered(Broker::Kafka, "", &[downstream]);
    let stored = start(Store).request(|request| Wire::StoreSent { request, messages: vec![MessageId(1)] });
    let listed = stored.event(Event::Listed { messages: vec![MessageId(1)] });
    let exercised = |history: History| Vec::from_iter(history.settle("a").end().outcome().exercised);
    let common = [Clause::NoLoss, Clause::Progress];
    let on_the_broker = [Clause::Eventually, Clause::InRange];
    assert_eq!(exercised(listed.holds(Store, "a")), [common, on_the_broker].concat());
    // One row with nothing in its way says nothing of `effect.once`.
    assert_eq!(
        exercised(start(Postgres).call("a", OK).holds(Postgres, "a")),
        [common, [Clause::NoRepeat, Clause::NotEarly], on_the_broker].concat()
    );
}

#[test]
fn a_row_whose_record_was_not_yet_due_is_no_pass() {
    let settled = delivered(Broker::Kafka, "", &[Postgres, Output]).call("a", OK).settle("a");
    assert_eq!(settled.holds(Postgres, "a").holds(Output, "").end().outcome().verdict, Verdict::Inconclusive);
}

#[test]
fn a_transaction_that_is_seen_to_fail_just_after_the_ack_is_not_taken_for_an_ack_ahead_of_the_work() {
    let acked = delivered(Broker::Nats, "", &[Postgres]).hold("a").settle("a");
    let cause = |history: History| {
        let violations = history.end().outcome().violations;
        violations.into_iter().find(|one| one.clause == Clause::NotEarly).unwrap().diagnosis.map(|found| found.id)
    };
    assert_eq!(cause(acked.end_call(OK, None, None)).as_deref(), Some("settles-first"));
    assert_eq!(cause(acked.end_call(Collateral, Some("40001: try again"), None)), None);
}
