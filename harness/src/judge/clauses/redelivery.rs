//! The `redelivery.*` clauses.

use super::breach::{Findings, TIMER_GRAIN, seconds};
use crate::{
    judge::facts::Facts,
    model::{Answer, Clause, Time, Timer},
};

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
                "A used-up message is never delivered again",
                "used up its attempts and never came back, even after a restart.",
            );
        } else if facts.complete && owed.contains(facts.end) && facts.is_written_off(message) {
            let predicate = "used up its attempts, and cannot come back, since a commit has passed it.";
            findings.accuse(facts, message, facts.end, "A used-up message is never delivered again", predicate);
        }
    }
}

pub(super) fn ack_wait(facts: &Facts, findings: &mut Findings) {
    if facts.has_retry_topics() {
        return;
    }
    let (ack_wait, told) = (facts.policy.ack_wait(), facts.setup.policy.ack_wait());
    // Elsewhere a timer of the subject's own only sets the pace. A durable's BackOff takes the place of its AckWait.
    if let Some(durable) = facts.timers.durable.filter(|_| facts.setup.targets.contains(&Clause::AckWait))
        && ack_wait != told
        && facts.timers.get(Timer::BackOff).is_zero()
    {
        let text =
            format!("The durable has an AckWait of {}, where the policy has {}.", seconds(ack_wait), seconds(told));
        findings.report(durable.described, "The durable has another AckWait than the policy", text);
    }
    for message in facts.messages.iter().filter(|message| !facts.policy.backs_off() && !message.failed_in_a_batch()) {
        // The tap sees a delivery late, so the lease is counted from the earliest that it can have begun.
        let Some(first) = message.deliveries.first() else { continue };
        let mut lease = message.published.max(first.requested);
        for (index, failed) in
            message.attempts.iter().enumerate().take_while(|(_, attempt)| attempt.is(Answer::Retryable))
        {
            let next = message.attempts.get(index + 1).map(|next| next.started);
            let window = failed.ended..next.unwrap_or(facts.end);
            if let Some(&nak) =
                message.naks.iter().find(|&&nak| window.contains(&nak) && message.is_undisturbed_at(nak))
            {
                findings.accuse(
                    facts,
                    message,
                    nak,
                    "A failed message gets a nak without a back-off",
                    "got a nak after a retryable failure, though no back-off is set.",
                );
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
                    "A failed message comes back before AckWait is over",
                    &format!("was called again {early} before its AckWait of {wait} was over."),
                );
                break;
            }
            lease += ack_wait.saturating_sub(TIMER_GRAIN);
        }
    }
}

pub(super) fn max_deliver(facts: &Facts, findings: &mut Findings) {
    if facts.has_retry_topics() {
        return;
    }
    let matters = facts.setup.targets.contains(&Clause::MaxDeliver)
        || facts.messages.iter().any(|message| message.deliveries.iter().any(|delivery| delivery.count > 1))
        || facts.attempts().any(|(_, attempt)| attempt.is(Answer::Retryable));
    if let Some(durable) = facts.timers.durable.filter(|durable| matters && durable.max_deliver != Some(facts.limit)) {
        let own = durable.max_deliver.map_or("no MaxDeliver".to_owned(), |own| format!("a MaxDeliver of {own}"));
        let text = format!("The durable has {own}, where the policy has {} attempts.", facts.limit);
        findings.report(durable.described, "The durable has another MaxDeliver than the policy", text);
        return;
    }
    for message in &facts.messages {
        let stopped = message.settled.is_some()
            || facts.rules.lease_over(facts, message).is_some_and(|over: Time| over < facts.end);
        findings.exercised |= message.used_up.or(message.stranded()).is_some() && stopped;
        if let Some(extra) = message.deliveries.iter().find(|delivery| delivery.count as usize > facts.limit) {
            let predicate = format!("had delivery {}, with MaxDeliver at {}.", extra.count, facts.limit);
            findings.accuse(facts, message, extra.at, "A message is delivered more often than its limit", &predicate);
        }
    }
}
