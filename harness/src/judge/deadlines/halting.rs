//! How long a process has to stop: after a rejected login, and after SIGTERM.

use std::time::Duration;

use crate::{
    judge::{facts::Facts, trace::Process},
    model::{BrokerFault, Fault, ProcessId, Span, Time},
};

const HALT_GRACE: Duration = Duration::from_secs(10);
const HALT_WATCH: Duration = Duration::from_secs(20);

impl Facts<'_> {
    /// From when a process whose login was rejected may start no other, to when it has been watched for long enough.
    pub(crate) fn halt_watch(&self, id: ProcessId) -> Option<Span> {
        let free = self.free_to_halt(id, self.reason_to_halt(id)?);
        let from = free + self.with_stall(free, HALT_GRACE);
        Some(Span { from, to: from + HALT_WATCH })
    }

    /// Clients try one login after an eviction, to learn whether it stands. A fault may put that off for any time.
    pub(crate) fn reason_to_halt(&self, id: ProcessId) -> Option<Time> {
        let process = self.processes.get(&id)?;
        let is_put_off = |at: Time| {
            let mut others = self.faults.iter().filter(|one| *one.fault != Fault::Broker(BrokerFault::RevokePassword));
            process.logins.last() > Some(&at)
                && others.any(|fault| fault.span.overlaps(at, self.free_to_halt(id, at) + HALT_GRACE))
        };
        let binding = process.rejections.iter().find(|rejection| !(rejection.is_eviction && is_put_off(rejection.at)));
        binding.map(|rejection| rejection.at)
    }

    fn free_to_halt(&self, id: ProcessId, rejected: Time) -> Time {
        let thawed = |free: Time, pause: Span| if pause.overlaps(free, free + HALT_GRACE) { pause.to } else { free };
        self.processes.get(&id).into_iter().flat_map(Process::pauses).fold(self.released(id, rejected), thawed)
    }

    pub(crate) fn shutdown_deadline(&self, id: ProcessId, told: Time) -> Time {
        let free = self.released(id, told);
        free + self.with_stall(free, self.setup.timeouts.shutdown)
    }
}
