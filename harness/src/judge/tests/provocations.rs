//! Seeded properties of excuses: what more faults, and more time, can and cannot do for a history.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
    time::Duration,
};

use proptest::{
    collection::vec,
    prelude::*,
    sample::{Index, select},
    test_runner::RngSeed,
};

use super::*;
use crate::judge::judge;

/// What no excuse may touch.
const SAFETY: [Clause; 2] = [Clause::NotEarly, Clause::StoredFirst];

static HISTORIES: LazyLock<Vec<History>> = LazyLock::new(|| {
    all_histories().map(|history| history.end()).filter(|history| history.records.len() < 80).collect()
});

static UNSAFE: LazyLock<Vec<&History>> =
    LazyLock::new(|| HISTORIES.iter().filter(|history| !safety_breaches(&history.outcome()).is_empty()).collect());

static REPEATING: LazyLock<Vec<&History>> =
    LazyLock::new(|| HISTORIES.iter().filter(|history| history.outcome().violates(Clause::NoRepeat)).collect());

fn safety_breaches(outcome: &Outcome) -> BTreeSet<Clause> {
    SAFETY.into_iter().filter(|&clause| outcome.violates(clause)).collect()
}

#[derive(Clone, Debug)]
enum Addition {
    /// It is healed just before this later event.
    Fault(Fault, Index),
    Delay(u64),
    Stall(u64),
    /// The first process does this of its own accord.
    Choice(Vec<Wire>),
}

fn hindrances() -> impl Strategy<Value = Addition> {
    let request = |request, action| Fault::Request(RequestFault { request, action, times: None });
    let faults = vec![
        REFUSAL,
        Fault::Connection(ConnectionFault::Reset),
        Fault::Connection(ConnectionFault::Hold),
        Fault::Connection(ConnectionFault::HalfOpen),
        Fault::Link(LinkFault::Silence),
        Fault::Link(LinkFault::Latency(Duration::from_millis(150))),
        Fault::Link(LinkFault::Latency(Duration::from_secs(3))),
        Fault::Broker(BrokerFault::KillBroker),
        Fault::Broker(BrokerFault::DenyDeadLetter),
        Fault::Node(NodeFault { action: NodeAction::Kill, role: None, node: Some(1) }),
        request(Request::Settlement, Action::Drop),
        request(Request::DeadLetter, Action::Hold),
        request(Request::Fetch, Action::Drop),
    ];
    let lengths = || select(vec![1, 150, 2500, 100_000]);
    prop_oneof![
        3 => (select(faults), any::<Index>()).prop_map(|(fault, until)| Addition::Fault(fault, until)),
        1 => lengths().prop_map(Addition::Delay),
        1 => lengths().prop_map(Addition::Stall),
    ]
}

fn choices() -> impl Strategy<Value = Addition> {
    let reconnects = vec![Wire::Disconnected { by: Closer::Subject }, Wire::Connected { node: 1 }, Wire::Listening];
    let assigned = Wire::Assigned { generation: 99, partitions: vec![0, 1], protocol: GroupProtocol::Eager };
    select(vec![reconnects, vec![Wire::Unassigned, assigned]]).prop_map(Addition::Choice)
}

/// Puts each addition between two events, and moves the later ones back.
fn with_additions(history: &History, additions: Vec<(Index, Addition)>) -> Outcome {
    let mut events: Vec<_> =
        history.records.windows(2).map(|two| (two[1].at - two[0].at, two[1].event.clone(), Some(two[1].at))).collect();
    let (process, tick) = (ProcessId(0), Duration::from_millis(1));
    for (number, (at, addition)) in additions.into_iter().enumerate() {
        let (at, id) = (at.index(events.len()), FaultId(1000 + number as u32));
        match addition {
            Addition::Fault(fault, until) => {
                events.insert(at + until.index(events.len() - at), (tick, Event::FaultEnded { id }, None));
                let began = [Event::FaultBegan { id, fault, process: None }, Event::FaultFired { id, process }];
                events.splice(at..at, began.map(|event| (tick, event, None)));
            }
            Addition::Delay(ms) => events[at].0 += Duration::from_millis(ms),
            Addition::Stall(ms) => {
                let length = Duration::from_millis(ms);
                events.insert(at, (length, Event::Stalled { length }, None));
            }
            Addition::Choice(wires) => {
                events.splice(
                    at..at,
                    wires.into_iter().map(|wire| (tick, Event::Wire { process, connection: 0, wire }, None)),
                );
            }
        }
    }
    let mut records = history.records[..1].to_vec();
    let mut moved = BTreeMap::new();
    for (gap, mut event, was) in events {
        let at = records.last().unwrap().at + gap;
        moved.extend(was.map(|was| (was.as_micros() as u64, at.as_micros() as u64)));
        if let Event::CallEnded { since_us: Some(since), .. } = &mut event {
            *since = moved[since];
        }
        records.push(Record { at, event });
    }
    judge(&history.setup, &records)
}

