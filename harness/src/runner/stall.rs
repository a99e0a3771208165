//! Measures how late the harness itself runs, so that a busy machine is not held against the subject.

use std::{
    sync::OnceLock,
    time::{Duration, Instant},
};

use tokio::sync::broadcast::{self, error::RecvError};
use tokio_util::task::AbortOnDropHandle;

use crate::{history::Recorder, model::Event};

const BEAT: Duration = Duration::from_millis(10);
/// Timers and the scheduler make any beat a millisecond or two late.
const SMALLEST_STALL: Duration = Duration::from_millis(8);

/// One heartbeat for all scenarios, on the runtime that also carries the tap and the handler endpoint.
#[derive(Default)]
pub(super) struct StallMeter(OnceLock<(broadcast::Sender<Duration>, AbortOnDropHandle<()>)>);

impl StallMeter {
    /// Records every stall until the handle is dropped.
    pub(super) fn report_to(&self, recorder: Recorder) -> AbortOnDropHandle<()> {
        let (stalls, _) = self.0.get_or_init(|| {
            let stalls = broadcast::Sender::new(256);
            (stalls.clone(), AbortOnDropHandle::new(tokio::spawn(beat(stalls))))
        });
        let mut stalls = stalls.subscribe();
        AbortOnDropHandle::new(tokio::spawn(async move {
            loop {
                match stalls.recv().await {
                    Ok(length) => recorder.record(Event::Stalled { length }),
                    Err(RecvError::Lagged(_)) => {}
                    Err(RecvError::Closed) => return,
                }
            }
        }))
    }
}

async fn beat(stalls: broadcast::Sender<Duration>) {
    let mut last = Instant::now();
    loop {
        tokio::time::sleep(BEAT).await;
        let late = std::mem::replace(&mut last, Instant::now()).elapsed().saturating_sub(BEAT);
        if late >= SMALLEST_STALL {
            // Between scenarios nobody listens.
            let _ = stalls.send(late);
        }
    }
}
