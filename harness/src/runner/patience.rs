//! How long the runner waits for the subject.

use std::time::Duration;

use crate::{
    judge::Facts,
    model::{ProcessId, Time},
};

/// The runner waits this much longer than the judge requires, so that the judge sees every deadline pass.
const OVERRUN: Duration = Duration::from_millis(500);
/// However a subject moves its deadline, no wait takes more than this many allowances, unless new messages get resolved.
const MAX_ALLOWANCES: u32 = 4;

#[derive(Clone, Copy)]
pub(crate) enum Patience {
    For(Duration),
    Recovery,
    Settle,
    Shutdown(ProcessId),
}

impl Patience {
    /// `None` when no instance is left that could do what is waited for.
    pub(super) fn deadline(self, facts: &Facts, began: Time, now: Time) -> Option<Time> {
        let since = facts.last_stimulus();
        let allowance = match self {
            Self::For(length) => return Some(began + length),
            Self::Shutdown(process) => {
                let longest = began + facts.setup.timeouts.shutdown * MAX_ALLOWANCES;
                return Some(facts.shutdown_deadline(process, began).min(longest) + OVERRUN);
            }
            _ if facts.is_deserted(now) => return None,
            Self::Recovery => facts.recovery_allowance(since),
            Self::Settle => facts.settle_allowance(since),
        };
        Some(facts.put_off((began.max(since) + allowance).min(began + allowance * MAX_ALLOWANCES)) + OVERRUN)
    }
}
