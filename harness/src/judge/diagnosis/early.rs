//! Why a settlement ran ahead of the calls for its message.

use std::time::Duration;

use super::case::{Case, causes, s, tries};
use crate::{
    judge::trace::{Attempt, Message, Settlement},
    model::{Action, Answer, DownstreamFault, Fault, Inputs, Position, Signal},
};

causes! {
    "commits-one-too-many" on [InRange, NotEarly, StoredFirst, NoLoss, Progress] by one_too_many, CommitNextOffset:
        "Commits are one too high",
        "Add 1 to the last handled offset, and only once.";
    "commits-on-another-source" on LETTING_GO by on_another_source:
        "The offsets of one source are committed on another",
        "Keep offsets by topic and partition, not by partition alone.";
    "shutdown-commits-fetched" on LETTING_GO by at_shutdown:
        "At shutdown, what was fetched is settled whether or not it was handled",
        "On SIGTERM, settle only what is done, and see that closing the client settles nothing more.";
    "overtaken-by-settlement" on LETTING_GO by overtaken:
        "The settlement of a later message covers one that is still being handled",
        "With several calls at once, settle only up to the first unfinished message, or ack each one by itself.";
    "commits-what-was-fetched" on LETTING_GO by what_was_fetched, CommitAfterWork:
        "A timer or a rebalance commits what was fetched, whether or not it was handled",
        "Commit only what is done. Automatic commits go by what was fetched, unless you mark each offset yourself.";
    "settles-first" on LETTING_GO by before_the_work:
        "A message is settled first, and handled afterwards",
        "Move the commit or the ack behind the work: after the call's answer, or after the database's COMMIT.";
}

/// A commit that comes this long after anything happened was not prompted by it.
const UNPROMPTED: Duration = Duration::from_millis(500);

fn one_too_many(case: &Case) -> Option<String> {
    let facts = case.facts;
    let excess = |commit: &Settlement| {
        let log = facts.messages.iter().filter(|own| own.position.partition == commit.position.partition);
        let last = log.rev().find(|own| own.deliveries.first().is_some_and(|first| first.at < commit.sent))?;
        let is_plain = !last.publication.transactional && last.resolved.is_some_and(|at| at < commit.sent);
        is_plain.then(|| commit.position.offset.saturating_sub(last.position.offset))
    };
    let commits = || facts.settlements.iter().filter(|_| case.is_log());
    let commit = commits().find(|commit| excess(commit) == Some(1))?;
    let (committed, last) = (commit.position.next().own_offset(), commit.position.own_offset().saturating_sub(1));
    commits().all(|commit| excess(commit).is_none_or(|excess| excess <= 1)).then_some(())?;
    on_another_source(case)
        .is_none()
        .then(|| format!("It committed {committed}, where covering offset {last} takes {}.", last.saturating_add(1)))
}

fn on_another_source(case: &Case) -> Option<String> {
    let (facts, (message, commit)) = (case.facts, case.settled_early()?);
    let index = |position: Position| Inputs::split(position.partition).1;
    let other = facts.messages.iter().find(|other| {
        other.position.partition != message.position.partition
            && (index(other.position), other.position.offset) == (index(commit.position), commit.position.offset)
            && other.resolved.is_some_and(|at| at < commit.sent)
            && facts.settlements.iter().all(|own| own.position.partition != other.position.partition)
    })?;
    let [on, meant] = [message, other].map(|own| facts.setup.inputs.partition(own.position.partition));
    let next = commit.position.next().own_offset();
    case.is_log().then(|| format!("It committed {next} on {on} when {meant} had come that far. {meant} got no commit."))
}

fn at_shutdown(case: &Case) -> Option<String> {
    let (message, settlement) = case.settled_early()?;
    let told = case.process(settlement.process)?.signalled(Signal::Terminate).filter(|&told| told < settlement.sent)?;
    let had_it = message.deliveries.iter().any(|delivery| delivery.at < told);
    let is_writing = !message.letters.is_empty() || !message.forwards.is_empty();
    (had_it && !is_writing && case.facts.setup.claims.main().takes_scripts())
        .then(|| format!("SIGTERM came at {}, and the {} followed at {}.", s(told), case.word(), s(settlement.sent)))
}

/// Ackid may learn that a call broke, or that its transaction failed, only after the subject has.
fn may_be_over(case: &Case, attempt: &Attempt, at: Duration) -> bool {
    let may_have_failed = attempt.error.is_some() || broken_within(case, attempt.started, at).is_some();
    attempt.ended <= at || attempt.started < at && !attempt.is(Answer::Ok) && may_have_failed
}

