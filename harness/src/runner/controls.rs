//! Runs the commands with which a subject's file replaces signals.

use std::{
    ffi::OsStr,
    io,
    path::PathBuf,
    process::Stdio,
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use tokio::{process::Command, time::timeout};

use crate::{
    model::Signal,
    rig::{Chore, reaper},
    subject::{Controls, Subject},
};

const TIMEOUT: Duration = Duration::from_secs(30);

/// The controls of one process, with its environment.
pub(super) struct Remote {
    controls: Controls,
    folder: PathBuf,
    environment: Vec<(String, String)>,
    /// Runs the `kill` command if Ackid ends before the scenario does.
    chore: Option<Chore>,
    killed: AtomicBool,
}

impl Remote {
    pub(super) fn new(subject: &Subject, environment: Vec<(String, String)>) -> io::Result<Self> {
        let controls = subject.deployment.controls.clone();
        let chore = controls.of(Signal::Kill).map(|kill| {
            let quote = |word: &OsStr| reaper::quote(&word.to_string_lossy());
            let variables = environment.iter().map(|(name, value)| format!("{name}={value}").into());
            let words = variables.chain([kill.program.clone().into_os_string()]).chain(kill.arguments(&environment));
            let words = words.map(|word| quote(&word)).collect::<io::Result<Vec<_>>>()?.join(" ");
            Chore::at_exit(&format!("(cd {} && exec env {words}) &", quote(subject.folder.as_os_str())?))
        });
        let (chore, killed) = (chore.transpose()?, AtomicBool::new(false));
        Ok(Self { controls, folder: subject.folder.clone(), environment, chore, killed })
    }

    pub(super) fn replaces(&self, signal: Signal) -> bool {
        self.controls.of(signal).is_some()
    }

    /// The error is the cause, in words. `stop` may take as long as the service takes to drain.
    pub(super) async fn send(&self, signal: Signal) -> Result<(), String> {
        let Some(invocation) = self.controls.of(signal) else { return Ok(()) };
        let mut command = Command::new(&invocation.program);
        command.args(invocation.arguments(&self.environment)).current_dir(&self.folder).envs(self.environment.clone());
        let run = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).kill_on_drop(true).status();
        let ended = if signal == Signal::Terminate { Ok(run.await) } else { timeout(TIMEOUT, run).await };
        let cause = match ended {
            Ok(Ok(status)) if status.success() => {
                self.killed.fetch_or(signal == Signal::Kill, Ordering::Relaxed);
                return Ok(());
            }
            Ok(Ok(status)) => status.to_string(),
            Ok(Err(error)) => error.to_string(),
            Err(_) => format!("no end within {TIMEOUT:?}"),
        };
        let key = match signal {
            Signal::Terminate => "stop",
            Signal::Kill => "kill",
            Signal::Pause => "pause",
            Signal::Resume => "resume",
        };
        Err(format!("the subject's `{key}` command failed ({cause}); try it by hand"))
    }

    pub(super) async fn clean_up(&self) {
        if !self.killed.load(Ordering::Relaxed) {
            // It fails for a service that has ended by itself.
            let _ = self.send(Signal::Kill).await;
        }
        self.chore.iter().for_each(Chore::cancel);
    }
}
