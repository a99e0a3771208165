//! The end-to-end comparisons of docs/performance.md. Each is an `ackid bench`, and ends in ratios of its runs.
//! The reference consumer and the bare loops are this same program.

mod bare;
mod comparisons;
mod runs;

use std::{env, error::Error, process::ExitCode};

use ackid_harness::internal::REFERENCE_ARGUMENT;

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

fn main() -> Result<ExitCode> {
    let words: Vec<_> = env::args().skip(1).filter(|word| !word.starts_with("--")).collect();
    match words.first().map(String::as_str) {
        Some(bare::ARGUMENT) if env::var_os("ACKID_BULK_URL").is_some() => {
            return bare::consume().map(|()| ExitCode::SUCCESS);
        }
        // The bare loops know only bulk mode, and Ackid first tries each subject file outside it.
        Some(REFERENCE_ARGUMENT | bare::ARGUMENT) => return Ok(ackid_suites::reference::run()),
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
