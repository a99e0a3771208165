//! Plays a scenario's steps, and closes its history.

use super::{
    conditions::awaited,
    decision::Decision,
    ending::{ending, short_ending},
    footprint::measure,
    halt::Halt,
    lifecycle::{await_balance, await_first_positions, send_signal, start, start_together},
    operator,
    patience::Patience,
    stage::Stage,
};
use crate::{
    judge::{FEWEST_SAMPLES, Facts},
    model::{Event, Fault, Inputs},
    scenario::{Healing, Need, Publish, Scenario, Start, Step, Turns},
};

/// Always closes the history.
pub(super) async fn play(mut stage: Stage<'_>, scenario: &Scenario) {
    stage.decision = Some(Decision::default());
    let mut result = steps(&mut stage, scenario).await;
    if let Err(Halt::GaveUp(reason)) = result {
        stage.give_up(&reason);
        result = Ok(());
    }
    if result.is_ok() {
        result = ending(&mut stage).await;
    }
    if let Err(Halt::Decided) = result {
        result = short_ending(&mut stage).await;
    }
    // A dead broker explains whatever else went wrong.
    let last = match stage.check_health().await.and(result) {
        Ok(()) => Event::Ended,
        Err(Halt::Skipped(reason)) => Event::Skipped { reason },
        Err(Halt::VoidSince(reason, trusted)) => Event::Voided { reason, trusted },
        Err(halt) => Event::Voided { reason: halt.to_string(), trusted: stage.monitor.healthy },
    };
    stage.venue.recorder.record(last);
    stage.cast.clean_up().await;
}

async fn steps(stage: &mut Stage<'_>, scenario: &Scenario) -> Result<(), Halt> {
    let first = scenario.first_instances().map(|instance| Start { instance, ..Start::default() });
    start_together(stage, first.collect()).await?;
    stage.is_patient = scenario.patient;
    let laps = if scenario.needs == Some(Need::Answers) { stage.venue.subject.deployment.handler.turns() } else { 1 };
    let turns = Turns::of(&scenario.steps);
    for _ in 0..laps {
        play_all(stage, scenario, turns.opening).await?;
    }
    let began = stage.venue.recorder.now();
    for turn in 1..=turns.count {
        play_all(stage, scenario, &turns.steps(turn)).await?;
        measure(stage).await;
        let (Some(length), spent) = (scenario.repeat_for, stage.venue.recorder.now() - began) else { continue };
        if spent >= length && turn as usize >= FEWEST_SAMPLES {
            break;
        }
        stage.wait(Patience::For((length * turn / turns.count).saturating_sub(spent)), |_, _| false).await?;
    }
    Ok(())
}

async fn play_all(stage: &mut Stage<'_>, scenario: &Scenario, steps: &[Step]) -> Result<(), Halt> {
    // Publishes in a row go out together, so that the subject meets them in one batch.
    let together = |left: &Step, right: &Step| match (left, right) {
        (Step::Publish(left), Step::Publish(right)) => {
            (left.codec, left.transaction, right.transaction) == (right.codec, None, None)
        }
        _ => false,
    };
    for steps in steps.chunk_by(together) {
        let timers =
            stage.journal.look(|groups| groups.iter().map(|facts| facts.timers.as_policy()).collect::<Vec<_>>());
        timers.iter().try_for_each(|shown| scenario.accepts(shown)).map_err(Halt::Skipped)?;
        stage.announce(&steps[steps.len() - 1]);
        step(stage, steps).await?;
    }
    Ok(())
}

async fn step(stage: &mut Stage<'_>, steps: &[Step]) -> Result<(), Halt> {
    match &steps[0] {
        Step::Publish(_) => {
            let publishes =
                steps.iter().filter_map(|step| if let Step::Publish(publish) = step { Some(&**publish) } else { None });
            publish(stage, publishes.collect()).await?;
        }
        Step::Await(condition) => awaited(stage, condition).await?,
        Step::Release(release) => stage.venue.director.release(&release.name, release.answer),
        Step::Watch(window) => {
            let length = stage.journal.length_of(*window);
            stage.wait(Patience::For(length), |_, _| false).await?;
        }
        Step::Start(instance) => start(stage, instance).await?,
        Step::Signal { instance, signal } => send_signal(stage, instance, *signal).await?,
        Step::Inject { fault: Fault::Operator(fault), .. } => operator::operate(stage, *fault).await?,
        Step::Inject { fault, instance } => stage.inject(fault, instance.as_deref()).await?,
        Step::Heal(Healing::All) => operator::heal(stage).await?,
        Step::Heal(Healing::Requests) => stage.faults.heal_requests(&stage.venue)?,
        Step::Grow(partitions) => operator::grow(stage, *partitions).await?,
        Step::Compact => operator::compact(stage).await?,
        Step::Repeat(_) => {}
        Step::Truncate => {
            stage.await_failover().await?;
            stage.venue.recorder.record(Event::Truncated);
            stage.venue.booking.truncate().await?;
        }
    }
    Ok(())
}

async fn publish(stage: &mut Stage<'_>, steps: Vec<&Publish>) -> Result<(), Halt> {
    stage.await_failover().await?;
    await_first_positions(stage).await?;
    if stage.publisher.published == 0 {
        stage.publisher.stand_ins = stage.journal.look(|groups| stand_ins(&groups[0]))?;
    }
    let mut placed = Vec::new();
    for step in steps {
        placed.push((step, owned_partition(stage, step).await?));
    }
    stage.publisher.publish(&stage.venue, &placed).await
}

/// Scenarios count on each instance having some of their partitions, and an assignor may give one a whole topic.
fn stand_ins(facts: &Facts) -> Result<Vec<i32>, Halt> {
    let (inputs, count) = (&facts.setup.inputs, facts.setup.partitions as usize);
    let Some(membership) = facts.balanced().filter(|own| !own.is_even(&|partition| Inputs::split(partition).0 == 0))
    else {
        return Ok(Vec::new());
    };
    let shares: Vec<Vec<_>> = membership
        .shares
        .values()
        .map(|share| share.iter().copied().filter(|&own| !inputs.is_retry(own)).collect())
        .collect();
    if shares.iter().any(Vec::is_empty) {
        return Err(Halt::Skipped("an instance was given retry topics only".to_owned()));
    }
    Ok((0..count)
        .flat_map(|turn| shares.iter().filter_map(move |share| share.get(turn).copied()))
        .take(count)
        .collect())
}

async fn owned_partition(stage: &mut Stage<'_>, step: &Publish) -> Result<Option<i32>, Halt> {
    let Some(owner) = &step.owner else { return Ok(None) };
    await_balance(stage).await?;
    let process = stage.cast.instances.get(owner).map(|instance| instance.process.id);
    let owned = stage
        .journal
        .look(|groups| groups.iter().find_map(|facts| facts.balanced()?.shares.get(&process?)?.first().copied()));
    match owned {
        Some(partition) if stage.venue.setup.inputs.is_retry(partition) => {
            Err(Halt::Skipped(format!("instance {owner} was given retry topics only")))
        }
        owned => owned.map(Some).ok_or_else(|| Halt::GaveUp(format!("instance {owner} owns no partition"))),
    }
}
