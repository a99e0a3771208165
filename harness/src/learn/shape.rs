//! Learns the requests that a service makes, and what it does to a message on the way.

use super::draft::{Draft, Fit};
use crate::{
    judge::{Facts, Message, judge},
    model::Clause,
    runner::{
        Sighting,
        survey::{self, GOOD},
    },
    subject::Subject,
};

const MOST_STUBS: usize = 20;

pub(super) fn learn(fit: &mut Fit, sighting: &Sighting, facts: &Facts, subject: &Subject) {
    let is_fed = facts.messages.iter().any(|message| !message.deliveries.is_empty());
    let is_lookup = |route: &str| route.starts_with("GET ") || route.starts_with("HEAD ");
    for (request, _, id) in sighting.unrouted() {
        let route =
            id.map_or(request.to_owned(), |id| survey::as_route(request, &subject.deployment.message.id_text(id)));
        let may_be_call = id.is_some() || is_fed && !is_lookup(&route);
        match &fit.route {
            Some(known) if *known == route => {}
            None if may_be_call => fit.route = Some(route),
            // It read something first.
            Some(known) if may_be_call && is_lookup(known) && !is_lookup(&route) => {
                fit.stubs.extend(fit.route.replace(route))
            }
            _ if fit.stubs.len() < MOST_STUBS => _ = fit.stubs.insert(route),
            _ => {}
        }
    }
    fit.batch |= facts.attempts().any(|(_, attempt)| attempt.batch.is_some());
    let is_wrapped = |message: &Message| {
        message.letters.iter().any(|letter| letter.content.body != message.publication.content.body)
    };
    fit.envelope |= facts.messages.iter().any(is_wrapped);
}

/// The policy clauses that the way in which it is built rules out.
pub(super) fn waive(draft: &mut Draft, sighting: &Sighting, facts: &Facts) {
    let outcome = judge(&sighting.setup, &sighting.records);
    for (clause, why) in [
        (Clause::Intact, "it builds its own request, and does not pass the message's bytes on."),
        (
            Clause::Context,
            "it did not pass tenant-id, user-id and traceparent on. If it has other names for them, write `headers` under [message].",
        ),
        (
            Clause::PermanentOnce,
            "it called again after the permanent answer. If another answer is permanent to it, write that under [handler].",
        ),
    ] {
        draft.waivers.extend(outcome.violates(clause).then(|| (clause, why.to_owned())));
    }
    if !draft.fit.retry.is_empty() {
        draft.waivers.insert(Clause::PerKey, "later messages overtake one that waits in a retry topic.".to_owned());
    }
    draft.supervised |=
        facts.processes.values().any(|process| process.quit().is_some_and(|at| facts.is_faulted(process.started, at)));
    let good = facts.messages.iter().filter(|message| {
        message.publication.name == GOOD && message.letters.is_empty() && message.forwards.is_empty()
    });
    for output in good.flat_map(|message| sighting.destinations_of(message.publication.message)) {
        draft.doubts.insert(format!("what it should write to {output}. Ackid does not judge that."));
    }
}
