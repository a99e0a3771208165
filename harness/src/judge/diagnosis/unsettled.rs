//! Why a message that was handled is not settled, or an old offset is committed.

use super::case::{Case, causes, s, tries};
use crate::{
    judge::trace::{Message, Settlement},
    model::{Answer, Event, Time},
};

causes! {
    "commits-own-offset" on [Eventually, NoRepeat, Drains] by own_offset, CommitNextOffset:
        "The offset of the handled message is committed, not the next one",
        "Commit the offset to read next: the last handled one plus 1.";
    "trusts-old-offsets" on PASSING_OVER by old_offsets:
        "Offsets from a source that was deleted are applied to the new one",
        "Know a message by its id, and forget remembered offsets when the source is made again.";
    "retries-permanent" on [PermanentOnce, Eventually, Progress, NoLoss, Routed] by retries_permanent:
        "A permanent failure is tried again, not settled",
        "Check which errors count as permanent, and settle those with no second call.";
    "duplicate-not-settled" on STOPPING by duplicate:
        "A message that was handled already is not settled when it comes again",
        "Take a duplicate for a success: skip the work, and settle it.";
    "forgets-failed-settlement" on [Eventually, Drains] by forgets:
        "A commit or an ack that failed is not sent again",
        "Check the result of each one, and send it again even if no new message comes.";
    "expects-no-gaps" on STOPPING by gaps:
        "The consumer expects each offset to follow the last",
        "Allow for gaps, which transactions and compaction leave. Go by the offsets that were delivered.";
    "settles-only-when-busy" on [Eventually] by only_when_busy:
        "A message is settled only when a later one comes",
        "Settle when idle too, right after the work or on a timer.";
    "commits-stale-offset" on [Monotonic] by stale_offset:
        "An offset is committed after it has gone out of date",
        "Keep one pending offset for each partition: a newer one replaces it, and a rebalance clears it.";
}

fn own_offset(case: &Case) -> Option<String> {
    let message = case.message.filter(|_| case.is_log())?;
    let (log, resolved) = (case.neighbours(message), message.resolved?);
    let last_done = |at: Time| log.iter().rfind(|own| own.resolved.is_some_and(|resolved| resolved < at));
    let commit = case.commits_of(message.position).rfind(|commit| (resolved..case.at).contains(&commit.sent))?;
    let is_short = |commit: &Settlement| last_done(commit.sent).is_none_or(|last| commit.position < last.position);
    let is_own = last_done(commit.sent)?.position == message.position && commit.position.next() == message.position;
    // One that is stuck on this message has committed rightly for the one before.
    let mut later = log.iter().filter(|own| own.position > message.position && !own.deliveries.is_empty()).peekable();
    let goes_on = later.peek().is_none() || later.any(|own| !own.attempts.is_empty());
    let offset = message.position.own_offset();
    (is_own && goes_on && commit.confirmed.is_some() && case.commits_of(message.position).all(is_short))
        .then(|| format!("It committed {offset}, where covering offset {offset} takes {}.", offset.saturating_add(1)))
}

fn old_offsets(case: &Case) -> Option<String> {
    let message = case.message.filter(|message| !message.deliveries.is_empty())?;
    let (life, offset) = (message.position.life(), message.position.own_offset());
    let namesake = |old: &&Message| old.position.life() < life && old.position.own_offset() == offset;
    let old = case.neighbours(message).iter().find(namesake).filter(|old| old.settled.is_some())?;
    let what = match (tries(message).next(), message.settlement_sent) {
        (None, Some(_)) => "was settled with no call",
        (Some(_), None) if message.resolved.is_some() => "was handled and never settled",
        (Some(_), Some((sent, _))) if message.resolved.is_some() && sent > case.at => "was left unsettled",
        _ => return None,
    };
    Some(format!("It {what}. In the deleted source, {:?} had the same place.", old.publication.name))
}

fn retries_permanent(case: &Case) -> Option<String> {
    let message = case.first_unsettled().into_iter().chain(case.message).find(|own| own.permanent.is_some())?;
    let pair = message.attempts.windows(2).find(|pair| pair[0].is(Answer::Permanent) && pair[0].batch.is_none())?;
    let is_settled = message.settlement_sent.is_some_and(|(sent, _)| sent < pair[1].started);
    let is_handed_over = case.rebalanced(pair[0].process, pair[0].started, pair[1].started);
    (!is_settled && !is_handed_over && pair[0].ended < pair[1].started && message.is_undisturbed_at(pair[1].started))
        .then(|| {
            let status = pair[0].status_remark();
            format!(
                "A call failed for good{status} at {}, and the next began at {}.",
                s(pair[0].ended),
                s(pair[1].started)
            )
        })
}

