//! Finds and signals every process that one run of the subject's command has led to.
//!
//! Wrappers such as `timeout` and `setsid` leave the command's process group, and orphans leave its tree. So a process
//! belongs if it is in the group, carries the run's mark in its environment, was seen to belong before, or descends
//! from one that does.

use std::{
    collections::HashSet,
    ffi::OsString,
    io,
    sync::{
        Arc, LazyLock, Mutex,
        atomic::{AtomicBool, Ordering},
    },
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use sysinfo::{Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

use crate::{
    rig::{Chore, Guard, reaper},
    sync::lock,
};

/// A family that forks faster than this many searches can stop it is left to the check on the wire.
const MAX_SEARCHES: usize = 32;

/// Shared, so that each process's environment is read once.
static TABLE: LazyLock<Mutex<System>> = LazyLock::new(Mutex::default);

/// Dropping it kills every member.
pub(crate) struct Family {
    guard: Guard,
    /// `NAME=value`, and the chore that kills its bearers if Ackid ends first.
    mark: Option<(OsString, Chore)>,
    /// With their start times, since ids are used again.
    known: Mutex<HashSet<(sysinfo::Pid, u64)>>,
    is_killed: AtomicBool,
}

impl Family {
    pub(super) fn new(leader: u32, mark: Option<String>) -> io::Result<Self> {
        let guard = reaper::watch_group(leader)?;
        let mark = mark.map(|mark| reaper::watch_mark(&mark).map(|chore| (mark.into(), chore))).transpose()?;
        Ok(Self { guard, mark, known: Mutex::default(), is_killed: AtomicBool::new(false) })
    }

    /// Searching takes milliseconds, which the tap's threads cannot spare.
    pub(crate) async fn members(self: &Arc<Self>) -> Vec<Pid> {
        let this = Arc::clone(self);
        tokio::task::spawn_blocking(move || this.search()).await.unwrap_or_default()
    }

    /// Signals the members once each. Processes that they fork meanwhile are killed or stopped too.
    pub(super) async fn signal(self: &Arc<Self>, members: Vec<Pid>, signal: Signal) {
        self.send(&members, signal);
        if matches!(signal, Signal::SIGKILL | Signal::SIGSTOP) {
            let this = Arc::clone(self);
            let _ = tokio::task::spawn_blocking(move || this.pursue(members, signal)).await;
        }
    }

    pub(super) async fn kill(self: &Arc<Self>) {
        if !self.is_killed.load(Ordering::Relaxed) {
            let this = Arc::clone(self);
            let _ = tokio::task::spawn_blocking(move || this.pursue(Vec::new(), Signal::SIGKILL)).await;
        }
    }

    fn pursue(&self, mut reached: Vec<Pid>, signal: Signal) {
        for _ in 0..MAX_SEARCHES {
            let missed: Vec<_> = self.search().into_iter().filter(|member| !reached.contains(member)).collect();
            if missed.is_empty() {
                break;
            }
            self.send(&missed, signal);
            reached.extend(missed);
        }
        self.is_killed.fetch_or(signal == Signal::SIGKILL, Ordering::Relaxed);
    }

    fn send(&self, members: &[Pid], signal: Signal) {
        let outsiders: Vec<_> = members.iter().filter(|member| !self.guard.holds(**member)).collect();
        self.guard.signal(signal);
        for outsider in outsiders {
            // It may have ended by itself this instant.
            let _ = kill(*outsider, signal);
        }
    }

    fn search(&self) -> Vec<Pid> {
        let (mut table, mut known) = (lock(&TABLE), lock(&self.known));
        let wanted = ProcessRefreshKind::nothing().without_tasks().with_environ(UpdateKind::OnlyIfNotSet);
        table.refresh_processes_specifics(ProcessesToUpdate::All, true, wanted);
        let identity = |process: &Process| (process.pid(), process.start_time());
        let id = |process: &Process| Pid::from_raw(process.pid().as_u32().cast_signed());
        let (mut members, mut others): (Vec<_>, Vec<_>) = table.processes().values().partition(|process| {
            let is_marked = self.mark.as_ref().is_some_and(|(mark, _)| process.environ().contains(mark));
            is_marked || known.contains(&identity(process)) || self.guard.holds(id(process))
        });
        let mut next = 0;
        while let Some(parent) = members.get(next).map(|member| member.pid()) {
            members.extend(others.extract_if(.., |process| process.parent() == Some(parent)));
            next += 1;
        }
        *known = members.iter().copied().map(identity).collect();
        members.into_iter().filter(|member| member.status() != ProcessStatus::Zombie).map(id).collect()
    }
}

impl Drop for Family {
    fn drop(&mut self) {
        if !*self.is_killed.get_mut() {
            self.pursue(Vec::new(), Signal::SIGKILL);
        }
        self.mark.iter().for_each(|(_, chore)| chore.cancel());
    }
}
