//! Tells whether the footprint of a process keeps growing while its work stays the same.

use super::facts::Facts;
use crate::model::{Event, Footprint, Growth};

/// Two for each quarter.
pub(crate) const FEWEST_SAMPLES: usize = 8;

/// Its name, how to read it, and the least rise that counts.
type Figure = (&'static str, fn(&Footprint) -> Option<u64>, u64);

const FIGURES: [Figure; 3] = [
    ("memory_kib", |footprint| footprint.memory_kib, 4096),
    ("threads", |footprint| footprint.threads, 4),
    ("open_files", |footprint| footprint.open_files, 4),
];

pub(super) fn growth(facts: &Facts) -> Vec<Growth> {
    let mut found = Vec::new();
    for (id, process) in &facts.processes {
        for (figure, read, least_rise) in FIGURES {
            let samples = facts.records.iter().filter_map(|record| match &record.event {
                Event::Measured { process, footprint } if process == id => read(footprint),
                _ => None,
            });
            let mut samples: Vec<_> = samples.collect();
            let count = samples.len();
            if count < FEWEST_SAMPLES {
                continue;
            }
            let [early, middle, late] =
                [1, 2, 3].map(|quarter| median(&mut samples[count * quarter / 4..count * (quarter + 1) / 4]));
            // One step up, as when a pool is enlarged, is no leak.
            let keeps_growing =
                middle >= early.saturating_add(least_rise / 2) && late >= middle.saturating_add(least_rise / 2);
            found.push(Growth {
                instance: process.instance.to_owned(),
                figure,
                samples: count,
                early,
                late,
                keeps_growing,
            });
        }
    }
    found
}

fn median(samples: &mut [u64]) -> u64 {
    *samples.select_nth_unstable(samples.len() / 2).1
}
