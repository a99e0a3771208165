//! A server that scenarios share. One that dies spoils those that were using it, and is replaced for the rest.

use std::sync::Arc;

use tokio::sync::Mutex;

use super::error::Result;

/// One that keeps dying has a cause that starting it again does not mend.
const MOST_STARTS: usize = 4;

/// Each start so far. A failure is kept, so that each scenario does not wait for it anew.
pub(crate) struct Shared<T>(Mutex<Vec<Result<Arc<T>>>>);

impl<T> Default for Shared<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Shared<T> {
    /// `start` is told how many starts came before.
    pub(crate) async fn get<Started, Alive>(
        &self,
        start: impl Fn(usize) -> Started,
        alive: impl Fn(Arc<T>) -> Alive,
    ) -> Result<Arc<T>>
    where
        Started: Future<Output = Result<Arc<T>>>,
        Alive: Future<Output = Result<()>>,
    {
        let mut dead = 0;
        loop {
            let mut starts = self.0.lock().await;
            if starts.len() == dead {
                starts.push(start(dead).await);
            }
            let (count, latest) = (starts.len(), starts[starts.len() - 1].clone()?);
            drop(starts);
            match alive(latest.clone()).await {
                Err(_) if count < MOST_STARTS => dead = count,
                outcome => return outcome.map(|()| latest),
            }
        }
    }

    pub(crate) async fn all(&self) -> Vec<Arc<T>> {
        self.0.lock().await.iter().flatten().cloned().collect()
    }
}
