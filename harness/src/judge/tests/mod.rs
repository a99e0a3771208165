//! The judge on written histories. A pair is a history that breaks a clause and a near miss that breaks none.

/// `name: Clause on BROKERS, "part of the accusation", |broker| [broken, near miss];` makes one test.
macro_rules! pairs {
    ($($name:ident: $clause:ident on $brokers:ident, $anomaly:literal, $histories:expr;)*) => {
        pub(super) const PAIRS: &[Pair] = &[$(
            Pair {
                name: stringify!($name),
                clause: Clause::$clause,
                brokers: $brokers,
                anomaly: $anomaly,
                histories: $histories,
            }
        ),*];
        $(
            #[test]
            fn $name() {
                PAIRS.iter().find(|pair| pair.name == stringify!($name)).unwrap().check();
            }
        )*
    };
}

mod back_pressure;
mod batches;
mod broker_loss;
mod builder;
mod commit;
mod connection;
mod context;
mod dead_letter;
mod delivery;
mod diagnosis;
mod durability;
mod effects;
mod evidence;
mod excuses;
mod files;
mod growth;
mod inputs;
mod operators;
mod order;
mod properties;
mod provocations;
mod redelivery;
mod retry;
mod retry_topics;
mod shutdown;
mod slowness;
mod timers;
mod traffic;
mod verdict;

use crate::model::{
    Answer::{Abandoned, Permanent, Retryable},
    *,
};
use builder::{History, idle, run};
use traffic::set_header;

const BOTH: &[Broker] = &Broker::ALL;
const KAFKA: &[Broker] = &[Broker::Kafka];
const NATS: &[Broker] = &[Broker::Nats];

const OK: Answer = Answer::Ok;
const LOOSE: &str = "mode = 'loose'";
const DESTINATION: &str = "dead_letter = true";
const REFUSAL: Fault = Fault::Connection(ConnectionFault::Refuse);

struct Pair {
    name: &'static str,
    clause: Clause,
    brokers: &'static [Broker],
    anomaly: &'static str,
    histories: fn(Broker) -> [History; 2],
}

impl Pair {
    fn outcomes(&self, broker: Broker) -> [Outcome; 2] {
        (self.histories)(broker).map(|history| history.end().outcome())
    }

    fn check(&self) {
        for &broker in self.brokers {
            let [broken, near_miss] = self.outcomes(broker);
            let of_clause = broken.violations.iter().filter(|violation| violation.clause == self.clause);
            let found: Vec<_> = of_clause.map(|violation| &violation.message).collect();
            assert!(
                matches!(found[..], [only] if only.contains(self.anomaly)),
                "{broker}: wanted one breach of {} with {:?}, got {:?}",
                self.clause,
                self.anomaly,
                accusations(&broken)
            );
            assert_eq!(broken.verdict, Verdict::Fail, "{broker}");
            let complaints = (accusations(&near_miss), &near_miss.reason);
            assert_eq!(near_miss.verdict, Verdict::Pass, "{broker}: the near miss got {complaints:?}");
        }
    }
}

fn accusations(outcome: &Outcome) -> Vec<String> {
    outcome.violations.iter().map(|violation| format!("{}: {}", violation.clause, violation.message)).collect()
}

fn broken_clauses(outcome: &Outcome) -> Vec<Clause> {
    outcome.violations.iter().map(|violation| violation.clause).collect()
}

fn all_pairs() -> impl Iterator<Item = &'static Pair> {
    let families = [
        back_pressure::PAIRS,
        batches::PAIRS,
        inputs::PAIRS,
        retry_topics::PAIRS,
        commit::PAIRS,
        connection::PAIRS,
        context::PAIRS,
        dead_letter::PAIRS,
        delivery::PAIRS,
        durability::PAIRS,
        operators::PAIRS,
        slowness::PAIRS,
        effects::PAIRS,
        excuses::PAIRS,
        order::PAIRS,
        redelivery::PAIRS,
        retry::PAIRS,
        shutdown::PAIRS,
        timers::PAIRS,
    ];
    families.into_iter().flatten()
}

/// Both histories of each pair, on each of its brokers.
fn all_histories() -> impl Iterator<Item = History> {
    all_pairs().flat_map(|pair| pair.brokers.iter().flat_map(|&broker| (pair.histories)(broker)))
}

#[test]
fn every_clause_has_a_pair_whose_near_miss_exercises_it_on_each_of_its_brokers() {
    for &clause in Clause::ALL {
        for broker in Broker::ALL {
            let mut pairs = all_pairs().filter(|pair| pair.clause == clause && pair.brokers.contains(&broker));
            let covered = pairs.any(|pair| pair.outcomes(broker)[1].exercised.contains(&clause));
            assert_eq!(covered, clause.applies_to(broker), "{clause} on {broker}");
        }
    }
}

#[test]
fn the_manual_lists_every_clause_under_its_kind_with_its_brokers_and_rule() {
    let manual = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/contract.md")).unwrap();
    let (guarantees, policy) = manual.split_once("### Policy clauses").unwrap();
    for &clause in Clause::ALL {
        let brokers = match Broker::ALL.map(|broker| clause.applies_to(broker)) {
            [true, true] => "both",
            [true, false] => "Kafka",
            _ => "NATS",
        };
        let (mark, rule) = (if clause.is_core() { " ★" } else { "" }, clause.explanation().rule);
        let row = format!("| `{clause}`{mark} | {brokers} | {rule} |");
        let section = if clause.kind() == ClauseKind::Guarantee { guarantees } else { policy };
        assert!(section.contains(&row), "no row starts with {row}");
    }
}
