//! Makes attempts of what a subject writes to its output or its store.
//!
//! All that a process writes for a message after one delivery is one attempt. A message may have several records, and a
//! client sends a record again by itself.

use std::collections::BTreeMap;

use super::{
    message::Message,
    sorted::{Hold, Trace},
    transactions::Transactions,
    work::{Attempt, Delivery},
};
use crate::model::{Answer, Downstream, MessageId, NEVER, ProcessId, Span, Time, Wire};

struct Write<'h> {
    process: ProcessId,
    messages: &'h [MessageId],
    sent: Time,
    stored: Option<Time>,
    held: Option<Span>,
}

/// By their requests, and so in the order in which they were sent.
#[derive(Default)]
pub(super) struct Writes<'h>(BTreeMap<u64, Write<'h>>);

impl<'h> Writes<'h> {
    pub(super) fn see(&mut self, at: Time, process: ProcessId, wire: &'h Wire) {
        let write = |messages, stored| Write { process, messages, sent: at, stored, held: None };
        match wire {
            // Nothing will confirm a blind one, so it counts unless it is kept back. The end shows whether it is there.
            Wire::OutputSent { request, messages, blind } => {
                _ = self.0.insert(*request, write(messages, blind.then_some(at)))
            }
            Wire::StoreSent { request, messages } => _ = self.0.insert(*request, write(messages, None)),
            Wire::Answered { request, .. }
            | Wire::Tampered { request }
            | Wire::Held { request }
            | Wire::Released { request } => {
                let Some(write) = self.0.get_mut(request) else { return };
                match wire {
                    Wire::Answered { refusal, .. } => write.stored = refusal.is_none().then_some(at),
                    Wire::Released { .. } => write.held.iter_mut().for_each(|held| held.to = at),
                    Wire::Held { .. } => (write.stored, write.held) = (None, Some(Span { from: at, to: NEVER })),
                    _ => write.stored = write.stored.filter(|&stored| stored > write.sent),
                }
            }
            _ => {}
        }
    }

    pub(super) fn has(&self, request: u64) -> bool {
        self.0.contains_key(&request)
    }

    pub(super) fn enter(
        &self,
        trace: &mut Trace<'h>,
        transactions: &Transactions,
        index_of: impl Fn(MessageId) -> Option<usize>,
    ) {
        let main = trace.setup.claims.main();
        for (&request, write) in &self.0 {
            let hold = |span| Hold { process: write.process, span, is_circling: false, is_shared: true };
            if trace.holds.last().is_none_or(|last| last.process != write.process || last.span.to < write.sent) {
                trace.holds.extend(write.held.map(hold));
            } else if let (Some(last), Some(held)) = (trace.holds.last_mut(), write.held) {
                last.span.to = last.span.to.max(held.to);
            }
            let effect = write.stored.and_then(|stored| transactions.effect(request, stored));
            for index in write.messages.iter().filter_map(|&id| index_of(id)) {
                let message = &mut trace.messages[index];
                message.output = message.output.into_iter().chain(effect).min();
                if !main.takes_scripts() && message.closed.is_some_and(|closed| closed < write.sent) {
                    message.replays.push(write.sent);
                } else if !main.takes_scripts() {
                    let effect =
                        if main == Downstream::Store { message.listed.filter(|&at| at > write.sent) } else { effect };
                    attempt(message, write, effect);
                }
            }
        }
    }
}

fn attempt<'h>(message: &mut Message<'h>, write: &Write, effect: Option<Time>) {
    let own = |delivery: &&Delivery| delivery.process == write.process && delivery.at < write.sent;
    let delivered = message.deliveries.iter().rfind(own).map_or(Time::ZERO, |delivery| delivery.at);
    let begun = message.attempts.iter().rposition(|one| one.process == write.process && one.started > delivered);
    let attempt = match begun {
        Some(index) => &mut message.attempts[index],
        None => message.attempts.push_mut(Attempt::pending(write.process, &message.publication.content, write.sent)),
    };
    if let Some(at) = effect.filter(|&at| at < attempt.ended) {
        (attempt.ended, attempt.answer) = (at, Some(Answer::Ok));
    }
}
