//! Starts, signals and restarts the subject's instances, and waits until each has taken effect.

use std::time::Duration;

use futures::future::join_all;

use super::{cast::Instance, halt::Halt, patience::Patience, silence::Silence, stage::Stage};
use crate::{
    judge::Facts,
    model::{Event, Inputs, ProcessId, Signal, Time},
    scenario::Start,
};

/// A subject that starts slowly, or never, lets the next one go ahead after this.
const STARTUP_TURN: Duration = Duration::from_secs(3);
const KILL_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) const UNBALANCED: &str = "the instances never shared the partitions evenly";

fn has_exited(groups: &[Facts], id: ProcessId) -> bool {
    groups.iter().filter_map(|facts| facts.processes.get(&id)).any(|process| process.exited.is_some())
}

pub(super) fn is_balanced(groups: &[Facts]) -> bool {
    groups.iter().all(|facts| !facts.rules.settles_prefix() || facts.balanced().is_some())
}

pub(super) async fn await_balance(stage: &mut Stage<'_>) -> Result<(), Halt> {
    match stage.wait(Patience::Recovery, |groups, _| is_balanced(groups)).await? {
        true => Ok(()),
        false => Err(Halt::GaveUp(UNBALANCED.to_owned())),
    }
}

/// Returns once every instance has its share of the source.
pub(crate) async fn start_together(stage: &mut Stage<'_>, starts: Vec<Start>) -> Result<(), Halt> {
    for one in &starts {
        start(stage, one).await?;
    }
    if starts.len() > 1 {
        await_balance(stage).await?;
        return await_positions(stage).await;
    }
    // One instance needs no group, if it assigns itself the partitions.
    let working = |facts: &Facts| {
        let fetches = facts.processes.values().any(|process| process.exited.is_none() && !process.fetches.is_empty());
        fetches || !facts.rules.settles_prefix() || facts.processes.values().any(|process| process.rejected().is_some())
    };
    if !starts.is_empty() {
        stage
            .wait(Patience::Recovery, |groups, _| {
                groups.iter().all(|facts| working(facts) || facts.balanced().is_some())
            })
            .await?;
        await_positions(stage).await?;
    }
    Ok(())
}

/// Each partition of the inputs has been fetched by its present owner, which has then chosen where to begin.
pub(super) fn has_positions(facts: &Facts, partitions: i32) -> bool {
    let inputs = &facts.setup.inputs;
    let is_fetched = |partition: i32| {
        facts.processes.values().filter(|process| process.exited.is_none()).any(|process| {
            let assigned =
                process.assignments.last().filter(|_| !inputs.is_retry(partition)).map_or(Time::ZERO, |(at, _)| *at);
            process.fetches.iter().any(|(at, from)| *at > assigned && from.partition == partition)
        })
    };
    let retry = (inputs.sources.len()..inputs.names().count()).map(|input| Inputs::number(input, 0));
    !facts.rules.settles_prefix() || inputs.source_partitions(partitions).chain(retry).all(is_fetched)
}

/// A subject that starts at the latest message is owed nothing that was published before it chose its position.
pub(super) async fn await_positions(stage: &mut Stage<'_>) -> Result<(), Halt> {
    let (venue, partitions) = (&stage.venue, stage.publisher.partitions);
    if venue.subject.habits(venue.setup.broker).starts_at_latest && stage.faults.unhealed.is_empty() {
        stage
            .wait(Patience::Recovery, |groups, now| {
                groups.iter().all(|facts| has_positions(facts, partitions) || facts.on_duty(now).next().is_none())
            })
            .await?;
    }
    Ok(())
}

/// Before a publish, for such a subject that has yet to read anything at all.
pub(super) async fn await_first_positions(stage: &mut Stage<'_>) -> Result<(), Halt> {
    let has_read = |groups: &[Facts]| {
        groups.iter().all(|facts| {
            !facts.rules.settles_prefix() || facts.processes.values().any(|process| !process.fetches.is_empty())
        })
    };
    if !stage.venue.subject.habits(stage.venue.setup.broker).starts_at_latest || stage.publisher.published > 0 {
        return Ok(());
    }
    await_positions(stage).await?;
    if stage.journal.look(has_read) || stage.faults.unhealed.is_empty() {
        return Ok(());
    }
    let reason = "it publishes while a fault keeps the subject from its first read, and the subject starts at the latest message";
    Err(Halt::Skipped(reason.to_owned()))
}

/// Returns once the instance has asked the broker for work, or had its login rejected.
pub(super) async fn start(stage: &mut Stage<'_>, start: &Start) -> Result<(), Halt> {
    let Some(failure) = try_start(stage, start).await? else { return Ok(()) };
    if !start.dead_address {
        return Err(Halt::Void(failure));
    }
    // The dead address is to blame only if the subject can read a list.
    send_signal(stage, &start.instance, Signal::Kill).await?;
    match try_start(stage, &Start { dead_address: false, doubled_addresses: true, ..start.clone() }).await? {
        Some(_) => Err(Halt::Skipped("the subject takes one address, and no list".to_owned())),
        None => Ok(()),
    }
}

