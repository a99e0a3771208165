//! One running server, be it a process or a container.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use futures::future::try_join_all;
use nix::sys::signal::Signal;
use tokio::{
    sync::Mutex,
    time::{Instant, sleep},
};

use super::{
    container::Container,
    launch::{Launch, last_lines},
    process::Process,
};
use crate::rig::error::{REQUEST, Result, STARTUP, StackError, within};

/// Asking an engine about a container costs far more than probing a port.
const DEATH_CHECK: Duration = Duration::from_millis(500);

pub(super) enum Runner {
    Process(Box<Process>),
    Container(Container),
    Removed,
}

pub(crate) struct Server {
    /// Holds the ports for as long as the server may use them.
    launch: Launch,
    runner: Mutex<Runner>,
    stopped: AtomicBool,
}

impl Server {
    pub(super) fn new(launch: Launch, runner: Runner) -> Self {
        Self { launch, runner: Mutex::new(runner), stopped: AtomicBool::new(false) }
    }

    /// Where Toxiproxy finds this port of the server.
    pub(crate) async fn upstream(&self, port: u16) -> Result<String> {
        match &*self.runner.lock().await {
            Runner::Container(container) => Ok(format!("{}:{port}", container.address().await?)),
            Runner::Process(_) | Runner::Removed => Ok(format!("127.0.0.1:{port}")),
        }
    }

    pub(super) async fn network(&self) -> Option<String> {
        if let Runner::Container(container) = &*self.runner.lock().await { Some(container.network()) } else { None }
    }

    /// It was told to stop, and has not been started again.
    pub(crate) fn is_stopped(&self) -> bool {
        self.stopped.load(Ordering::SeqCst)
    }

    /// Repeats the probe until it succeeds, the server dies or its time is up. Only the protocol tells: a published
    /// port accepts connections before the server does, and a log keeps the ready line of an earlier start.
    pub(crate) async fn ready<T, F: Future<Output = Result<T>>>(&self, probe: impl Fn() -> F) -> Result<T> {
        self.ready_with(std::slice::from_ref(self), probe).await
    }

    /// The same, for a probe that needs all these servers.
    pub(super) async fn ready_with<T, F: Future<Output = Result<T>>>(
        &self,
        all: &[Self],
        probe: impl Fn() -> F,
    ) -> Result<T> {
        let began = Instant::now();
        let mut checked = began;
        loop {
            let error = match probe().await {
                Ok(value) => return Ok(value),
                Err(error) => error,
            };
            if checked.elapsed() > DEATH_CHECK {
                try_join_all(all.iter().map(Self::alive)).await?;
                checked = Instant::now();
            }
            if began.elapsed() > STARTUP {
                let server = format!("{} (log: {})", self.launch.tool, self.launch.log.display());
                return Err(error.unreachable(server, "If the machine is overloaded, lower `--jobs`."));
            }
            sleep((began.elapsed() / 10).clamp(Duration::from_millis(5), Duration::from_millis(200))).await;
        }
    }

    /// An error if it ended without being told to.
    pub(crate) async fn alive(&self) -> Result<()> {
        let Launch { tool, log, .. } = &self.launch;
        let death = match &mut *self.runner.lock().await {
            _ if self.is_stopped() => None,
            Runner::Process(process) => process.death(),
            Runner::Container(container) => {
                let death = container.death().await;
                if death.is_some() {
                    container.save_log(log).await;
                }
                death
            }
            Runner::Removed => None,
        };
        let died = |status| StackError::Died { tool: *tool, status, log: log.clone(), last_output: last_lines(log) };
        death.map(died).map_or(Ok(()), Err)
    }

    /// Replaces the configuration file.
    pub(crate) async fn configure(&self, config: &str) -> Result<()> {
        match &*self.runner.lock().await {
            Runner::Process(process) => process.configure(config),
            Runner::Container(container) => container.configure(config).await,
            Runner::Removed => Err(removed()),
        }
    }

    /// Returns once the server has exited. Its data stays.
    pub(crate) async fn stop(&self, signal: Signal) -> Result<()> {
        let mut runner = self.runner.lock().await;
        self.stopped.store(true, Ordering::SeqCst);
        match &mut *runner {
            Runner::Process(process) => within(REQUEST, "stop a server", process.stop(signal)).await,
            Runner::Container(container) => within(REQUEST, "stop a server", container.stop(signal)).await,
            Runner::Removed => Err(removed()),
        }
    }

    pub(crate) async fn start_again(&self) -> Result<()> {
        let mut runner = self.runner.lock().await;
        match &mut *runner {
            Runner::Process(process) => process.start(),
            Runner::Container(container) => container.start().await,
            Runner::Removed => Err(removed()),
        }?;
        self.stopped.store(false, Ordering::SeqCst);
        Ok(())
    }

    /// Ends the server and deletes its data. Its log stays.
    pub(crate) async fn remove(&self) {
        let runner = std::mem::replace(&mut *self.runner.lock().await, Runner::Removed);
        match runner {
            Runner::Process(mut process) => {
                process.end().await;
                // Deleting hundreds of megabytes would stall the scenarios that share this thread.
                let _ = tokio::task::spawn_blocking(|| drop(process)).await;
            }
            Runner::Container(container) => {
                container.save_log(&self.launch.log).await;
                container.remove().await;
            }
            Runner::Removed => {}
        }
    }
}

fn removed() -> StackError {
    StackError::failed("control a server", "the run is ending")
}
