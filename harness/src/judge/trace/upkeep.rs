//! What an operator's work on the source and the group means for the messages that were there.

use std::collections::HashSet;

use super::{Message, injected::Injected, process::Process, sorted::Trace};
use crate::model::{Fault, OperatorFault, Time};

impl<'h> Trace<'h> {
    pub(crate) fn operations(&self) -> impl Iterator<Item = &Injected<'h>> {
        self.faults.iter().filter(|fault| matches!(fault.fault, Fault::Operator(_)))
    }

    /// An operator took its source or its durable away. To exit and be started again is one sound way to go on.
    pub(crate) fn was_uprooted(&self, process: &Process, by: Time) -> bool {
        self.operations().any(|operation| operation.span.overlaps(process.started, by))
    }

    fn published_before(&mut self, at: Time) -> impl DoubleEndedIterator<Item = &mut Message<'h>> {
        self.messages.iter_mut().filter(move |message| message.published < at)
    }

    pub(super) fn delete_all(&mut self, at: Time) {
        self.source_changes.push(at);
        self.published_before(at).for_each(|message| _ = message.gone.get_or_insert(at));
    }

    pub(super) fn close_all(&mut self, at: Time) {
        self.delete_all(at);
        self.published_before(at).for_each(|message| _ = message.closed.get_or_insert(at));
    }

    pub(super) fn compact(&mut self, at: Time) {
        self.source_changes.push(at);
        let mut later_keys = HashSet::new();
        for message in self.published_before(at).rev().filter(|own| !own.publication.aborted) {
            let content = &message.publication.content;
            let is_latest =
                content.key.as_ref().is_some_and(|key| later_keys.insert((message.position.partition, key)));
            if !is_latest || content.body.size == 0 {
                message.gone.get_or_insert(at);
            }
        }
    }

    /// A process that started while there was no source could not ask for work. Its deadlines run from now on.
    pub(super) fn note_healed(&mut self, fault: &Fault, at: Time) {
        if *fault == Fault::Operator(OperatorFault::DeleteSource) {
            let waiting = self.processes.values_mut().filter(|own| !own.connects.is_empty() && own.exited.is_none());
            waiting.for_each(|process| _ = process.ready.get_or_insert(at));
        }
    }
}
