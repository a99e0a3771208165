//! Everything known about one message.

use super::{NEVER, Span, Time};
use crate::history::{Answer, Content, Position, ProcessId, Publication};

pub(crate) struct Message<'h> {
    pub(crate) publication: &'h Publication,
    pub(crate) published: Time,
    pub(crate) position: Position,
    /// From this time on nothing is asked for it: it was aborted, or deleted from the source.
    pub(crate) gone: Option<Time>,
    pub(crate) deliveries: Vec<Delivery>,
    pub(crate) calls: Vec<Call<'h>>,
    pub(crate) letters: Vec<Letter>,
    /// Its copies in the destination at the end.
    pub(crate) read_back: Vec<&'h Content>,
    pub(crate) naks: Vec<Time>,
    pub(crate) in_progress: Vec<Time>,
    /// The first settlement that covers it, and who sent it.
    pub(crate) settlement_sent: Option<(Time, ProcessId)>,
    /// When a settlement took effect, as far as can be told.
    pub(crate) settled: Option<Time>,
    /// When the broker itself showed it settled.
    pub(crate) shown_settled: Option<Time>,
    /// In order of time.
    pub(crate) disturbances: Vec<Time>,
    pub(crate) succeeded: Option<Time>,
    pub(crate) permanent: Option<Time>,
    pub(crate) used_up: Option<Time>,
    pub(crate) resolved: Option<Time>,
    pub(crate) stranded: Option<Time>,
    /// Loose mode committed it, and the process was stopped before resolving it.
    pub(crate) lost_to_crash: bool,
    pub(crate) is_owed_when_used_up: bool,
    /// The times in which an earlier message of its partition was owed.
    pub(crate) blocked: Vec<Span>,
}

#[derive(Clone, Copy)]
pub(crate) struct Delivery {
    pub(crate) at: Time,
    pub(crate) process: ProcessId,
    pub(crate) count: u32,
    pub(crate) requested: Time,
}

#[derive(Clone, Copy)]
pub(crate) struct Call<'h> {
    pub(crate) process: ProcessId,
    pub(crate) content: &'h Content,
    pub(crate) started: Time,
    /// `NEVER` while it is in flight.
    pub(crate) ended: Time,
    pub(crate) answer: Option<Answer>,
}

impl Call<'_> {
    pub(crate) fn is(&self, answer: Answer) -> bool {
        self.answer == Some(answer)
    }

    pub(crate) fn may_be_retried(&self) -> bool {
        self.is(Answer::Retryable) || self.is(Answer::Abandoned)
    }
}

/// One write to the dead-letter destination.
#[derive(Clone, Copy)]
pub(crate) struct Letter {
    pub(crate) sent: Time,
    /// When the broker's confirmation reached the tap.
    pub(crate) stored: Option<Time>,
    /// When that confirmation went on to the subject.
    pub(crate) confirmed: Option<Time>,
    /// When it was refused, or a fault hit it.
    pub(crate) faulted: Option<Time>,
}

impl<'h> Message<'h> {
    pub(super) fn new(publication: &'h Publication, published: Time, position: Position) -> Self {
        Self {
            publication,
            published,
            position,
            gone: publication.aborted.then_some(Time::ZERO),
            // Most have one of each, and a vector's first growth is to four.
            deliveries: Vec::with_capacity(1),
            calls: Vec::with_capacity(1),
            letters: Vec::new(),
            read_back: Vec::new(),
            naks: Vec::new(),
            in_progress: Vec::new(),
            settlement_sent: None,
            settled: None,
            shown_settled: None,
            disturbances: Vec::new(),
            succeeded: None,
            permanent: None,
            used_up: None,
            resolved: None,
            stranded: None,
            lost_to_crash: false,
            is_owed_when_used_up: false,
            blocked: Vec::new(),
        }
    }

    pub(crate) fn disturbances_by(&self, time: Time) -> usize {
        self.disturbances.partition_point(|&disturbance| disturbance <= time)
    }

    pub(crate) fn is_undisturbed_at(&self, time: Time) -> bool {
        self.disturbances_by(time) == 0
    }

    pub(crate) fn deliveries_by(&self, time: Time) -> usize {
        self.deliveries.partition_point(|delivery| delivery.at <= time)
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
        let again = self.calls.last().filter(|call| self.used_up.is_some_and(|used_up| used_up < call.started));
        again.is_some_and(|call| self.deliveries_by(call.started) > 1)
    }

    /// When it stopped standing in the way of a settlement.
    pub(crate) fn cleared(&self) -> Option<Time> {
        [self.resolved, self.gone, self.stranded].into_iter().flatten().min()
    }

    /// Whether the subject still had work to do on it at this time.
    pub(crate) fn is_due_at(&self, time: Time) -> bool {
        let excused = self.owed().iter().chain(&self.blocked).any(|span| span.contains(time));
        self.published <= time && self.cleared().is_none_or(|cleared| cleared > time) && !excused && !self.lost_to_crash
    }

    /// It was stranded without an ok call, and no dead letter of it was seen to be stored.
    pub(crate) fn awaits_rescue(&self) -> bool {
        self.stranded.is_some() && self.resolved.is_none() && self.letters.iter().all(|letter| letter.stored.is_none())
    }

    /// The last time that NATS restarted its AckWait, as seen on the wire.
    pub(crate) fn lease_renewed(&self) -> Option<Time> {
        self.deliveries.last().map(|last| last.at).max(self.in_progress.last().copied())
    }
}
