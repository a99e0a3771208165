//! The table of a benchmark's figures.

use super::{
    case::median,
    results::{Results, Run},
};

pub(crate) const HEADINGS: [&str; 18] = [
    "Subject",
    "Broker",
    "Profile",
    "Load",
    "Rate",
    "Goodput/s",
    "Spread",
    "Still s",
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
pub(crate) fn rows(results: &Results) -> Vec<[String; HEADINGS.len()]> {
    let row = |runs: Vec<&Run>| {
        let cell = |decimals: usize, figure: fn(&Run) -> Option<f64>| {
            median(runs.iter().filter_map(|run| figure(run)))
                .map_or("-".to_owned(), |value| format!("{value:.decimals$}"))
        };
        let (case, mark) = (&runs[0].case, if runs.iter().any(|run| run.queued) { "*" } else { "" });
        let goodputs = runs.iter().map(|run| run.goodput);
        let (least, most) = (goodputs.clone().fold(f64::MAX, f64::min), goodputs.fold(0.0, f64::max));
        [
            case.subject.replace(char::is_control, " "),
            case.broker.to_string(),
            case.profile.to_string(),
            case.load.to_string(),
            cell(0, |run| run.rate.map(f64::from)),
            cell(0, |run| Some(run.goodput)),
            if runs.len() > 1 { format!("{least:.0}-{most:.0}") } else { "-".to_owned() },
            cell(1, |run| Some(run.still_seconds)),
            cell(1, |run| Some(run.latency_ms?.p50)) + mark,
            cell(1, |run| Some(run.latency_ms?.p99)) + mark,
            cell(1, |run| Some(run.latency_ms?.p999)) + mark,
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
