//! Ends a scenario early, when whoever runs it has seen enough.

use std::{future, time::Duration};

use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use crate::{
    brokers::Booking,
    history::Recorder,
    judge::judge,
    model::{Clause, Event, Setup, Time},
};

const LOOK: Duration = Duration::from_millis(500);

#[derive(Clone, Default)]
pub(crate) struct Cutoff {
    /// Unlike dropping the run, cancelling gives its booking back.
    pub(crate) cancel: CancellationToken,
    /// Ends the run once this clause is violated, which spares the deadlines that would follow.
    pub(crate) at: Option<Clause>,
}

impl Cutoff {
    /// Closes the history, upon which the runner ends the scenario. It never returns.
    pub(super) async fn watch(&self, setup: &Setup, recorder: &Recorder, booking: &Booking) {
        let trusted = self.cancel.run_until_cancelled(self.violation(setup, recorder, booking)).await;
        let reason = "the run was ended early".to_owned();
        recorder.record(Event::Voided { reason, trusted: trusted.unwrap_or_default() });
        future::pending().await
    }

    async fn violation(&self, setup: &Setup, recorder: &Recorder, booking: &Booking) -> Time {
        let Some(clause) = self.at else { return future::pending().await };
        loop {
            sleep(LOOK).await;
            let now = recorder.now();
            if judge(setup, &recorder.since(0)).violates(clause) && booking.health().await.is_ok() {
                return now;
            }
        }
    }
}
