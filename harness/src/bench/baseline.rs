//! What a benchmark is held against: an earlier one, or one of its own subjects.

use std::{
    fs::File,
    io::{BufReader, Read},
    path::{Path, PathBuf},
};

use serde::Deserialize;

use super::{
    case::Case,
    comparison::{Comparison, Sample},
    options::Settings,
    profile::Load,
    results::{FORMAT, Results},
};
use crate::model::Broker;

const MAX_BYTES: u64 = 256 << 20;

#[derive(Debug, thiserror::Error)]
pub(crate) enum BaselineError {
    #[error("{}: is no baseline: {cause}; name a bench.json of up to 256 MiB that `ackid bench` wrote, or give a subject file to --baseline-subject", path.display())]
    Unreadable { path: PathBuf, cause: String },
    #[error("{}: has format {format}, which this version of Ackid does not read; upgrade Ackid", path.display())]
    LaterFormat { path: PathBuf, format: u32 },
    #[error("{}: was measured with other options; use its own: {settings}", path.display())]
    OtherSettings { path: PathBuf, settings: String },
    #[error("{}: has no run of {case}; leave that out, or make a new baseline", path.display())]
    Lacks { path: PathBuf, case: Case },
}

#[derive(Deserialize)]
pub(crate) struct Baseline {
    format: u32,
    settings: Settings,
    runs: Vec<Earlier>,
}

#[derive(Deserialize)]
struct Earlier {
    #[serde(flatten)]
    case: Case,
    seed: Option<u64>,
    rate: Option<u32>,
    goodput: f64,
}

impl Baseline {
    /// Refuses one against which some case could not fail.
    pub(crate) fn read(path: &Path, settings: &Settings, cases: &[&Case]) -> Result<Self, BaselineError> {
        let file = File::open(path).map_err(serde_json::Error::io);
        let parsed = file.and_then(|file| serde_json::from_reader::<_, Self>(BufReader::new(file.take(MAX_BYTES))));
        let path = path.to_owned();
        match parsed {
            Err(cause) => Err(BaselineError::Unreadable { path, cause: cause.to_string() }),
            Ok(Self { format, .. }) if format > FORMAT => Err(BaselineError::LaterFormat { path, format }),
            Ok(earlier) if !earlier.was_measured_with(settings) => {
                Err(BaselineError::OtherSettings { path, settings: serde_json::json!(earlier.settings).to_string() })
            }
            Ok(earlier) => match cases.iter().find(|case| earlier.samples(case).iter().all(|it| it.goodput <= 0.0)) {
                Some(&case) => Err(BaselineError::Lacks { path, case: case.clone() }),
                None => Ok(earlier),
            },
        }
    }

    /// The runs of one subject in this benchmark.
    pub(crate) fn of_subject(name: &str, results: &Results) -> Self {
        let own = results.runs.iter().filter(|run| run.case.subject == name);
        let runs = own.map(|run| Earlier {
            case: run.case.clone(),
            seed: Some(run.seed),
            rate: run.rate,
            goodput: run.goodput,
        });
        Self { format: FORMAT, settings: results.settings, runs: runs.collect() }
    }

    fn was_measured_with(&self, settings: &Settings) -> bool {
        let is_offered = |broker| self.rate(broker).zip(settings.rate).is_none_or(|(then, now)| then == now);
        Settings { rate: settings.rate, ..self.settings } == *settings && Broker::ALL.into_iter().all(is_offered)
    }

    /// What it offered under the load `rate`. Goodput there compares only at the same rate.
    pub(crate) fn rate(&self, broker: Broker) -> Option<u32> {
        let run = self.runs.iter().find(|run| (run.case.broker, run.case.load) == (broker, Load::Rate))?;
        run.rate.or(self.settings.rate).map(|rate| rate.clamp(1, Settings::HIGHEST_RATE))
    }

    /// A baseline of one subject serves any, since a name often holds a version.
    fn samples(&self, case: &Case) -> Vec<Sample> {
        let first = self.runs.first().map(|run| &run.case.subject);
        let single = first.filter(|first| self.runs.iter().all(|run| run.case.subject == **first));
        let wanted = Case { subject: single.unwrap_or(&case.subject).clone(), ..*case };
        let runs = self.runs.iter().filter(|run| run.case == wanted);
        runs.map(|run| Sample { seed: run.seed, goodput: run.goodput }).collect()
    }

    /// `None` if either side has no goodput to compare.
    pub(crate) fn compare(&self, case: &Case, results: &Results, allowed_percent: u8) -> Option<Comparison> {
        let runs = results.runs.iter().filter(|run| run.case == *case);
        let now: Vec<_> = runs.map(|run| Sample { seed: Some(run.seed), goodput: run.goodput }).collect();
        Comparison::of(case, &self.samples(case), &now, allowed_percent)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bench::{profile::Profile, workload::Workload};

    #[test]
    fn a_file_from_before_seeds_lends_its_rate_and_refuses_another() {
        let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("../cli/tests/saved/format-1-bench.json");
        let case = Case { subject: "mine".into(), broker: Broker::Nats, profile: Profile::Clean, load: Load::Rate };
        let read = |options| Baseline::read(&file, &Workload::of(options).settings, &[&case]);
        assert_eq!(read("--duration 1s").unwrap().rate(Broker::Nats), Some(2000));
        assert!(matches!(read("--duration 1s --rate 50"), Err(BaselineError::OtherSettings { .. })));
    }
}
