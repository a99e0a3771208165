//! What the server's side of a connection shows of the subject's writes.

use postgres_protocol::message::backend::ErrorFields;
use tokio::sync::oneshot;
use tokio_postgres::fallible_iterator::FallibleIterator;

use crate::{messages::Catalogue, model::MessageId};

/// The SQLSTATE of what `triggers.sql` says.
const OWN_CODE: &str = "ACK1D";
const SHOWN_CHARS: usize = 300;

pub(super) enum Sign {
    /// The process id of the connection's backend.
    Backend(i32),
    /// A row is being written.
    Row(MessageId),
    /// A row is part of the commit that has begun.
    Kept(MessageId),
    Question(Question),
    Failure(String),
    /// The transaction may be over. The subject hears of that once the sender is dropped.
    Boundary(oneshot::Sender<()>),
}

/// The server waits for a verdict.
#[derive(Clone, Copy)]
pub(super) struct Question {
    pub(super) ticket: i32,
    pub(super) transaction: u64,
    /// Or else at the end of a statement.
    pub(super) at_commit: bool,
}

/// A notice or an error.
#[derive(Default)]
pub(super) struct Report {
    code: String,
    message: String,
    detail: String,
}

impl Report {
    pub(super) fn read(mut fields: ErrorFields) -> Self {
        let mut report = Self::default();
        while let Ok(Some(field)) = fields.next() {
            let text = String::from_utf8_lossy(field.value_bytes()).into_owned();
            match field.type_() {
                b'C' => report.code = text,
                b'M' => report.message = text,
                b'D' => report.detail = text,
                _ => {}
            }
        }
        report
    }

    pub(super) fn is_from_a_trigger(&self) -> bool {
        self.code == OWN_CODE
    }

    /// `None` for a row that holds no message's id.
    pub(super) fn as_trigger_sign(&self, catalogue: &Catalogue) -> Option<Sign> {
        match &*self.message {
            "row" => message_in(&self.detail, catalogue).map(Sign::Row),
            "kept" => message_in(&self.detail, catalogue).map(Sign::Kept),
            moment => {
                let (ticket, transaction) = self.detail.split_once(' ')?;
                let (ticket, transaction) = (ticket.parse().ok()?, transaction.parse().ok()?);
                Some(Sign::Question(Question { ticket, transaction, at_commit: moment == "commit" }))
            }
        }
    }

    pub(super) fn as_failure(&self) -> Sign {
        Sign::Failure(format!("{}: {}", self.code, self.message).chars().take(SHOWN_CHARS).collect())
    }
}

/// The value is a column's text, in which `bytea` is hexadecimal.
pub(super) fn message_in(value: &str, catalogue: &Catalogue) -> Option<MessageId> {
    let bytes = value.strip_prefix("\\x").and_then(|digits| hex::decode(digits).ok());
    catalogue.ids_in(bytes.as_deref().unwrap_or(value.as_bytes())).first().map(|(_, id)| *id)
}
