//! Says how a subject differs from its file, and which key to change.

use std::collections::HashSet;

use super::{
    effects::{not_stored, not_writing, other_output},
    sighting::{GOOD, REJECTED, Sighting, is_reading, is_taken_for_failed},
};
use crate::{
    brokers::Names,
    judge::Facts,
    model::{Broker, Event, Usage, Wire},
    rig::StackError,
    subject::{Subject, overlap},
};

const REQUESTS_SHOWN: usize = 5;

/// No scenario could test such a subject.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Misfit {
    #[error("the subject does not fit its file on {}: {cause}{evidence}", broker.title())]
    Subject { broker: Broker, cause: String, evidence: String },
    #[error(transparent)]
    Datastore(#[from] StackError),
}

pub(crate) fn check(sighting: &Sighting, subject: &Subject) -> Result<(), Misfit> {
    let facts = sighting.facts();
    let is_called = facts.attempts().any(|(message, _)| message.publication.name == GOOD);
    let cause = match (is_reading(&facts), is_called) {
        (false, _) => Some(other_source(sighting).unwrap_or_else(|| not_reading(sighting, &facts))),
        (true, false) => {
            Some(not_writing(sighting, &facts, subject).unwrap_or_else(|| not_calling(sighting, &facts, subject)))
        }
        (true, true) => other_group(sighting)
            .or_else(|| other_answer(&facts, subject))
            .or_else(|| not_stored(&facts))
            .or_else(|| other_output(sighting, &facts))
            .or_else(|| other_shape(sighting, &facts)),
    };
    let Some(cause) = cause else { return Ok(()) };
    let mut seen = HashSet::new();
    let refused = sighting.unrouted().filter(|(request, ..)| seen.insert(*request)).take(REQUESTS_SHOWN);
    let refused: String =
        refused.map(|(request, status, _)| format!("\nAckid answered {status} to {request}")).collect();
    let evidence = format!("{refused}{}\nIts whole log is in {}", sighting.last_output, sighting.folder.display());
    Err(Misfit::Subject { broker: sighting.setup.broker, cause, evidence })
}

/// What to write for names that are fixed, or to pass for those that are not.
fn remedy(key: &str, names: &[&str], variable: &str) -> String {
    let value = if let [one] = names { format!("{one:?}") } else { format!("{names:?}") };
    format!("Write {key} = {value} under [names], or pass it ${{{variable}}} under [env].")
}

fn other_source(sighting: &Sighting) -> Option<String> {
    let Names { inputs, feeds, dead_letter, output, .. } = &sighting.names;
    let foreign = |usage| {
        let mut names = sighting.names_used(usage);
        names.retain(|name| {
            inputs.find(name).is_none() && ![dead_letter, output].iter().any(|own| own.as_deref() == Some(name))
        });
        Some(names).filter(|names| !names.is_empty())
    };
    if let Some(names) = foreign(Usage::Reads).or_else(|| foreign(Usage::Seeks)) {
        let given = inputs.sources.join(", ");
        return Some(format!(
            "it asks for {}, and was given {given}.\n{}",
            names.join(", "),
            remedy("source", &names, "ACKID_SOURCE")
        ));
    }
    let wanted = sighting.names_used(Usage::Filters);
    let is_fed = wanted.iter().any(|filter| feeds.iter().any(|feed| overlap(filter, feed)));
    (!wanted.is_empty() && !is_fed).then(|| {
        format!(
            "it asks for {}, and messages go to {}.\nWrite subjects = {wanted:?} under [names].",
            wanted.join(", "),
            feeds.join(", ")
        )
    })
}

fn other_group(sighting: &Sighting) -> Option<String> {
    let (first, own) = (sighting.own_group()?, &sighting.setup.group);
    Some(format!("it consumes as {first}, and was given {own}.\n{}", remedy("group", &[first], "ACKID_GROUP")))
}

/// It began a login where none was expected, or had one rejected.
pub(crate) fn is_turned_away(sighting: &Sighting, facts: &Facts) -> bool {
    let is_unexpected = facts.rules.settles_prefix() && !facts.setup.tls && sighting.names.login.is_none();
    is_unexpected && sighting.wires().any(|wire| *wire == Wire::LoginStarted)
        || facts.processes.values().any(|process| process.rejected().is_some())
}

/// It asked for a durable, found none and made none.
pub(crate) fn misses_its_durable(sighting: &Sighting, facts: &Facts) -> bool {
    let is_described = sighting.wires().any(|wire| matches!(wire, Wire::Consumer { .. }));
    let only_asks = !sighting.names_used(Usage::Joins).is_empty() && sighting.names_used(Usage::Creates).is_empty();
    !facts.rules.settles_prefix() && !is_described && only_asks
}

