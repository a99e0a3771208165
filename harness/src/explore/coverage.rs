//! Counts what a search has tried, so that one which finds nothing says how much that is worth.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Display,
};

use serde::Serialize;

use crate::{
    model::{Broker, Clause, MessageState, Outcome, Verdict},
    report::{counted, escape},
};

/// With this many schedules in a row that tested nothing, the subject or the broker does not work at all.
const FRUITLESS_IN_A_ROW: u32 = 30;
const WIDTH: usize = 110;

#[derive(Default, Serialize)]
pub(crate) struct Coverage {
    schedules: BTreeMap<Broker, Tally>,
    /// In how many of the passed and failed schedules each took effect.
    faults: BTreeMap<String, u32>,
    clauses: BTreeMap<Clause, u32>,
    /// For each fault, the states that it found messages in.
    situations: BTreeMap<String, BTreeSet<MessageState>>,
    /// Why schedules were skipped, and how many for each reason.
    skips: BTreeMap<String, u32>,
}

#[derive(Default, Serialize)]
struct Tally {
    pass: u32,
    fail: u32,
    inconclusive: u32,
    skipped: u32,
    #[serde(skip)]
    fruitless: u32,
    #[serde(skip)]
    last_reason: String,
}

impl Coverage {
    pub(crate) fn new(brokers: &[Broker]) -> Self {
        Self { schedules: brokers.iter().map(|&broker| (broker, Tally::default())).collect(), ..Self::default() }
    }

    pub(crate) fn add(&mut self, outcome: &Outcome) {
        let tally = self.schedules.entry(outcome.broker).or_default();
        *match outcome.verdict {
            Verdict::Pass => &mut tally.pass,
            Verdict::Fail => &mut tally.fail,
            Verdict::Inconclusive => &mut tally.inconclusive,
            Verdict::Skipped => &mut tally.skipped,
        } += 1;
        if let Some(reason) = &outcome.reason {
            if outcome.verdict == Verdict::Skipped {
                *self.skips.entry(escape(reason.lines().next().unwrap_or_default())).or_default() += 1;
            }
            (tally.fruitless, tally.last_reason) = (tally.fruitless + 1, reason.clone());
            return;
        }
        tally.fruitless = 0;
        outcome
            .situations
            .iter()
            .for_each(|own| _ = self.situations.entry(own.fault.clone()).or_default().insert(own.state));
        outcome.faults.iter().for_each(|fault| *self.faults.entry(fault.clone()).or_default() += 1);
        outcome.exercised.iter().for_each(|clause| *self.clauses.entry(*clause).or_default() += 1);
    }

    pub(crate) fn is_stuck(&self) -> bool {
        self.schedules.values().any(|tally| tally.fruitless >= FRUITLESS_IN_A_ROW)
    }

    /// Why finding nothing says nothing.
    pub(crate) fn doubt(&self) -> Option<String> {
        self.schedules.iter().find_map(|(broker, Tally { pass, fruitless, last_reason, .. })| match fruitless {
            0 if *pass == 0 => Some(format!("no schedule ran on {broker}")),
            _ if *pass == 0 || *fruitless >= FRUITLESS_IN_A_ROW => {
                Some(format!("the last {fruitless} schedules on {broker} tested nothing. The last one: {last_reason}"))
            }
            _ => None,
        })
    }

    pub(crate) fn headline(&self) -> String {
        let sum = |count: fn(&Tally) -> u32| self.schedules.values().map(count).sum::<u32>();
        let counts = [sum(|it| it.pass), sum(|it| it.fail), sum(|it| it.inconclusive), sum(|it| it.skipped)];
        let ([pass, fail, inconclusive, skipped], all) = (counts, counts.iter().sum::<u32>());
        format!(
            "{}: {pass} passed, {fail} failed, {inconclusive} inconclusive, {skipped} skipped; \
             kinds of fault: {}, clauses: {}, situations: {}",
            counted(all as usize, "schedule"),
            self.faults.len(),
            self.clauses.len(),
            self.situations.values().map(BTreeSet::len).sum::<usize>()
        )
    }

    pub(crate) fn in_full(&self) -> String {
        let applies = |clause: &&Clause| self.schedules.keys().any(|&broker| clause.applies_to(broker));
        let untested = Clause::ALL.iter().filter(applies).filter(|clause| !self.clauses.contains_key(clause));
        [
            list("Faults exercised, in so many schedules", self.faults.iter().map(|(name, n)| format!("{name} {n}"))),
            list("Clauses exercised, in so many schedules", self.clauses.iter().map(|(id, n)| format!("{id} {n}"))),
            list("Clauses not exercised", untested),
            self.skips.iter().map(|(reason, count)| format!("Skipped {count}: {reason}\n")).collect(),
            self.headline(),
        ]
        .concat()
    }
}

fn list(title: &str, items: impl Iterator<Item = impl Display>) -> String {
    let mut lines: Vec<String> = Vec::new();
    for item in items.map(|item| item.to_string()) {
        match lines.last_mut().filter(|line| line.len() + item.len() < WIDTH) {
            Some(line) => *line += &format!(", {item}"),
            None => lines.push(format!("  {item}")),
        }
    }
    if lines.is_empty() { String::new() } else { format!("{title}:\n{}\n", lines.join(",\n")) }
}
