//! An earlier benchmark, and what has become slower since.

use std::{
    fs::File,
    io::{BufReader, Read},
    path::{Path, PathBuf},
};

use serde::Deserialize;

use super::{
    options::Settings,
    results::{Case, FORMAT, Results, median},
};

const MAX_BYTES: u64 = 256 << 20;

#[derive(Debug, thiserror::Error)]
pub(crate) enum BaselineError {
    #[error("{}: is no baseline: {cause}; name a bench.json of up to 256 MiB that `ackid bench` wrote", path.display())]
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
            Ok(earlier) if earlier.settings != *settings => {
                Err(BaselineError::OtherSettings { path, settings: serde_json::json!(earlier.settings).to_string() })
            }
            Ok(earlier) => match cases.iter().find(|case| earlier.goodput(case).is_none()) {
                Some(&case) => Err(BaselineError::Lacks { path, case: case.clone() }),
                None => Ok(earlier),
            },
        }
    }

    /// A baseline of one subject serves any, since a name often holds a version.
    fn goodput(&self, case: &Case) -> Option<f64> {
        let first = &self.runs.first()?.case.subject;
        let is_single = self.runs.iter().all(|run| run.case.subject == *first);
        let wanted = Case { subject: if is_single { first } else { &case.subject }.clone(), ..*case };
        median(self.runs.iter().filter(|run| run.case == wanted).map(|run| run.goodput))
    }

    pub(crate) fn regressions(&self, results: &Results, allowed_percent: u8) -> Vec<String> {
        let fallen = results.by_case().into_iter().filter_map(|runs| {
            let case = &runs[0].case;
            let (before, now) = (self.goodput(case)?, median(runs.iter().map(|run| run.goodput))?);
            let fall = (1.0 - now / before) * 100.0;
            (fall > allowed_percent.into()).then(|| {
                format!("{case}: goodput fell by {fall:.1}%, from {before:.0} to {now:.0} a second; {allowed_percent}% is allowed")
            })
        });
        fallen.collect()
    }
}
