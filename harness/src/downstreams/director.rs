//! Says, from each message's script, how its attempts end and how long they take. Every downstream asks here.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use futures::FutureExt;
use tokio::sync::watch;

use super::book::{Book, Line};
use crate::{
    history::Recorder,
    model::{Digest, MessageId, ProcessId},
    rig::tap::{Gate, Wait},
    scenario::{Publish, Reply},
    sync::lock,
};

/// The contract promises subjects that no call is held for 60 s.
const LONGEST_HOLD: Duration = Duration::from_secs(55);

pub(crate) struct Director {
    pub(super) recorder: Recorder,
    book: Mutex<Book>,
    /// The names that were released, with the answer that their held calls get.
    released: watch::Sender<HashMap<String, Reply>>,
}

impl Director {
    pub(crate) fn new(recorder: Recorder) -> Self {
        Self { recorder, book: Mutex::default(), released: watch::Sender::default() }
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

    /// Every further call for what was published so far is ok at once.
    pub(crate) fn close_scripts(&self) {
        self.book()
            .scripts
            .values_mut()
            .for_each(|script| *script = Arc::new(Publish { name: script.name.clone(), ..Publish::default() }));
    }

    /// Decides the holds that are released, and says whether the lines must still wait.
    pub(super) fn must_wait(&self, lines: &mut [Line]) -> bool {
        let released = self.released.borrow();
        for line in lines.iter_mut().filter(|line| line.reply == Reply::Hold) {
            line.reply = released.get(&line.name).copied().unwrap_or(Reply::Hold);
        }
        lines.iter().any(|line| line.reply == Reply::Hold || !line.delay.is_zero())
    }

    pub(super) async fn wait(&self, lines: &mut [Line]) {
        if lines.iter().all(|line| line.reply != Reply::Hold) {
            return tokio::time::sleep(lines.iter().map(|line| line.delay).max().unwrap_or_default()).await;
        }
        let is_free = |names: &HashMap<_, _>| {
            lines.iter().all(|line| line.reply != Reply::Hold || names.contains_key(&line.name))
        };
        let _ = tokio::time::timeout(LONGEST_HOLD, self.released.subscribe().wait_for(is_free)).await;
        self.must_wait(lines);
    }

    pub(super) fn book(&self) -> MutexGuard<'_, Book> {
        lock(&self.book)
    }
}

impl Gate for Director {
    fn admit(self: Arc<Self>, process: ProcessId, messages: &[MessageId]) -> Option<Wait> {
        let ids: Vec<_> = messages.iter().copied().map(Some).collect();
        let mut lines = self.book().look_up(process, &ids, &[])?;
        let now = self.recorder.now();
        for (line, &message) in lines.iter_mut().zip(messages).filter(|(line, _)| !line.delay.is_zero()) {
            line.delay = self.book().due.entry((process, message)).or_insert(now + line.delay).saturating_sub(now);
        }
        self.must_wait(&mut lines).then(|| async move { self.wait(&mut lines).await }.boxed())
    }
}
