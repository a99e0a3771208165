//! The request faults in force, and how many hits each has left.

use crate::{
    fault::{Action, Request, RequestFault},
    history::{FaultId, ProcessId},
};

#[derive(Default)]
pub(super) struct RequestFaults(Vec<Armed>);

struct Armed {
    id: FaultId,
    fault: RequestFault,
    process: Option<ProcessId>,
}

impl RequestFaults {
    pub(super) fn arm(&mut self, id: FaultId, fault: RequestFault, process: Option<ProcessId>) {
        self.0.push(Armed { id, fault, process });
    }

    pub(super) fn disarm(&mut self, id: FaultId) {
        self.0.retain(|armed| armed.id != id);
    }

    /// Uses one hit of the oldest fault that is aimed here and whose action `applies`.
    pub(super) fn claim(
        &mut self,
        process: ProcessId,
        request: Request,
        applies: impl Fn(Action) -> bool,
    ) -> Option<(FaultId, Action)> {
        let Armed { id, fault, .. } = self.0.iter_mut().find(|armed| {
            armed.process.is_none_or(|aim| aim == process)
                && armed.fault.request == request
                && armed.fault.times != Some(0)
                && applies(armed.fault.action)
        })?;
        fault.times = fault.times.map(|times| times - 1);
        Some((*id, fault.action))
    }
}
