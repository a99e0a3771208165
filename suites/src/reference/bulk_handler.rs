//! The subject's handler in bulk mode: it does as each payload says, and reports its ok calls in batches.

use std::collections::HashSet;
use std::mem::take;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use ackid_reference::{Context, Failure, Handler, Message};
use reqwest::{Client, Url};
use tracing::warn;

const REPORT_PAUSE: Duration = Duration::from_millis(20);

/// Plays the calls of `ackid bench`.
#[derive(Clone, Default)]
pub struct BulkHandler(Arc<Mutex<Calls>>);

#[derive(Default)]
struct Calls {
    report: Vec<u8>,
    failed: HashSet<Vec<u8>>,
}

impl BulkHandler {
    /// Reports to this URL from a task of its own.
    pub fn start(url: Url) -> reqwest::Result<Self> {
        let (handler, client) = (Self::default(), Client::builder().no_proxy().build()?);
        let reporter = handler.clone();
        tokio::spawn(async move {
            loop {
                let report = take(&mut reporter.calls().report);
                if let Err(error) = client.post(url.clone()).body(report).send().await {
                    warn!(%error, "calls not reported");
                }
                tokio::time::sleep(REPORT_PAUSE).await;
            }
        });
        Ok(handler)
    }

    /// One call for this payload.
    pub async fn call(&self, payload: &[u8]) -> Result<(), Failure> {
        let work = payload.get(47..54).and_then(|digits| str::from_utf8(digits).ok()?.parse().ok());
        let work = work.map(Duration::from_micros).ok_or_else(|| Failure::permanent("not a benchmark's message"))?;
        if !work.is_zero() {
            tokio::time::sleep(work).await;
        }
        let (id, mut calls) = (&payload[7..23], self.calls());
        match payload[33] {
            b'p' => return Err(Failure::permanent("poison")),
            b'r' if calls.failed.insert(id.to_vec()) => return Err(Failure::retryable("not yet")),
            _ => {}
        }
        let micros = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64;
        for part in [id, b" ", itoa::Buffer::new().format(micros).as_bytes(), b"\n"] {
            calls.report.extend_from_slice(part);
        }
        Ok(())
    }

    fn calls(&self) -> MutexGuard<'_, Calls> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Handler for BulkHandler {
    async fn handle(&self, message: &Message, _: Context<'_>) -> Result<(), Failure> {
        self.call(message.payload.as_deref().unwrap_or_default()).await
    }
}
