//! One request, or one statement, for many messages.

use base64::{Engine, prelude::BASE64_STANDARD};

use super::{
    Flaw, Message, Service,
    handler::{self, Answer},
    has, is, postgres, settings,
};

pub(super) const MAX_MESSAGES: usize = 10;
const MAX_BYTES: usize = 1 << 20;

/// What is left to do for the messages of a batch.
#[derive(PartialEq)]
pub(super) enum Remains {
    Settle,
    DeadLetterAndSettle,
    /// Nothing tells which of them failed, so each needs calls of its own.
    HandleSingly,
}

pub(super) async fn call(messages: &[&Message]) -> Remains {
    let bodies: Vec<_> = messages.iter().map(|message| message.body.as_deref().unwrap_or_default()).collect();
    // A message without a body is known only by its headers, which a shared request does not carry.
    let is_nameless = bodies.iter().any(|body| body.is_empty());
    if bodies.len() == 1 || is_nameless || bodies.iter().map(|body| body.len()).sum::<usize>() > MAX_BYTES {
        return Remains::HandleSingly;
    }
    let answer = if is(Service::RowBatches) {
        postgres::batches::call(messages).await
    } else {
        handler::send(handler::request().body(encode(&bodies))).await
    };
    match answer {
        Answer::Ok => Remains::Settle,
        Answer::Permanent if has(Flaw::DropsWholeBatch) => Remains::Settle,
        Answer::Permanent if has(Flaw::LettersWholeBatch) => Remains::DeadLetterAndSettle,
        _ => Remains::HandleSingly,
    }
}

/// Lines on one broker and a JSON array of base64 on the other, so that the tests meet both.
pub(super) fn encode(bodies: &[&[u8]]) -> Vec<u8> {
    if settings::is_kafka() {
        return bodies.iter().flat_map(|body| [body, b"\n".as_slice()]).flatten().copied().collect();
    }
    let encoded: serde_json::Value = bodies.iter().map(|body| BASE64_STANDARD.encode(body)).collect();
    encoded.to_string().into_bytes()
}