fn some(additions: impl Strategy<Value = Addition>) -> impl Strategy<Value = Vec<(Index, Addition)>> {
    vec((any::<Index>(), additions), 1..5)
}

fn is_untouched(history: &History) -> bool {
    history.processes.len() == 1
        && history.records.iter().all(|record| match &record.event {
            Event::FaultBegan { .. } | Event::Signalled { .. } | Event::Stalled { .. } | Event::Grown { .. } => false,
            // Joining afresh is one way to return to a used-up message.
            Event::CallEnded { answer, .. } => *answer != Retryable,
            Event::Wire { wire, .. } => !matches!(wire, Wire::Disconnected { by: Closer::Upstream }),
            _ => true,
        })
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        cases: ProptestConfig::default().cases * 8,
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn no_fault_or_delay_removes_an_early_settlement(history: Index, additions in some(hindrances())) {
        let history = history.get(&UNSAFE);
        let (before, after) = (safety_breaches(&history.outcome()), safety_breaches(&with_additions(history, additions)));
        prop_assert!(after.is_superset(&before), "{:?} became {after:?}", accusations(&history.outcome()));
    }

    #[test]
    fn no_fault_or_delay_makes_a_settlement_early(history: Index, additions in some(hindrances())) {
        let history = history.get(&HISTORIES);
        let after = with_additions(history, additions);
        prop_assert!(safety_breaches(&after).is_subset(&safety_breaches(&history.outcome())), "{:?}", accusations(&after));
    }

    #[test]
    fn a_subject_earns_no_excuse_by_its_own_choices(history: Index, additions in some(choices())) {
        let untouched: Vec<_> = REPEATING.iter().filter(|history| is_untouched(history)).collect();
        let history = history.get(&untouched);
        let after = with_additions(history, additions);
        prop_assert!(after.violates(Clause::NoRepeat), "{:?} became {:?}", accusations(&history.outcome()), after.excused);
    }

    #[test]
    fn no_more_calls_are_excused_than_came_back(history: Index, additions in some(hindrances())) {
        let history = history.get(&HISTORIES);
        let count = |wanted: fn(&Event) -> bool| history.records.iter().filter(|record| wanted(&record.event)).count();
        let deliveries = count(|event| matches!(event, Event::Wire { wire: Wire::Delivered { .. }, .. }));
        let freezes = count(|event| matches!(event, Event::Signalled { signal: Signal::Pause, .. }));
        let failures = count(|event| {
            matches!(event, Event::Wire { wire: Wire::Tampered { .. } | Wire::Answered { refusal: Some(_), .. }, .. })
                || matches!(event, Event::FaultBegan { fault, .. } if fault.is_on_the_downstream())
        });
        let excused = with_additions(history, additions).excused;
        let calls = excused.iter().filter(|one| one.message.contains("was called again"));
        // A long stall may time a call out, as a freeze may.
        let calls = calls.filter(|one| !one.cause.contains("a stall")).count();
        // With leases, each process may also read a message that the broker has given up.
        let rereads = if history.is_kafka() { 0 } else { history.processes.len() };
        prop_assert!(calls <= deliveries.saturating_sub(1) + freezes + failures + rereads, "{excused:?}");
    }
}
