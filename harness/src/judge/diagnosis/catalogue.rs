//! Tries the causes on a breach, in order.

use super::{
    case::{Case, Cause},
    connections, content, early, effects, flow, repeats, retries, skipped, stalls, unsettled, writes,
};
use crate::{
    judge::{clauses::Breach, facts::Facts},
    model::{Clause, Diagnosis, Wire},
};

/// Where two patterns fit one history, the earlier is the narrower.
pub(crate) fn causes() -> impl Iterator<Item = &'static Cause> {
    [
        early::CAUSES,
        writes::CAUSES,
        unsettled::CAUSES,
        skipped::CAUSES,
        retries::CAUSES,
        connections::CAUSES,
        stalls::CAUSES,
        repeats::CAUSES,
        effects::CAUSES,
        content::CAUSES,
        flow::CAUSES,
    ]
    .into_iter()
    .flatten()
}

/// The cause's title, its remedy, and why it fits.
pub(in crate::judge) fn diagnose(
    clause: Clause,
    breach: &Breach,
    facts: &Facts,
) -> Option<(String, String, Diagnosis)> {
    let case = Case { facts, clause, at: breach.at, message: breach.message_in(facts) };
    let mut candidates = causes().filter(|cause| cause.clauses.contains(&clause));
    let (cause, because) = candidates.find_map(|cause| Some((cause, (cause.pattern)(&case)?)))?;
    let own_words = case.wires().find_map(|(_, _, wire)| match wire {
        Wire::Client { library } => Some(format!(" In {library}: {}.", library.words_for(cause.setting?)?)),
        _ => None,
    });
    let remedy = format!("{}{}", cause.remedy, own_words.unwrap_or_default());
    Some((cause.title.to_owned(), remedy, Diagnosis { id: cause.id.to_owned(), because }))
}
