//! The consumer under test, as its file describes it.

mod definition;
mod downstream;
mod env;
mod file;
mod invocation;
mod message;
mod names;
mod pattern;
mod program;
mod reach;
mod template;
#[cfg(test)]
mod tests;
mod tls;
mod variables;

pub(crate) use definition::Deployment;
pub use definition::{Subject, SubjectError};
pub(crate) use downstream::Canned;
pub use file::subject_schema;
pub(crate) use invocation::Controls;
pub(crate) use message::MessageShape;
pub(crate) use names::FixedNames;
pub(crate) use pattern::Pattern;
pub(crate) use reach::Reach;
pub(crate) use tls::Tls;
