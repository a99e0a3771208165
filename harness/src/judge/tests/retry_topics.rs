//! Messages that are forwarded through retry topics.

use super::*;
use crate::model::{Inputs, Position, SettlementKind, Time, Wire};

/// Its first call has failed.
fn failed(on: Broker) -> History {
    run(on, DESTINATION)
        .set(|setup| setup.inputs.retry = vec!["orders.retry".to_owned()])
        .publish("m")
        .take("m", Retryable)
}

impl History {
    /// On NATS a retry subject is part of the source's stream.
    fn copy(&self, index: i64) -> Position {
        if self.is_kafka() {
            Position { partition: Inputs::number(1, 0), offset: index }
        } else {
            Position { partition: 0, offset: 100 + index }
        }
    }

    /// The broker has it at this offset, and has yet to say so.
    fn forward(&self, offset: i64) -> Self {
        let sent = self.request(|request| Wire::ForwardSent { request, content: self.messages["m"].content.clone() });
        sent.wire(Wire::ForwardPlaced { request: sent.request, position: self.copy(offset) })
    }

    fn take_copy(&self, offset: i64, answer: Answer) -> Self {
        let (first, count) = (self.copy(offset), u32::from(!self.is_kafka()));
        self.wire(Wire::Delivered { first, last: first.offset, count, requested: self.processes[self.actor].1 })
            .call("m", answer)
    }

    fn settle_copy(&self, offset: i64) -> Self {
        match self.is_kafka() {
            true => self.send(SettlementKind::Commit, self.copy(offset + 1)).confirm(),
            false => self.send(SettlementKind::Ack, self.copy(offset)),
        }
    }
}

fn forwarded(on: Broker) -> History {
    failed(on).forward(0).confirm().settle("m")
}

fn used_up(on: Broker) -> History {
    forwarded(on).take_copy(0, Retryable).forward(1).confirm().settle_copy(0).take_copy(1, Retryable)
}

pairs! {
    a_confirmed_forward_lets_the_source_be_committed: NotEarly on BOTH, "before the broker had confirmed its write", |on| {
        [failed(on).forward(0).withhold().settle("m"), forwarded(on)].map(|history| history.take_copy(0, OK).settle_copy(0))
    };
    a_copy_is_committed_only_once_it_is_handled: NotEarly on BOTH, "was settled in a retry topic", |on| {
        [forwarded(on).settle_copy(0).take_copy(0, OK), forwarded(on).take_copy(0, OK).settle_copy(0)]
    };
    a_handled_copy_is_committed: Eventually on BOTH, "not settled within", |on| {
        let handled = forwarded(on).take_copy(0, OK);
        [handled.wait(60), handled.settle_copy(0).wait(60)]
    };
    a_copy_that_nobody_reads_is_a_stall: Progress on BOTH, "still unresolved", |on| {
        [forwarded(on).wait(60), forwarded(on).take_copy(0, OK).settle_copy(0).wait(60)]
    };
    a_retry_is_late_only_once_its_copy_has_come: Backoff on KAFKA, "where at most 0.500 s is due", |on| {
        let (first, requested) = (forwarded(on).copy(0), Time::ZERO);
        let came = forwarded(on).wire(Wire::Delivered { first, last: 0, count: 0, requested });
        [came.wait(2).call("m", OK), forwarded(on).wait(2).take_copy(0, OK)].map(|history| history.settle_copy(0))
    };
    attempts_count_across_the_tiers: Attempts on BOTH, "got call 4", |on| {
        let further = used_up(on).forward(2).confirm().settle_copy(1).take_copy(2, Retryable).letter("m").settle_copy(2);
        [further, used_up(on).letter("m").settle_copy(1)]
    };
    the_last_copy_waits_for_its_dead_letter: StoredFirst on BOTH, "before the broker had confirmed its dead letter", |on| {
        [used_up(on).settle_copy(1).letter("m"), used_up(on).letter("m").settle_copy(1)]
    };
    a_crash_excuses_one_repeat_for_each_copy: NoRepeat on BOTH, "3 times, where 2 had an excuse", |on| {
        let crashed = failed(on).forward(0).confirm().take_copy(0, OK).restart().take("m", OK).take_copy(0, OK);
        [crashed.take_copy(0, OK), crashed].map(|history| history.settle("m").settle_copy(0))
    };
    a_second_copy_needs_a_doubt_about_the_first: NoRepeat on BOTH, "called again after an ok call", |on| {
        let first = failed(on).forward(0);
        [first.confirm(), first.withhold()].map(|history| history.forward(1).confirm().settle("m").take_copy(0, OK).settle_copy(0).take_copy(1, OK).settle_copy(1))
    };
}
