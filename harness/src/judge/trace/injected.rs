//! A fault, as one scenario injected it.

use std::time::Duration;

use crate::{
    judge::cause::{Blow, BlowKind},
    model::{BrokerFault, ConnectionFault, DownstreamFault, Fault, FaultId, LinkFault, Policy, ProcessId, Span, Time},
};

pub(crate) struct Injected<'h> {
    pub(crate) id: FaultId,
    pub(crate) fault: &'h Fault,
    pub(crate) process: Option<ProcessId>,
    pub(crate) span: Span,
    /// Each time it was seen to take effect.
    pub(crate) fired: Vec<Time>,
}

impl<'h> Injected<'h> {
    pub(crate) fn blow(&self) -> Blow<'h> {
        Blow { at: self.span.from, process: self.process, kind: BlowKind::Fault(self.fault) }
    }

    pub(crate) fn is_aimed_at(&self, process: ProcessId) -> bool {
        self.process.is_none_or(|aimed| aimed == process)
    }

    /// A latency under which a login's four round trips still fit into that timer.
    pub(super) fn fits_into(&self, timer: Duration) -> bool {
        matches!(self.fault, Fault::Link(LinkFault::Latency(delay)) if *delay < timer / 8)
    }

    pub(crate) fn is_mild_under(&self, policy: &Policy) -> bool {
        self.fits_into(policy.io_timeout().min(policy.ack_wait()))
    }

    /// It hinders all traffic while it lasts, not just chosen requests.
    pub(crate) fn is_blanket(&self) -> bool {
        !matches!(self.fault, Fault::Request(_) | Fault::Broker(BrokerFault::DenyDeadLetter))
    }

    pub(crate) fn may_delay(&self) -> bool {
        self.fault.is_lasting() && self.leaves_silence() && self.is_blanket()
    }

    /// What is sent meanwhile never arrives, and neither side is told.
    pub(crate) fn loses_bytes(&self) -> bool {
        matches!(self.fault, Fault::Connection(ConnectionFault::HalfOpen))
    }

    pub(crate) fn leaves_silence(&self) -> bool {
        !matches!(
            self.fault,
            Fault::Connection(ConnectionFault::Reset | ConnectionFault::Close | ConnectionFault::Refuse)
                | Fault::Connection(ConnectionFault::ResetOnConnect | ConnectionFault::UntrustedCertificate)
                | Fault::Broker(_)
                | Fault::Operator(_)
        )
    }
}

/// Toxiproxy confirms a link fault, the broker an operator's work, a server is seen to exit, and a refusal leaves no trace that the tap could see.
pub(super) fn fires_unseen(fault: &Fault) -> bool {
    matches!(
        fault,
        Fault::Link(_)
            | Fault::Node(_)
            | Fault::Operator(_)
            | Fault::Connection(ConnectionFault::Refuse)
            | Fault::Downstream(DownstreamFault::Refuse | DownstreamFault::Kill)
    )
}
