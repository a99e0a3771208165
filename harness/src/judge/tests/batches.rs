//! Requests that carry several messages.

use super::*;
use crate::model::{Answer::Collateral, Event};

fn delivered(on: Broker, policy: &str) -> History {
    let published =
        run(on, policy).set(|setup| setup.batches = true).publish_keyed("good", "k").publish_keyed("bad", "k");
    published.deliver("good").deliver("bad")
}

impl History {
    /// One request, with how it ends for each message.
    fn batch(&self, calls: &[(&str, Answer)]) -> Self {
        let first = self.records.len() as u64;
        let started = self.times(calls.len(), |history, index| {
            let (call, content) = (first + index as u64, self.messages[calls[index].0].content.clone());
            history.event(Event::CallStarted {
                call,
                process: self.process(),
                content,
                held: false,
                batch: Some(first),
            })
        });
        started.times(calls.len(), |history, index| {
            history.event(Event::CallEnded {
                call: first + index as u64,
                answer: calls[index].1,
                status: None,
                error: None,
                since_us: None,
            })
        })
    }
}

fn poisoned(on: Broker, policy: &str) -> History {
    delivered(on, policy).batch(&[("good", Collateral), ("bad", Permanent)])
}

fn settled(history: History) -> History {
    history.settle("good").settle("bad")
}

pairs! {
    the_good_message_of_a_failed_batch_is_still_handled: NotEarly on BOTH, "after its batch failed over another message", |on| {
        [poisoned(on, ""), poisoned(on, "").call("good", OK)].map(settled)
    };
    it_is_not_dead_lettered_with_the_poison: Routed on BOTH, "though neither permanent nor used up", |on| {
        let failed = poisoned(on, DESTINATION);
        [failed.letter("good"), failed.call("good", OK)].map(|history| settled(history.letter("bad")))
    };
    poison_may_be_tried_alone_once: PermanentOnce on BOTH, "called again after a permanent failure", |on| {
        let split = poisoned(on, "").call("good", OK).call("bad", Permanent);
        [split.call("bad", Permanent), split].map(settled)
    };
    only_calls_for_a_message_alone_count_as_too_many: Attempts on KAFKA, "got call 4", |on| {
        let shared = delivered(on, DESTINATION).times(3, |history, _| history.batch(&[("good", Collateral), ("bad", Retryable)]));
        [4, 3].map(|calls| settled(shared.call("good", OK).times(calls, |history, _| history.call("bad", Retryable)).letter("bad")))
    };
    a_handled_batch_is_not_sent_again: NoRepeat on BOTH, "called again after an ok call", |on| {
        let handled = delivered(on, "").batch(&[("good", OK), ("bad", OK)]);
        [handled.call("bad", OK), handled].map(settled)
    };
    a_batch_keeps_the_order_of_a_key: PerKey on BOTH, "of the same key", |on| {
        [[("bad", OK), ("good", OK)], [("good", OK), ("bad", OK)]].map(|calls| settled(delivered(on, "ordered = true").batch(&calls)))
    };
}

#[test]
fn a_batch_says_nothing_of_context() {
    let outcome = settled(delivered(Broker::Kafka, "").batch(&[("good", OK), ("bad", OK)])).end().outcome();
    assert_eq!((outcome.verdict, outcome.exercised.contains(&Clause::Context)), (Verdict::Pass, false));
}
