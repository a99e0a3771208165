//! Everything known about one message.

use std::ops::Range;

use super::work::{Attempt, Delivery, Forward, Letter};
use crate::{
    judge::cause::{Cause, Excuse},
    model::{Answer, Content, NEVER, Position, ProcessId, Publication, Span, Time},
};

pub(crate) struct Message<'h> {
    pub(crate) publication: &'h Publication,
    pub(crate) published: Time,
    pub(crate) position: Position,
    /// From this time on nothing is asked for it: it was aborted, is a twin, or was deleted from the source.
    pub(crate) gone: Option<Time>,
    /// An operator took the group's position away at this time. What follows for the message is not judged.
    pub(crate) closed: Option<Time>,
    /// When it was tried again after that.
    pub(crate) replays: Vec<Time>,
    pub(crate) deliveries: Vec<Delivery>,
    pub(crate) attempts: Vec<Attempt<'h>>,
    /// The attempts that failed over another message of their batch. They are not among `attempts`.
    pub(crate) collateral: Vec<Attempt<'h>>,
    pub(crate) forwards: Vec<Forward<'h>>,
    pub(crate) letters: Vec<Letter<'h>>,
    /// Its copies in the destination at the end.
    pub(crate) read_back: Vec<&'h Content>,
    /// When its first record in the output took effect.
    pub(crate) output: Option<Time>,
    /// When the store first showed it.
    pub(crate) listed: Option<Time>,
    pub(crate) has_twin: bool,
    pub(crate) twin_deliveries: Vec<Time>,
    pub(crate) naks: Vec<Time>,
    pub(crate) in_progress: Vec<Time>,
    /// The first settlement that covers it, and who sent it.
    pub(crate) settlement_sent: Option<(Time, ProcessId)>,
    /// When settlements took effect for it and its copies in retry topics, as far as can be told.
    pub(crate) settled: Option<Time>,
    /// When the broker itself showed it settled.
    pub(crate) shown_settled: Option<Time>,
    /// In order of time, as are the excuses.
    pub(crate) causes: Vec<Cause<'h>>,
    pub(crate) excuses: Vec<Excuse<'h>>,
    pub(crate) succeeded: Option<Time>,
    pub(crate) permanent: Option<Time>,
    pub(crate) used_up: Option<Time>,
    pub(crate) resolved: Option<Time>,
    /// What spent its last delivery, upon which the broker gave it up.
    pub(crate) stranding: Option<Cause<'h>>,
    /// Loose mode committed it, and the process was stopped before resolving it.
    pub(crate) lost_to_crash: bool,
    pub(crate) is_owed_when_used_up: bool,
    /// The times in which an earlier message of its partition was owed.
    pub(crate) blocked: Vec<Span>,
}

impl<'h> Message<'h> {
    pub(super) fn new(publication: &'h Publication, published: Time, position: Position) -> Self {
        Self {
            publication,
            published,
            position,
            gone: (publication.aborted || publication.twin_of.is_some()).then_some(Time::ZERO),
            closed: None,
            replays: Vec::new(),
            // Most have one of each, and a vector's first growth is to four.
            deliveries: Vec::with_capacity(1),
            attempts: Vec::with_capacity(1),
            collateral: Vec::new(),
            forwards: Vec::new(),
            letters: Vec::new(),
            read_back: Vec::new(),
            output: None,
            listed: None,
            has_twin: false,
            twin_deliveries: Vec::new(),
            naks: Vec::new(),
            in_progress: Vec::new(),
            settlement_sent: None,
            settled: None,
            shown_settled: None,
            causes: Vec::new(),
            excuses: Vec::new(),
            succeeded: None,
            permanent: None,
            used_up: None,
            resolved: None,
            stranding: None,
            lost_to_crash: false,
            is_owed_when_used_up: false,
            blocked: Vec::new(),
        }
    }

    /// No cause had reached it by this time. After one, its count of attempts may have begun anew.
    pub(crate) fn is_undisturbed_at(&self, time: Time) -> bool {
        self.causes.first().is_none_or(|cause| cause.at > time)
    }

    pub(crate) fn excuses_by(&self, time: Time) -> usize {
        self.excuses.partition_point(|excuse| excuse.at <= time)
    }

    pub(crate) fn stranded(&self) -> Option<Time> {
        self.stranding.map(|cause| cause.at)
    }

    /// When the destination first had it. A letter whose reply the tap never saw counts if it was read back.
    pub(crate) fn letter_stored(&self) -> Option<Time> {
        let unconfirmed = self.letters.last().filter(|_| !self.read_back.is_empty()).map(|letter| letter.sent);
        self.letters.iter().filter_map(|letter| letter.effect.committed()).min().or(unconfirmed)
    }