fn duplicate(case: &Case) -> Option<String> {
    let message = case.first_unsettled()?;
    // A subject whose connection to its database broke may be stuck on that, with nothing on the wire to tell.
    let done = message.succeeded.filter(|_| case.last_fault(|fault| fault.fault.is_on_the_downstream()).is_none())?;
    let again = message.deliveries.iter().find(|delivery| (done..case.at).contains(&delivery.at))?;
    let is_answered = case
        .commits_of(message.position)
        .any(|own| own.covers(message.position) && (again.at..case.at).contains(&own.sent));
    (!is_answered && message.attempts.iter().all(|attempt| attempt.started < again.at)).then(|| {
        format!("It was handled at {} and came again at {}. No {} followed.", s(done), s(again.at), case.word())
    })
}

fn forgets(case: &Case) -> Option<String> {
    let message = case.message?;
    let last = case.commits_of(message.position).rfind(|own| own.covers(message.position) && own.sent < case.at)?;
    let is_last_word = message.deliveries.iter().all(|delivery| !(last.sent..case.at).contains(&delivery.at));
    let fate = if last.refused.is_some() { "refused" } else { "lost" };
    ((last.refused.is_some() || last.tampered) && last.confirmed.is_none() && is_last_word)
        .then(|| format!("The {} of {} was {fate}, and no other followed.", case.word(), s(last.sent)))
}

fn gaps(case: &Case) -> Option<String> {
    let (facts, message) = (case.facts, case.first_unsettled().or(case.first_due()).filter(|_| case.is_log())?);
    if facts.records.iter().any(|record| record.event == Event::Compacted) && facts.faults.is_empty() {
        let exited = facts.processes.values().find_map(|process| process.quit())?;
        return Some(format!("It exited at {}, on reading a log that was compacted.", s(exited)));
    }
    let before = case.neighbours(message).iter().rfind(|own| own.position < message.position && own.gone.is_none())?;
    let [from, to] = [before, message].map(|own| own.position.own_offset());
    let is_handled = message.resolved.is_some_and(|at| at < case.at);
    (is_handled && before.position.life() == message.position.life() && to.saturating_sub(from) > 1)
        .then(|| format!("Its commits stop at the gap between offsets {from} and {to}, though its calls go on."))
}

fn only_when_busy(case: &Case) -> Option<String> {
    let message = case.message.filter(|message| !message.attempts.is_empty())?;
    let (sent, by) = message.settlement_sent.filter(|(sent, _)| *sent > case.at)?;
    let mut next = case.facts.messages.iter().filter_map(|own| own.deliveries.first());
    let next = next.find(|delivery| delivery.process == by && (case.at..sent).contains(&delivery.at))?;
    message
        .causes
        .is_empty()
        .then(|| format!("The {} came at {}, only after another message had at {}.", case.word(), s(sent), s(next.at)))
}

fn stale_offset(case: &Case) -> Option<String> {
    let commit = case.facts.settlements.iter().find(|commit| commit.sent == case.at)?;
    let earlier = || case.commits_of(commit.position).filter(|own| own.sent < commit.sent);
    let higher = earlier().rfind(|own| own.position > commit.position && own.confirmed.is_some())?;
    let offset = commit.position.next().own_offset();
    if let Some(refused) = earlier().filter(|own| own.position == commit.position).find_map(|own| own.refused) {
        return Some(format!(
            "A commit of {offset} was refused at {}, and is sent again after a newer one.",
            s(refused)
        ));
    }
    let [own, other] = [commit, higher].map(|own| case.facts.instance(own.process));
    let mut around =
        case.facts.messages.iter().filter(|own| [commit.position, commit.position.next()].contains(&own.position));
    let had_come_there =
        around.any(|own| own.deliveries.iter().any(|one| one.process == commit.process && one.at < higher.sent));
    (had_come_there && higher.process != commit.process && case.rebalanced(commit.process, higher.sent, commit.sent))
        .then(|| format!("Instance {own} committed {offset}, though instance {other} had taken the partition further."))
}
