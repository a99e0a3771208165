//! What a clause finds.

use std::time::Duration;

use crate::{
    judge::{facts::Facts, trace::Message},
    model::{MessageId, Time},
};

/// Timers may fire this much early, since clients round to milliseconds and clocks differ in grain.
pub(super) const TIMER_GRAIN: Duration = Duration::from_millis(5);

#[derive(Default)]
pub(crate) struct Findings {
    /// The history held something for the clause to judge.
    pub(crate) exercised: bool,
    pub(crate) breaches: Vec<Breach>,
}

pub(crate) struct Breach {
    /// The event that broke the clause, or the deadline that passed.
    pub(crate) at: Time,
    pub(crate) message: Option<MessageId>,
    /// What happened, in words that hold for every breach of this kind.
    pub(crate) symptom: &'static str,
    pub(crate) text: String,
}

impl Breach {
    /// `predicate` ends a sentence that starts with the message's name.
    pub(crate) fn about(facts: &Facts, message: &Message, at: Time, symptom: &'static str, predicate: &str) -> Self {
        let text = format!("{} {predicate}", facts.label(message));
        Self { at, message: Some(message.publication.message), symptom, text }
    }

    pub(crate) fn message_in<'a, 'h>(&self, facts: &'a Facts<'h>) -> Option<&'a Message<'h>> {
        facts.messages.iter().find(|message| Some(message.publication.message) == self.message)
    }
}

impl Findings {
    pub(super) fn accuse(
        &mut self,
        facts: &Facts,
        message: &Message,
        at: Time,
        symptom: &'static str,
        predicate: &str,
    ) {
        self.breaches.push(Breach::about(facts, message, at, symptom, predicate))
    }

    pub(super) fn report(&mut self, at: Time, symptom: &'static str, text: String) {
        self.breaches.push(Breach { at, message: None, symptom, text })
    }
}

pub(crate) fn seconds(length: Duration) -> String {
    format!("{:.3} s", length.as_secs_f64())
}
