//! The end-to-end comparisons of docs/performance.md. Each is an `ackid bench`, and ends in ratios of its medians.
//! The reference consumer and the bare loops are this same program.

mod bare;
mod comparisons;

use std::{
    env,
    error::Error,
    fs,
    path::{Path, PathBuf},
    process::{Command, ExitCode},
};

use ackid_harness::internal::{self, Backend, BenchOptions, REFERENCE_ARGUMENT};
use clap::Parser;
use serde_json::{Value, json};

const BARE_ARGUMENT: &str = "bare-consumer";

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

fn main() -> Result<ExitCode> {
    let words: Vec<_> = env::args().skip(1).filter(|word| !word.starts_with("--")).collect();
    match words.first().map(String::as_str) {
        Some(REFERENCE_ARGUMENT) => return Ok(ackid_suites::reference::run()),
        Some(BARE_ARGUMENT) => return bare::consume().map(|()| ExitCode::SUCCESS),
        _ => {}
    }
    let mut lines = Vec::new();
    for (name, compare) in comparisons::ALL {
        if words.is_empty() || words.iter().any(|word| name.contains(word.as_str())) {
            lines.extend(compare()?);
        }
    }
    println!("\n{}", lines.join("\n"));
    Ok(ExitCode::SUCCESS)
}

/// The runs of one `ackid bench`.
struct Runs(Vec<Value>);

impl Runs {
    fn measure(name: &str, subjects: &[&str], options: &str) -> Result<Self> {
        let out = Path::new(env!("CARGO_TARGET_TMPDIR")).join("end-to-end").join(name);
        fs::create_dir_all(&out)?;
        let mut arguments = vec!["bench".into(), "--out".into(), out.clone()];
        for subject in subjects {
            arguments.extend(["--subject".into(), subject_file(subject, &out)?]);
        }
        let options = BenchOptions::try_parse_from(arguments.into_iter().chain(options.split(' ').map(Into::into)))?;
        if internal::bench(&options, Backend::Local) != ExitCode::SUCCESS {
            return Err(format!("{name} lost messages or was inconclusive, so its figures do not count").into());
        }
        let mut results: Value = serde_json::from_slice(&fs::read(out.join("bench.json"))?)?;
        Ok(Self(serde_json::from_value(results["runs"].take())?))
    }

    /// The runs of this broker and profile, by the subject whose name starts so.
    fn of(&self, subject: &str, broker: &str, profile: &str) -> impl Iterator<Item = &Value> {
        self.0.iter().filter(move |run| {
            let name = run["subject"].as_str().unwrap_or_default().replace('.', "-");
            name.starts_with(subject) && run["broker"] == broker && run["profile"] == profile
        })
    }

    fn median(&self, field: &str, subject: &str, broker: &str, profile: &str) -> f64 {
        median(self.of(subject, broker, profile).map(|run| &run[field]))
    }
}

fn median<'a>(values: impl Iterator<Item = &'a Value>) -> f64 {
    let mut values: Vec<_> = values.filter_map(Value::as_f64).collect();
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).map_or(f64::NAN, |upper| upper.midpoint(values[(values.len() - 1) / 2]))
}

/// Writes the file of one of this program's own consumers, or builds an adapter.
fn subject_file(name: &str, folder: &Path) -> Result<PathBuf> {
    let (argument, order) = match name {
        "reference" => (REFERENCE_ARGUMENT, "partition"),
        "by-key" => (REFERENCE_ARGUMENT, "key"),
        "bare" => (BARE_ARGUMENT, "partition"),
        adapter => {
            let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../adapters").join(adapter);
            if !Command::new(folder.join("build")).status()?.success() {
                return Err(format!("{adapter} could not be built; see its README").into());
            }
            return Ok(Some(folder.join("bench.toml"))
                .filter(|own| own.exists())
                .unwrap_or(folder.join("subject.toml")));
        }
    };
    let (file, command) = (folder.join(format!("{name}.toml")), json!([env::current_exe()?, argument]));
    let text = format!(
        "name = '{name}'\ncommand = {command}\nbrokers = ['kafka', 'nats']\nenv.ACKID_REFERENCE_ORDER = '{order}'\n"
    );
    fs::write(&file, text)?;
    Ok(file)
}
