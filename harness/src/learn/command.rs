//! Surveys the service again and again, each time with what the last survey showed, until nothing is new.

use std::{
    collections::{BTreeMap, BTreeSet},
    env,
    fs::{self, OpenOptions},
    io::Write,
    path::{Path, PathBuf},
    process::ExitCode,
    sync::Arc,
    time::Duration,
};

use tokio::runtime::Runtime;

use super::{
    draft::{Draft, Fit},
    names,
    options::LearnOptions,
    policy, sample, shape,
};
use crate::{
    brokers::{Stack, StackOptions},
    command::{BROKER_LOGS, Problem, RunFolder, Signals, check_writable, exists, exit},
    input::Source,
    model::{Broker, Nodes, Wire},
    report::{Terminal, escape},
    rig::Backend,
    runner::{
        Runner, Sighting,
        survey::{self, Depth},
    },
    subject::Subject,
};

const FILE: &str = "subject.toml";
/// Each survey uncovers one more thing: a stub, the source, the durable, the route, the destination, its format.
const MOST_SURVEYS: usize = 10;
/// How long a service gets to ask for work on a broker that it may not be for at all.
const TRIAL_STARTUP: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
enum Refusal {
    #[error("{FILE} exists already, so nothing was written; move it, or run `ackid init` in another folder")]
    InTheWay,
    #[error(
        "name the service's command after `--`, as in: ackid init --from --env 'BROKERS=${{ACKID_SERVERS}}' -- ./service"
    )]
    NoCommand,
}

/// `ackid init --from`.
pub fn learn(options: &LearnOptions, backend: Backend) -> ExitCode {
    exit(try_learn(options, backend))
}

fn try_learn(options: &LearnOptions, backend: Backend) -> Result<u8, Problem> {
    let folder = env::current_dir().map_err(Problem::System)?;
    let mut draft = first_draft(options, &folder)?;
    check_writable(Path::new(FILE))?;
    // Refuses a bad command, variable or sample before any broker starts.
    parse(&Draft { brokers: vec![Broker::Kafka], ..draft.clone() }, &folder)?;
    let (logs, runtime) = (RunFolder::new_path()?, Runtime::new().map_err(Problem::System)?);
    let learned = runtime.block_on(async {
        let brokers = options.broker.map_or(Broker::ALL.to_vec(), |only| vec![only]);
        let notify = Arc::new(|text: &str| Terminal::plain().note(text));
        let stack = StackOptions { backend, attach: None, nodes: Nodes::One, logs: logs.join(BROKER_LOGS), notify };
        let (mut signals, interrupted) = (Signals::watch().map_err(Problem::System)?, || {
            Problem::Stack("interrupted, so nothing was written".to_owned())
        });
        let stack = signals.unless_received(Stack::start(stack, &brokers)).await.ok_or_else(interrupted)?;
        let student = Student {
            runner: Runner::new(stack.map_err(|error| Problem::Stack(error.to_string()))?),
            folder: &folder,
            logs: &logs,
        };
        let learned = signals.unless_received(student.study_all(&mut draft, &brokers)).await;
        signals.unless_received(student.runner.stop()).await;
        learned.ok_or_else(interrupted)?
    });
    runtime.shutdown_timeout(Duration::from_secs(5));
    let misfits = learned?;
    // A file that does not fit would stand in the way of the next try.
    let place = if misfits.is_empty() { PathBuf::from(FILE) } else { logs.join(FILE) };
    let file = OpenOptions::new().write(true).create_new(true).open(&place);
    let written =
        file.and_then(|mut file| file.write_all(draft.text().as_bytes()).inspect_err(|_| _ = fs::remove_file(&place)));
    written.map_err(Problem::unwritable(&place))?;
    let doubts: String = draft.doubts.iter().map(|doubt| format!("\n  - {doubt}")).collect();
    Terminal::plain().print(&escape(&format!("Wrote {}. Ackid could not learn:{doubts}", place.display())));
    if !misfits.is_empty() {
        let next = format!("Run `ackid init` again with other options, or copy {} here and edit it.", place.display());
        return Err(Problem::Stack(format!("{}\n\n{next}", misfits.join("\n\n"))));
    }
    Terminal::plain().print(&format!("\nNext:\n  ackid run --subject {FILE}"));
    Ok(0)
}

