//! What `bench.json` holds.

use std::{fmt, time::Duration};

use serde::{Deserialize, Serialize};

use super::{
    options::Settings,
    profile::{Load, Profile},
};
use crate::model::{Broker, Verdict};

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
    pub(crate) regressions: Vec<String>,
}

/// What the repetitions of a run share.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Case {
    pub(crate) subject: String,
    pub(crate) broker: Broker,
    pub(crate) profile: Profile,
    pub(crate) load: Load,
}

#[derive(Serialize)]
pub(crate) struct Run {
    #[serde(flatten)]
    pub(crate) case: Case,
    pub(crate) bulk: bool,
    pub(crate) seconds: f64,
    pub(crate) goodput: f64,
    pub(crate) latency_ms: Option<Latency>,
    pub(crate) recovery_ms: Option<f64>,
    pub(crate) duplicates: u64,
    pub(crate) dead_letters: usize,
    pub(crate) lost: usize,
    /// The ids of the first few.
    pub(crate) lost_ids: Vec<String>,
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
        Self { format: FORMAT, stack: String::new(), settings, runs: vec![], unmeasured: vec![], regressions: vec![] }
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

    /// A line for each loss, each regression and each run that was not measured.
    pub(crate) fn remarks(&self) -> Vec<String> {
        let losses = self.runs.iter().filter(|run| run.lost > 0).map(|Run { case, lost, lost_ids, folder, .. }| {
            let ids = lost_ids.join(", ");
            format!("FAIL {case}: {lost} lost, with no ok call and no dead letter, among them {ids}. Logs: {folder}")
        });
        let unmeasured = self.unmeasured.iter().map(|Unmeasured { case, verdict, reason }| {
            format!("{} {case}: {reason}", if *verdict == Verdict::Skipped { "SKIP" } else { "INCONCLUSIVE" })
        });
        losses.chain(self.regressions.iter().map(|text| format!("FAIL {text}"))).chain(unmeasured).collect()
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

impl Run {
    pub(crate) fn empty(case: Case) -> Self {
        Self {
            case,
            bulk: false,
            seconds: 0.0,
            goodput: 0.0,
            latency_ms: None,
            recovery_ms: None,
            duplicates: 0,
            dead_letters: 0,
            lost: 0,
            lost_ids: Vec::new(),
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

impl fmt::Display for Case {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}/{} of {}", self.broker, self.profile, self.load, self.subject)
    }
}

pub(crate) fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    Some(values.get(values.len() / 2)?.midpoint(values[(values.len() - 1) / 2]))
}
