//! The `context.preserved` clause.

use super::breach::Findings;
use crate::{
    judge::facts::Facts,
    model::{Content, HeaderNames, trace_id},
};

pub(super) fn preserved(facts: &Facts, findings: &mut Findings) {
    // The headers of a request cannot speak for each message of a batch.
    for message in facts.messages.iter().filter(|_| !facts.setup.batches) {
        findings.exercised |= !message.attempts.is_empty();
        let published = &message.publication.content;
        let wrong = message.attempts.iter().filter(|attempt| attempt.content.headers != published.headers).find_map(
            |attempt| {
                let own = context(published, &facts.setup.headers);
                let differing = own
                    .into_iter()
                    .zip(context(attempt.content, &facts.setup.headers))
                    .find(|(own, carried)| own != carried);
                differing.map(|((name, own), (_, carried))| (attempt.started, name, own, carried))
            },
        );
        if let Some((at, name, own, carried)) = wrong {
            let [own, carried] =
                [own, carried].map(|value| value.map_or("none".to_owned(), |value| format!("{value:?}")));
            findings.accuse(
                facts,
                message,
                at,
                "A call carries another context than its message's",
                &format!("was called with {name} {carried}, where its own is {own}."),
            );
        }
    }
}

fn context<'a>(content: &'a Content, names: &HeaderNames) -> [(&'static str, Option<&'a str>); 3] {
    [
        ("tenant", content.header(&names.tenant)),
        ("user", content.header(&names.user)),
        ("trace id", content.header(&names.trace).map(trace_id)),
    ]
}
