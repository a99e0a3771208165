//! The runner, fault injection and judge behind Ackid.

mod bench;
mod broker;
mod clause;
mod explanation;
mod explore;
mod fault;
mod history;
mod input;
mod judge;
mod outcome;
mod policy;
mod reaper;
mod report;
mod runner;
mod scenario;
mod schema;
mod session;
mod stack;
mod subject;
mod sync;
mod tap;
mod workbench;

pub use broker::Broker;
pub use outcome::Verdict;
pub use subject::{Subject, SubjectError};

/// Public only so that Ackid's own crates can call it. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::{
        bench::BenchOptions,
        explore::ExploreOptions,
        schema::{scenario_schema, subject_schema},
        session::{
            BuiltIn, SessionError,
            bench::bench,
            commands::{REFERENCE_ARGUMENT, RunOptions, check, compare, doctor, list, reference_subject, run},
            explain::explain,
            explore::explore,
            libtest::certify,
            selection::{Selection, Shard},
            shared::{Judgement, Session},
        },
        stack::{Backend, BareBroker, Nodes, UnknownBackend},
        workbench::{Detour, Reports, SampleHistory},
    };
}