fn first_draft<'a>(options: &'a LearnOptions, folder: &Path) -> Result<Draft<'a>, Problem> {
    if options.command.is_empty() || exists(Path::new(FILE)) {
        return Err(Problem::Refused(
            if options.command.is_empty() { Refusal::NoCommand } else { Refusal::InTheWay }.into(),
        ));
    }
    let message = options.sample.iter().map(|file| sample::keys(file, options.sample_id.as_deref())).next().transpose();
    let mut doubts = BTreeSet::from([
        "how many calls it makes at once. If more than one, write concurrency under [policy].".to_owned(),
        "which other answers it takes for retryable or permanent. List them under [handler].".to_owned(),
    ]);
    let message = message.map_err(|error| Problem::Refused(error.into()))?.unwrap_or_default();
    if message.iter().any(|(key, _)| *key == "body_file") {
        doubts.insert(
            "how its messages can grow, so scenarios with large ones are skipped. A `body` with ${padding} mends that."
                .to_owned(),
        );
    }
    Ok(Draft {
        options,
        name: folder.file_name().map_or("service".into(), |name| name.to_string_lossy().into_owned()),
        message,
        brokers: Vec::new(),
        fit: Fit { sources: options.source.clone(), ..Fit::default() },
        supervised: false,
        policy: Vec::new(),
        waivers: BTreeMap::new(),
        doubts,
    })
}

fn parse(draft: &Draft, folder: &Path) -> Result<Subject, Problem> {
    Ok(crate::subject::parse_subject(Source { file: format!("the draft of {FILE}"), text: draft.text() }, folder)?)
}

struct Student<'a> {
    runner: Runner,
    /// Where the service runs.
    folder: &'a Path,
    logs: &'a Path,
}

/// The last survey on one broker.
struct Lesson {
    fit: Fit,
    sighting: Sighting,
    misfit: Option<String>,
}

impl Student<'_> {
    /// Gives the ways in which the file does not fit yet.
    async fn study_all(&self, draft: &mut Draft<'_>, brokers: &[Broker]) -> Result<Vec<String>, Problem> {
        let (mut misfits, mut strangers) = (Vec::new(), Vec::new());
        for &broker in brokers {
            let is_last_hope = draft.brokers.is_empty() && brokers.last() == Some(&broker);
            let Lesson { fit, sighting, misfit } = self.study(draft, broker, is_last_hope).await?;
            let names =
                |fit: &Fit| (fit.sources.clone(), fit.group.clone(), fit.dead_letter.clone(), fit.route.clone());
            if !speaks(&sighting) {
                strangers.extend(misfit);
            } else if !draft.brokers.is_empty() && names(&fit) != names(&draft.fit) {
                draft.doubts.insert(format!(
                    "its names on {}, which differ. Write a second file with --broker {broker}.",
                    broker.title()
                ));
            } else {
                draft.brokers.push(broker);
                draft.fit = fit;
                if misfit.is_none() {
                    shape::waive(draft, &sighting, &sighting.facts());
                    policy::learn(draft, &sighting.facts());
                }
                misfits.extend(misfit);
            }
        }
        if draft.brokers.is_empty() {
            let remedy = "Say which variable takes the brokers' address, as in --env 'BROKERS=${ACKID_SERVERS}'. If it is slow to start, name its broker with --broker.";
            return Err(Problem::Stack(format!(
                "the service asked no broker for anything, so nothing was written.\n{remedy}\n\n{}",
                strangers.join("\n\n")
            )));
        }
        Ok(misfits)
    }

    async fn study(&self, known: &Draft<'_>, broker: Broker, is_last_hope: bool) -> Result<Lesson, Problem> {
        let mut draft = Draft {
            brokers: vec![broker],
            policy: Vec::new(),
            waivers: BTreeMap::new(),
            supervised: false,
            ..known.clone()
        };
        // A precreated durable must allow as many deliveries as the service makes attempts.
        draft.policy.extend(known.policy.iter().filter(|(key, ..)| *key == "attempts").cloned());
        let mut number = 0;
        loop {
            number += 1;
            Terminal::plain().note(&format!("Watching it on {}, survey {number}", broker.title()));
            let mut subject = parse(&draft, self.folder)?;
            if number == 1 && !is_last_hope {
                subject.timeouts.startup = TRIAL_STARTUP;
            }
            let folder = self.logs.join(format!("{broker}-{number}"));
            let sighting = self.runner.watch(&subject, broker, Depth::Policy, &folder).await;
            let sighting = sighting.map_err(|halt| Problem::Stack(halt.to_string()))?;
            let (tried, facts) = (draft.fit.clone(), sighting.facts());
            names::learn(&mut draft.fit, &sighting, &facts);
            shape::learn(&mut draft.fit, &sighting, &facts, &subject);
            drop(facts);
            if draft.fit == tried || number == MOST_SURVEYS {
                let misfit = survey::check(&sighting, &subject).err().map(|misfit| misfit.to_string());
                return Ok(Lesson { fit: tried, sighting, misfit });
            }
        }
    }
}

fn speaks(sighting: &Sighting) -> bool {
    let is_understood = |wire: &Wire| matches!(wire, Wire::Named { .. } | Wire::LoginStarted | Wire::Unassigned);
    sighting.wires().any(is_understood)
}
