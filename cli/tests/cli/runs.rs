//! Runs on a real NATS: every exit code, the run's folder, and `check`.

use std::{
    fs,
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};

use crate::{Desk, Said, assert_has};

const RUN: &str = "run --scenarios suite --subject subject.toml --out out";
/// Makes the reference consumer give up after one delivery, where `retried` allows it three.
const FLAW: &str = "[env]\nACKID_ATTEMPTS = '1'";

fn desk(subject: &str) -> Desk {
    let desk = Desk::new();
    desk.write("suite/plain.toml", "about = 'a'\nsteps = [{ publish = 'a' }]");
    desk.write(
        "suite/retried.toml",
        "about = 'a'\npolicy = { attempts = 3, ack_wait_ms = 1000, dead_letter = true }\nexact = ['attempts']\n\
         steps = [{ publish = 'a', calls = ['retryable', 'ok'] }]",
    );
    desk.write_subject(subject);
    desk
}

fn verdicts(desk: &Desk) -> Vec<String> {
    let report = desk.report();
    let scenarios = report["scenarios"].as_array().unwrap().iter();
    scenarios.map(|one| format!("{} {}", one["id"].as_str().unwrap(), one["verdict"].as_str().unwrap())).collect()
}

/// Runs, then checks that `check` says the same. Only the order of the lines may differ.
#[track_caller]
fn run_and_check(desk: &Desk, arguments: &str, code: i32) -> String {
    let ran = desk.ackid(&format!("{RUN} {arguments}"), code).out;
    let report = desk.read("out/report.json");
    let checked = desk.ackid("check out", code).out;
    let [ran_lines, checked_lines] = [&ran, &checked].map(|text| {
        let mut lines: Vec<_> = text.lines().collect();
        lines.sort_unstable();
        lines
    });
    assert_eq!(ran_lines, checked_lines);
    assert_eq!(desk.read("out/report.json"), report);
    ran
}

#[test]
fn a_correct_consumer_passes_on_the_evidence_of_its_histories() {
    let desk = desk("");
    assert_has(&run_and_check(&desk, "--junit ci/junit.xml", 0), "Result for mine: conformant (2 passed");
    assert_eq!(verdicts(&desk), ["nats/custom/plain pass", "nats/custom/retried pass"]);
    assert_eq!((&desk.report()["format"], &desk.report()["subject"]), (&1.into(), &"mine".into()));
    assert_eq!(desk.read("ci/junit.xml"), desk.read("out/junit.xml"));
    assert!(!desk.path("out/broker-logs/kafka.log").exists());

    desk.write("out/nats/custom/plain/history.jsonl", "damaged\n");
    assert_has(&desk.ackid("check out", 3).out, "INCONCLUSIVE nats/custom/plain");
    fs::remove_file(desk.path("out/nats/custom/plain/history.jsonl")).unwrap();
    assert_has(&desk.ackid("check out", 3).out, "no history was saved");
}

#[test]
fn a_violation_exits_1_and_its_command_reproduces_it() {
    let desk = desk(FLAW);
    let said = run_and_check(&desk, "", 1);
    assert_eq!(verdicts(&desk), ["nats/custom/plain pass", "nats/custom/retried fail"]);
    assert_has(&said, "<- here");
    let again = said.lines().find_map(|line| line.strip_prefix("  Again: ")).unwrap();
    let output = Command::new("sh").args(["-c", again]).current_dir(desk.path("")).output().unwrap();
    assert_has(&Said::with_code(output, 1).out, "(0 passed, 1 failed");
    assert_eq!(fs::read_dir(desk.path("ackid-runs")).unwrap().count(), 1);
}

#[test]
fn a_known_failure_makes_the_run_partial_until_it_passes() {
    let desk = desk(&format!("known_failing = ['*/custom/retried']\n{FLAW}"));
    assert_has(&run_and_check(&desk, "", 0), "Result for mine: partial");
    assert_eq!(desk.report()["result"], "partial");
    assert_has(&desk.read("out/junit.xml"), "mine (partial)");

    desk.write_subject("known_failing = ['*/custom/retried']");
    assert_has(&run_and_check(&desk, "", 1), "STALE nats/custom/retried");
}

#[test]
fn fail_fast_leaves_the_rest_inconclusive() {
    let desk = desk(FLAW);
    assert_has(&run_and_check(&desk, "*retried --repeat 3 --jobs 1 --fail-fast", 1), "2 did not finish: --fail-fast");
}

