//! The `ackid` program: reads the command line, and joins the harness, the suite and the reference consumer.

mod init;

use std::{
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
};

use ackid_harness::{
    Broker,
    internal::{
        self, Backend, BenchOptions, CheckOptions, ExploreOptions, LearnOptions, Nodes, RunOptions, Selection, Shard,
    },
};
use clap::{Args, CommandFactory, Parser, Subcommand, ValueEnum, value_parser};
use clap_complete::Shell;

const EXIT_CODES: &str = "Exit codes: 0 conformant or partial, 1 a clause was violated, 2 bad usage or input, \
                          3 inconclusive.";
const EXPLORE_EXIT_CODES: &str = "Exit codes: 0 nothing was found, 1 a clause was violated, 2 bad usage or input, \
                                  3 inconclusive.";
const BENCH_EXIT_CODES: &str = "Exit codes: 0 measured, 1 a message was lost or goodput fell, 2 bad usage or input, \
                                3 inconclusive.";

/// Tests a Kafka or NATS JetStream consumer against real brokers, under faults.
#[derive(Parser)]
#[command(version, after_help = EXIT_CODES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run scenarios against a consumer
    #[command(after_help = EXIT_CODES)]
    Run(Box<Run>),
    /// Search random schedules of faults for a violation, and shrink it
    #[command(after_help = EXPLORE_EXIT_CODES)]
    Explore {
        #[command(flatten)]
        options: Box<ExploreOptions>,
        #[command(flatten)]
        backend: BackendChoice,
    },
    /// Measure a consumer's throughput while things break
    #[command(after_help = BENCH_EXIT_CODES)]
    Bench {
        #[command(flatten)]
        options: Box<BenchOptions>,
        #[command(flatten)]
        backend: BackendChoice,
    },
    /// Show the scenarios that `run` would run
    List {
        #[command(flatten)]
        choice: Box<Choice>,
        /// Print them as a JSON array
        #[arg(long)]
        json: bool,
    },
    /// Say whether this machine can start the brokers, and what is missing
    Doctor(BackendChoice),
    /// Judge a saved run again, without brokers
    #[command(after_help = EXIT_CODES)]
    Check(CheckOptions),
    /// Make one saved run, with one result, of the shards of a run
    #[command(after_help = EXIT_CODES)]
    Merge {
        /// Folders that `run` wrote
        #[arg(required = true, value_name = "DIR")]
        dirs: Vec<PathBuf>,
        /// The folder for the histories, logs and reports of them all
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
        /// Write the JUnit report here too
        #[arg(long, value_name = "FILE")]
        junit: Option<PathBuf>,
    },
    /// Set saved runs side by side. Of two, list what newly fails and what was fixed
    Compare {
        /// Folders that `run` wrote
        #[arg(required = true, value_name = "DIR")]
        dirs: Vec<PathBuf>,
        /// The folder for scoreboard.html and scoreboard.md
        #[arg(long, value_name = "DIR", default_value = ".")]
        out: PathBuf,
        /// Exit with 1 if the second of two runs has a new failure, and with 3 if it is newly inconclusive
        #[arg(long)]
        fail_on_new: bool,
    },
    /// Write a subject file in the current folder: for your service, or with a consumer that passes
    Init {
        /// Write a consumer in this language too
        #[arg(long, ignore_case = true, required_unless_present = "from", conflicts_with = "from")]
        lang: Option<init::Language>,
        /// Start the COMMAND that follows `--`, and learn the file from what it does
        #[arg(long)]
        from: bool,
        #[command(flatten)]
        options: Box<LearnOptions>,
        #[command(flatten)]
        backend: BackendChoice,
    },
    /// Give a clause's rule and the usual fix, or a scenario's steps
    Explain {
        /// A clause id such as commit.not-early, or a scenario id or pattern [default: list the clauses]
        #[arg(value_name = "CLAUSE|SCENARIO")]
        id: Option<String>,
        /// Your own scenario file or folder, in place of the built-in suite
        #[arg(long, value_name = "PATH")]
        scenarios: Option<PathBuf>,
    },
    /// Print the JSON Schema of a kind of file
    Schema {
        #[arg(ignore_case = true)]
        file: FileKind,
    },
    /// Print a script that completes Ackid's commands in a shell
    Completions {
        #[arg(ignore_case = true)]
        shell: Shell,
    },
    #[command(name = internal::REFERENCE_ARGUMENT, hide = true)]
    Reference,
}

#[derive(Clone, Copy, ValueEnum)]
enum FileKind {
    Subject,
    Scenario,
}

