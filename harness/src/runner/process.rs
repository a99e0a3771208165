//! One run of the subject's command, with whatever it starts.

use std::{io, process::Stdio, sync::Arc, time::Duration};

use nix::sys::signal;
use tokio::{net::unix::pipe, process::Command, sync::watch};
use tokio_util::task::AbortOnDropHandle;

use super::{controls::Remote, family::Family, output::Output};
use crate::{
    history::Recorder,
    model::{Event, ProcessId, Signal},
};

/// How long the last output may take to arrive once the process has exited.
const LAST_WORDS: Duration = Duration::from_millis(500);
/// How often a family that drains is searched for members.
const ROLL_CALL: Duration = Duration::from_millis(100);

/// Dropping it kills the family.
pub(crate) struct Process {
    pub(crate) id: ProcessId,
    pub(super) output: Arc<Output>,
    pub(crate) family: Arc<Family>,
    recorder: Recorder,
    last_signal: watch::Sender<Option<Signal>>,
    supervisor: AbortOnDropHandle<()>,
    remote: Arc<Remote>,
    /// The `stop` command, which may wait for calls that only later steps release.
    stopping: Option<AbortOnDropHandle<()>>,
}

impl Process {
    pub(super) fn spawn(
        id: ProcessId,
        mut command: Command,
        mark: String,
        remote: Arc<Remote>,
        output: Output,
        recorder: Recorder,
    ) -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer).process_group(0);
        let mut child = command.spawn()?;
        drop(command);
        let leader = child.id().ok_or_else(|| io::Error::other("the process has no id"))?;
        // A container engine's helpers inherit the mark, and must live to clean up after the `kill` command.
        let family = Arc::new(Family::new(leader, Some(mark).filter(|_| !remote.replaces(Signal::Kill)))?);
        let (output, pipe) = (Arc::new(output), pipe::Receiver::from_owned_fd(reader.into())?);
        let (last_signal, mut signals) = watch::channel(None);

        let (captured, history, members) = (output.clone(), recorder.clone(), family.clone());
        let supervisor = tokio::spawn(async move {
            let mut capture = AbortOnDropHandle::new(tokio::spawn(async move { captured.capture(pipe).await }));
            let status = child.wait().await.map_or_else(|error| error.to_string(), |status| status.to_string());
            let latest = signals.clone();
            let is_draining = || *latest.borrow() == Some(Signal::Terminate);
            // A wrapper script dies of SIGTERM at once, while the consumer that it started still drains.
            let undrained = async {
                let _ = signals.wait_for(|signal| *signal != Some(Signal::Terminate)).await;
                tokio::time::sleep(LAST_WORDS).await;
            };
            let drained = async {
                let _ = (&mut capture).await;
                while is_draining() && !members.members().await.is_empty() {
                    tokio::time::sleep(ROLL_CALL).await;
                }
            };
            tokio::select! {
                () = drained => {}
                () = undrained => {}
            }
            members.kill().await;
            history.record(Event::Exited { process: id, status });
        });
        let supervisor = AbortOnDropHandle::new(supervisor);
        Ok(Self { id, output, family, recorder, last_signal, supervisor, remote, stopping: None })
    }

    pub(crate) fn is_running(&self) -> bool {
        !self.supervisor.is_finished()
    }

    pub(super) fn is_paused(&self) -> bool {
        *self.last_signal.borrow() == Some(Signal::Pause)
    }

    /// Whether it was still running.
    pub(super) async fn signal(&mut self, signal: Signal) -> bool {
        // Before any member ends, which would cut its children off.
        let members = self.family.members().await;
        if !self.is_running() {
            return false;
        }
        self.recorder.record(Event::Signalled { process: self.id, signal });
        self.last_signal.send_replace(Some(signal));
        if self.remote.replaces(signal) {
            let (remote, recorder, trusted) = (self.remote.clone(), self.recorder.clone(), self.recorder.now());
            let send = async move {
                if let Err(reason) = remote.send(signal).await {
                    recorder.record(Event::Voided { reason, trusted });
                }
            };
            match signal {
                Signal::Terminate => self.stopping = Some(AbortOnDropHandle::new(tokio::spawn(send))),
                Signal::Pause | Signal::Resume | Signal::Kill => send.await,
            }
            if signal != Signal::Kill {
                return true;
            }
        }
        let signal = match signal {
            Signal::Kill => signal::SIGKILL,
            Signal::Terminate => signal::SIGTERM,
            Signal::Pause => signal::SIGSTOP,
            Signal::Resume => signal::SIGCONT,
        };
        self.family.signal(members, signal).await;
        true
    }
}
