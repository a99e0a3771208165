//! Follows each settlement and each write to its answer.

use super::{sorted::Trace, work::Effect};
use crate::model::{Time, Wire};

/// Where the trace has it.
#[derive(Clone, Copy)]
pub(super) enum Request {
    Settlement(usize),
    Letter { message: usize, letter: usize },
    Forward { message: usize, forward: usize },
}

impl Request {
    pub(super) fn settlement(self) -> Option<usize> {
        if let Self::Settlement(index) = self { Some(index) } else { None }
    }

    pub(super) fn follow_up(self, trace: &mut Trace, at: Time, wire: &Wire) {
        let write = match self {
            Self::Letter { message, letter } => &mut trace.messages[message].letters[letter],
            Self::Forward { message, forward } => &mut trace.messages[message].forwards[forward].write,
            Self::Settlement(index) => {
                let settlement = &mut trace.settlements[index];
                return match wire {
                    Wire::Answered { refusal: None, .. } => settlement.confirmed = Some(at),
                    Wire::Answered { .. } => settlement.refused = Some(at),
                    _ => settlement.tampered = true,
                };
            }
        };
        match wire {
            Wire::Answered { refusal: None, withheld, .. } => {
                (write.effect, write.confirmed) = (Effect::Committed(at), (!withheld).then_some(at))
            }
            Wire::Answered { .. } => (write.effect, write.faulted) = (Effect::Aborted, write.faulted.or(Some(at))),
            Wire::Deduplicated { .. } => write.is_duplicate = true,
            Wire::Passed { .. } => write.confirmed = write.effect.committed().map(|_| at),
            _ => write.faulted = write.faulted.or(Some(at)),
        }
    }
}
