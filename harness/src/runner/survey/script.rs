//! The steps of a survey. Each goes only as far as the subject follows.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use super::sighting::{EARLY, FAILING, GOOD, REJECTED, Sighting, is_reading, is_taken_for_failed};
use crate::{
    brokers::Names,
    history::Recorder,
    input::Source,
    judge::{Facts, Message},
    model::{Broker, ConnectionFault, Event, Fault, Record, Semantics, Setup, Time, Usage, Wire},
    runner::{effects::read_effects, halt::Halt, lifecycle::has_positions, patience::Patience, stage::Stage},
    scenario::{Publish, Scenario, Start},
    subject::Subject,
};

/// How long after a sign of trouble the subject may still do the right thing.
const GRACE: Duration = Duration::from_secs(3);
/// A message that has been left alone this long beyond its longest gap so far is taken to be given up.
const QUIET: Duration = Duration::from_secs(6);
const LONGEST_RETRIES: Duration = Duration::from_secs(90);
/// More than any policy that Ackid can check.
const MOST_CALLS: usize = 25;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Depth {
    /// Far enough to tell whether it fits its file.
    Fit,
    /// Also through all the attempts of a message, and a reset.
    Policy,
}

pub(crate) fn folder(logs: &Path, broker: Broker) -> PathBuf {
    logs.join(format!("survey-{broker}"))
}

pub(in crate::runner) fn scenario(subject: &Subject, broker: Broker) -> Scenario {
    let text = format!(
        "about = ''\nbrokers = ['{broker}']\nsteps = []\npolicy.dead_letter = {}",
        subject.claims_destination()
    );
    crate::scenario::load("survey", &Source { file: String::new(), text })
        .expect("the scenario is valid")
        .swap_remove(0)
}

pub(in crate::runner) async fn play(mut stage: Stage<'_>, depth: Depth) -> Result<Sighting, Halt> {
    let (recorder, setup, names) = (stage.venue.recorder.clone(), stage.venue.setup, stage.venue.booking.names());
    let played = tokio::select! {
    played = steps(&mut stage, depth) => played,
    () = new_name(&recorder, setup, names), if depth == Depth::Policy => Ok(()),
    };
    let health = stage.check_health().await;
    stage.venue.recorder.record(Event::Ended);
    let sighting = Sighting {
        setup: stage.venue.setup.clone(),
        names: stage.venue.booking.names().clone(),
        records: stage.journal.records().to_vec(),
        last_output: stage.cast.last_output(),
        folder: stage.venue.folder.to_owned(),
    };
    stage.cast.clean_up().await;
    health.and(played).map(|()| sighting)
}

/// Ends a moment after the subject has asked for something that is not there, since the survey must then be repeated.
async fn new_name(recorder: &Recorder, setup: &Setup, given: &Names) {
    let is_log = setup.broker.semantics() == Semantics::Log;
    let is_new = |record: &Record| match &record.event {
        Event::Wire { wire: Wire::Named { usage, name, .. }, .. } => {
            (*usage == Usage::Reads || *usage == Usage::Seeks && is_log)
                && given.inputs.find(name).is_none()
                && given.dead_letter.as_ref() != Some(name)
        }
        _ => false,
    };
    let mut changes = recorder.changes();
    while !recorder.since(0).iter().any(is_new) && changes.changed().await.is_ok() {}
    tokio::time::sleep(GRACE / 3).await;
}

async fn steps(stage: &mut Stage<'_>, depth: Depth) -> Result<(), Halt> {
    let timeouts = stage.venue.setup.timeouts;
    stage.publisher.publish(&stage.venue, &[(&message(EARLY, "ok", 1), None)]).await?;
    stage.spawn(&instance("a")).await?;
    let is_astray = |facts: &Facts, now| is_over(facts, first_sign(facts, is_foreign), timeouts.startup / 5, now);
    wait(stage, timeouts.startup, |facts, now| is_reading(facts) || is_astray(facts, now)).await?;
    if !stage.journal.look(|groups| is_reading(&groups[0])) {
        return Ok(());
    }
    wait(stage, GRACE, |facts, _| has_positions(facts, 1)).await?;
    let is_called = is_called(stage).await?;
    let claims = &stage.venue.setup.claims;
    // A table may be created in the transaction of its first row.
    if is_called && claims.main().is_tapped() {
        wait(stage, timeouts.recovery / 4, |facts, _| named(facts, GOOD).any(|one| one.succeeded.is_some())).await?;
    }
    if is_called && claims.are_paired() {
        wait(stage, GRACE, |facts, _| named(facts, GOOD).any(|one| one.output.is_some())).await?;
    }
    // By now a subject that migrates by itself has its table.
    read_effects(&stage.venue).await?;
    if !is_called {
        return Ok(());
    }
    let service = &stage.venue.subject.deployment;
    if !service.handler.has_usual_route() && claims.is_empty() {
        let is_done = |one: &Message| one.settlement_sent.is_some() || is_taken_for_failed(one);
        wait(stage, GRACE / 2, |facts, _| named(facts, GOOD).any(is_done)).await?;
    }
    let names = &service.names;
    if stage.venue.setup.policy.has_destination()
        && claims.main().takes_scripts()
        && (names.any() || depth == Depth::Policy)
    {
        stage.publisher.publish(&stage.venue, &[(&message(REJECTED, "permanent", 1), None)]).await?;
        wait(stage, GRACE, |facts, _| {
            named(facts, REJECTED)
                .all(|one| !one.letters.is_empty() || !one.forwards.is_empty() || one.settlement_sent.is_some())
        })
        .await?;
    }
    match depth {
        Depth::Policy => {
            exhaust(stage).await?;
            let letters = stage.venue.dead_letters().await?;
            stage.venue.recorder.record(Event::ReadBack { letters });
            // To see whether it outlives an error.
            stage.inject(&Fault::Connection(ConnectionFault::Reset), None).await?;
            let reset = stage.venue.recorder.now();
            let is_back = |facts: &Facts, now| {
                facts.processes.values().any(|own| {
                    is_over(facts, own.connects.iter().map(|(at, _)| *at).find(|&at| at > reset), GRACE / 3, now)
                })
            };
            wait(stage, GRACE * 2, is_back).await
        }
        Depth::Fit if names.any() => {
            let second = stage.spawn(&instance("b")).await?;
            let is_decided =
                |facts: &Facts, _| facts.processes.get(&second).is_some_and(|own| own.ready.or(own.exited).is_some());
            let is_exclusive =
                |record: &Record| matches!(record.event, Event::Wire { wire: Wire::Pushed { is_shared: false }, .. });
            wait(stage, timeouts.startup, |facts, now| is_decided(facts, now) || facts.records.iter().any(is_exclusive))
                .await
        }
        Depth::Fit => Ok(()),
    }
}

