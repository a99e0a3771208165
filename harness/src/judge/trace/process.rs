//! One run of an instance's command.

use foldhash::{HashMap, HashSet};

use crate::model::{GroupProtocol, NEVER, Position, Signal, Span, Time, Wire};

#[derive(Default)]
pub(crate) struct Process<'h> {
    pub(crate) instance: &'h str,
    pub(crate) started: Time,
    /// Nothing listens at its first address.
    pub(crate) is_misdirected: bool,
    /// When it first asked the broker for work.
    pub(crate) ready: Option<Time>,
    pub(crate) signals: Vec<(Time, Signal)>,
    pub(crate) exited: Option<Time>,
    pub(crate) rejections: Vec<Rejection>,
    pub(crate) logins: Vec<Time>,
    /// With the node that each went to.
    pub(crate) connects: Vec<(Time, i32)>,
    pub(crate) fetches: Vec<(Time, Position)>,
    /// From each request to join or leave the group until the next assignment.
    pub(crate) joins: Vec<Span>,
    /// When it joined a further group, for retry topics.
    pub(crate) regroups: Vec<Time>,
    pub(crate) assignments: Vec<(Time, &'h [i32])>,
    pub(crate) contact: Contact,
    pub(crate) protocol: Option<GroupProtocol>,
    /// Each request's start and end, in the order of their starts.
    pub(crate) attempts: Vec<Span>,
}

pub(crate) struct Rejection {
    pub(crate) at: Time,
    /// It ended a connection that had been let in, and answered no login.
    pub(crate) is_eviction: bool,
}

impl Process<'_> {
    pub(crate) fn rejected(&self) -> Option<Time> {
        self.rejections.first().map(|rejection| rejection.at)
    }

    pub(crate) fn signalled(&self, wanted: Signal) -> Option<Time> {
        self.signals.iter().find(|(_, signal)| *signal == wanted).map(|(at, _)| *at)
    }

    /// When Ackid first told it to end, unless it had ended by then.
    pub(crate) fn dismissed(&self) -> Option<Time> {
        let told = [Signal::Kill, Signal::Terminate].into_iter().filter_map(|signal| self.signalled(signal)).min();
        told.filter(|&told| self.exited.is_none_or(|exited| told < exited))
    }

    /// When it exited without being told to, and without a rejected login.
    pub(crate) fn quit(&self) -> Option<Time> {
        self.exited.filter(|_| self.dismissed().is_none() && self.rejected().is_none())
    }

    /// The signal that had it frozen or stopping at this time.
    pub(crate) fn stopped_by(&self, at: Time) -> Option<(Time, Signal)> {
        let dismissal = self.signals.iter().find(|(told, _)| *told < at && self.dismissed() == Some(*told));
        let pause = self.pauses().find(|pause| pause.contains(at));
        dismissal.copied().or(pause.map(|pause| (pause.from, Signal::Pause)))
    }

    pub(crate) fn pauses(&self) -> impl Iterator<Item = Span> {
        let pauses = self.signals.iter().enumerate().filter(|(_, (_, signal))| *signal == Signal::Pause);
        pauses.map(|(index, &(from, _))| Span { from, to: self.signals.get(index + 1).map_or(NEVER, |next| next.0) })
    }
}

/// When a process had a working connection to the broker.
#[derive(Default)]
pub(crate) struct Contact {
    pub(crate) connected: Vec<Span>,
    /// When it had one on which it had asked for messages.
    pub(crate) listening: Vec<Span>,
    /// The broker may take a half-open connection of it for a member of a queue group, and push messages there.
    pub(crate) has_deaf_member: bool,
    is_in_queue_group: bool,
    /// Each working connection, and whether it listens.
    open: HashMap<u64, bool>,
    half_open: HashSet<u64>,
}

impl Contact {
    pub(super) fn see(&mut self, at: Time, connection: u64, wire: &Wire) {
        match wire {
            Wire::Disconnected { .. } => _ = self.open.remove(&connection),
            _ if self.half_open.contains(&connection) => return,
            Wire::Listening => _ = self.open.insert(connection, true),
            Wire::Connected { .. } => _ = self.open.insert(connection, false),
            Wire::Pushed { is_shared } => self.is_in_queue_group |= is_shared,
            _ => return,
        }
        self.update(at);
    }

    /// Nothing will cross its present connections any more.
    pub(super) fn sever(&mut self, at: Time) {
        self.has_deaf_member |= self.is_in_queue_group;
        self.half_open.extend(self.open.drain().map(|(connection, _)| connection));
        self.update(at);
    }

    fn update(&mut self, at: Time) {
        let listens = self.open.values().any(|&listens| listens);
        for (spans, holds) in [(&mut self.connected, !self.open.is_empty()), (&mut self.listening, listens)] {
            match spans.last_mut().filter(|last| last.to == NEVER) {
                Some(open) if !holds => open.to = at,
                None if holds => spans.push(Span { from: at, to: NEVER }),
                _ => {}
            }
        }
    }
}
