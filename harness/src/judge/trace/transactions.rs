//! Follows each transaction on the broker to its end, since its writes and its offsets take effect only then.

use foldhash::{HashMap, HashMapExt};

use super::{settlement::Settlement, sorted::Trace};
use crate::model::{Position, ProcessId, TICK, Time, Wire};

#[derive(Clone, Copy, Default)]
struct Transaction {
    /// The subject has asked for its end, one way or the other.
    is_closed: bool,
    /// When it first asked to commit.
    commit_sent: Option<Time>,
    confirmed: Option<Time>,
    tampered: bool,
    /// No confirmation came, and the broker later showed its offsets.
    is_shown: bool,
}

impl Transaction {
    /// From the request on, since another instance may see the result before the answer reaches the tap.
    fn committed(self) -> Option<Time> {
        self.commit_sent.filter(|_| self.confirmed.is_some() || self.is_shown)
    }
}

#[derive(Default)]
pub(super) struct Transactions<'h> {
    all: Vec<Transaction>,
    latest: HashMap<(ProcessId, &'h str), usize>,
    /// By the requests of their writes and settlements.
    members: HashMap<u64, usize>,
    commits: HashMap<u64, usize>,
}

impl<'h> Transactions<'h> {
    pub(super) fn see(&mut self, at: Time, process: ProcessId, wire: &'h Wire) {
        match wire {
            Wire::Enlisted { request, transaction } => {
                let open = self.latest.get(&(process, transaction)).copied().filter(|&own| !self.all[own].is_closed);
                let index = open.unwrap_or(self.all.len());
                self.all.extend(open.is_none().then(Transaction::default));
                self.latest.insert((process, transaction), index);
                self.members.insert(*request, index);
            }
            Wire::TransactionsReset { transaction } => _ = self.latest.remove(&(process, transaction)),
            Wire::TransactionEnding { request, transaction, commits } => {
                let Some(&index) = self.latest.get(&(process, transaction)) else { return };
                self.all[index].is_closed = true;
                if *commits {
                    self.all[index].commit_sent.get_or_insert(at);
                    self.commits.insert(*request, index);
                }
            }
            Wire::Answered { request, .. } | Wire::Tampered { request } => {
                let Some(own) = self.commits.get(request).map(|&index| &mut self.all[index]) else { return };
                match wire {
                    Wire::Answered { refusal: None, .. } => _ = own.confirmed.get_or_insert(at),
                    _ => own.tampered = true,
                }
            }
            _ => {}
        }
    }

    pub(super) fn involves(&self, request: u64) -> bool {
        self.members.contains_key(&request) || self.commits.contains_key(&request)
    }

    /// Moves each settlement of a transaction to its commit, and takes out those that never took effect.
    /// `requests` gives the request of each settlement.
    pub(super) fn settle(&mut self, trace: &mut Trace, requests: impl Iterator<Item = (u64, usize)>) {
        if self.all.is_empty() {
            return;
        }
        let mut owners = HashMap::new();
        for (request, index) in requests {
            let Some(&owner) = self.members.get(&request) else { continue };
            let own = &mut self.all[owner];
            own.is_shown |= own.confirmed.is_none()
                && own.commit_sent.is_some_and(|sent| is_shown(trace, trace.settlements[index], sent));
            owners.insert(index, owner);
        }
        let settlements = std::mem::take(&mut trace.settlements).into_iter().enumerate();
        trace.settlements.extend(settlements.filter_map(|(index, settlement)| {
            let Some(own) = owners.get(&index).map(|&owner| self.all[owner]) else { return Some(settlement) };
            let sent = own.committed().filter(|_| settlement.refused.is_none())? + TICK;
            let confirmed = own.confirmed.map(|at| at.max(sent));
            Some(Settlement { sent, confirmed, tampered: settlement.tampered || own.tampered, ..settlement })
        }));
        trace.settlements.sort_by_key(|settlement| settlement.sent);
    }

    /// When a write took effect that the broker had stored at this time.
    pub(super) fn effect(&self, request: u64, stored: Time) -> Option<Time> {
        self.members.get(&request).map_or(Some(stored), |&index| self.all[index].committed())
    }
}

/// A successor that does the work again goes past the offset too. Taking that for this commit accuses nobody.
fn is_shown(trace: &Trace, settlement: Settlement, sent: Time) -> bool {
    let is_past = |next: &Position| next.partition == settlement.position.partition && *next > settlement.position;
    let first = trace.observations.iter().find(|(_, state)| state.next.iter().any(is_past));
    first.is_some_and(|(at, _)| *at > sent)
}
