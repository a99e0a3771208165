//! Finds the messages of a batch, however large it is.

use std::io;

use super::handler::Handler;
use crate::{history::Recorder, messages::Held, model::Event};

/// Searching more than this in place would hold up the other scenarios.
const LARGE: usize = 2 << 20;

pub(super) async fn held_in(handler: &Handler, body: Vec<u8>) -> io::Result<Vec<Held>> {
    if body.len() < LARGE {
        return Ok(handler.catalogue.held_in(&body));
    }
    let mut search = Search(handler.tally.is_none().then_some(&handler.director.recorder));
    let catalogue = handler.catalogue.clone();
    let held = tokio::task::spawn_blocking(move || catalogue.held_in(&body)).await?;
    search.0 = None;
    Ok(held)
}

/// Dropped unfinished when the subject hangs up. Its call is then missing from the history, by Ackid's fault.
struct Search<'a>(Option<&'a Recorder>);

impl Drop for Search<'_> {
    fn drop(&mut self) {
        if let Some(recorder) = self.0 {
            let reason = "the subject gave a large batch up before Ackid had read it; use a release build of Ackid, or fewer --jobs";
            recorder.record(Event::Voided { reason: reason.to_owned(), trusted: recorder.now() });
        }
    }
}
