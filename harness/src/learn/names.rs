//! Learns the names that a service has built in, and its way in.

use super::draft::Fit;
use crate::{
    judge::Facts,
    model::Usage,
    runner::{
        Sighting,
        survey::{self, FAILING, REJECTED},
    },
    subject::overlap,
};

const MECHANISMS: [&str; 3] = ["scram-sha-512", "plain", "scram-sha-256"];

pub(super) fn learn(fit: &mut Fit, sighting: &Sighting, facts: &Facts) {
    let is_log = facts.rules.settles_prefix();
    if is_log && survey::is_turned_away(sighting, facts) {
        let next = MECHANISMS.iter().position(|tried| Some(*tried) == fit.mechanism).map_or(0, |tried| tried + 1);
        fit.mechanism = MECHANISMS.get(next).copied().or(fit.mechanism);
    }
    let given = &sighting.names;
    let foreign = |usage| {
        let names = sighting.names_used(usage).into_iter().map(str::to_owned);
        names
            .filter(|name| given.inputs.find(name).is_none() && given.dead_letter.as_ref() != Some(name))
            .collect::<Vec<_>>()
    };
    let (mut new, is_called) = (foreign(Usage::Reads), facts.attempts().next().is_some());
    let is_fed = facts.messages.iter().any(|message| !message.deliveries.is_empty());
    // A NATS client also looks up streams that it only writes to.
    if is_log || sighting.names_used(Usage::Reads).is_empty() {
        let sought = foreign(Usage::Seeks).into_iter().filter(|name| !new.contains(name)).collect::<Vec<_>>();
        new.splice(..0, sought);
    }
    fit.group = sighting.own_group().map(str::to_owned).or(fit.group.take());
    fit.precreated_durable |=
        new.is_empty() && sighting.own_group().is_none() && survey::misses_its_durable(sighting, facts);
    let mut filters = sighting.names_used(Usage::Filters);
    filters.retain(|filter| given.inputs.find(filter).is_none());
    if filters.iter().any(|filter| !given.feeds.iter().any(|feed| overlap(filter, feed))) {
        fit.subjects = filters.into_iter().map(str::to_owned).collect();
    }
    match new.split_last() {
        None if is_called => follow_failures(fit, sighting, facts),
        None => {}
        // It is fed already, so it wants to write there. The next survey shows in which order.
        Some((last, others)) if is_fed && is_log => {
            fit.retry.extend(fit.dead_letter.replace(last.clone()).into_iter().chain(others.iter().cloned()));
        }
        Some(_) => fit.sources.extend(new),
    }
}

/// A topic that the service writes failed messages to is no source, though it may read it.
fn follow_failures(fit: &mut Fit, sighting: &Sighting, facts: &Facts) {
    let failing = facts.messages.iter().filter(|message| message.publication.name == FAILING);
    let ways = failing.map(|message| sighting.destinations_of(message.publication.message));
    let Some(way) = ways.max_by_key(Vec::len).filter(|way| !way.is_empty()) else { return };
    let read = sighting.names_used(Usage::Reads);
    fit.sources.retain(|source| !way.contains(&source.as_str()));
    // Some services ask for their dead-letter topic as they start.
    if fit.sources.iter().any(|source| read.contains(&source.as_str())) {
        fit.sources.retain(|source| read.contains(&source.as_str()));
    }
    let mut way: Vec<_> = way.into_iter().map(str::to_owned).collect();
    let rejected = facts.messages.iter().find(|message| message.publication.name == REJECTED);
    let end = rejected.and_then(|message| sighting.destinations_of(message.publication.message).pop());
    // On NATS the way breaks off at the first subject that no stream captures yet.
    let is_read = |subject: &str| sighting.names_used(Usage::Filters).iter().any(|filter| overlap(filter, subject));
    let is_whole = facts.rules.settles_prefix()
        || way.last().is_some_and(|last| {
            end.is_none_or(|end| end == last) && !is_read(last) || Some(last) == sighting.names.dead_letter.as_ref()
        });
    let last = if is_whole { way.pop() } else { end.filter(|end| !is_read(end)).map(str::to_owned) };
    if last.is_some() && last != sighting.names.dead_letter {
        fit.dead_letter = last;
    }
    fit.subjects.retain(|subject| !way.contains(subject));
    fit.retry = way;
}
