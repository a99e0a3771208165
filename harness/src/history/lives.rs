//! Keeps the offsets of a source that was made again apart from those that it had before.

use std::collections::HashMap;

use crate::model::{Event, Position, ProcessId, Wire};

#[derive(Default)]
pub(super) struct Lives {
    present: u32,
    started: HashMap<ProcessId, u32>,
    /// In which life each process last had a delivery from each partition. What it settles belongs to that life.
    delivered: HashMap<(ProcessId, i32), u32>,
}

impl Lives {
    pub(super) fn renumber(&mut self, event: &mut Event) {
        let present = self.present;
        match event {
            Event::Recreated => self.present += 1,
            Event::Started { process, .. } => _ = self.started.insert(*process, present),
            _ if present == 0 => {}
            Event::Placed { position, .. } => *position = position.in_life(present),
            Event::Observed { state, .. } => {
                state.next.iter_mut().for_each(|next| *next = next.in_life(present));
                state.delivered = offset_in_life(state.delivered, present);
            }
            Event::Wire { process, wire, .. } => self.renumber_wire(*process, wire),
            _ => {}
        }
    }

    fn renumber_wire(&mut self, process: ProcessId, wire: &mut Wire) {
        let known = |partition| {
            self.delivered.get(&(process, partition)).or(self.started.get(&process)).copied().unwrap_or_default()
        };
        match wire {
            Wire::SettlementSent { position, .. } => *position = position.in_life(known(position.partition)),
            Wire::Nak { partition, offset, .. } | Wire::InProgress { partition, offset } => {
                *offset = offset_in_life(*offset, known(*partition))
            }
            Wire::Fetched { from: position } | Wire::ForwardPlaced { position, .. } => {
                *position = position.in_life(self.present)
            }
            Wire::Delivered { first, last, .. } => {
                (*first, *last) = (first.in_life(self.present), offset_in_life(*last, self.present));
                self.delivered.insert((process, first.partition), self.present);
            }
            _ => {}
        }
    }
}

fn offset_in_life(offset: i64, life: u32) -> i64 {
    Position { partition: 0, offset }.in_life(life).offset
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::SettlementKind;

    #[test]
    fn a_settlement_belongs_to_the_life_of_its_senders_last_delivery() {
        let (mut lives, process, first) = (Lives::default(), ProcessId(0), Position { partition: 0, offset: 3 });
        let wire = |wire| Event::Wire { process, connection: 1, wire };
        let commit = |position| wire(Wire::SettlementSent { request: 1, position, kind: SettlementKind::Commit });
        let delivery = |first: Position| {
            wire(Wire::Delivered { first, last: first.offset, count: 0, requested: Default::default() })
        };
        let started = Event::Started { process, instance: "a".into(), group: "group".into(), attempts: None };
        let mut events = [started, delivery(first), Event::Recreated, commit(first), delivery(first), commit(first)];
        events.iter_mut().for_each(|event| lives.renumber(event));
        let second = Position { offset: 1_000_000_000_003, ..first };
        assert_eq!(events[1..], [delivery(first), Event::Recreated, commit(first), delivery(second), commit(second)]);
        assert_eq!((second.life(), second.own_offset()), (1, 3));
    }
}
