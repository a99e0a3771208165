//! The commands that start and signal a subject.

use std::{ffi::OsString, path::PathBuf};

use crate::model::Signal;

#[derive(Clone, Debug)]
pub(crate) struct Invocation {
    pub(crate) program: PathBuf,
    pub(crate) arguments: Vec<OsString>,
}

impl Invocation {
    /// Fills in each `${ACKID_NAME}` that is set. Any other `${...}` stays, since it may be meant for a shell.
    pub(crate) fn arguments(&self, environment: &[(String, String)]) -> Vec<OsString> {
        let own = || environment.iter().filter(|(name, _)| name.starts_with("ACKID_"));
        let fill = |text: &str| {
            own().fold(text.to_owned(), |text, (name, value)| text.replace(&format!("${{{name}}}"), value))
        };
        self.arguments.iter().map(|word| word.to_str().map_or_else(|| word.clone(), |text| fill(text).into())).collect()
    }
}

/// Commands that take the place of signals, for a service that its command only attends, as in a container.
#[derive(Clone, Debug, Default)]
pub(crate) struct Controls {
    pub(super) stop: Option<Invocation>,
    pub(super) kill: Option<Invocation>,
    pub(super) pause: Option<Invocation>,
    pub(super) resume: Option<Invocation>,
}

impl Controls {
    pub(crate) fn of(&self, signal: Signal) -> Option<&Invocation> {
        match signal {
            Signal::Terminate => self.stop.as_ref(),
            Signal::Kill => self.kill.as_ref(),
            Signal::Pause => self.pause.as_ref(),
            Signal::Resume => self.resume.as_ref(),
        }
    }

    /// A service that SIGKILL does not reach is out of reach of SIGSTOP too.
    pub(crate) fn can_pause(&self) -> bool {
        self.kill.is_none() || self.pause.is_some()
    }
}
