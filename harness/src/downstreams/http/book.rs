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
    progress: HashMap<(String, MessageId), Progress>,
    calls: u64,
    failures: [usize; 2],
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

impl Book {
    /// A line for each message of a request. `None` for a caller that Ackid did not start.
    pub(super) fn look_up(&mut self, process: ProcessId, contents: &[Content]) -> Option<Vec<Line>> {
        let ((group, attempts), mut lines) = (self.callers.get(&process)?.clone(), Vec::<Line>::new());
        for content in contents {
            self.calls += 1;
            let mut line = Line {
                call: self.calls,
                name: String::new(),
                reply: Reply::Permanent,
                delay: Duration::ZERO,
                place: None,
            };
            let id = content.id.filter(|id| self.scripts.contains_key(id)).or(self.by_body.get(&content.body).copied());
            if let Some((id, publish)) = id.and_then(|id| Some((id, self.scripts.get(&id)?))) {
                let progress = self.progress.entry((group.clone(), id)).or_default();
                if contents.len() == 1 {
                    // A subject that splits a batch begins to count only then.
                    progress.calls = progress.calls.saturating_sub(mem::take(&mut progress.shared_failures));
                }
                let entry = publish.calls.entry(progress.calls, attempts);
                progress.calls += 1;
                let is_done =
                    |name: &String| self.succeeded.contains(name) || lines.iter().any(|own| own.name == *name);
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

    /// How many requests have failed in this way before.
    pub(super) fn turn(&mut self, is_permanent: bool) -> usize {
        let count = &mut self.failures[usize::from(is_permanent)];
        mem::replace(count, *count + 1)
    }
}
