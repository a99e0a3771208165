//! Makes calls of one connection's writes: a transaction is a request, and it is ok once it has committed.

use std::{collections::HashSet, mem, sync::Arc, time::Duration};

use tokio::sync::mpsc::UnboundedReceiver;

use super::{
    control::{Control, Outcome, Verdict},
    sign::{Question, Sign},
};
use crate::{
    downstreams::{
        calls::{Calls, Remarks},
        director::Director,
    },
    model::{Action, Answer, Content, MessageId, Request},
    rig::tap::Link,
    scenario::Reply,
};

pub(super) struct Session {
    link: Arc<Link>,
    control: Arc<Control>,
    backend: Option<i32>,
    /// The advisory lock that holds the latest verdict.
    answer: Option<i32>,
    /// The rows of the statement that is running.
    rows: Vec<MessageId>,
    calls: Calls,
    transaction: Transaction,
}

#[derive(Default)]
struct Transaction {
    id: Option<u64>,
    kept: HashSet<MessageId>,
    /// When it was last let go on. It cannot have committed before.
    since: Duration,
    has_failed: bool,
    /// The failure that is about to come is one that a script asked for.
    expects_failure: bool,
    /// The latest of the others.
    error: Option<String>,
}

impl Session {
    pub(super) fn new(link: Arc<Link>, control: Arc<Control>, director: Arc<Director>) -> Self {
        let (calls, (backend, answer, rows, transaction)) = (Calls::new(director, link.process.id), Default::default());
        Self { link, control, backend, answer, rows, calls, transaction }
    }

    pub(super) async fn run(mut self, mut signs: UnboundedReceiver<Sign>) {
        let (link, mut interruption) = (self.link.clone(), None);
        loop {
            let next = async { if interruption.is_some() { interruption.take() } else { signs.recv().await } };
            let sign = tokio::select! { biased; sign = next => sign, () = link.ended() => None };
            match sign {
                None => break,
                Some(Sign::Question(question)) => interruption = self.consider(question, &mut signs).await,
                Some(Sign::Backend(backend)) => self.control.enter(*self.backend.insert(backend), link.process.id),
                Some(Sign::Row(message)) => self.rows.push(message),
                Some(Sign::Kept(message)) => _ = self.transaction.kept.insert(message),
                Some(Sign::Failure(error)) => self.fail(error),
                Some(Sign::Boundary(_recorded)) => self.conclude_if_over().await,
            }
        }
        self.end().await;
    }

    /// Returns what the server said instead of waiting, as when the subject cancels its statement.
    async fn consider(&mut self, question: Question, signs: &mut UnboundedReceiver<Sign>) -> Option<Sign> {
        if self.transaction.id != Some(question.transaction) {
            // A pipeline may begin one with no word that the last is over.
            self.conclude_if_over().await;
            self.transaction = Transaction { id: Some(question.transaction), ..Transaction::default() };
        }
        let link = self.link.clone();
        self.begin_calls();
        let verdict = tokio::select! {
            biased;
            () = link.ended() => {
                // It cannot commit without a verdict. After a crash its id may even be given to another.
                self.calls.end_all(&Remarks::default(), |_| Answer::Abandoned);
                return None;
            }
            verdict = self.decide(question.at_commit) => verdict,
            sign = signs.recv() => {
                self.calls.end_latest(Answer::Abandoned, &Remarks::default());
                return sign;
            }
        };
        match verdict.zip(self.backend) {
            Some((verdict, backend)) => {
                self.transaction.since = link.config().recorder.now();
                self.answer = Some(self.control.answer(backend, question.ticket, verdict, self.answer).await);
            }
            None => link.cut(),
        }
        None
    }

    /// A message that has several rows in one transaction has one call.
    fn begin_calls(&mut self) {
        let mut seen = HashSet::new();
        let fresh = self.rows.drain(..).filter(|&message| !self.calls.has(message) && seen.insert(message));
        let contents = fresh.map(Content::only_id).collect();
        self.calls.begin(contents);
    }

    /// `None` cuts the connection.
    async fn decide(&mut self, at_commit: bool) -> Option<Verdict> {
        let reply = self.calls.reply().await;
        if reply.answer() != Answer::Ok {
            self.calls.answer(reply, &Remarks::default());
            (self.transaction.has_failed, self.transaction.expects_failure) = (true, true);
            return (reply != Reply::Reset).then_some(if reply == Reply::Permanent {
                Verdict::Permanent
            } else {
                Verdict::Retryable
            });
        }
        let applies = |action| matches!(action, Action::Hold | Action::Drop | Action::Reset | Action::Refuse { .. });
        match (at_commit && !self.calls.is_empty()).then(|| self.link.claim(Request::Commit, applies)).flatten() {
            Some((_, Action::Refuse { .. })) => return Some(Verdict::Retryable),
            Some((id, Action::Hold)) => self.link.healed(id).await,
            Some(_) => return None,
            None => {}
        }
        Some(Verdict::GoOn)
    }

    fn fail(&mut self, error: String) {
        self.transaction.has_failed = true;
        if !mem::take(&mut self.transaction.expects_failure) {
            // The statement did not get as far as its question, as when a key is taken.
            self.begin_calls();
            self.calls.end_latest(Answer::Collateral, &Remarks { error: Some(error.clone()), ..Remarks::default() });
            self.transaction.error = Some(error);
        }
    }

    async fn conclude_if_over(&mut self) {
        if let Some(id) = self.transaction.id.filter(|_| !self.calls.is_empty()) {
            let outcome = self.control.outcome(id).await;
            self.conclude(outcome);
        }
    }

    async fn end(mut self) {
        let Some(backend) = self.backend else { return };
        self.control.leave(backend, self.answer).await;
        if let Some(id) = self.transaction.id.filter(|_| !self.calls.is_empty()) {
            let outcome = self.control.final_outcome(id).await;
            // Whatever the server said as it went, it is the subject that got no answer.
            self.transaction.has_failed &= outcome == Outcome::Committed || self.transaction.error.is_none();
            self.conclude(outcome);
        }
    }

    fn conclude(&mut self, outcome: Outcome) {
        if outcome == Outcome::Open {
            return;
        }
        let Transaction { kept, since, has_failed, error, .. } = mem::take(&mut self.transaction);
        self.calls.end_all(&Remarks { error, since: Some(since), status: None }, |message| match outcome {
            // With no failure, a row that was not kept gave way to one that is there already.
            Outcome::Committed if !has_failed || message.is_some_and(|message| kept.contains(&message)) => Answer::Ok,
            _ if has_failed => Answer::Collateral,
            _ => Answer::Abandoned,
        });
    }
}
