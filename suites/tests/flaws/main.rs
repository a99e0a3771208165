//! Proves the judge: each flawed consumer must fail by its clause, in a scenario that the same consumer passes
//! without the flaw. The consumers are this same program.

mod catalogue;
mod consumer;
mod kind;
mod samples;
mod service;
mod store;
mod table;

use std::{
    collections::BTreeSet,
    env,
    process::ExitCode,
    sync::{Arc, Condvar, LazyLock, Mutex, RwLock},
};

use ackid_harness::{Broker, Subject, Verdict, internal::SessionError, workbench::Session};
use libtest_mimic::{Arguments, Failed, Trial};

use catalogue::{CATALOGUE, Catch, Flaw};
use kind::Kind;
use service::{SERVICES, Service};
use store::Store;

/// Makes this program a consumer. A service's name follows, and perhaps a flaw's.
const CONSUME: &str = "--consume";
/// Takes the same names, and writes that consumer's subject file into the current folder.
const WRITE_SUBJECT: &str = "--write-subject";
const BROKERS: [Broker; 2] = [Broker::Kafka, Broker::Nats];

/// Started by the first test that needs it.
type Brokers = LazyLock<Result<Session, SessionError>>;

/// Held by the tests that need a calm machine. They come first, and the rest wait for them.
static CALM: RwLock<()> = RwLock::new(());

/// How many runs are under way. One that was inconclusive has its second try once there are none.
static RUNNING: (Mutex<usize>, Condvar) = (Mutex::new(0), Condvar::new());

/// Each takes minutes to be caught, so they start early.
const SLOWEST: [Flaw; 4] =
    [Flaw::ShedsLateMessages, Flaw::RetriesPermanent, Flaw::NoMaxDeliver, Flaw::SilentDuringCalls];

/// The judge excuses what the machine's stalls could explain, such as a missing jitter or one more NATS delivery.
fn needs_calm(scenario: &str) -> bool {
    ["kafka/retry/jitter", "kafka/retry/backoff", "nats/retry/"].iter().any(|start| scenario.starts_with(start))
}

fn main() -> ExitCode {
    if let Some(mode) = env::args().nth(1).filter(|argument| [CONSUME, WRITE_SUBJECT].contains(&argument.as_str())) {
        let service = env::args().nth(2).and_then(|name| Service::named(&name)).expect("the name of a service");
        let flaw = env::args().nth(3).map(|name| Flaw::named(&name).expect("the flaw is in the catalogue"));
        if mode == CONSUME {
            consumer::run(service, flaw);
        } else {
            assert_ne!(service, Service::Store, "its subject file needs a server, which only a test starts");
            service.write_subject(flaw, None, ".".as_ref()).expect("a folder that can be written");
        }
        return ExitCode::SUCCESS;
    }
    let brokers: Arc<Brokers> = Arc::new(LazyLock::new(|| Session::start(&ackid_suites::scenarios(), &BROKERS)));
    let mut trials = vec![
        Trial::test("every_clause_has_a_flaw", every_clause_has_a_flaw),
        Trial::test("every_kind_has_a_flaw", every_kind_has_a_flaw),
        Trial::test("the_documented_table_is_current", table::check),
    ];
    let (mut controls, mut plays) = (BTreeSet::new(), Vec::new());
    for entry in CATALOGUE {
        for &Catch { service, scenario, clause } in entry.catches {
            let name = format!("caught::{:?}::{service:?}::{scenario}", entry.flaw);
            plays.push((name, service, scenario, Some((entry.flaw, clause))));
            controls.insert((service, scenario));
        }
    }
    for description in SERVICES {
        controls.extend(description.controls.iter().map(|&scenario| (description.service, scenario)));
    }
    for (service, scenario) in controls {
        plays.push((format!("control::{service:?}::{scenario}"), service, scenario, None));
    }
    plays.sort_by_key(|(_, _, scenario, flaw)| {
        (!needs_calm(scenario), flaw.is_none_or(|(flaw, _)| !SLOWEST.contains(&flaw)))
    });
    for (name, service, scenario, flaw) in plays {
        let brokers = brokers.clone();
        trials.push(Trial::test(name, move || {
            let calm = needs_calm(scenario).then(|| CALM.read());
            if calm.is_none() {
                drop(CALM.write());
            }
            play(&brokers, service, scenario, flaw)
        }));
    }
    let mut arguments = Arguments::from_args();
    arguments.test_threads.get_or_insert_with(Session::jobs);
    libtest_mimic::run(&arguments, trials).exit_code()
}

/// With a flaw the consumer must violate that clause, and with none it must pass.
fn play(brokers: &Brokers, service: Service, scenario: &str, flaw: Option<(Flaw, &str)>) -> Result<(), Failed> {
    let session = brokers.as_ref()?;
    let folder = tempfile::tempdir()?;
    let store = (service == Service::Store).then(Store::start).transpose()?;
    let file = service.write_subject(flaw.map(|(flaw, _)| flaw), store.as_ref(), folder.path())?;
    let mut subject = Subject::from_file(file)?;
    let (running, ended) = &RUNNING;
    *running.lock()? += 1;
    let first_try = (|| {
        // Only a survey tells Ackid to wait until such a service has found the end of its source.
        if service == Service::Latest {
            subject =
                session.survey(&subject, if scenario.starts_with("kafka/") { Broker::Kafka } else { Broker::Nats })?;
        }
        session.run(&subject, scenario)
    })();
    *running.lock()? -= 1;
    ended.notify_all();
    let mut judgement = first_try?;
    // Beside dozens of other runs, a stall can leave the judge unable to tell. A pass or a failure is final.
    if judgement.verdict == Verdict::Inconclusive {
        let _alone = ended.wait_while(running.lock()?, |running| *running > 0)?;
        judgement = session.run(&subject, scenario)?;
    }
    let (as_expected, expected) = match flaw {
        Some((_, clause)) => (judgement.verdict == Verdict::Fail && judgement.violated.contains(&clause), clause),
        None => (judgement.verdict == Verdict::Pass, "none"),
    };
    if as_expected {
        return Ok(());
    }
    session.keep_logs();
    Err(format!("expected violation: {expected}\n{}", judgement.text).into())
}

fn every_clause_has_a_flaw() -> Result<(), Failed> {
    let covered: BTreeSet<_> = CATALOGUE.iter().flat_map(|entry| entry.catches).map(|catch| catch.clause).collect();
    assert_eq!(covered, Session::clauses().collect());
    Ok(())
}

fn every_kind_has_a_flaw() -> Result<(), Failed> {
    let covered: BTreeSet<_> = CATALOGUE.iter().map(|entry| entry.kind).collect();
    assert_eq!(covered, Kind::ALL.iter().copied().collect());
    Ok(())
}
