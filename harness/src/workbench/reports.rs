//! A bulk report, and a ledger to take it.

use std::time::SystemTime;

use clap::Parser;

use crate::{
    bench::{BenchOptions, Ledger, Workload},
    downstreams::http::Tally,
    model::{Broker, FIRST_LONG_ID, MessageId, ProcessId},
};

/// A report of many ok calls.
pub struct Reports {
    ledger: Ledger,
    body: String,
}

impl Reports {
    /// One call for each of this many messages.
    pub fn of(messages: u32) -> Self {
        let settings = BenchOptions::parse_from(["bench"]).settings;
        let ledger =
            Ledger::new(Workload { settings, broker: Broker::Kafka, has_errors: true, feeds: 1, inputs: 1 }, messages);
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() + 1;
        let lines = (0..messages).map(|number| format!("{} {now}\n", MessageId(FIRST_LONG_ID + number).text()));
        Self { ledger, body: lines.collect() }
    }

    /// Counts the calls, and says whether it could.
    pub fn count(&self) -> bool {
        self.ledger.report(ProcessId(0), self.body.as_bytes())
    }
}
