//! The services that write to PostgreSQL.

pub(super) mod batches;
pub(super) mod inbox;
pub(super) mod outbox;
mod pool;

use tokio_postgres::Error;

use super::{Flaw, handler::Answer, has};

fn answer(outcome: Result<(), Error>) -> Answer {
    let Err(error) = outcome else { return Answer::Ok };
    eprintln!("writing: {error:?}");
    match error.code().map(|state| &state.code()[..2]) {
        Some("23") if has(Flaw::RetriesDuplicate) => Answer::Retryable(None),
        Some("22" | "23") => Answer::Permanent,
        Some(_) if has(Flaw::EverySqlErrorPermanent) => Answer::Permanent,
        _ => Answer::Retryable(None),
    }
}
