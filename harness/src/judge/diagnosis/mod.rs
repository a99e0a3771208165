//! The catalogue of causes. Each is a pattern over a history, with what it means and what to change.
//!
//! A pattern asks for what sets its cause apart, so that a history which shows too little fits none.

mod case;
mod catalogue;
mod connections;
mod content;
mod early;
mod effects;
mod flow;
mod repeats;
mod retries;
mod skipped;
mod stalls;
mod unsettled;
mod writes;

pub(crate) use catalogue::causes;
pub(super) use catalogue::diagnose;