#[test]
fn a_run_with_nothing_but_skips_exits_3_and_starts_no_broker() {
    let desk = desk("[policy]\nattempts = 5");
    assert_has(&run_and_check(&desk, "*retried", 3), "nothing passed");
    assert_eq!(verdicts(&desk), ["nats/custom/retried skipped"]);
    assert!(desk.report()["stack"].is_null());
}

#[test]
fn a_subject_that_dies_is_inconclusive_and_cannot_steer_the_terminal() {
    let desk = desk("");
    desk.write("dies.sh", r"printf 'no \033[2Jconfig\n'; exit 7");
    desk.write("subject.toml", "name = 'mine'\ncommand = ['sh', 'dies.sh']\nbrokers = ['nats']");
    let said = run_and_check(&desk, "*plain", 3);
    assert_has(&said, "config");
    assert!(!said.contains('\x1b'), "{said}");
}

#[test]
fn a_reused_folder_loses_the_earlier_run_and_nothing_else() {
    let desk = desk("");
    run_and_check(&desk, "*plain --repeat 2", 0);
    assert_eq!(verdicts(&desk), ["nats/custom/plain pass"; 2]);
    let own_files = ["out/notes.log", "out/repeat-1/nats/custom/plain/notes.txt"];
    own_files.iter().for_each(|file| desk.write(file, "mine"));
    run_and_check(&desk, "*plain", 0);
    assert_eq!(own_files.map(|file| desk.read(file)), ["mine"; 2]);
    assert_eq!(fs::read_dir(desk.path("out/repeat-1/nats/custom/plain")).unwrap().count(), 1);
    assert!(!desk.path("out/repeat-2").exists());
}

#[test]
fn a_stack_that_cannot_start_exits_3_with_the_remedy() {
    let desk = desk("");
    let without_engine = |arguments: &str| {
        let mut command = desk.command(arguments);
        command.env("ACKID_BACKEND", "containers").env("DOCKER_HOST", format!("unix://{}", desk.path("no").display()));
        Said::with_code(command.output().unwrap(), 3)
    };
    assert_has(&without_engine(RUN).err, "--backend local");
    assert_eq!(verdicts(&desk), ["nats/custom/plain inconclusive", "nats/custom/retried inconclusive"]);
    assert_has(&without_engine("doctor").out, "MISSING container engine");
    assert_has(&desk.ackid("doctor", 0).out, "Ready");
}

/// Starts a run whose subject never connects, and returns once that subject is running.
fn stuck_run(desk: &Desk) -> (Child, Pid) {
    desk.write("stuck.sh", "echo $$ > pid.new && mv pid.new pid && exec sleep 600");
    desk.write(
        "subject.toml",
        "name = 'a'\ncommand = ['sh', 'stuck.sh']\nbrokers = ['nats']\ntimeouts.startup = '10m'",
    );
    let mut command = desk.command(&format!("{RUN} --jobs 1"));
    let mut run = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    eventually(|| desk.path("pid").exists() || run.try_wait().unwrap().is_some());
    (run, Pid::from_raw(desk.read("pid").trim().parse().unwrap()))
}

fn eventually(mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(500);
    while !holds() {
        assert!(Instant::now() < deadline, "waited in vain");
        thread::sleep(Duration::from_millis(20));
    }
}

/// A zombie counts: in a container, nothing may be there to reap it.
fn is_gone(process: Pid) -> bool {
    let state = Command::new("ps").args(["-o", "stat=", "-p", &process.to_string()]).output().unwrap().stdout;
    matches!(state.trim_ascii().first(), None | Some(b'Z'))
}

#[test]
fn an_interrupted_run_stops_its_subject_and_reports() {
    for signal in [Signal::SIGINT, Signal::SIGTERM] {
        let desk = desk("");
        let (run, subject) = stuck_run(&desk);
        assert_has(&desk.ackid(RUN, 2).err, "another run is using this folder");
        kill(Pid::from_raw(run.id().try_into().unwrap()), signal).unwrap();
        assert_has(
            &Said::with_code(run.wait_with_output().unwrap(), 3).out,
            "2 did not finish: the run was interrupted",
        );
        assert_eq!(verdicts(&desk), ["nats/custom/plain inconclusive", "nats/custom/retried inconclusive"]);
        eventually(|| is_gone(subject));
    }
}

#[test]
fn a_killed_run_can_be_checked() {
    let desk = desk("");
    let (mut run, subject) = stuck_run(&desk);
    run.kill().unwrap();
    run.wait().unwrap();
    eventually(|| is_gone(subject));
    assert_has(&desk.ackid("check out", 3).out, "(0 passed, 2 inconclusive)");
    assert!(!desk.path("out/report.json").exists());
}
