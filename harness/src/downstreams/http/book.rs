//! Keeps each message's script, and how far each group has come in it.

use std::{
    collections::{HashMap, HashSet},
    mem,
    sync::Arc,
    time::Duration,
};

use crate::{
    model::{Content, Digest, MessageId, ProcessId},
    scenario::{Publish, Reply},
};

#[derive(Default)]
pub(super) struct Book {
    pub(super) scripts: HashMap<MessageId, Arc<Publish>>,
    pub(super) by_body: HashMap<Digest, MessageId>,
    /// Each process's group and attempts. Groups run through a script independently.
    pub(super) callers: HashMap<ProcessId, (String, u32)>,
    pub(super) succeeded: HashSet<String>,
    earlier_calls: HashMap<(String, MessageId), usize>,
    calls: u64,
    failures: [usize; 2],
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
                let earlier = self.earlier_calls.entry((group.clone(), id)).or_default();
                let entry = publish.calls.entry(*earlier, attempts);
                *earlier += 1;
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

    /// The next call for the message gets this line again.
    pub(super) fn take_back(&mut self, line: &Line) {
        let earlier = line.place.as_ref().and_then(|place| self.earlier_calls.get_mut(place));
        earlier.into_iter().for_each(|earlier| *earlier -= 1);
    }

    /// How many requests have failed in this way before.
    pub(super) fn turn(&mut self, is_permanent: bool) -> usize {
        let count = &mut self.failures[usize::from(is_permanent)];
        mem::replace(count, *count + 1)
    }
}
