//! Proves the judge: each flawed consumer must fail by its clause, in a scenario that the same consumer passes
//! without the flaw, and its first finding must name no cause but a true one. The consumers are this same program.

mod catalogue;
mod causes;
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

/// The flaws with a run whose first finding named no cause.
static UNEXPLAINED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
const LEAST_PERCENT_NAMED: usize = 90;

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
        Trial::test("every_flaw_has_its_cause_stated", every_flaw_has_its_cause_stated),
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
    let conclusion = libtest_mimic::run(&arguments, trials);
    let unexplained = UNEXPLAINED.lock().expect("no test panics with it");
    if !unexplained.is_empty() {
        println!(
            "The first finding named no cause for {} of {} flaws: {unexplained:?}",
            unexplained.len(),
            CATALOGUE.len()
        );
    }
    let are_enough_named = (CATALOGUE.len() - unexplained.len()) * 100 >= CATALOGUE.len() * LEAST_PERCENT_NAMED;
    if are_enough_named { conclusion.exit_code() } else { ExitCode::FAILURE }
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
        Some((flaw, clause)) => {
            UNEXPLAINED.lock()?.extend(judgement.cause.is_none().then(|| format!("{flaw:?}")));
            let is_true = judgement.cause.as_deref().is_none_or(|cause| causes::of(flaw).contains(&cause));
            let is_caught = judgement.verdict == Verdict::Fail && judgement.violated.contains(&clause);
            (is_caught && is_true, format!("{clause}, with one of the causes {:?} or none", causes::of(flaw)))
        }
        None => (judgement.verdict == Verdict::Pass, "none".to_owned()),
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

fn every_flaw_has_its_cause_stated() -> Result<(), Failed> {
    for flaw in CATALOGUE.iter().map(|entry| entry.flaw) {
        let own = causes::of(flaw);
        assert_eq!(own.is_empty(), causes::UNNAMED.contains(&flaw), "{flaw:?}");
        assert!(own.iter().all(|id| Session::causes().any(|(known, _)| known == *id)), "{flaw:?}: {own:?}");
    }
    Ok(())
}

fn every_kind_has_a_flaw() -> Result<(), Failed> {
    let covered: BTreeSet<_> = CATALOGUE.iter().map(|entry| entry.kind).collect();
    assert_eq!(covered, Kind::ALL.iter().copied().collect());
    Ok(())
}