async fn is_called(stage: &mut Stage<'_>) -> Result<bool, Halt> {
    stage.publisher.publish_everywhere(&stage.venue, &message(GOOD, "ok", 3)).await?;
    let Setup { timeouts, batches, claims, .. } = stage.venue.setup;
    // A batch may be kept until it is full. Only one for the handler is stated in the file.
    let batches = *batches || !claims.is_empty();
    let (patience, published) = (timeouts.recovery / if batches { 1 } else { 4 }, stage.venue.recorder.now());
    let has_calls = |facts: &Facts| named(facts, GOOD).any(|one| !one.attempts.is_empty());
    let is_decided = |facts: &Facts, now| {
        let delivered = named(facts, GOOD).filter_map(|one| Some(one.deliveries.first()?.at)).min();
        let dismissed = |event: &Event| match event {
            Event::Wire { wire, .. } => matches!(wire, Wire::DeadLetterSent { .. }),
            event => matches!(event, Event::Unrouted { message: Some(_), .. } | Event::CallStarted { .. }),
        };
        has_calls(facts)
            || facts.attempts().next().is_none()
                && is_over(facts, first_sign(facts, |_, event| dismissed(event)), GRACE, now)
            || is_over(facts, delivered.or(Some(published + facts.rules.delivery_lag(facts))), patience, now)
    };
    wait(stage, timeouts.recovery * 4, is_decided).await?;
    Ok(stage.journal.look(|groups| has_calls(&groups[0])))
}

/// Lets a few messages of each source fail until the subject gives them up.
async fn exhaust(stage: &mut Stage<'_>) -> Result<(), Halt> {
    stage.publisher.publish_everywhere(&stage.venue, &message(FAILING, "retryable", 3)).await?;
    wait(stage, LONGEST_RETRIES, |facts, now| {
        named(facts, FAILING).all(|one| {
            let gaps = one.attempts.windows(2).map(|pair| pair[1].started - pair[0].started);
            let last = one.attempts.last().map_or(one.published, |attempt| attempt.started);
            let quiet = QUIET + gaps.max().unwrap_or_default() * 3 + facts.rules.lease(facts);
            let is_given_up = one.letter_stored().is_some() && one.settlement_sent.is_some();
            is_given_up || one.attempts.len() >= MOST_CALLS || is_over(facts, Some(last), quiet, now)
        })
    })
    .await
}

/// It also ends when the subject has exited or was turned away.
async fn wait(stage: &mut Stage<'_>, longest: Duration, holds: impl Fn(&Facts, Time) -> bool) -> Result<(), Halt> {
    let is_gone = |facts: &Facts| {
        let last = facts.processes.values().rfind(|process| process.instance == "a");
        last.is_some_and(|own| own.rejected().is_some() || own.exited.is_some() && !facts.earns_restart(own))
    };
    stage.wait(Patience::For(longest), |groups, now| holds(&groups[0], now) || is_gone(&groups[0])).await.map(drop)
}

fn is_over(facts: &Facts, from: Option<Time>, length: Duration, now: Time) -> bool {
    from.is_some_and(|from| now > from + length + facts.stall(from, now))
}

fn first_sign(facts: &Facts, is_sign: impl Fn(&Setup, &Event) -> bool) -> Option<Time> {
    facts.records.iter().find(|record| is_sign(facts.setup, &record.event)).map(|record| record.at)
}

fn is_foreign(setup: &Setup, event: &Event) -> bool {
    match event {
        Event::Wire { wire: Wire::Named { usage: Usage::Seeks | Usage::Reads | Usage::Filters, name, .. }, .. } => {
            setup.inputs.find(name).is_none()
        }
        Event::Wire { wire, .. } => matches!(wire, Wire::Garbage { .. }),
        _ => false,
    }
}

fn named<'f, 'h>(facts: &'f Facts<'h>, name: &'static str) -> impl Iterator<Item = &'f Message<'h>> {
    facts.messages.iter().filter(move |message| message.publication.name == name)
}

fn message(name: &str, reply: &str, count: u32) -> Publish {
    let calls = toml::Value::from(vec![reply]).try_into().expect("the script is valid");
    Publish { name: name.to_owned(), calls, count: Some(count), ..Publish::default() }
}

fn instance(name: &str) -> Start {
    Start { instance: name.to_owned(), ..Start::default() }
}
