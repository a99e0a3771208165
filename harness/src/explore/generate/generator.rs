//! Draws schedules: a policy, and an episode or a few rounds of work with troubles that overlap.

use proptest::{
    prelude::*,
    strategy::ValueTree,
    test_runner::{Config, RngAlgorithm, TestRng, TestRunner},
};

use super::{
    choice::{one_of, weighted},
    episode::{Episode, settled},
    load, round,
    setting::{self, Setting},
    upkeep,
};
use crate::{
    explore::schedule::{Schedule, Table, table},
    model::{Broker, Nodes},
    subject::Subject,
};

/// What a history has room for, with each message's retries and dead letters.
const SOAK_MESSAGES: u32 = 3000;
const SOAK_STEPS: u32 = 10_000;
/// For one schedule that the subject can run. If none is, the search skips one and says why.
const MOST_DRAWS: u64 = 50;

pub(crate) struct Generator<'a> {
    pub(crate) subject: &'a Subject,
    /// They take turns.
    pub(crate) brokers: &'a [Broker],
    pub(crate) nodes: Nodes,
    pub(crate) seed: u64,
}

impl Generator<'_> {
    pub(crate) fn schedule(&self, number: u64) -> Schedule {
        self.draw(number, |setting| one_of([(3, troubled(setting.clone())), (2, with_episode(setting))]))
    }

    /// One long life of instance `a`: the same work and troubles, turn after turn.
    pub(crate) fn soak(&self, number: u64) -> Schedule {
        let mut schedule = self.draw(number, soak_turn);
        let messages = schedule.scenario("explore/turn").map_or(1, |turn| turn.messages().max(1));
        let turns = (SOAK_MESSAGES / messages).min(SOAK_STEPS / schedule.step_count().max(1) as u32);
        schedule.steps.insert(0, table!(repeat = turns));
        schedule.prune(self.subject);
        schedule
    }

    /// Each schedule has a random stream of its own, so that none depends on which others were drawn.
    fn draw(&self, number: u64, schedules: fn(Setting) -> BoxedStrategy<Schedule>) -> Schedule {
        let turns = self.brokers.len() as u64;
        let broker = self.brokers[(number % turns) as usize];
        let draw = |tries| {
            let key = [self.seed, number / turns, broker as u64, tries].map(u64::to_le_bytes).concat();
            let mut runner =
                TestRunner::new_with_rng(Config::default(), TestRng::from_seed(RngAlgorithm::ChaCha, &key));
            let schedules = setting::any(broker, self.nodes, self.subject).prop_flat_map(schedules);
            let mut schedule = schedules.new_tree(&mut runner).expect("no strategy rejects a value").current();
            schedule.prune(self.subject);
            schedule
        };
        let fits =
            |schedule: &Schedule| schedule.scenario("explore/draft").is_ok_and(|own| own.fit(self.subject).is_ok());
        (0..MOST_DRAWS).map(draw).find(fits).unwrap_or_else(|| draw(0))
    }
}

fn schedule(setting: &Setting, steps: Vec<Table>) -> Schedule {
    Schedule { broker: setting.broker, settings: setting.table(), policy: setting.policy.clone(), steps }
}

fn troubled(setting: Setting) -> BoxedStrategy<Schedule> {
    let rounds: Vec<_> = (1..=3).map(|number| round::any(&setting, number)).collect();
    (rounds, weighted([(4, 1), (4, 2), (2, 3)]))
        .prop_map(move |(rounds, count)| schedule(&setting, rounds[..count].concat()))
        .boxed()
}

/// A round may follow the episode, unless it would be repeated with it.
fn with_episode(drawn: Setting) -> BoxedStrategy<Schedule> {
    let episodes = one_of([
        (2, load::odd_messages()),
        (2, load::wear(&drawn)),
        (3, load::slowness(&drawn)),
        (1, load::volume(&drawn)),
        (4, upkeep::operator(&drawn)),
        (3, upkeep::survivor(&drawn)),
    ]);
    let schedules = episodes.prop_flat_map(move |episode| {
        let (setting, repeats) = (episode.fit(&drawn), episode.steps[0].get("repeat").is_some());
        prop::option::weighted(0.25, round::any(&setting, 2)).prop_map(move |round| {
            schedule(&setting, [episode.steps.clone(), round.filter(|_| !repeats).unwrap_or_default()].concat())
        })
    });
    schedules.boxed()
}

fn soak_turn(drawn: Setting) -> BoxedStrategy<Schedule> {
    let wear = [load::wearing_work(10, 10).to_vec(), vec![settled(), table!(inject = "reset")], load::visit()].concat();
    let episode = Episode::of(wear).with_instances(1).with_destination().under(load::quick_retries());
    let setting = Setting { is_soak: true, ..episode.fit(&drawn) };
    let turn =
        move |setting: &Setting, round| schedule(setting, [episode.steps.clone(), round, vec![settled()]].concat());
    round::any(&setting, 1).prop_map(move |round| turn(&setting, round)).boxed()
}
