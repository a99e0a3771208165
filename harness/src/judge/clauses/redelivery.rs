//! The `redelivery.*` clauses.

use super::{Facts, Findings, TIMER_GRAIN, Time, seconds};
use crate::history::Answer;

pub(super) fn after_exhaustion(facts: &Facts, findings: &mut Findings) {
    for message in &facts.messages {
        let Some(owed) = message.owed() else { continue };
        if message.is_redelivered() {
            findings.exercised = true;
            continue;
        }
        let restarts = facts.processes.values().filter(|process| process.started > owed.from);
        let deadline = restarts.filter_map(|process| facts.lapse_after(process.started)).min();
        let behind_another = |at| message.blocked.iter().any(|span| span.contains(at));
        if let Some(deadline) = deadline.filter(|&deadline| owed.contains(deadline) && !behind_another(deadline)) {
            findings.accuse(
                facts,
                message,
                deadline,
                "used up its attempts and never came back, even after a restart.",
            );
        }
    }
}

pub(super) fn ack_wait(facts: &Facts, findings: &mut Findings) {
    let ack_wait = facts.policy.ack_wait();
    for message in facts.messages.iter().filter(|_| !facts.policy.backs_off()) {
        // The tap sees a delivery late, so the lease is counted from the earliest that it can have begun.
        let Some(first) = message.deliveries.first() else { continue };
        let mut lease = message.published.max(first.requested);
        for (index, failed) in message.calls.iter().enumerate().take_while(|(_, call)| call.is(Answer::Retryable)) {
            let next = message.calls.get(index + 1).map(|next| next.started);
            let window = failed.ended..next.unwrap_or(facts.end);
            if let Some(&nak) =
                message.naks.iter().find(|&&nak| window.contains(&nak) && message.is_undisturbed_at(nak))
            {
                findings.accuse(facts, message, nak, "got a nak after a retryable failure, though no back-off is set.");
                break;
            }
            let Some(next) = next.filter(|&next| message.is_undisturbed_at(next)) else { break };
            findings.exercised = true;
            // An in-progress ack sent as the lease ran out may have come too late to renew it.
            let renewals = message.in_progress.iter().copied().filter(|&at| at < failed.ended);
            lease = renewals.fold(lease, |lease, at| if at < lease + ack_wait * 3 / 4 { lease.max(at) } else { lease });
            if next + TIMER_GRAIN < lease + ack_wait {
                let (early, wait) = (seconds(lease + ack_wait - next), seconds(ack_wait));
                findings.accuse(
                    facts,
                    message,
                    next,
                    &format!("was called again {early} before its AckWait of {wait} was over."),
                );
                break;
            }
            lease += ack_wait.saturating_sub(TIMER_GRAIN);
        }
    }
}

pub(super) fn max_deliver(facts: &Facts, findings: &mut Findings) {
    for message in &facts.messages {
        let stopped = message.settled.is_some() || facts.lease_over(message).is_some_and(|over: Time| over < facts.end);
        findings.exercised |= message.used_up.or(message.stranded).is_some() && stopped;
        if let Some(extra) = message.deliveries.iter().find(|delivery| delivery.count as usize > facts.attempts) {
            let predicate = format!("had delivery {}, with MaxDeliver at {}.", extra.count, facts.attempts);
            findings.accuse(facts, message, extra.at, &predicate);
        }
    }
}
