//! Sees a schedule as a row of knobs, each of which can be turned down: a step, a key, or the size of a value.

use toml::Value;

use super::schedule::{Schedule, Table};
use crate::subject::Subject;

/// Keys without which their step would be refused, or could wait for a whole deadline.
const FIXED_KEYS: [&str; 6] = ["action", "delay", "kilobytes_per_second", "node", "of", "within"];
/// What `count`, `partitions` and `repeat` are tried at.
const SMALL_NUMBERS: [i64; 3] = [2, 4, 12];

/// How far each knob is turned up. At 0 its step or key is left out.
pub(super) type Levels = Vec<u8>;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Place {
    Settings,
    Policy,
    Step(usize),
}

pub(super) struct Knob {
    pub(super) place: Place,
    key: &'static str,
    /// Its value at each level from 1.
    values: Vec<Value>,
    /// It stands for the whole step.
    pub(super) is_verb: bool,
}

pub(super) struct Knobs {
    original: Schedule,
    pub(super) all: Vec<Knob>,
}

impl Knobs {
    pub(super) fn of(original: Schedule) -> Self {
        let steps = original.steps.iter().enumerate().map(|(index, step)| (Place::Step(index), step));
        let tables =
            [(Place::Settings, &original.settings), (Place::Policy, &original.policy)].into_iter().chain(steps);
        let knobs = tables.flat_map(|(place, table)| {
            let keys = table.0.iter().enumerate().filter(|(_, (key, _))| !FIXED_KEYS.contains(key));
            keys.map(move |(index, (key, value))| {
                let is_verb = index == 0 && matches!(place, Place::Step(_));
                Knob { place, key, values: [simpler(key, value), vec![value.clone()]].concat(), is_verb }
            })
        });
        Self { all: knobs.collect(), original }
    }

    pub(super) fn highest(&self) -> Levels {
        self.all.iter().map(|knob| knob.values.len() as u8).collect()
    }

    /// The schedule at these levels. What had to go with the steps that are left out is turned down too.
    pub(super) fn apply(&self, levels: &mut Levels, subject: &Subject) -> Schedule {
        let table = |place, original: &Table| {
            let pairs = original.0.iter().filter_map(|(key, value)| {
                let Some(index) = self.all.iter().position(|knob| knob.place == place && knob.key == *key) else {
                    return Some((*key, value.clone()));
                };
                Some((*key, self.all[index].values[usize::from(levels[index].checked_sub(1)?)].clone()))
            });
            Table(pairs.collect())
        };
        let present = self.steps(levels);
        let mut schedule = Schedule {
            broker: self.original.broker,
            settings: table(Place::Settings, &self.original.settings),
            policy: table(Place::Policy, &self.original.policy),
            steps: present.iter().map(|&index| table(Place::Step(index), &self.original.steps[index])).collect(),
        };
        let kept: Vec<_> = schedule.prune(subject).into_iter().map(|index| present[index]).collect();
        *levels = self.without(levels, |knob| matches!(knob.place, Place::Step(index) if !kept.contains(&index)));
        schedule
    }

    /// The steps that are present, by their index in the original.
    pub(super) fn steps(&self, levels: &Levels) -> Vec<usize> {
        let present = self.all.iter().zip(levels).filter(|(knob, level)| knob.is_verb && **level > 0);
        present.filter_map(|(knob, _)| if let Place::Step(index) = knob.place { Some(index) } else { None }).collect()
    }

    pub(super) fn without(&self, levels: &Levels, goes: impl Fn(&Knob) -> bool) -> Levels {
        self.all.iter().zip(levels).map(|(knob, &level)| if goes(knob) { 0 } else { level }).collect()
    }
}

/// The simplest first.
fn simpler(key: &str, value: &Value) -> Vec<Value> {
    match (key, value) {
        ("count" | "partitions" | "repeat", Value::Integer(size)) => {
            SMALL_NUMBERS.into_iter().filter(|number| number < size).map(Value::from).collect()
        }
        ("calls", Value::Array(answers)) => {
            (1..answers.len()).rev().map(|first| answers[first..].to_vec().into()).collect()
        }
        _ => Vec::new(),
    }
}
