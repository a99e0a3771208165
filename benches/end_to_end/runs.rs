//! Runs one `ackid bench`, and reads its figures.

use std::{
    collections::HashMap,
    env, fmt, fs,
    path::{Path, PathBuf},
    process::{Command, ExitCode},
};

use ackid_harness::internal::{self, Backend, BenchOptions, REFERENCE_ARGUMENT};
use clap::Parser;
use serde_json::{Value, json};

use super::{Result, bare};

pub(crate) struct Runs {
    runs: Vec<Value>,
    /// The name in each subject's file.
    names: HashMap<String, String>,
}

impl Runs {
    /// A subject is one of this program's own consumers, or an adapter's file without its ending.
    pub(crate) fn measure(name: &str, subjects: &[&str], options: &str) -> Result<Self> {
        let out = Path::new(env!("CARGO_TARGET_TMPDIR")).join("end-to-end").join(name);
        fs::create_dir_all(&out)?;
        let (mut arguments, mut names) = (vec!["bench".into(), "--out".into(), out.clone()], HashMap::new());
        for &subject in subjects {
            let file = subject_file(subject, &out)?;
            let keys: toml::Table = fs::read_to_string(&file)?.parse()?;
            names.insert(subject.to_owned(), keys["name"].as_str().unwrap_or_default().to_owned());
            arguments.extend(["--subject".into(), file]);
        }
        let options = BenchOptions::try_parse_from(arguments.into_iter().chain(options.split(' ').map(Into::into)))?;
        if internal::bench(&options, Backend::Local) != ExitCode::SUCCESS {
            return Err(format!("{name} lost messages or was inconclusive, so its figures do not count").into());
        }
        let mut results: Value = serde_json::from_slice(&fs::read(out.join("bench.json"))?)?;
        Ok(Self { runs: serde_json::from_value(results["runs"].take())?, names })
    }

    /// One for each repetition, in order.
    pub(crate) fn values(&self, field: &str, subject: &str, broker: &str, profile: &str) -> Vec<f64> {
        let is_wanted = |run: &&Value| {
            run["subject"] == self.names[subject] && run["broker"] == broker && run["profile"] == profile
        };
        self.runs.iter().filter(is_wanted).map(|run| run[field].as_f64().unwrap_or(f64::NAN)).collect()
    }
}

/// Shown as the median, with the least and the most.
pub(crate) struct Spread(Vec<f64>);

impl Spread {
    pub(crate) fn of(values: impl IntoIterator<Item = f64>) -> Self {
        let mut values: Vec<_> = values.into_iter().collect();
        values.sort_by(f64::total_cmp);
        Self(values)
    }
}

impl fmt::Display for Spread {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self(values), digits) = (self, formatter.precision().unwrap_or_default());
        let [least, .., most] = values[..] else { return formatter.write_str("too few runs") };
        let median = values[values.len() / 2].midpoint(values[(values.len() - 1) / 2]);
        write!(formatter, "{median:.digits$} ({least:.digits$} to {most:.digits$})")
    }
}

/// Writes the file of one of this program's own consumers, or builds an adapter.
fn subject_file(name: &str, folder: &Path) -> Result<PathBuf> {
    const BOTH: &str = "brokers = ['kafka', 'nats']";
    let (argument, rest) = match name {
        "reference" => (REFERENCE_ARGUMENT, BOTH),
        "by-key" => (REFERENCE_ARGUMENT, "brokers = ['kafka']\nenv.ACKID_REFERENCE_ORDER = 'key'"),
        "static" => (REFERENCE_ARGUMENT, "brokers = ['kafka']\nenv.ACKID_REFERENCE_STATIC = 'true'"),
        "bare" => (bare::ARGUMENT, BOTH),
        adapter => {
            let file = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../adapters/{adapter}.toml"));
            if !Command::new(file.with_file_name("build")).status()?.success() {
                return Err(format!("{adapter} could not be built; see its README").into());
            }
            return Ok(file);
        }
    };
    let (file, command) = (folder.join(format!("{name}.toml")), json!([env::current_exe()?, argument]));
    fs::write(&file, format!("name = '{name}'\ncommand = {command}\n{rest}\n"))?;
    Ok(file)
}
