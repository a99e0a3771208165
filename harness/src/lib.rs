//! The runner, fault injection and judge behind Ackid.

mod bench;
mod brokers;
mod command;
mod downstreams;
mod explore;
mod help;
mod history;
mod input;
mod judge;
mod learn;
mod messages;
mod model;
mod report;
mod rig;
mod run;
mod runner;
mod scenario;
mod subject;
mod sync;
#[cfg(feature = "workbench")]
#[doc(hidden)]
pub mod workbench;

pub use model::{Broker, Verdict};
pub use subject::{Subject, SubjectError};

/// Public only so that Ackid's own crates can call it. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::{
        bench::{BenchOptions, bench},
        command::{BuiltIn, DEFAULT_PARENT, REFERENCE_ARGUMENT, Selection, SessionError, Shard, reference_subject},
        explore::{ExploreOptions, explore},
        help::{doctor, explain},
        learn::{LearnOptions, learn},
        model::Nodes,
        rig::{Backend, UnknownBackend},
        run::{CheckOptions, RunOptions, certify, check, compare, list, merge, run},
        scenario::scenario_schema,
        subject::subject_schema,
    };
}
