//! Why a call or a dead letter does not carry what its message did.

use super::case::{Case, causes};
use crate::model::{Content, is_the_brokers_own};

causes! {
    "body-rewritten" on [Intact] by body:
        "The body is decoded and encoded again on its way to the handler",
        "Pass the bytes on as they came. If the request has a body of its own, list delivery.intact under `unsupported`.";
    "letter-body-changed" on [LetterIntact] by letter_body:
        "A dead letter does not hold the whole of its message's bytes",
        "Copy the bytes as they came, not a decoded or shortened form. An envelope needs Base64 for what is not text.";
    "letter-key-changed" on [LetterIntact] by letter_key:
        "A dead letter does not keep its message's key",
        "Copy the key, as bytes.";
    "letter-header-changed" on [LetterIntact] by letter_header:
        "A dead letter does not keep every header of its message",
        "Copy all headers, as a list of names and whole byte values. A map keeps only one value for each name.";
    "context-left-over" on [Context] by left_over:
        "A call carries the context of an earlier message",
        "Set tenant, user and trace from each message, and clear those that it lacks.";
    "context-lost-on-retry" on [Context] by lost_on_retry:
        "A retry loses its message's context",
        "Keep the context with the message, and pass it on with every attempt.";
    "context-not-passed" on [Context] by not_passed:
        "Calls carry no context",
        "Copy tenant, user and trace into each request, or list context.preserved under `unsupported`.";
}

fn body(case: &Case) -> Option<String> {
    let message = case.message?;
    let call = case.call()?;
    Some(format!("Its {} bytes became {}.", message.publication.content.body.size, call.content.body.size))
}

/// The message as it was published, and its dead letter.
fn letter<'h>(case: &Case<'_, 'h>) -> Option<(&'h Content, &'h Content)> {
    let message = case.message?;
    let letter = message.read_back.first().copied().or(message.letters.first().map(|letter| letter.content))?;
    Some((&message.publication.content, letter))
}

fn letter_body(case: &Case) -> Option<String> {
    let (original, letter) = letter(case).filter(|(original, letter)| original.body != letter.body)?;
    Some(format!(
        "The {} bytes of the dead letter do not give back the message's {}.",
        letter.body.size, original.body.size
    ))
}

fn letter_key(case: &Case) -> Option<String> {
    let (_, letter) = letter(case).filter(|(original, letter)| original.key != letter.key)?;
    Some(if letter.key.is_none() { "It has no key." } else { "Its key has other bytes." }.to_owned())
}

fn letter_header(case: &Case) -> Option<String> {
    let (original, letter) = letter(case)?;
    let values = |content: &Content, name: &str| {
        content
            .headers
            .iter()
            .filter(|(own, _)| own.eq_ignore_ascii_case(name))
            .map(|(_, value)| value.clone())
            .collect::<Vec<_>>()
    };
    let names = original.headers.iter().map(|(name, _)| name);
    names.filter(|name| !is_the_brokers_own(name) && **name != case.facts.setup.headers.trace).find_map(|name| {
        let (had, has) = (values(original, name), values(letter, name));
        match has.len() {
            0 => Some(format!("It has no header {name}.")),
            count if count < had.len() => Some(format!("It has {count} of the {} values of {name}.", had.len())),
            _ => had.iter().any(|value| !has.contains(value)).then(|| format!("Its header {name} has other bytes.")),
        }
    })
}

fn carried<'h>(case: &Case, content: &'h Content) -> [Option<&'h str>; 2] {
    let names = &case.facts.setup.headers;
    [content.header(&names.tenant), content.header(&names.user)]
}

fn left_over(case: &Case) -> Option<String> {
    let message = case.message?;
    let call = case.call()?;
    let pairs = carried(case, call.content).into_iter().zip(carried(case, &message.publication.content));
    let value = pairs.filter(|(sent, own)| sent != own).find_map(|(sent, _)| sent)?;
    let mut earlier =
        case.facts.attempts().filter(|(_, other)| other.process == call.process && other.started < case.at);
    let (owner, _) = earlier.find(|(other, _)| carried(case, &other.publication.content).contains(&Some(value)))?;
    Some(format!("{value:?} belongs to {}, which that instance had called before.", case.facts.label(owner)))
}

fn lost_on_retry(case: &Case) -> Option<String> {
    let message = case.message?;
    let index = message.attempts.iter().position(|attempt| attempt.started == case.at).filter(|&index| index > 0)?;
    (carried(case, message.attempts[index].content) == [None; 2])
        .then(|| format!("Call 1 carried it, and call {} did not.", index + 1))
}

fn not_passed(case: &Case) -> Option<String> {
    let mut calls = case.facts.attempts();
    calls
        .all(|(_, call)| carried(case, call.content) == [None; 2])
        .then(|| "No call had a tenant or a user.".to_owned())
}
