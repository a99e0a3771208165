//! The narrower causes for which a message may go unhandled, whichever clause that breaks.

use std::collections::BTreeSet;

use super::breach::Breach;
use crate::{
    judge::{facts::Facts, trace::Message},
    model::{NEVER, Position},
};

impl Breach {
    pub(super) fn refine(&mut self, facts: &Facts, message: &Message) {
        let (cause, remedy) = if is_skipped_at_the_start(facts, message) {
            (
                "A group with no commit yet starts again at the end, and skips what came meanwhile",
                "Start from the earliest offset, or commit the position as soon as a partition is assigned.",
            )
        } else if message.collateral.last().is_some_and(|one| one.error.is_some()) && message.attempts.is_empty() {
            (
                "A transaction that failed is taken for committed",
                "Check the result of COMMIT too, and try the message again if it failed.",
            )
        } else if !message.collateral.is_empty() && message.attempts.is_empty() {
            (
                "A good message is given up with its batch",
                "When a batch fails, split it, and give up only on a message that fails alone.",
            )
        } else if let Some(feed) = stuck_feed(facts, message) {
            self.text += &format!(" Nothing more from {feed} was handled, while other sources went on.");
            (
                "One source is stuck while the others are read",
                "Subscribe to every source, also after an error, and let none wait for another.",
            )
        } else {
            return;
        };
        self.cause = cause;
        self.mend_by(remedy);
    }
}

/// The first fetch after an assignment began beyond it, with no commit to go by.
pub(super) fn is_skipped_at_the_start(facts: &Facts, message: &Message) -> bool {
    let Position { partition, offset } = message.position;
    let commits = facts.settlements.iter().filter(|commit| commit.position.partition == partition);
    let first_commit = commits.filter_map(|commit| commit.confirmed).min().unwrap_or(NEVER);
    facts.processes.iter().any(|(id, process)| {
        let firsts = process.assignments.iter().filter_map(|(assigned, _)| {
            process.fetches.iter().find(|(at, from)| at > assigned && from.partition == partition)
        });
        firsts
            .filter(|(at, from)| from.offset > offset && *at < first_commit)
            .any(|(at, _)| !message.deliveries.iter().any(|delivery| delivery.process == *id && delivery.at < *at))
    })
}

fn stuck_feed<'h>(facts: &Facts, message: &Message<'h>) -> Option<&'h str> {
    let feed = message.publication.feed.as_deref().filter(|_| message.settlement_sent.is_none())?;
    let until = facts.overdue(message)?.deadline;
    let handled = facts
        .messages
        .iter()
        .filter(|later| later.resolved.is_some_and(|at| (message.published..until.max(facts.gave_up)).contains(&at)));
    let handled = handled
        .filter(|other| other.publication.feed != message.publication.feed || other.published > message.published);
    let feeds: BTreeSet<_> = handled.filter_map(|later| later.publication.feed.as_deref()).collect();
    (!feeds.is_empty() && !feeds.contains(feed)).then_some(feed)
}
