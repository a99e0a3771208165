//! The `repeat` step: the steps after it are played in turns, each with messages of its own.

use super::step::Step;

pub(crate) struct Turns<'a> {
    /// The steps before the `repeat`, or all of them.
    pub(crate) opening: &'a [Step],
    pub(crate) count: u32,
    repeated: &'a [Step],
}

impl<'a> Turns<'a> {
    pub(crate) fn of(steps: &'a [Step]) -> Self {
        let found = steps.iter().enumerate().find_map(|(index, step)| match step {
            Step::Repeat(count) => {
                Some(Self { opening: &steps[..index], count: *count, repeated: &steps[index + 1..] })
            }
            _ => None,
        });
        found.unwrap_or(Self { opening: steps, count: 0, repeated: &[] })
    }

    /// The steps of this turn, counted from 1.
    pub(crate) fn steps(&self, turn: u32) -> Vec<Step> {
        let mut steps = self.repeated.to_vec();
        for step in &mut steps {
            let names = match step {
                Step::Publish(publish) => {
                    publish.seed = publish.seed.wrapping_add(turn - 1);
                    vec![Some(&mut publish.name), publish.after.as_mut()]
                }
                Step::Await(awaited) => vec![awaited.of.as_mut()],
                Step::Release(release) => vec![Some(&mut release.name)],
                _ => Vec::new(),
            };
            names.into_iter().flatten().for_each(|name| *name = self.name_in(turn, name));
        }
        steps
    }

    /// Each name that this one stands for.
    pub(crate) fn names(&self, name: &str) -> Vec<String> {
        (1..=if self.publishes(name) { self.count } else { 1 }).map(|turn| self.name_in(turn, name)).collect()
    }

    /// How many places its messages take in the source.
    pub(crate) fn messages(&self) -> u32 {
        let copies = |step: &Step| if let Step::Publish(publish) = step { publish.copies() } else { 0 };
        self.sum(|step| copies(step).into()).try_into().unwrap_or(u32::MAX)
    }

    /// Over all the steps that are played.
    pub(crate) fn sum(&self, of: impl Fn(&Step) -> u64) -> u64 {
        self.opening.iter().map(&of).sum::<u64>() + self.repeated.iter().map(&of).sum::<u64>() * u64::from(self.count)
    }

    fn name_in(&self, turn: u32, name: &str) -> String {
        if self.publishes(name) { format!("{name}, turn {turn}") } else { name.to_owned() }
    }

    fn publishes(&self, name: &str) -> bool {
        self.repeated.iter().any(|step| matches!(step, Step::Publish(publish) if publish.name == name))
    }
}
