//! Reads what the subject has left in its table, its output or its store.

use std::collections::BTreeSet;

use super::{halt::Halt, journal::Journal, venue::Venue};
use crate::model::{Downstream, Event, MessageId, NEVER};

/// Lists a store while a write to it has yet to show, and frees what a frozen instance keeps others from.
pub(super) async fn mind_datastore(venue: &Venue<'_>, journal: &mut Journal<'_>) -> Result<(), Halt> {
    let Some(datastore) = &venue.datastore else { return Ok(()) };
    let (mut frozen, mut unlisted) = (Vec::new(), BTreeSet::new());
    journal.look(|groups| {
        for facts in groups {
            let processes = facts.processes.iter().filter(|(_, own)| own.pauses().any(|pause| pause.to == NEVER));
            frozen.extend(processes.map(|(id, _)| *id));
            let tried = facts.messages.iter().filter(|one| one.succeeded.is_none() && !one.attempts.is_empty());
            unlisted.extend(tried.map(|message| message.publication.message));
        }
    });
    if !frozen.is_empty() {
        datastore.unblock(&frozen).await;
    }
    if venue.setup.claims.has(Downstream::Store) && !unlisted.is_empty() {
        let mut messages = datastore.read_back(&venue.catalogue).await?;
        messages.retain(|message| unlisted.remove(message));
        if !messages.is_empty() {
            venue.recorder.record(Event::Listed { messages });
        }
    }
    Ok(())
}

pub(super) async fn read_effects(venue: &Venue<'_>) -> Result<(), Halt> {
    for claim in &venue.setup.claims.0 {
        let since_us = venue.recorder.now().as_micros() as u64;
        let messages: Vec<MessageId> = match venue.datastore.as_ref().filter(|_| claim.downstream.is_tapped()) {
            Some(datastore) => datastore.read_back(&venue.catalogue).await?,
            None => venue.booking.outputs(&venue.catalogue).await?,
        };
        venue.recorder.record(Event::Effects { downstream: claim.downstream, messages, since_us });
    }
    Ok(())
}
