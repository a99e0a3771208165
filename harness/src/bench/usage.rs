//! Samples the processor time and memory of the subject's processes, and the harness's own time.

use std::{collections::HashMap, time::Instant};

use nix::unistd::Pid;
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use super::results::Run;

#[derive(Default)]
pub(crate) struct Usage {
    system: System,
    /// Milliseconds, of ended processes too.
    spent: HashMap<sysinfo::Pid, u64>,
    peak_bytes: u64,
    first: Option<Sample>,
    last: Option<Sample>,
}

#[derive(Clone, Copy)]
struct Sample {
    at: Instant,
    subject_ms: u64,
    harness_ms: u64,
}

impl Usage {
    pub(crate) fn sample(&mut self, subject: &[Pid]) {
        let wanted = ProcessRefreshKind::nothing().with_cpu().with_memory().without_tasks();
        let ids = subject.iter().map(|id| id.as_raw().cast_unsigned()).chain([std::process::id()]);
        let ids: Vec<_> = ids.map(sysinfo::Pid::from_u32).collect();
        self.system.refresh_processes_specifics(ProcessesToUpdate::Some(&ids), true, wanted);
        let (mut bytes, mut harness_ms) = (0, 0);
        for process in ids.iter().filter_map(|id| self.system.process(*id)) {
            if process.pid().as_u32() == std::process::id() {
                harness_ms = process.accumulated_cpu_time();
            } else {
                self.spent.insert(process.pid(), process.accumulated_cpu_time());
                bytes += process.memory();
            }
        }
        self.peak_bytes = self.peak_bytes.max(bytes);
        self.last = Some(Sample { at: Instant::now(), subject_ms: self.spent.values().sum(), harness_ms });
        self.first = self.first.or(self.last);
    }

    pub(crate) fn sum_up(&self, run: &mut Run) {
        let span = self.first.zip(self.last).filter(|(first, last)| first.at < last.at);
        let cores = |spent: fn(Sample) -> u64| {
            let (first, last) = span?;
            Some(
                (spent(last).saturating_sub(spent(first)) as f64 / (last.at - first.at).as_secs_f64()).round() / 1000.0,
            )
        };
        (run.cpu_cores, run.harness_cpu_cores) = (cores(|sample| sample.subject_ms), cores(|sample| sample.harness_ms));
        run.peak_memory_mb = (self.peak_bytes / 100_000) as f64 / 10.0;
    }
}