/// A call for it was running when the settlement left, or its process made one later.
fn is_still_at_work(case: &Case, message: &Message, settlement: &Settlement) -> bool {
    let again = message.deliveries.iter().find(|delivery| delivery.at > settlement.sent && delivery.copy.is_none());
    let own = tries(message).filter(|attempt| again.is_none_or(|again| attempt.started < again.at));
    let mut open = own.filter(|one| one.process == settlement.process && !may_be_over(case, one, settlement.sent));
    message.forwards.is_empty() && open.next().is_some()
}

fn overtaken(case: &Case) -> Option<String> {
    let (message, settlement) = case.settled_early()?;
    let later = case.neighbours(message).iter().find(|own| own.position == settlement.position)?;
    let done = later.resolved.filter(|&done| done < settlement.sent)?;
    let (label, word) = (case.facts.label(later), case.word());
    let is_wanted_back = message.naks.last() > message.deliveries.last().map(|last| &last.at);
    (case.facts.setup.claims.main().takes_scripts() && (is_still_at_work(case, message, settlement) || is_wanted_back))
        .then(|| format!("{label} was done first, at {}, and its {word} covers all before it.", s(done)))
}

fn what_was_fetched(case: &Case) -> Option<String> {
    let (facts, (message, commit)) = (case.facts, case.settled_early().filter(|_| case.is_log())?);
    let log = case.neighbours(message).iter();
    let deliveries = log.flat_map(|own| own.deliveries.iter().map(move |delivery| (delivery, own.position)));
    let own = deliveries.filter(|(delivery, _)| delivery.process == commit.process && delivery.at < commit.sent);
    let (fetched, position) = own.map(|(delivery, position)| (delivery.at, position)).max()?;
    let calls = case.process(commit.process)?.attempts.iter().flat_map(|span| [span.from, span.to]);
    let latest = calls.filter(|&at| at < commit.sent).fold(fetched, Duration::max);
    let is_unprompted = latest + UNPROMPTED + facts.stall(latest, commit.sent) < commit.sent;
    let occasion = match case.rebalanced(commit.process, latest, commit.sent) {
        true => "It came with a rebalance".to_owned(),
        false if is_unprompted => format!("No call had begun or ended for {}", s(commit.sent.saturating_sub(latest))),
        false => return None,
    };
    let is_seen = facts.setup.claims.main().takes_scripts();
    (is_seen && position == commit.position && is_still_at_work(case, message, commit))
        .then(|| format!("The commit at {} covers all that was fetched. {occasion}.", s(commit.sent)))
}

/// The message, or a copy of it, was settled before the first call that its delivery led to had ended.
fn before_the_work(case: &Case) -> Option<String> {
    let (message, _) = case.settled_early().filter(|_| case.facts.setup.claims.main().takes_scripts())?;
    let copies =
        message.forwards.iter().filter_map(|forward| Some((forward.settlement_sent?, Some(forward.position?))));
    let mut settled = message.settlement_sent.map(|(sent, _)| (sent, None)).into_iter().chain(copies);
    settled.find_map(|(sent, copy)| {
        let delivered = message.deliveries.iter().rfind(|delivery| delivery.copy == copy && delivery.at < sent)?;
        let own = tries(message).filter(|attempt| attempt.process == delivered.process);
        let first = own.filter(|attempt| attempt.started > delivered.at).min_by_key(|attempt| attempt.started)?;
        let (word, when) = (case.word(), s(sent));
        match () {
            () if may_be_over(case, first, sent) => None,
            () if first.started > sent => {
                Some(format!("The {word} came at {when}, before the call, which began at {}.", s(first.started)))
            }
            () => Some(format!("The {word} came at {when}, before the call of {} had ended.", s(first.started))),
        }
    })
}

/// It settles some message ahead of its call, and so may have paid no heed to how another's work ended.
pub(super) fn settles_blindly(case: &Case) -> bool {
    let is_ahead = |message: &Message| {
        let (first, sent) = (message.attempts.first(), message.settlement_sent.map(|(sent, _)| sent));
        first.zip(sent).is_some_and(|(first, sent)| first.is(Answer::Ok) && first.ended > sent)
    };
    case.facts.setup.claims.main().takes_scripts() && case.facts.messages.iter().any(is_ahead)
}

/// A fault that fails what it meets on the downstream, and does not only delay it.
pub(super) fn broken_within(case: &Case, from: Duration, to: Duration) -> Option<String> {
    let faults = case.facts.faults.iter().filter(|fault| fault.fault.is_on_the_downstream());
    let mut breaking = faults.filter(|fault| match fault.fault {
        Fault::Request(fault) => !matches!(fault.action, Action::Hold | Action::HoldReply),
        other => *other != Fault::Downstream(DownstreamFault::Hold),
    });
    breaking.find(|fault| fault.fired.iter().any(|at| (from..to).contains(at))).map(|fault| fault.fault.to_string())
}
