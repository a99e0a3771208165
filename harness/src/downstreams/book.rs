//! Keeps each message's script, and how far each group has come in it.

use std::{
    collections::{HashMap, HashSet},
    mem,
    sync::Arc,
    time::Duration,
};

use crate::{
    model::{Answer, Content, Digest, MessageId, ProcessId},
    scenario::{Publish, Reply},
};

#[derive(Default)]
pub(super) struct Book {
    pub(super) scripts: HashMap<MessageId, Arc<Publish>>,
    pub(super) by_body: HashMap<Digest, MessageId>,
    /// Each process's group and attempts. Groups run through a script independently.
    pub(super) callers: HashMap<ProcessId, (String, u32)>,
    pub(super) succeeded: HashSet<String>,
    /// When each delayed write is due. A client that times it out and sends it again would otherwise never get through.
    pub(super) due: HashMap<(ProcessId, MessageId), Duration>,
    progress: HashMap<(String, MessageId), Progress>,
    calls: u64,
}

#[derive(Default)]
struct Progress {
    calls: usize,
    /// How many of the latest calls failed in a batch.
    shared_failures: usize,
}

/// What the script says of one call.
pub(super) struct Line {
    pub(super) call: u64,
    /// Of its message in the scenario, or empty.
    pub(super) name: String,
    pub(super) reply: Reply,
    pub(super) delay: Duration,
    place: Option<(String, MessageId)>,
}

impl Line {
    pub(super) fn message(&self) -> Option<MessageId> {
        self.place.as_ref().map(|(_, message)| *message)
    }
}

impl Book {
    pub(super) fn identify(&self, content: &Content) -> Option<MessageId> {
        content.id.filter(|id| self.scripts.contains_key(id)).or(self.by_body.get(&content.body).copied())
    }

    /// A line for each of these, which follow `earlier` in one request. `None` for a caller that Ackid did not start.
    pub(super) fn look_up(
        &mut self,
        process: ProcessId,
        ids: &[Option<MessageId>],
        earlier: &[Line],
    ) -> Option<Vec<Line>> {
        let ((group, attempts), mut lines) = (self.callers.get(&process)?.clone(), Vec::<Line>::new());
        for &id in ids {
            self.calls += 1;
            let mut line = Line {
                call: self.calls,
                name: String::new(),
                reply: Reply::Permanent,
                delay: Duration::ZERO,
                place: None,
            };
            if let Some((id, publish)) = id.and_then(|id| Some((id, self.scripts.get(&id)?))) {
                let progress = self.progress.entry((group.clone(), id)).or_default();
                if earlier.len() + ids.len() == 1 {
                    // A subject that splits a batch begins to count only then.
                    progress.calls = progress.calls.saturating_sub(mem::take(&mut progress.shared_failures));
                }
                let entry = publish.calls.entry(progress.calls, attempts);
                progress.calls += 1;
                let is_done = |name: &String| {
                    self.succeeded.contains(name) || earlier.iter().chain(&lines).any(|own| own.name == *name)
                };
                let premature = entry.reply == Reply::Ok && !publish.after.iter().all(is_done);
                line.reply = if premature { Reply::Permanent } else { entry.reply };
                (line.name, line.delay, line.place) = (publish.name.clone(), entry.delay, Some((group.clone(), id)));
            }
            lines.push(line);
        }
        Some(lines)
    }

    /// The subject cannot know which message failed its batch, and has to ask again.
    pub(super) fn note_failed_batch(&mut self, line: &Line, answer: Answer) {
        let Some(progress) = line.place.as_ref().and_then(|place| self.progress.get_mut(place)) else { return };
        match answer {
            Answer::Retryable => progress.shared_failures += 1,
            _ => progress.calls = progress.calls.saturating_sub(1),
        }
    }
}
