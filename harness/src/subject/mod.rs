//! The consumer under test, as its file describes it.

mod definition;
mod downstreams;
mod env;
mod file;
mod habits;
mod handler;
mod invocation;
mod known;
mod login;
mod message;
mod mould;
mod names;
mod pattern;
mod program;
mod reach;
mod sample;
mod spelling;
mod template;
#[cfg(test)]
mod tests;
mod tls;
mod variables;

pub(crate) use definition::Deployment;
pub use definition::{Subject, SubjectError};
pub(crate) use downstreams::Output;
pub(crate) use downstreams::{Postgres, Store};
pub use file::subject_schema;
pub(crate) use file::{Waivers, parse as parse_subject};
pub(crate) use habits::Habits;
pub(crate) use handler::Canned;
pub(crate) use handler::Route;
pub(crate) use invocation::Controls;
pub(crate) use known::KnownFailing;
pub(crate) use message::LetterFormat;
pub(crate) use message::MessageShape;
pub(crate) use names::FixedNames;
pub(crate) use names::overlap;
pub(crate) use pattern::Pattern;
pub(crate) use reach::Reach;
pub(crate) use sample::IdKind;
pub(crate) use spelling::Spelling;
pub(crate) use tls::Tls;