#[derive(Args)]
struct Choice {
    /// Scenario ids (BROKER/AREA/NAME), prefixes such as kafka/retry, or globs, in which * crosses /
    #[arg(value_name = "GLOB")]
    globs: Vec<String>,
    /// The file that describes your consumer [default: the reference consumer]
    #[arg(long, value_name = "FILE")]
    subject: Option<PathBuf>,
    /// Leave out the scenarios that match this. Repeat it for each pattern
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<String>,
    /// Only the scenarios that are there to test this clause. Repeat it for each
    #[arg(long, value_name = "CLAUSE", value_delimiter = ',')]
    clause: Vec<String>,
    /// Only what failed in this run [default: the one in --out, or the subject's latest in ./ackid-runs]
    #[arg(long, value_name = "DIR")]
    failed: Option<Option<PathBuf>>,
    /// Only this broker's scenarios
    #[arg(long, value_name = "kafka|nats")]
    broker: Option<Broker>,
    /// Your own scenario file or folder, in place of the built-in suite
    #[arg(long, value_name = "PATH")]
    scenarios: Option<PathBuf>,
    /// Include the slow scenarios
    #[arg(long)]
    slow: bool,
    /// The size of the brokers. A cluster adds the scenarios of the area `cluster`
    #[arg(long, value_name = "1|3", default_value = "1", hide_possible_values = true)]
    nodes: Nodes,
    /// Only share I of N, counted from 1
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
}

#[derive(Args)]
struct BackendChoice {
    /// How to start the brokers
    #[arg(long, env = "ACKID_BACKEND", default_value = "auto", value_name = "auto|containers|local")]
    #[arg(value_parser = backend)]
    backend: Backend,
}

#[derive(Args)]
struct Run {
    #[command(flatten)]
    choice: Choice,
    #[command(flatten)]
    backend: BackendChoice,
    /// Use the brokers that docker-compose.yml has started
    #[arg(long, conflicts_with_all = ["kafka", "nats", "nodes"])]
    compose: bool,
    /// Use this running Kafka
    #[arg(long, value_name = "HOST:PORT", conflicts_with = "nodes")]
    kafka: Option<String>,
    /// Use this running NATS
    #[arg(long, value_name = "URL", conflicts_with = "nodes")]
    nats: Option<String>,
    /// Scenarios to run at once [default: 16 per core, 64 at most]
    #[arg(long, short, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,
    /// The folder for histories, logs and reports [default: a new one in ./ackid-runs]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Write the JUnit report here too
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Stop at the first failure
    #[arg(long)]
    fail_fast: bool,
    /// Run each scenario this many times
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..=1000))]
    repeat: u32,
}

/// CI systems set a variable to the empty string where they mean to leave it unset.
fn backend(name: &str) -> Result<Backend, <Backend as std::str::FromStr>::Err> {
    if name.is_empty() { Ok(Backend::default()) } else { name.parse() }
}

impl Choice {
    fn split(self, out: Option<&PathBuf>) -> (Selection, Option<PathBuf>) {
        let Self { globs, subject, exclude, clause: clauses, failed, broker, scenarios, slow, nodes, shard } = self;
        let last_run = || out.filter(|out| out.exists()).cloned().unwrap_or_else(|| internal::DEFAULT_PARENT.into());
        let failed = failed.map(|named| named.unwrap_or_else(last_run));
        (Selection { globs, exclude, clauses, failed, broker, scenarios, slow, nodes, shard }, subject)
    }
}

/// A reader that stops early, as `head` does, is no error.
fn print(text: &[u8]) -> ExitCode {
    match io::stdout().write_all(text) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            eprintln!("error: cannot write to standard output: {error}");
            ExitCode::from(2)
        }
        _ => ExitCode::SUCCESS,
    }
}

fn main() -> ExitCode {
    match Cli::parse().command {
        Command::Run(run) => {
            let Run { choice, backend, compose, kafka, nats, jobs, out, junit, fail_fast, repeat } = *run;
            let (selection, subject) = choice.split(out.as_ref());
            let (backend, jobs) = (backend.backend, jobs.map(usize::from));
            let options = RunOptions { subject, backend, compose, kafka, nats, jobs, out, junit, fail_fast, repeat };
            internal::run(&ackid_suites::scenarios(), &selection, &options)
        }
        Command::Explore { options, backend } => internal::explore(&options, backend.backend),
        Command::Bench { options, backend } => internal::bench(&options, backend.backend),
        Command::List { choice, json } => {
            let (selection, subject) = choice.split(None);
            internal::list(&ackid_suites::scenarios(), &selection, subject.as_deref(), json)
        }
        Command::Doctor(choice) => internal::doctor(choice.backend),
        Command::Check(options) => internal::check(&ackid_suites::scenarios(), &options),
        Command::Merge { dirs, out, junit } => internal::merge(&dirs, &out, junit.as_deref()),
        Command::Compare { dirs, out, fail_on_new } => internal::compare(&dirs, &out, fail_on_new),
        Command::Init { lang: None, options, backend, .. } => internal::learn(&options, backend.backend),
        Command::Init { lang: Some(lang), .. } => match init::write(lang) {
            Ok(advice) => print(advice.as_bytes()),
            Err(error) => {
                eprintln!("error: {error}");
                ExitCode::from(2)
            }
        },
        Command::Explain { id, scenarios } => {
            internal::explain(&ackid_suites::scenarios(), id.as_deref(), scenarios.as_deref())
        }
        Command::Schema { file: FileKind::Subject } => print(internal::subject_schema().as_bytes()),
        Command::Schema { file: FileKind::Scenario } => print(internal::scenario_schema().as_bytes()),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "ackid", &mut script);
            print(&script)
        }
        Command::Reference => ackid_suites::reference::run(),
    }
}
