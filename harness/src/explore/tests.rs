//! The generator and the shrinker, without brokers: a rule about a schedule's text stands for the violation.

use std::collections::BTreeSet;

use super::{
    generate::Generator,
    schedule::{Schedule, Table, table},
    shrink::Shrinker,
    steering::Steering,
};
use crate::{
    model::{Broker, Clause, GroupProtocol, Mode, Nodes},
    subject::{Habits, Subject, Tls},
};

fn subject() -> Subject {
    Subject::command("mine", &Broker::ALL, ["sh"]).unwrap()
}

fn draw(subject: &Subject, brokers: &[Broker], seed: u64, count: u64) -> Vec<Schedule> {
    let generator = Generator { subject, brokers, nodes: Nodes::One, seed };
    (0..count).map(|number| generator.schedule(number)).collect()
}

#[test]
fn one_seed_gives_the_same_schedules_with_one_broker_or_both() {
    let both = draw(&subject(), &Broker::ALL, 7, 20);
    assert_eq!(both, draw(&subject(), &Broker::ALL, 7, 20));
    assert_eq!(both.iter().skip(1).step_by(2).cloned().collect::<Vec<_>>(), draw(&subject(), &[Broker::Nats], 7, 10));
    assert!(draw(&subject(), &Broker::ALL, 8, 20).iter().all(|other| !both.contains(other)));
}

#[test]
fn every_schedule_is_one_that_the_subject_can_run() {
    let mut subject = subject();
    subject.policy = toml::from_str("attempts = 2\nmode = 'strict'\nbackoff_ms = 2000\ndead_letter = true").unwrap();
    let refused = [None, Some(GroupProtocol::Cooperative), Some(GroupProtocol::Consumer)];
    subject.habits.insert(Broker::Kafka, Habits { protocol: Some(GroupProtocol::Eager), refused, ..Habits::default() });
    for schedule in draw(&subject, &Broker::ALL, 1, 100) {
        let policy = schedule.scenario("explore/one").unwrap().fit(&subject).unwrap();
        assert!(matches!(policy.group_protocol, None | Some(GroupProtocol::Eager)));
    }
}

#[test]
fn schedules_are_scenario_files_that_use_every_verb_and_overlap_their_faults() {
    let (mut verbs, mut overlaps) = (BTreeSet::new(), 0);
    for schedule in draw(&subject(), &Broker::ALL, 1, 400) {
        schedule.scenario("explore/one").unwrap_or_else(|error| panic!("{error}"));
        verbs.extend(schedule.steps.iter().map(|step| step.0[0].0));
        let faults = |steps: &[Table]| steps.iter().filter(|step| ["inject", "tamper"].contains(&step.0[0].0)).count();
        overlaps += schedule.steps.split(|step| step.get("heal").is_some()).filter(|steps| faults(steps) > 1).count();
    }
    let expected =
        "await compact grow heal inject kill pause publish release repeat resume start tamper terminate truncate watch";
    assert_eq!(verbs, expected.split(' ').collect());
    assert!(overlaps > 30, "{overlaps}");
}

#[test]
fn schedules_fit_a_subject_with_a_fixed_policy_and_waivers() {
    let mut subject = subject();
    (subject.policy.attempts, subject.policy.mode, subject.policy.ordered) = (Some(1), Some(Mode::Loose), Some(false));
    subject.unsupported.insert(Clause::Routed);
    for schedule in draw(&subject, &Broker::ALL, 2, 60) {
        assert_eq!(schedule.scenario("explore/one").unwrap().fit(&subject).err(), None, "{}", schedule.text(""));
    }
}

#[test]
fn faults_of_nodes_and_of_tls_come_only_where_they_can_work() {
    let texts = |subject: &Subject, nodes| -> String {
        let generator = Generator { subject, brokers: &Broker::ALL, nodes, seed: 3 };
        (0..100).map(|number| generator.schedule(number).text("")).collect()
    };
    let mut secure = subject();
    secure.tls = Some(Tls::Supported);
    let (plain, full) = (texts(&subject(), Nodes::One), texts(&secure, Nodes::Three));
    for word in ["nodes = 3", "kill-node", "cut-off-node", "tls = true", "untrusted-certificate"] {
        assert!(full.contains(word) && !plain.contains(word), "{word}");
    }
}

