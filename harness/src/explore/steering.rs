//! Chooses which schedule to play next: of those that were drawn, the one that aims at most of what is still unseen.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::{
    generate::Generator,
    schedule::{Schedule, Table},
};
use crate::{
    model::{Broker, MessageState, Situation},
    scenario::Step,
};

/// How many schedules of a broker there are to choose from, and how many make way after each choice.
const CHOICE: usize = 48;
const RENEWED: usize = 6;
/// A schedule is worth what its newest aims are. Counting them all would favour long ones, in which all is excused.
const AIMS_COUNTED: usize = 3;
/// What an aim counts for that a history did not show. Some never can, and must lose their appeal too.
const MISSED: f64 = 0.25;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Aim {
    Situation(Situation),
    /// A key and its value, which is there as soon as the schedule is played.
    Ingredient(String),
}

struct Drawn {
    number: u64,
    schedule: Schedule,
    aims: BTreeSet<Aim>,
    cost: f64,
}

pub(super) struct Steering<'a> {
    generator: &'a Generator<'a>,
    /// For each broker, in the generator's order.
    waiting: Vec<VecDeque<Drawn>>,
    drawn: Vec<u64>,
    chosen: usize,
    /// How often each was shown, or is about to be.
    seen: BTreeMap<(Broker, Aim), f64>,
}

impl<'a> Steering<'a> {
    pub(super) fn new(generator: &'a Generator<'a>) -> Self {
        let (waiting, drawn) = generator.brokers.iter().map(|_| (VecDeque::new(), 0)).unzip();
        Self { generator, waiting, drawn, chosen: 0, seen: BTreeMap::new() }
    }

    /// With its number.
    pub(super) fn next(&mut self) -> (u64, Schedule) {
        let (brokers, turn) = (self.waiting.len(), self.chosen % self.waiting.len());
        self.chosen += 1;
        while self.waiting[turn].len() < CHOICE {
            let number = self.drawn[turn] * brokers as u64 + turn as u64;
            let schedule = self.generator.schedule(number);
            self.drawn[turn] += 1;
            self.waiting[turn].push_back(Drawn { number, aims: aims(&schedule), cost: cost(&schedule), schedule });
        }
        let appeals = self.waiting[turn].iter().map(|drawn| self.appeal(drawn)).enumerate();
        let best = appeals.max_by(|(_, one), (_, other)| one.total_cmp(other)).map_or(0, |(index, _)| index);
        let Drawn { number, schedule, aims, .. } = self.waiting[turn].remove(best).expect("it was just filled");
        self.waiting[turn].drain(..RENEWED - 1);
        aims.into_iter().for_each(|aim| self.count(schedule.broker, aim, 1.0));
        (number, schedule)
    }

    /// Puts what the schedule's history showed in the place of what it aimed at.
    pub(super) fn learn(&mut self, schedule: &Schedule, shown: &BTreeSet<Situation>) {
        let aimed = situations(schedule);
        for situation in aimed.symmetric_difference(shown) {
            let change = if shown.contains(situation) { 1.0 } else { MISSED - 1.0 };
            self.count(schedule.broker, Aim::Situation(situation.clone()), change);
        }
    }

    fn count(&mut self, broker: Broker, aim: Aim, times: f64) {
        *self.seen.entry((broker, aim)).or_default() += times;
    }

    fn appeal(&self, drawn: &Drawn) -> f64 {
        let seen = |aim: &Aim| self.seen.get(&(drawn.schedule.broker, aim.clone())).copied().unwrap_or_default();
        let newest = |is_situation| {
            let aims = drawn.aims.iter().filter(|aim| matches!(aim, Aim::Situation(_)) == is_situation);
            let mut novelties: Vec<_> = aims.map(|aim| (1.0 + seen(aim)).powi(-2)).collect();
            novelties.sort_by(|one, other| other.total_cmp(one));
            novelties.into_iter().take(AIMS_COUNTED).sum::<f64>()
        };
        // There are hundreds of situations, which would crowd the rest out, so the two take turns.
        newest(self.chosen.div_ceil(self.waiting.len()).is_multiple_of(2)) / drawn.cost
    }
}

/// About 1 for a short one. A Kafka of its own takes as much of the machine as a hundred others.
fn cost(schedule: &Schedule) -> f64 {
    let Ok(scenario) = schedule.scenario("explore/draft") else { return 1.0 };
    let has_own_broker = scenario.kills_broker() && schedule.broker == Broker::Kafka;
    1.0 + schedule.step_count() as f64 / 40.0
        + f64::from(scenario.messages()) / 2000.0
        + if has_own_broker { 8.0 } else { 0.0 }
}

fn aims(schedule: &Schedule) -> BTreeSet<Aim> {
    let tables = [&schedule.settings, &schedule.policy].into_iter().chain(&schedule.steps);
    let ingredients = tables.flat_map(ingredients).map(Aim::Ingredient);
    ingredients.chain(situations(schedule).into_iter().map(Aim::Situation)).collect()
}

fn ingredients(table: &Table) -> impl Iterator<Item = String> {
    // A fault counts as a situation, and a message's name says which kind of work it is.
    let is_fault = table.get("tamper").is_some();
    let pairs = table.0.iter().filter(move |(key, _)| !is_fault && !["seed", "of", "within", "release"].contains(key));
    pairs.map(|(key, value)| match value.as_str().filter(|_| *key == "publish") {
        Some(name) => name.trim_end_matches(|letter: char| letter.is_ascii_digit()).to_owned(),
        None => format!("{key} = {value}"),
    })
}

/// Each fault and signal, with the state that the wait before it is to bring a message into.
fn situations(schedule: &Schedule) -> BTreeSet<Situation> {
    let steps = schedule.scenario("explore/draft").map(|scenario| scenario.steps).unwrap_or_default();
    let (mut state, mut held, mut found) = (None, None, BTreeSet::new());
    for (step, table) in steps.iter().zip(&schedule.steps) {
        let own = table.text("tamper").and_then(state_at_request);
        held = own.or(held);
        state = match table.text("await") {
            Some("call") => Some(MessageState::InCall),
            Some("answer") => Some(MessageState::AwaitingRetry),
            Some("resolved") => Some(MessageState::Resolved),
            Some("settled") => Some(MessageState::Settled),
            Some("fault") => held,
            _ => state,
        };
        let fault = match step {
            Step::Inject { fault, .. } => fault.kind(),
            Step::Signal { signal, .. } if table.get("resume").is_none() => signal.to_string(),
            _ => continue,
        };
        found.extend(own.into_iter().chain(state).map(|state| Situation { fault: fault.clone(), state }));
    }
    found
}

/// The state of the message that such a request is about.
fn state_at_request(request: &str) -> Option<MessageState> {
    match request {
        "settlement" => Some(MessageState::Resolved),
        "dead-letter" => Some(MessageState::Failed),
        "forward" => Some(MessageState::AwaitingRetry),
        "commit" | "output" | "transaction-end" => Some(MessageState::InCall),
        _ => None,
    }
}
