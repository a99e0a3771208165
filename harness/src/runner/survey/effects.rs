//! Says why a subject leaves nothing in the table, the output or the store that its file names.

use super::sighting::{GOOD, Sighting};
use crate::{
    judge::Facts,
    model::{Downstream, Usage, Wire},
    subject::Subject,
};

/// For a subject that has had messages, and made no attempt on them.
pub(super) fn not_writing(sighting: &Sighting, facts: &Facts, subject: &Subject) -> Option<String> {
    let mut good = facts.messages.iter().filter(|message| message.publication.name == GOOD);
    good.clone().find(|message| !message.deliveries.is_empty())?;
    if let Some(error) = good.find_map(|message| message.collateral.first()?.error) {
        return Some(format!(
            "PostgreSQL refuses its rows: {error}\nCheck `schema` under [postgres], and give it messages that it can store, under [message]."
        ));
    }
    let (missing, variable) = match (facts.setup.claims.main(), &subject.deployment.downstreams.postgres) {
        (Downstream::Handler, _) => return None,
        (_, Some(own)) => {
            (format!("writes no row to {:?} with their id in {:?}", own.table, own.column), "ACKID_POSTGRES_URL")
        }
        (Downstream::Output, _) => ("writes no record with their id to its output".to_owned(), "ACKID_OUTPUT"),
        _ => ("sends the store nothing with their id in it".to_owned(), "ACKID_STORE_ADDRESS"),
    };
    other_output(sighting, facts).or_else(|| Some(format!(
        "it takes messages and {missing}.\nPass it ${{{variable}}} under [env], and give it messages that it accepts, under [message]. If it is only slow, raise timeouts.recovery."
    )))
}

/// For one that has made attempts.
pub(super) fn not_stored(facts: &Facts) -> Option<String> {
    let is_unlisted =
        facts.setup.claims.has(Downstream::Store) && facts.messages.iter().all(|one| one.succeeded.is_none());
    is_unlisted.then(|| {
        "it sends ids to the store, and `list` prints none of them.\nCheck `list` under [store], by hand too."
            .to_owned()
    })
}

pub(super) fn other_output(sighting: &Sighting, facts: &Facts) -> Option<String> {
    let given = sighting.names.output.as_ref().filter(|_| facts.messages.iter().all(|one| one.output.is_none()))?;
    let is_known = |name: &String| {
        name == given || sighting.names.dead_letter.as_ref() == Some(name) || facts.setup.inputs.find(name).is_some()
    };
    // A Kafka client writes nothing to a topic that is not there.
    let name = sighting.wires().find_map(|wire| match wire {
        Wire::Named { usage, name, message } if !is_known(name) => {
            (message.is_some() || *usage == Usage::Seeks && facts.rules.settles_prefix()).then_some(name)
        }
        _ => None,
    })?;
    Some(format!(
        "it writes to {name}, and was given {given}.\nWrite name = {name:?} under [output], or pass it ${{ACKID_OUTPUT}} under [env]."
    ))
}
