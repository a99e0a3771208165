//! What a good file means.

use std::time::Duration;

use super::{first, load};
use crate::{
    model::{Action, Broker, Clause, Fault, LinkFault, Policy, Request, RequestFault, Signal},
    scenario::{
        script::{Reply, Script},
        step::{Step, Window},
    },
};

fn script(calls: &str) -> Script {
    match first(&format!("steps = [{{ publish = 'a', calls = {calls} }}]")).steps.remove(0) {
        Step::Publish(publish) => publish.calls,
        other => panic!("{other:?}"),
    }
}

#[test]
fn each_variant_is_laid_over_the_policy_and_runs_where_it_can() {
    let scenarios = load(
        "steps = []\nclauses = ['commit.not-early', 'commit.in-range']\npolicy = { attempts = 4, concurrency = 2 }\n\
         variants = { default = {}, loose = { mode = 'loose', attempts = 5 }, new = { group_protocol = 'consumer' } }",
    );
    let scenarios = scenarios.unwrap();
    let found: Vec<_> = scenarios.iter().map(|one| (&*one.id, one.policy.attempts, &*one.clauses)).collect();
    let both = [Clause::NotEarly, Clause::InRange];
    let expected = [
        ("kafka/area/name", Some(4), &both[..]),
        ("kafka/area/name-loose", Some(5), &both[1..]),
        ("kafka/area/name-new", Some(4), &both[..]),
        ("nats/area/name", Some(4), &both[..1]),
    ];
    assert_eq!(found, expected);
    assert!(scenarios.iter().all(|one| one.policy.concurrency() == 2));
}

#[test]
fn steps_and_partitions_are_kept_to_their_broker() {
    let text =
        "partitions = 3\nsteps = [{ grow = 4, only = 'kafka' }, { pause = 'a', only = 'nats' }, { heal = 'all' }]";
    let found: Vec<_> = load(text).unwrap().into_iter().map(|one| (one.partitions, one.steps)).collect();
    let pause = Step::Signal { instance: "a".to_owned(), signal: Signal::Pause };
    assert_eq!(
        found,
        [
            (3, vec![Step::Grow(4), Step::Heal(crate::scenario::Healing::All)]),
            (1, vec![pause, Step::Heal(crate::scenario::Healing::All)])
        ]
    );
}

#[test]
fn faults_carry_their_arguments() {
    let text = "[[steps]]\ninject = 'latency'\ndelay = '50ms'\n\
                [[steps]]\ntamper = 'settlement'\naction = 'refuse'\nerror = 'NOT_COORDINATOR'\ntimes = 2\ninstance = 'a'";
    let refusal = RequestFault { request: Request::Settlement, action: Action::Refuse { code: 16 }, times: Some(2) };
    let expected = [
        Step::Inject { fault: Fault::Link(LinkFault::Latency(Duration::from_millis(50))), instance: None },
        Step::Inject { fault: Fault::Request(refusal), instance: Some("a".to_owned()) },
    ];
    assert_eq!(first(text).steps, expected);
}

#[test]
fn a_script_follows_the_attempts_and_repeats_its_last_answer() {
    use Reply::{Hold, Ok, Permanent, Reset, Retryable};
    for (calls, attempts, expected) in [
        ("[]", 3, [Ok; 4]),
        ("['hold', 'reset * 2', 'permanent']", 3, [Hold, Reset, Reset, Permanent]),
        ("['retryable * attempts - 1', 'ok']", 3, [Retryable, Retryable, Ok, Ok]),
        ("['retryable * attempts - 1', 'ok']", 1, [Ok; 4]),
        ("['retryable*attempts+1', 'ok']", 2, [Retryable, Retryable, Retryable, Ok]),
    ] {
        assert_eq!([0, 1, 2, 3].map(|earlier| script(calls).entry(earlier, attempts).reply), expected, "{calls}");
    }
    let delays = [0, 1, 2].map(|earlier| script("['retryable after 1s 5ms * 2', 'ok']").entry(earlier, 3).delay);
    assert_eq!(delays, [1005, 1005, 0].map(Duration::from_millis));
}

#[test]
fn a_window_outlasts_the_setting_that_it_names() {
    let policy =
        first("steps = []\npolicy = { ack_wait_ms = 10000, session_timeout_ms = 20000, io_timeout_ms = 30000 }");
    for (name, seconds) in [("ack-wait", 10), ("session-timeout", 20), ("io-timeout", 30)] {
        let length = Window::try_from(name.to_owned()).unwrap().length(&policy.policy);
        assert!(length.as_secs() == seconds && length.subsec_millis() > 0, "{name}: {length:?}");
    }
}

#[test]
fn gaps_grow_to_their_ceiling_and_never_overflow() {
    let policy = first("steps = []\npolicy = { backoff_ms = 100, backoff_factor = 3, backoff_max_ms = 1000 }").policy;
    assert_eq!([1, 2, 3, 4, u32::MAX].map(|failures| policy.gap(failures).as_millis()), [100, 300, 900, 1000, 1000]);
    let steep = Policy { backoff_factor: Some(100.0), backoff_max_ms: None, ..policy };
    assert_eq!(steep.gap(u32::MAX), Duration::from_secs(24 * 3600));
}

#[test]
fn kafka_is_told_the_attempts_as_written_and_is_held_to_ten() {
    let policy = first("steps = []\npolicy.attempts = 25").policy;
    assert_eq!(Broker::ALL.map(|broker| policy.attempts(broker)), [10, 25]);
    assert!(policy.variables(Broker::Kafka).contains(&("ACKID_ATTEMPTS", "25".to_owned())));
}

#[test]
fn the_manual_gives_the_variables_of_an_empty_policy() {
    let manual = super::built_in::manual("contract.md");
    for (name, value) in Broker::ALL.into_iter().flat_map(|broker| Policy::default().variables(broker)) {
        let row = manual.lines().find(|row| row.starts_with(&format!("| `{name}` |")));
        assert!(row.is_some_and(|row| row.replace('`', "").ends_with(&format!("| {value} |"))), "{name}={value}");
    }
}