/// Gives what went wrong, if anything did.
async fn try_start(stage: &mut Stage<'_>, start: &Start) -> Result<Option<String>, Halt> {
    stage.observe().await;
    // An instance that joins work in flight must not queue, or the moment that it is meant for would pass.
    let is_joining = stage.cast.processes_started > 0 && stage.publisher.published > 0;
    let turn = if is_joining { None } else { Some(stage.startups.acquire().await) };
    let id = stage.spawn(start).await?;
    // A supervisor may replace the process meanwhile.
    let is_own = |facts: &Facts, run: ProcessId| run >= id && facts.instance(run) == start.instance;
    // With no source there is no work to ask for.
    let lacks_source = stage.faults.is_source_deleted();
    let is_up = |groups: &[Facts]| {
        groups.iter().any(|facts| {
            let mut runs = facts.processes.iter().filter(|(run, _)| is_own(facts, **run));
            runs.any(|(_, run)| run.ready.or(run.rejected()).is_some() || lacks_source && !run.connects.is_empty())
        })
    };
    let is_over = |facts: &Facts| {
        let last = facts.processes.iter().rfind(|(run, _)| is_own(facts, **run));
        last.is_some_and(|(_, process)| {
            process.exited.is_some() && !(facts.setup.supervised && facts.earns_restart(process))
        })
    };
    let startup = stage.venue.setup.timeouts.startup;
    let decided = |groups: &[Facts], _| is_up(groups) || groups.iter().any(is_over);
    let quick = stage.wait(Patience::For(STARTUP_TURN.min(startup)), decided).await?;
    drop(turn);
    let in_time = quick || stage.wait(Patience::For(startup.saturating_sub(STARTUP_TURN)), decided).await?;
    if stage.journal.look(is_up) {
        return Ok(None);
    }
    let status = stage.journal.records().iter().find_map(|record| match &record.event {
        Event::Exited { process, status } if *process == id && in_time => Some(status),
        _ => None,
    });
    let cause = match status {
        Some(status) => format!("exited ({status}) before it asked the broker for work"),
        None => format!(
            "did not ask the broker for work within {}; check that it uses ACKID_SERVERS, or raise timeouts.startup",
            humantime::format_duration(startup)
        ),
    };
    let hint = if stage.venue.booking.names().login.is_some() {
        ". It was given a login here; if it takes none, say so under [login]"
    } else {
        ""
    };
    Ok(Some(format!("instance {} {cause}{hint}{}", start.instance, stage.cast.last_output())))
}

pub(crate) async fn send_signal(stage: &mut Stage<'_>, instance: &str, signal: Signal) -> Result<(), Halt> {
    if stage.venue.setup.supervised {
        // Or the signal would miss an instance that is between two runs.
        let is_down = |facts: &Facts| {
            facts.processes.values().rfind(|run| run.instance == instance).is_some_and(|run| facts.earns_restart(run))
        };
        stage.wait(Patience::For(KILL_TIMEOUT), |groups, _| !groups.iter().any(is_down)).await?;
    }
    stage.check_silences()?;
    let Some(Instance { process, .. }) = stage.cast.instances.get_mut(instance) else { return Ok(()) };
    let (id, ordered) = (process.id, stage.venue.recorder.now());
    stage.cast.silences.retain(|silence| silence.process != id || silence.signal == Signal::Kill);
    let was_running = process.signal(signal).await;
    let silence = |due| Silence { instance: instance.to_owned(), process: id, signal, ordered, due };
    if signal == Signal::Kill {
        if !stage.wait(Patience::For(KILL_TIMEOUT), |groups, _| has_exited(groups, id)).await? {
            return Err(Halt::Void(format!("instance {instance} outlived SIGKILL; check the machine")));
        }
        if join_all(stage.venue.taps().map(|tap| tap.drain(id))).await.contains(&false) {
            return Err(silence(ordered).broken());
        }
    }
    if signal == Signal::Kill || signal == Signal::Pause && was_running {
        stage.cast.silences.push(silence(stage.venue.recorder.now()));
    }
    Ok(())
}

/// An instance that outstays its shutdown timeout is killed, which leaves the rest to the judge.
pub(super) async fn await_exit(stage: &mut Stage<'_>, instance: &str) -> Result<bool, Halt> {
    let Some(id) = stage.cast.instances.get(instance).map(|instance| instance.process.id) else { return Ok(true) };
    let exited = stage.wait(Patience::Shutdown(id), |groups, _| has_exited(groups, id)).await?;
    send_signal(stage, instance, Signal::Kill).await?;
    Ok(exited)
}

/// Stops every instance that is on duty, and starts them all again.
pub(super) async fn restart(stage: &mut Stage<'_>, signal: Signal) -> Result<(), Halt> {
    let dismissed = |groups: &[Facts], id| {
        groups.iter().filter_map(|facts| facts.processes.get(&id)).any(|process| process.dismissed().is_some())
    };
    let all: Vec<_> =
        stage.cast.instances.values().map(|instance| (instance.start.clone(), instance.process.id)).collect();
    let on_duty =
        stage.journal.look(|groups| all.into_iter().filter(|(_, id)| !dismissed(groups, *id)).collect::<Vec<_>>());
    let starts: Vec<_> = on_duty.into_iter().map(|(start, _)| Start { wrong_password: false, ..start }).collect();
    for start in &starts {
        send_signal(stage, &start.instance, signal).await?;
    }
    for start in &starts {
        await_exit(stage, &start.instance).await?;
    }
    for one in &starts {
        start(stage, one).await?;
    }
    Ok(())
}
