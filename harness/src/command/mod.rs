//! What the commands share: their input, their folder, their plan and their errors.

mod again;
mod error;
pub(crate) mod folder;
mod known;
mod last_failures;
mod names;
pub(crate) mod ownership;
mod plan;
pub(crate) mod saved;
mod scope;
mod selection;
mod shard;
mod signals;
mod subject;
pub(crate) mod suite;

pub(crate) use again::run_again;
pub use error::SessionError;
pub(crate) use error::{Problem, exit};
pub use folder::DEFAULT_PARENT;
pub(crate) use folder::RunFolder;
pub(crate) use known::{Known, mark as mark_known};
pub(crate) use names::{BROKER_LOGS, DRAFT, PLAN, REPORTS};
pub(crate) use ownership::{check_replaceable, check_writable, exists, has_keys, has_texts, is_record, records_in};
pub(crate) use plan::{Plan, Slot};
pub(crate) use scope::Scope;
pub use selection::Selection;
pub use shard::Shard;
pub(crate) use signals::Signals;
#[cfg(feature = "workbench")]
pub(crate) use subject::default_jobs;
pub use subject::{REFERENCE_ARGUMENT, reference_subject};
pub(crate) use subject::{jobs_for, read_subject};
pub use suite::BuiltIn;
