//! The request faults in force, and how many hits each has left.

use crate::model::{Action, FaultId, ProcessId, Request, RequestFault};

#[derive(Default)]
pub(crate) struct RequestFaults(Vec<Armed>);

struct Armed {
    id: FaultId,
    fault: RequestFault,
    process: Option<ProcessId>,
    met_old_version: bool,
}

impl RequestFaults {
    pub(crate) fn arm(&mut self, id: FaultId, fault: RequestFault, process: Option<ProcessId>) {
        self.0.push(Armed { id, fault, process, met_old_version: false });
    }

    pub(crate) fn disarm(&mut self, id: FaultId) {
        self.0.retain(|armed| armed.id != id);
    }

    pub(crate) fn is_armed(&self, id: FaultId) -> bool {
        self.0.iter().any(|armed| armed.id == id)
    }

    /// A reply to this request went by in a version that has no field for a pause.
    pub(crate) fn note_old_version(&mut self, request: Request) {
        for Armed { fault, met_old_version, .. } in &mut self.0 {
            *met_old_version |= fault.request == request && matches!(fault.action, Action::Throttle { .. });
        }
    }

    pub(crate) fn met_old_version(&self, id: FaultId) -> bool {
        self.0.iter().any(|armed| armed.id == id && armed.met_old_version)
    }

    /// Uses one hit of the oldest fault that is aimed here and whose action `applies`.
    pub(crate) fn claim(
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
