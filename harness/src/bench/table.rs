//! The table of a benchmark's figures.

use super::results::{Results, Run, median};

pub(crate) const HEADINGS: [&str; 15] = [
    "Subject",
    "Broker",
    "Profile",
    "Load",
    "Goodput/s",
    "p50 ms",
    "p99 ms",
    "p99.9 ms",
    "Recovery ms",
    "Duplicates",
    "Dead letters",
    "Lost",
    "CPU",
    "Memory MB",
    "Harness CPU",
];
const WORD_COLUMNS: usize = 4;

/// Medians of the repetitions, but the sum of their losses.
pub(crate) fn rows(results: &Results) -> Vec<[String; 15]> {
    let row = |runs: Vec<&Run>| {
        let cell = |decimals: usize, figure: fn(&Run) -> Option<f64>| {
            median(runs.iter().filter_map(|run| figure(run)))
                .map_or("-".to_owned(), |value| format!("{value:.decimals$}"))
        };
        let case = &runs[0].case;
        [
            case.subject.replace(char::is_control, " "),
            case.broker.to_string(),
            case.profile.to_string(),
            case.load.to_string(),
            cell(0, |run| Some(run.goodput)),
            cell(1, |run| Some(run.latency_ms?.p50)),
            cell(1, |run| Some(run.latency_ms?.p99)),
            cell(1, |run| Some(run.latency_ms?.p999)),
            cell(0, |run| run.recovery_ms),
            cell(0, |run| Some(run.duplicates as f64)),
            cell(0, |run| Some(run.dead_letters as f64)),
            runs.iter().map(|run| run.lost).sum::<usize>().to_string(),
            cell(2, |run| run.cpu_cores),
            cell(0, |run| Some(run.peak_memory_mb)),
            cell(2, |run| run.harness_cpu_cores),
        ]
    };
    results.by_case().into_iter().map(row).collect()
}

pub(crate) fn table(results: &Results) -> String {
    let lines: Vec<_> = [HEADINGS.map(str::to_owned)].into_iter().chain(rows(results)).collect();
    let cell = |(column, text): (usize, &String)| {
        let width = lines.iter().map(|line| line[column].chars().count()).max().unwrap_or(0);
        if column < WORD_COLUMNS { format!("{text:width$}") } else { format!("{text:>width$}") }
    };
    lines.iter().map(|line| line.iter().enumerate().map(cell).collect::<Vec<_>>().join("  ") + "\n").collect()
}
