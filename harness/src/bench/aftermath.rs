//! After a run's window: waits for the messages that are due, for a bounded time, and finds those that are lost.

use std::time::Duration;

use super::{
    ledger::{Due, Ledger},
    profile::Load,
    results::Run,
};
use crate::{
    report::Terminal,
    runner::{Halt, Patience, Stage},
};

/// A subject that is still at work after this long is held to fewer messages.
const DRAIN: Duration = Duration::from_secs(10);
const PERIOD: Duration = Duration::from_millis(200);

/// Gives the lost messages, and notes in `run` the dead letters and what it did not wait for.
pub(super) async fn find_lost(
    stage: &mut Stage<'_>,
    ledger: &Ledger,
    end: Duration,
    run: &mut Run,
    terminal: &Terminal,
) -> Result<Vec<u32>, Halt> {
    let (booking, setup) = (stage.venue.booking, stage.venue.setup);
    let patience = setup.timeouts.recovery + stage.journal.longest(|facts| facts.rules.handover(facts));
    let mut due = Due::All;
    if run.case.load == Load::Backlog && !ledger.is_drained() {
        // The rest of a backlog is not due, unless the subject has stopped.
        let goes_on = || ledger.is_drained() || ledger.active().is_some_and(|active| active.end > end);
        if !stage.wait(Patience::For(patience), |_, _| goes_on()).await? {
            ledger.note_dead_letters(&stage.venue.dead_letters().await?);
            return Ok(ledger.missing(&due));
        }
        due = Due::Passed(booking.observe(&setup.group).await?);
    }
    let (mut missing, mut moved, mut narrow_at) = (ledger.missing(&due), ledger.now(), ledger.now() + DRAIN);
    let mut wanted = missing.clone();
    loop {
        let (letters, before) = (stage.venue.dead_letters().await?, missing.len());
        run.dead_letters = letters.len();
        ledger.note_dead_letters(&letters);
        ledger.drop_done(&mut missing);
        if missing.len() < before {
            moved = ledger.now();
        }
        if moved > narrow_at && !matches!(due, Due::Settled(_)) {
            let states = booking.observe(&setup.group).await?;
            due = if matches!(due, Due::All) { Due::Passed(states) } else { Due::Settled(states) };
            (missing, narrow_at) = (ledger.missing(&due), moved + DRAIN);
        }
        if missing.is_empty() || ledger.now() > moved + patience || ledger.garbage().is_some() {
            ledger.drop_done(&mut wanted);
            run.unchecked = wanted.iter().filter(|number| missing.binary_search(number).is_err()).count();
            return Ok(missing);
        }
        terminal.status(&format!("  draining: {} messages to go", missing.len()));
        stage.wait(Patience::For(PERIOD), |_, _| false).await?;
    }
}
