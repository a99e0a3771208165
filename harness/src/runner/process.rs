//! One process of the subject, with whatever it forks, in a process group of its own.

use std::{io, process::Stdio, sync::Arc, time::Duration};

use nix::{
    sys::signal::{self, killpg},
    unistd::Pid,
};
use tokio::{net::unix::pipe, process::Command, sync::watch};
use tokio_util::task::AbortOnDropHandle;

use super::{controls::Remote, output::Output};
use crate::{
    history::{Event, ProcessId, Recorder, Signal},
    reaper,
};

/// How long the last output may take to arrive once the process has exited.
const LAST_WORDS: Duration = Duration::from_millis(500);

/// Dropping it kills the group.
pub(super) struct Process {
    pub(super) id: ProcessId,
    pub(super) output: Arc<Output>,
    pub(super) group: Pid,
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
        remote: Arc<Remote>,
        output: Output,
        recorder: Recorder,
    ) -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer).process_group(0).kill_on_drop(true);
        let mut child = command.spawn()?;
        drop(command);
        let leader = child.id().ok_or_else(|| io::Error::other("the process has no id"))?;
        let guard = reaper::watch_group(leader)?;
        let (output, pipe) = (Arc::new(output), pipe::Receiver::from_owned_fd(reader.into())?);
        let (last_signal, mut signals) = watch::channel(None);

        let (captured, history) = (output.clone(), recorder.clone());
        let supervisor = tokio::spawn(async move {
            let mut capture = AbortOnDropHandle::new(tokio::spawn(async move { captured.capture(pipe).await }));
            let status = child.wait().await.map_or_else(|error| error.to_string(), |status| status.to_string());
            // A wrapper script dies of SIGTERM at once, while the consumer that it started still drains.
            let undrained = async {
                let _ = signals.wait_for(|signal| *signal != Some(Signal::Terminate)).await;
                tokio::time::sleep(LAST_WORDS).await;
            };
            tokio::select! {
                _ = &mut capture => {}
                () = undrained => {}
            }
            drop(guard);
            history.record(Event::Exited { process: id, status });
        });
        let (group, supervisor) = (Pid::from_raw(leader as i32), AbortOnDropHandle::new(supervisor));
        Ok(Self { id, output, group, recorder, last_signal, supervisor, remote, stopping: None })
    }

    pub(super) fn is_running(&self) -> bool {
        !self.supervisor.is_finished()
    }

    pub(super) fn is_paused(&self) -> bool {
        *self.last_signal.borrow() == Some(Signal::Pause)
    }

    pub(super) async fn signal(&mut self, signal: Signal) {
        if !self.is_running() {
            return;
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
                Signal::Terminate => return self.stopping = Some(AbortOnDropHandle::new(tokio::spawn(send))),
                Signal::Pause | Signal::Resume => return send.await,
                Signal::Kill => send.await,
            }
        }
        let signal = match signal {
            Signal::Kill => signal::SIGKILL,
            Signal::Terminate => signal::SIGTERM,
            Signal::Pause => signal::SIGSTOP,
            Signal::Resume => signal::SIGCONT,
        };
        // The group may have ended by itself this instant.
        let _ = killpg(self.group, signal);
    }
}
