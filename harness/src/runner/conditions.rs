//! What each `await` step waits for.

use std::time::Duration;

use super::{
    halt::Halt,
    lifecycle::{UNBALANCED, await_exit, is_balanced},
    patience::Patience,
    stage::Stage,
};
use crate::{
    judge::{Facts, Message},
    model::{FaultId, Span, Time},
    scenario::{Await, Awaited},
};

/// A subject that has fetched nothing for this long has filled its buffer.
const FETCH_IDLE: Duration = Duration::from_secs(2);
/// The longest that held calls, the grace and the watch of `auth.halts` can take together.
const HALT_TIMEOUT: Duration = Duration::from_secs(150);

pub(super) const ABSENT: &str = "an instance did not ask for work again";

fn named<'a>(facts: &'a Facts, name: Option<&'a str>) -> impl Iterator<Item = &'a Message<'a>> {
    facts.messages.iter().filter(move |message| name.is_none_or(|name| message.publication.name == name))
}

pub(super) fn is_resolved(groups: &[Facts], name: Option<&str>) -> bool {
    groups.iter().all(|facts| named(facts, name).all(|message| !message.is_due_at(facts.end)))
}

pub(super) fn is_settled(groups: &[Facts], name: Option<&str>) -> bool {
    groups.iter().all(|facts| {
        let mut due = facts.settleable().into_iter().filter(|(message, _)| message.settled.is_none());
        !due.any(|(message, _)| name.is_none_or(|name| message.publication.name == name))
    })
}

pub(super) fn are_at_work(groups: &[Facts], now: Time) -> bool {
    groups.iter().all(|facts| !facts.processes.values().any(|process| facts.is_absent(process, Span::at(now))))
}

fn calls(groups: &[Facts], name: Option<&str>, answered: bool) -> usize {
    let of = |facts: &Facts, message: &Message| {
        message.attempts.iter().filter(|call| !answered || call.answer.is_some()).count() + facts.passed_over(message)
    };
    groups.iter().map(|facts| named(facts, name).map(|message| of(facts, message)).sum::<usize>()).sum()
}

fn is_fetch_idle(facts: &Facts, now: Time) -> bool {
    let firsts = facts.messages.iter().filter_map(|message| Some(message.deliveries.first()?.at));
    let last = firsts.fold(facts.last_stimulus(), Time::max);
    now > last + FETCH_IDLE + facts.stall(last, now)
}

fn has_halted(facts: &Facts, now: Time) -> bool {
    let mut rejected = facts.processes.iter().filter_map(|(id, process)| Some((process, facts.halt_watch(*id)?)));
    // One late login is proof enough.
    rejected
        .all(|(process, watch)| process.exited.is_some() || watch.to < now || process.logins.last() > Some(&watch.from))
}

pub(super) async fn awaited(stage: &mut Stage<'_>, step: &Await) -> Result<(), Halt> {
    let of = step.of.as_deref();
    let count = step.count.map_or(1, |count| count.given(stage.venue.setup.policy.attempts(stage.venue.setup.broker)));
    let whom = of.map_or("every message".to_owned(), |name| format!("{name:?}"));
    let limit = step.within.map(|window| Patience::For(stage.journal.length_of(window)));
    let recovery = limit.unwrap_or(Patience::Recovery);
    let (met, missing) = match step.what {
        Awaited::Call | Awaited::Answer => {
            let enough = |groups: &[Facts], _| calls(groups, of, step.what == Awaited::Answer) >= count;
            (stage.wait(recovery, enough).await?, format!("call {count} of {whom} never came"))
        }
        Awaited::Forwarded => {
            let confirmed =
                |message: &Message| message.forwards.iter().filter(|one| one.write.confirmed.is_some()).count();
            let forwarded = |facts: &Facts| named(facts, of).all(|message| confirmed(message) >= count);
            (
                stage.wait(recovery, |groups, _| groups.iter().all(forwarded)).await?,
                format!("{whom} was never forwarded to a retry topic"),
            )
        }
        Awaited::UsedUp => {
            let used_up = |facts: &Facts| named(facts, of).all(|message| message.used_up.is_some());
            (stage.wait(recovery, |groups, _| groups.iter().all(used_up)).await?, format!("{whom} was never used up"))
        }
        Awaited::Settled if limit.is_some() => {
            let done = |groups: &[Facts], _| is_resolved(groups, of) && is_settled(groups, of);
            return stage.wait(recovery, done).await.map(drop);
        }
        Awaited::Resolved | Awaited::Settled => {
            let met = stage.wait(recovery, |groups, _| is_resolved(groups, of)).await?
                && (step.what == Awaited::Resolved
                    || stage.wait(Patience::Settle, |groups, _| is_settled(groups, of)).await?);
            (met, format!("{whom} was not resolved or settled in time"))
        }
        Awaited::Fault => {
            // One that acts once has fired by now, and may have been there only to bring on a lasting one.
            let latest =
                stage.faults.unhealed.last().map_or(FaultId(stage.faults.injected.saturating_sub(1)), |(id, _)| *id);
            let fired =
                |facts: &Facts| facts.faults.iter().any(|fault| fault.id == latest && fault.fired.len() >= count);
            let is_hopeless = |facts: &Facts| facts.lacks_transactions_for(latest);
            let met =
                stage.wait(recovery, |groups, _| groups.iter().any(|facts| fired(facts) || is_hopeless(facts))).await?;
            if stage.journal.look(|groups| groups.iter().any(is_hopeless)) {
                return Err(Halt::Skipped("the subject uses no transactions".to_owned()));
            }
            if !met && stage.venue.tap.met_old_version(latest) {
                return Err(Halt::Skipped("the subject's version of that request cannot be throttled".to_owned()));
            }
            (met, "the fault never fired".to_owned())
        }
        Awaited::Balanced => (stage.wait(recovery, |groups, _| is_balanced(groups)).await?, UNBALANCED.to_owned()),
        Awaited::AtWork => (stage.wait(recovery, are_at_work).await?, ABSENT.to_owned()),
        Awaited::FetchIdle => {
            let idle = |groups: &[Facts], now| groups.iter().all(|facts| is_fetch_idle(facts, now));
            (stage.wait(recovery, idle).await?, "the subject never stopped fetching".to_owned())
        }
        Awaited::Exit => (await_exit(stage, of.unwrap_or_default()).await?, format!("instance {whom} did not exit")),
        Awaited::Halt => (await_halt(stage, limit).await?, "no login was rejected".to_owned()),
        Awaited::Output => {
            let text = step.text.as_deref().unwrap_or_default();
            let outputs: Vec<_> =
                stage.cast.instances.values().map(|instance| instance.process.output.clone()).collect();
            let printed = |_: &[Facts], _| outputs.iter().any(|output| output.contains(text));
            (stage.wait(recovery, printed).await?, format!("the subject never printed {text:?}"))
        }
    };
    if met || limit.is_some() { Ok(()) } else { Err(Halt::GaveUp(missing)) }
}

async fn await_halt(stage: &mut Stage<'_>, limit: Option<Patience>) -> Result<bool, Halt> {
    let rejected = |facts: &Facts| facts.processes.values().any(|process| process.rejected().is_some());
    let halted = |groups: &[Facts], now| groups.iter().all(|facts| has_halted(facts, now));
    if let Some(limit) = limit {
        return stage.wait(limit, |groups, now| groups.iter().any(rejected) && halted(groups, now)).await;
    }
    Ok(stage.wait(Patience::Recovery, |groups, _| groups.iter().any(rejected)).await?
        && stage.wait(Patience::For(HALT_TIMEOUT), halted).await?)
}