#[test]
fn steering_plays_more_kinds_of_fault_than_drawing_does_and_returns_to_what_was_not_shown() {
    let subject = subject();
    let generator = Generator { subject: &subject, brokers: &[Broker::Nats], nodes: Nodes::One, seed: 1 };
    let steered = |learns: bool| -> Vec<Schedule> {
        let mut steering = Steering::new(&generator);
        let mut next = || {
            let (number, schedule) = steering.next();
            assert_eq!(schedule, generator.schedule(number));
            if learns {
                steering.learn(&schedule, &BTreeSet::new());
            }
            schedule
        };
        (0..16).map(|_| next()).collect()
    };
    let kinds = |schedules: &[Schedule]| {
        let faults = schedules
            .iter()
            .flat_map(|schedule| &schedule.steps)
            .filter(|step| step.get("inject").or(step.get("tamper")).is_some());
        faults
            .map(|step| format!("{:?}", [step.text("inject"), step.text("tamper"), step.text("action")]))
            .collect::<BTreeSet<_>>()
            .len()
    };
    let untaught = steered(false);
    assert!(kinds(&untaught) > kinds(&draw(&subject, &[Broker::Nats], 1, 16)));
    assert_ne!(steered(true), untaught);
}

#[test]
fn a_soak_repeats_its_turn_and_never_ends_the_first_instance() {
    let subject = subject();
    let generator = Generator { subject: &subject, brokers: &Broker::ALL, nodes: Nodes::One, seed: 1 };
    for soak in (0..8).map(|number| generator.soak(number)) {
        assert!(soak.steps[0].get("repeat").and_then(|turns| turns.as_integer()) >= Some(8), "{}", soak.text(""));
        assert!(soak.steps.iter().all(|step| step.text("kill").or(step.text("terminate")) != Some("a")));
    }
}

fn large() -> Schedule {
    Schedule {
        broker: Broker::Kafka,
        settings: table!(partitions = 4, login = true),
        policy: table!(attempts = 5, concurrency = 4),
        steps: vec![
            table!(publish = "noise", count = 60, spread = true),
            table!(inject = "refuse"),
            table!(heal = "all"),
            table!(publish = "charge", count = 60, calls = vec!["hold", "ok"], key = "order"),
            table!(await = "call", of = "charge", within = "4s"),
            table!(kill = "a"),
            table!(release = "charge"),
            table!(start = "a"),
            table!(await = "settled", within = "8s"),
        ],
    }
}

/// Runs eight candidates at a time, as a session would.
fn shrink(mut reproduces: impl FnMut(&str) -> bool) -> String {
    let subject = subject();
    let mut shrinker = Shrinker::new(large(), &subject);
    loop {
        let wave: Vec<_> = (0..8).map_while(|_| shrinker.next().map(|(id, it)| (id, it.text("it")))).collect();
        if wave.is_empty() {
            return shrinker.best().text("it");
        }
        wave.into_iter().for_each(|(candidate, text)| shrinker.report(candidate, reproduces(&text)));
    }
}

fn has_the_bug(text: &str) -> bool {
    let several = text.contains("\"charge\", count") && !text.contains("\"charge\", count = 2");
    several && ["hold", "kill", "concurrency"].iter().all(|part| text.contains(part))
}

const SMALLEST: &str = r#"format = 1
about = "it"
brokers = ["kafka"]
policy = { concurrency = 4 }
steps = [
  { publish = "charge", count = 4, calls = ["hold", "ok"] },
  { kill = "a" },
]
"#;

#[test]
fn steps_keys_and_numbers_shrink_to_what_the_bug_needs() {
    assert_eq!(shrink(has_the_bug), SMALLEST);
}

#[test]
fn a_bug_that_shows_only_on_a_second_run_is_shrunk_all_the_same() {
    let mut shown = BTreeSet::new();
    assert_eq!(shrink(|text| has_the_bug(text) && !shown.insert(text.to_owned())), SMALLEST);
}

#[test]
fn a_step_that_makes_the_bug_reliable_stays() {
    let mut shown = BTreeSet::new();
    let shrunk =
        shrink(|text| has_the_bug(text) && (text.contains("await = \"call\"") || shown.insert(text.to_owned())));
    assert_eq!(
        shrunk,
        SMALLEST.replace("  { kill", "  { await = \"call\", of = \"charge\", within = \"4s\" },\n  { kill")
    );
}

#[test]
fn a_violation_that_never_shows_again_keeps_its_schedule() {
    assert_eq!(shrink(|_| false), large().text("it"));
}
