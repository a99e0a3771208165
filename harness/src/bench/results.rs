//! What `bench.json` holds.

use std::time::Duration;

use serde::Serialize;

use super::{case::Case, comparison::Comparison, options::Settings};
use crate::model::Verdict;

pub(super) const FORMAT: u32 = 1;
/// The step of the series over time.
pub(crate) const SLICE: Duration = Duration::from_millis(100);

#[derive(Serialize)]
pub(crate) struct Results {
    format: u32,
    pub(crate) stack: String,
    pub(crate) settings: Settings,
    pub(crate) runs: Vec<Run>,
    pub(crate) unmeasured: Vec<Unmeasured>,
    pub(crate) comparisons: Vec<Comparison>,
    pub(crate) regressions: Vec<String>,
}

#[derive(Serialize)]
pub(crate) struct Run {
    #[serde(flatten)]
    pub(crate) case: Case,
    pub(crate) seed: u64,
    pub(crate) rate: Option<u32>,
    pub(crate) bulk: bool,
    pub(crate) seconds: f64,
    pub(crate) goodput: f64,
    pub(crate) still_seconds: f64,
    /// It did not keep up with the rate, so its latencies grow with the length of the run.
    pub(crate) queued: bool,
    pub(crate) latency_ms: Option<Latency>,
    pub(crate) recovery_ms: Option<f64>,
    pub(crate) duplicates: u64,
    pub(crate) dead_letters: usize,
    pub(crate) lost: usize,
    /// The ids of the first few.
    pub(crate) lost_ids: Vec<String>,
    /// Due, and neither handled nor settled when the wait for them ended.
    pub(crate) unchecked: usize,
    pub(crate) cpu_cores: Option<f64>,
    pub(crate) peak_memory_mb: f64,
    pub(crate) harness_cpu_cores: Option<f64>,
    pub(crate) faults: Vec<Mark>,
    pub(crate) goodput_over_time: Vec<f64>,
    pub(crate) latency_ms_over_time: Vec<f64>,
    /// Where its logs are, within the benchmark's folder.
    pub(crate) folder: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub(crate) struct Latency {
    pub(crate) p50: f64,
    pub(crate) p99: f64,
    pub(crate) p999: f64,
}

/// A fault, in seconds from the start of its run.
#[derive(Serialize)]
pub(crate) struct Mark {
    pub(crate) name: String,
    pub(crate) from: f64,
    pub(crate) to: f64,
    pub(crate) recovery_ms: Option<f64>,
}

#[derive(Serialize)]
pub(crate) struct Unmeasured {
    #[serde(flatten)]
    pub(crate) case: Case,
    /// Skipped or inconclusive.
    pub(crate) verdict: Verdict,
    pub(crate) reason: String,
}

impl Results {
    pub(crate) fn new(settings: Settings) -> Self {
        Self {
            format: FORMAT,
            stack: String::new(),
            settings,
            runs: vec![],
            unmeasured: vec![],
            comparisons: vec![],
            regressions: vec![],
        }
    }

    /// The repetitions of each case, in the order of the first ones.
    pub(crate) fn by_case(&self) -> Vec<Vec<&Run>> {
        let mut cases: Vec<Vec<&Run>> = Vec::new();
        for run in &self.runs {
            match cases.iter_mut().find(|runs| runs[0].case == run.case) {
                Some(runs) => runs.push(run),
                None => cases.push(vec![run]),
            }
        }
        cases
    }

    /// A line for each queue, each comparison, each loss and each run that was not measured.
    pub(crate) fn remarks(&self) -> Vec<String> {
        let losses = self.runs.iter().filter(|run| run.lost > 0).map(|Run { case, lost, lost_ids, folder, .. }| {
            let ids = lost_ids.join(", ");
            format!("FAIL {case}: {lost} lost, with no ok call and no dead letter, among them {ids}. Logs: {folder}")
        });
        let unmeasured = self.unmeasured.iter().map(|Unmeasured { case, verdict, reason }| {
            format!("{} {case}: {reason}", if *verdict == Verdict::Skipped { "SKIP" } else { "INCONCLUSIVE" })
        });
        let queues = self.runs.iter().filter(|run| run.queued).map(|Run { case, goodput, rate, .. }| {
            format!(
                "QUEUE {case}: it handled {goodput:.0} of the {} offered a second, so its latencies (*) are those of a \
                 queue. Lower --rate, or give it a longer --duration to make up for a fault.",
                rate.unwrap_or_default()
            )
        });
        let unchecked = self.runs.iter().filter(|run| run.unchecked > 0).map(|Run { case, unchecked, .. }| {
            format!(
                "NOTE {case}: {unchecked} messages still waited at the end, and are in no latency or check for loss"
            )
        });
        let compared =
            self.comparisons.iter().map(|it| format!("{} {it}", if it.is_regression() { "FAIL" } else { "PASS" }));
        queues.chain(unchecked).chain(compared).chain(losses).chain(unmeasured).collect()
    }

    pub(crate) fn exit_code(&self) -> u8 {
        let inconclusive = self.unmeasured.iter().any(|run| run.verdict != Verdict::Skipped);
        if self.runs.iter().any(|run| run.lost > 0) || !self.regressions.is_empty() {
            1
        } else if inconclusive || self.runs.is_empty() {
            3
        } else {
            0
        }
    }
}

impl Unmeasured {
    pub(crate) fn inconclusive(case: &Case, reason: String) -> Self {
        Self { case: case.clone(), verdict: Verdict::Inconclusive, reason }
    }
}

impl Run {
    pub(crate) fn empty(case: Case, seed: u64) -> Self {
        Self {
            case,
            seed,
            rate: None,
            bulk: false,
            seconds: 0.0,
            goodput: 0.0,
            still_seconds: 0.0,
            queued: false,
            latency_ms: None,
            recovery_ms: None,
            duplicates: 0,
            dead_letters: 0,
            lost: 0,
            lost_ids: Vec::new(),
            unchecked: 0,
            cpu_cores: None,
            peak_memory_mb: 0.0,
            harness_cpu_cores: None,
            faults: Vec::new(),
            goodput_over_time: Vec::new(),
            latency_ms_over_time: Vec::new(),
            folder: String::new(),
        }
    }
}