fn not_reading(sighting: &Sighting, facts: &Facts) -> String {
    if is_turned_away(sighting, facts) {
        return "its login was turned away.\nState its method under [login], and pass it the login under [env]."
            .to_owned();
    }
    if let Some(reason) =
        sighting.wires().find_map(|wire| if let Wire::Garbage { reason } = wire { Some(reason) } else { None })
    {
        return format!("it does not speak as expected: {reason}.\nCheck `brokers` and `tls`.");
    }
    if misses_its_durable(sighting, facts) {
        let missing =
            "it looks for a durable that is not there.\nWrite precreated_durable = true above the first table.";
        return other_group(sighting).unwrap_or_else(|| missing.to_owned());
    }
    let exit = sighting
        .records
        .iter()
        .find_map(|record| if let Event::Exited { status, .. } = &record.event { Some(status) } else { None });
    let stubs = if sighting.unrouted().next().is_some() {
        "\nIf it needs other answers first, add `stubs` under [handler]."
    } else {
        ""
    };
    match exit {
        Some(status) => {
            format!("it exited ({status}) before it asked the broker for work.\nCheck `command` and [env].{stubs}")
        }
        None => format!(
            "it did not ask the broker for work within {}.\nCheck that it uses ACKID_SERVERS, or raise timeouts.startup.{stubs}",
            humantime::format_duration(facts.setup.timeouts.startup)
        ),
    }
}

fn not_calling(sighting: &Sighting, facts: &Facts, subject: &Subject) -> String {
    const SHAPE: &str =
        "Give it messages that it accepts: `body`, or `body_file` and `sample_id`, and `id` under [message].";
    let route = &subject.deployment.handler.route;
    let good = || facts.messages.iter().filter(|message| message.publication.name == GOOD);
    if let Some((request, _, id)) =
        sighting.unrouted().min_by_key(|(_, _, id)| id.is_none()).filter(|_| facts.strays.is_empty())
    {
        let own = id.map_or(request.to_owned(), |id| as_route(request, &subject.deployment.message.id_text(id)));
        return format!(
            "it sends {request}, where its file has {} {}.\nWrite route = {own:?} under [handler], or add that to `stubs` if it is only a lookup.",
            route.method,
            route.path()
        );
    }
    if !facts.strays.is_empty() {
        return format!("its calls do not hold the id of their message.\n{SHAPE}");
    }
    if good().all(|message| message.deliveries.is_empty()) {
        return other_source(sighting).unwrap_or_else(|| {
            "it asks for work, and gets none of the messages.\nCheck `source` and `subjects` under [names].".to_owned()
        });
    }
    let stubs = match subject.deployment.handler.stubs.is_empty() {
        true => "",
        false => " If it looks something up first, check the answers in `stubs`, which `init --from` takes as --stub.",
    };
    match good()
        .any(|message| message.settlement_sent.is_some() || !message.letters.is_empty() || !message.naks.is_empty())
    {
        true => format!(
            "it gives every message up without a call, as if it were malformed.\n{SHAPE} If it calls elsewhere, pass it ${{ACKID_HANDLER_BASE_URL}} under [env].{stubs}"
        ),
        false => format!(
            "it takes messages and makes no call.\nPass it ${{ACKID_HANDLER_BASE_URL}} under [env]. {SHAPE} If it is only slow, raise timeouts.recovery.{stubs}"
        ),
    }
}

/// With `*` for each segment of the path that holds the id.
pub(crate) fn as_route(request: &str, id: &str) -> String {
    request.split('/').map(|segment| if segment.contains(id) { "*" } else { segment }).collect::<Vec<_>>().join("/")
}

fn other_answer(facts: &Facts, subject: &Subject) -> Option<String> {
    let downstream = &subject.deployment.handler;
    let mut good = facts.messages.iter().filter(|message| message.publication.name == GOOD);
    let is_refused = good.clone().any(is_taken_for_failed)
        && good.all(|one| one.settlement_sent.is_none() || is_taken_for_failed(one));
    (is_refused && !downstream.has_usual_route()).then(|| {
format!("it takes the ok answer, {}, for a failure.\nWrite the status and body that it expects as `ok` under [handler].", downstream.ok.status.0.as_u16())
})
}

fn other_shape(sighting: &Sighting, facts: &Facts) -> Option<String> {
    if !facts.setup.batches
        && facts.setup.claims.is_empty()
        && facts.attempts().any(|(_, attempt)| attempt.batch.is_some())
    {
        return Some("it sends several messages in one request.\nWrite batch = true under [handler].".to_owned());
    }
    let rejected = facts.messages.iter().find(|message| {
        message.publication.name == REJECTED && message.letters.is_empty() && message.forwards.is_empty()
    })?;
    // A client writes nothing to a topic that is not there.
    let since = sighting.records.iter().filter(|record| rejected.permanent.is_some_and(|failed| record.at > failed));
    let mut names = since.filter_map(|record| match &record.event {
        Event::Wire { wire: Wire::Named { usage: Usage::Seeks, name, .. }, .. } if facts.rules.settles_prefix() => {
            Some(name)
        }
        Event::Wire { wire: Wire::Named { usage: Usage::Writes, name, message }, .. }
            if *message == Some(rejected.publication.message) =>
        {
            Some(name)
        }
        _ => None,
    });
    let (name, given) = (names.next()?, sighting.names.dead_letter.as_ref()?);
    Some(format!(
        "it writes a failed message to {name}, and was given {given}.\n{} A retry topic goes in `retry`.",
        remedy("dead_letter", &[name], "ACKID_DEAD_LETTER")
    ))
}
