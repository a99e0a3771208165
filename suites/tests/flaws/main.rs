//! Proves the judge: each flawed consumer must fail by its clause, in a scenario that the same consumer passes
//! without the flaw. The consumers are this same program.

mod catalogue;
mod consumer;
mod kind;
mod table;

use std::{
    collections::BTreeSet,
    env, fs,
    process::ExitCode,
    sync::{Arc, LazyLock, RwLock},
};

use ackid_harness::{Broker, Subject, Verdict, internal::SessionError, workbench::Session};
use libtest_mimic::{Arguments, Failed, Trial};

use catalogue::{CATALOGUE, Flaw};
use kind::Kind;

/// Makes this program a consumer. A flaw's name may follow.
const CONSUME: &str = "--consume";
const BROKERS: [Broker; 2] = [Broker::Kafka, Broker::Nats];

/// Started by the first test that needs it.
type Brokers = LazyLock<Result<Session, SessionError>>;

/// Held by the tests that need a calm machine. They come first, and the rest wait for them.
static CALM: RwLock<()> = RwLock::new(());

/// Every run shares it. One that was inconclusive takes it alone for its second try.
static MACHINE: RwLock<()> = RwLock::new(());

/// The judge excuses what the machine's stalls could explain, such as a missing jitter or one more NATS delivery.
fn needs_calm(scenario: &str) -> bool {
    ["kafka/retry/jitter", "kafka/retry/backoff", "nats/retry/"].iter().any(|start| scenario.starts_with(start))
}

fn main() -> ExitCode {
    if env::args().nth(1).is_some_and(|argument| argument == CONSUME) {
        consumer::run(env::args().nth(2).map(|name| Flaw::named(&name).expect("the flaw is in the catalogue")));
        return ExitCode::SUCCESS;
    }
    let brokers: Arc<Brokers> = Arc::new(LazyLock::new(|| Session::start(&ackid_suites::scenarios(), &BROKERS)));
    let mut trials = vec![
        Trial::test("every_clause_has_a_flaw", every_clause_has_a_flaw),
        Trial::test("every_kind_has_a_flaw", every_kind_has_a_flaw),
        Trial::test("the_documented_table_is_current", table::check),
    ];
    let (mut scenarios, mut plays) = (BTreeSet::new(), Vec::new());
    for entry in CATALOGUE {
        for &(scenario, clause) in entry.catches {
            plays.push((format!("caught::{:?}::{scenario}", entry.flaw), scenario, Some((entry.flaw, clause))));
            scenarios.insert(scenario);
        }
    }
    plays.extend(scenarios.into_iter().map(|scenario| (format!("control::{scenario}"), scenario, None)));
    plays.sort_by_key(|(_, scenario, _)| !needs_calm(scenario));
    for (name, scenario, flaw) in plays {
        let brokers = brokers.clone();
        trials.push(Trial::test(name, move || {
            let calm = needs_calm(scenario).then(|| CALM.read());
            if calm.is_none() {
                drop(CALM.write());
            }
            play(&brokers, scenario, flaw)
        }));
    }
    let mut arguments = Arguments::from_args();
    arguments.test_threads.get_or_insert_with(Session::jobs);
    libtest_mimic::run(&arguments, trials).exit_code()
}

/// With a flaw the consumer must violate that clause, and with none it must pass.
fn play(brokers: &Brokers, scenario: &str, flaw: Option<(Flaw, &str)>) -> Result<(), Failed> {
    let session = brokers.as_ref()?;
    let subject = subject(flaw.map(|(flaw, _)| flaw))?;
    let mut judgement = {
        let _shared = MACHINE.read();
        session.run(&subject, scenario)?
    };
    // Beside dozens of other runs, a stall can leave the judge unable to tell. A pass or a failure is final.
    if judgement.verdict == Verdict::Inconclusive {
        let _alone = MACHINE.write();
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

fn subject(flaw: Option<Flaw>) -> Result<Subject, Failed> {
    let mut command = vec![env::current_exe()?.display().to_string(), CONSUME.into()];
    command.extend(flaw.map(|flaw| format!("{flaw:?}")));
    let file = tempfile::NamedTempFile::new()?;
    let claims = "name = 'plain consumer'\nbrokers = ['kafka', 'nats']\ntls = 'supported'";
    fs::write(&file, format!("{claims}\ncommand = {}", serde_json::to_string(&command)?))?;
    Ok(Subject::from_file(&file)?)
}

fn every_clause_has_a_flaw() -> Result<(), Failed> {
    let covered: BTreeSet<_> = CATALOGUE.iter().flat_map(|entry| entry.catches).map(|(_, clause)| *clause).collect();
    assert_eq!(covered, Session::clauses().collect());
    Ok(())
}

fn every_kind_has_a_flaw() -> Result<(), Failed> {
    let covered: BTreeSet<_> = CATALOGUE.iter().map(|entry| entry.kind).collect();
    assert_eq!(covered, Kind::ALL.iter().copied().collect());
    Ok(())
}
