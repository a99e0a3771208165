//! What a run found, and the forms in which it is told.

mod account;
mod again;
mod changes;
mod clauses;
mod closing;
mod entry;
mod findings;
pub(crate) mod html;
mod junit;
mod markdown;
mod origin;
mod scoreboard;
mod summary;
mod terminal;
#[cfg(test)]
mod tests;
mod violation;
mod words;

pub(crate) use account::Wording;
pub(crate) use again::Again;
pub(crate) use entry::{Entry, Standing};
pub(crate) use origin::{Chosen, Origin};
pub(crate) use scoreboard::Scoreboard;
pub(crate) use summary::{Conclusion, Conditions, REPORT_FORMAT, Report, SuiteShare, Terms};
pub(crate) use terminal::{Terminal, complain};
pub(crate) use words::{counted, escape};
