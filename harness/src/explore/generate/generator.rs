//! Draws schedules: a policy, and a few rounds of work with troubles that overlap.

use proptest::{
    prelude::*,
    strategy::ValueTree,
    test_runner::{Config, RngAlgorithm, TestRng, TestRunner},
};

use super::{
    choice::weighted,
    round,
    setting::{self, Setting},
};
use crate::{
    explore::schedule::Schedule,
    model::{Broker, Nodes},
    subject::Subject,
};

pub(crate) struct Generator<'a> {
    pub(crate) subject: &'a Subject,
    /// They take turns.
    pub(crate) brokers: &'a [Broker],
    pub(crate) nodes: Nodes,
    pub(crate) seed: u64,
}

impl Generator<'_> {
    /// Each schedule has a random stream of its own, so that none depends on how the others went.
    pub(crate) fn schedule(&self, number: u64) -> Schedule {
        let turns = self.brokers.len() as u64;
        let broker = self.brokers[(number % turns) as usize];
        let key = [self.seed, number / turns, broker as u64, 0].map(u64::to_le_bytes).concat();
        let mut runner = TestRunner::new_with_rng(Config::default(), TestRng::from_seed(RngAlgorithm::ChaCha, &key));
        let schedules = setting::any(broker, self.nodes, self.subject).prop_flat_map(schedules);
        let mut schedule = schedules.new_tree(&mut runner).expect("no strategy rejects a value").current();
        schedule.prune(self.subject);
        schedule
    }
}

fn schedules(setting: Setting) -> impl Strategy<Value = Schedule> {
    let rounds: Vec<_> = (1..=3).map(|number| round::any(&setting, number)).collect();
    (rounds, weighted([(4, 1), (4, 2), (2, 3)])).prop_map(move |(rounds, count)| Schedule {
        broker: setting.broker,
        settings: setting.table(),
        policy: setting.policy.clone(),
        steps: rounds[..count].concat(),
    })
}
