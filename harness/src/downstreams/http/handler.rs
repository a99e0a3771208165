//! Plays the downstream service: answers each call from its message's script.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use tokio::sync::watch;

use super::tally::Tally;
use crate::{
    history::Recorder,
    model::{Answer, Content, Digest, Event, MessageId, ProcessId},
    scenario::{Publish, Reply},
    sync::lock,
};

/// The contract promises subjects that no call is held for 60 s.
const LONGEST_HOLD: Duration = Duration::from_secs(55);

pub(crate) struct Handler {
    recorder: Recorder,
    /// A benchmark's calls go here, and not into the history.
    pub(crate) tally: Option<Arc<dyn Tally>>,
    book: Mutex<Book>,
    /// The names that were released, with the answer that their held calls get.
    released: watch::Sender<HashMap<String, Reply>>,
}

#[derive(Default)]
struct Book {
    scripts: HashMap<MessageId, Arc<Publish>>,
    by_body: HashMap<Digest, MessageId>,
    /// Each process's group and attempts. Groups run through a script independently.
    callers: HashMap<ProcessId, (String, u32)>,
    earlier_calls: HashMap<(String, MessageId), usize>,
    succeeded: HashSet<String>,
    calls: u64,
}

/// Records the end of a call, also when the subject hangs up and its future is dropped.
struct Ending<'a> {
    recorder: &'a Recorder,
    call: u64,
    answer: Answer,
}

impl Drop for Ending<'_> {
    fn drop(&mut self) {
        self.recorder.record(Event::CallEnded { call: self.call, answer: self.answer });
    }
}

impl Handler {
    pub(crate) fn new(recorder: Recorder, tally: Option<Arc<dyn Tally>>) -> Self {
        Self { recorder, tally, book: Mutex::default(), released: watch::Sender::default() }
    }

    pub(crate) fn expect_message(&self, id: MessageId, body: Digest, publish: Arc<Publish>) {
        let mut book = self.book();
        book.scripts.insert(id, publish);
        book.by_body.insert(body, id);
    }

    pub(crate) fn expect_caller(&self, process: ProcessId, group: &str, attempts: u32) {
        self.book().callers.insert(process, (group.to_owned(), attempts));
    }

    /// Ends the holds of these messages, present and future.
    pub(crate) fn release(&self, name: &str, answer: Reply) {
        self.released.send_modify(|released| _ = released.insert(name.to_owned(), answer));
    }

    pub(crate) fn release_all(&self) {
        let names: Vec<_> = self.book().scripts.values().map(|publish| publish.name.clone()).collect();
        self.released.send_modify(|released| names.into_iter().for_each(|name| _ = released.entry(name).or_default()));
    }

    /// `None` for a caller that Ackid did not start.
    pub(crate) async fn call(&self, process: ProcessId, content: Content) -> Option<Reply> {
        if let Some(tally) = &self.tally {
            return Some(tally.call(content.id).await);
        }
        let (call, publish, mut reply, delay) = self.book().look_up(process, &content)?;
        let name = publish.as_ref().map_or("", |publish| &publish.name);
        if reply == Reply::Hold {
            reply = self.released.borrow().get(name).copied().unwrap_or(Reply::Hold);
        }
        let held = reply == Reply::Hold || !delay.is_zero();
        self.recorder.record(Event::CallStarted { call, process, content, held });
        let mut ending = Ending { recorder: &self.recorder, call, answer: Answer::Abandoned };
        if reply == Reply::Hold {
            let mut released = self.released.subscribe();
            let release = tokio::time::timeout(LONGEST_HOLD, released.wait_for(|released| released.contains_key(name)));
            reply = release.await.ok().and_then(Result::ok).map_or(Reply::Ok, |released| released[name]);
        } else if held {
            tokio::time::sleep(delay).await;
        }
        ending.answer = match reply {
            Reply::Ok | Reply::Hold => Answer::Ok,
            Reply::Retryable | Reply::Reset => Answer::Retryable,
            Reply::Permanent => Answer::Permanent,
        };
        if ending.answer == Answer::Ok {
            self.book().succeeded.insert(name.to_owned());
        }
        Some(reply)
    }

    fn book(&self) -> MutexGuard<'_, Book> {
        lock(&self.book)
    }
}

impl Book {
    fn look_up(
        &mut self,
        process: ProcessId,
        content: &Content,
    ) -> Option<(u64, Option<Arc<Publish>>, Reply, Duration)> {
        let (group, attempts) = self.callers.get(&process)?.clone();
        self.calls += 1;
        let id = content.id.filter(|id| self.scripts.contains_key(id)).or(self.by_body.get(&content.body).copied());
        let Some((id, publish)) = id.and_then(|id| Some((id, self.scripts.get(&id)?.clone()))) else {
            return Some((self.calls, None, Reply::Permanent, Duration::ZERO));
        };
        let earlier = self.earlier_calls.entry((group, id)).or_default();
        let entry = publish.calls.entry(*earlier, attempts);
        *earlier += 1;
        let premature =
            entry.reply == Reply::Ok && publish.after.as_ref().is_some_and(|name| !self.succeeded.contains(name));
        Some((self.calls, Some(publish), if premature { Reply::Permanent } else { entry.reply }, entry.delay))
    }
}
