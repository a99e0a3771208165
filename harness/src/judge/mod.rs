//! Judges a history. It is pure, so a saved run gets the verdict that the live one got.

mod broker_loss;
mod cause;
mod clauses;
mod deadlines;
mod derive;
mod diagnosis;
mod downstream;
mod evidence;
mod excuses;
mod expectation;
mod facts;
mod fate;
mod growth;
mod semantics;
mod situations;
#[cfg(test)]
mod tests;
mod tolerated;
mod trace;
mod verdict;
mod violations;
mod written_off;

pub(crate) use diagnosis::causes;
pub(crate) use facts::Facts;
pub(crate) use growth::FEWEST_SAMPLES;
pub(crate) use trace::Message;
pub(crate) use verdict::judge;
