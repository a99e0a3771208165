//! The deadlines that passed with work still to do.

use crate::{
    judge::{
        facts::{Facts, Lapse},
        trace::Message,
    },
    model::{NEVER, Time},
};

impl Facts<'_> {
    /// The first deadline that passed in calm after this time.
    pub(crate) fn lapse_after(&self, time: Time) -> Option<Time> {
        self.lapses.iter().map(|lapse| lapse.deadline).find(|&deadline| deadline > time)
    }

    /// The deadline for the record of its row, once that has passed.
    pub(crate) fn record_deadline(&self, message: &Message) -> Option<Time> {
        self.lapse_after(message.succeeded?)
    }

    /// The first deadline that passed with work still to do on this message.
    pub(crate) fn overdue(&self, message: &Message) -> Option<Lapse> {
        self.lapses.iter().copied().find(|lapse| message.is_due_at(lapse.deadline))
    }

    /// The messages that were left unsettled for too long, in calm and with an instance running.
    pub(crate) fn missed_settlements(&self) -> Vec<(&Message<'_>, Lapse)> {
        let timeout = self.setup.timeouts.settle;
        let long_calms = self.calm.iter().filter(|calm| calm.from + timeout < calm.to && !self.is_deserted(calm.to));
        let long_calms: Vec<_> = long_calms.map(|calm| (calm, self.settle_allowance(calm.from))).collect();
        let missed = self.settleable().into_iter().filter_map(|(message, since)| {
            long_calms.iter().find_map(|(calm, allowance)| {
                let (from, until) = (calm.from.max(since), calm.to.min(message.settled.unwrap_or(NEVER)));
                let deadline = (from + *allowance < until).then(|| self.put_off(from + *allowance))?;
                (deadline < until).then_some((message, Lapse { from, deadline }))
            })
        });
        missed.collect()
    }

    /// Each message that must be settled, with the time from which nothing before it was unresolved.
    pub(crate) fn settleable(&self) -> Vec<(&Message<'_>, Time)> {
        let mut found = Vec::new();
        for partition in self.partitions() {
            let mut clear_since = Time::ZERO;
            for message in partition {
                let cleared = message.cleared().or(message.lost_to_crash.then_some(Time::ZERO)).unwrap_or(NEVER);
                clear_since = if self.rules.settles_prefix() { clear_since.max(cleared) } else { cleared };
                let left_to_broker = !self.rules.settles_prefix()
                    && message.used_up.filter(|_| !self.has_retry_topics()).or(message.stranded()).is_some();
                if clear_since < NEVER && message.resolved.is_some() && message.gone.is_none() && !left_to_broker {
                    found.push((message, clear_since));
                }
            }
        }
        found
    }
}