    /// When it could first be settled: an effect was committed, or the policy lets it go. No excuse moves this.
    pub(crate) fn may_be_settled(&self) -> Option<Time> {
        [self.succeeded, self.letter_stored(), self.resolved, self.gone].into_iter().flatten().min()
    }

    /// Each settlement that lets go of it or of a copy, with no later copy confirmed by then. The flag is set for a copy.
    pub(crate) fn last_settlements(&self) -> impl Iterator<Item = (Time, bool)> {
        let copies = self.forwards.iter().filter_map(|forward| Some((forward.settlement_sent?, forward.position)));
        let all = self.settlement_sent.map(|(sent, _)| (sent, None)).into_iter().chain(copies);
        let is_handed_on = |sent: Time, copy: Option<Position>| {
            let taken =
                self.deliveries.iter().find(|delivery| delivery.copy == copy).map_or(NEVER, |delivery| delivery.at);
            self.forwards
                .iter()
                .any(|later| later.write.sent > taken && later.write.confirmed.is_some_and(|at| at < sent))
        };
        all.filter(move |&(sent, copy)| !is_handed_on(sent, copy)).map(|(sent, copy)| (sent, copy.is_some()))
    }

    /// In its source, and in retry topics.
    pub(crate) fn positions(&self) -> impl Iterator<Item = Position> {
        [self.position].into_iter().chain(self.forwards.iter().filter_map(|forward| forward.position))
    }

    pub(crate) fn was_forwarded_within(&self, time: Range<Time>) -> bool {
        self.forwards.iter().any(|forward| time.contains(&forward.write.sent))
    }

    /// Sound ways to find the culprit differ in their calls and waits, so the policy does not set those.
    pub(crate) fn failed_in_a_batch(&self) -> bool {
        !self.collateral.is_empty() || self.attempts.iter().any(Attempt::is_shared_failure)
    }

    /// When nothing more was asked for it. A stranded message is still due an attempt or a dead letter.
    pub(crate) fn cleared(&self) -> Option<Time> {
        let left = self.stranded().and_then(|stranded| {
            let tried = self.attempts.first().map(|attempt| attempt.started);
            Some(tried.into_iter().chain(self.letter_stored()).min()?.max(stranded))
        });
        [self.resolved, self.gone, left].into_iter().flatten().min()
    }

    /// The broker gave it up, and the subject never tried it.
    pub(crate) fn is_dropped_untried(&self) -> bool {
        self.stranding.is_some() && self.cleared().is_none()
    }

    pub(crate) fn deliveries_by(&self, time: Time) -> usize {
        self.deliveries.partition_point(|delivery| delivery.at <= time)
    }

    /// Whether an attempt ended in a retryable failure in this time, which asks for another delivery.
    pub(crate) fn failed_within(&self, time: Range<Time>) -> bool {
        let earlier = &self.attempts[..self.attempts.partition_point(|attempt| attempt.started < time.end)];
        earlier.iter().rev().any(|attempt| attempt.is(Answer::Retryable) && time.contains(&attempt.ended))
    }

    /// When it became permanent or used up.
    pub(crate) fn failed(&self) -> Option<Time> {
        self.permanent.into_iter().chain(self.used_up).min()
    }

    pub(crate) fn owed(&self) -> Option<Span> {
        let to = self.resolved.into_iter().chain(self.gone).min().unwrap_or(NEVER);
        self.used_up.filter(|&from| self.is_owed_when_used_up && from < to).map(|from| Span { from, to })
    }

    /// It was fetched and called again after it had used up its attempts.
    pub(crate) fn is_redelivered(&self) -> bool {
        let again =
            self.attempts.last().filter(|attempt| self.used_up.is_some_and(|used_up| used_up < attempt.started));
        again.is_some_and(|attempt| self.deliveries_by(attempt.started) > 1)
    }

    /// Whether the subject still had work to do on it at this time.
    pub(crate) fn is_due_at(&self, time: Time) -> bool {
        let excused = self.owed().iter().chain(&self.blocked).any(|span| span.contains(time));
        self.published <= time && self.cleared().is_none_or(|cleared| cleared > time) && !excused && !self.lost_to_crash
    }

    /// It was stranded without an ok call, and no dead letter of it was seen to be stored.
    pub(crate) fn awaits_rescue(&self) -> bool {
        self.stranded().is_some() && self.resolved.is_none() && self.letter_stored().is_none()
    }

    /// It has its row, and no record yet.
    pub(crate) fn awaits_output(&self) -> bool {
        self.succeeded.is_some() && self.output.is_none()
    }

    /// The last time that its lease began anew, as seen on the wire.
    pub(crate) fn lease_renewed(&self) -> Option<Time> {
        self.deliveries.last().map(|last| last.at).max(self.in_progress.last().copied())
    }
}
