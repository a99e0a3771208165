//! The words that every other part speaks in. Nothing here imports from the rest of the harness.

mod broker;
mod clause;
mod consequence;
mod content;
mod downstream;
mod durability;
mod event;
mod expectation;
mod explanation;
mod fault;
mod footprint;
mod headers;
mod ids;
mod inputs;
mod library;
mod login;
mod microseconds;
mod nodes;
mod outcome;
mod policy;
mod publishing;
mod schema;
mod setup;
mod several;
mod situation;
mod time;
mod timeouts;
mod varint;
mod wire;

pub use broker::Broker;
pub(crate) use broker::Semantics;
pub(crate) use clause::{Clause, ClauseKind, UnknownClause};
pub(crate) use consequence::unexpected;
pub(crate) use content::ID_DIGITS;
pub(crate) use content::ID_PREFIX;
pub(crate) use content::ID_SEARCH_BYTES;
pub(crate) use content::LONG_ID_DIGITS;
pub(crate) use content::head_of;
pub(crate) use content::{BodySummary, Content, Digest, FIRST_LONG_ID, ID_HEADER, LONG_ID_PREFIX, MessageId};
pub(crate) use downstream::{Claim, Claims, Downstream};
pub(crate) use durability::{Kept, Weakness};
pub(crate) use event::{Event, GroupState, Record, Signal};
pub(crate) use expectation::{Answer, Count, Expectation};
pub(crate) use fault::{
    Action, BrokerFault, ConnectionFault, DownstreamFault, Fault, LinkFault, NodeAction, NodeFault, OperatorFault,
    Request, RequestFault, Role,
};
pub(crate) use footprint::{Footprint, Growth};
pub(crate) use headers::trace_id;
pub(crate) use headers::{HeaderNames, is_the_brokers_own};
pub(crate) use ids::{FaultId, Position, ProcessId};
pub(crate) use inputs::Inputs;
pub(crate) use library::{Library, Setting};
pub(crate) use login::Login;
pub(crate) use login::LoginMethod;
pub use nodes::Nodes;
pub use outcome::Verdict;
pub(crate) use outcome::{Diagnosis, Evidence, Excused, Outcome, Violation};
#[cfg(test)]
pub(crate) use policy::Mode;
pub(crate) use policy::{Departure, GroupProtocol, HOUR_MS, Policy};
pub(crate) use publishing::{Codec, Header, Timestamp, Transaction};
pub(crate) use schema::{BrokerName, CountText, Scalar, schema_of};
pub(crate) use setup::{HISTORY_FORMAT, Publication, Setup};
pub(crate) use several::Several;
pub(crate) use situation::{MessageState, Situation};
pub(crate) use time::{NEVER, Span, TICK, Time};
pub(crate) use timeouts::{DISCOVERY, Timeouts};
pub(crate) use varint::varint;
pub(crate) use wire::Usage;
pub(crate) use wire::{AckPolicy, Closer, SettlementKind, Timer, Wire};
