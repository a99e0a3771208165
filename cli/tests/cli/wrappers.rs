//! Subjects whose command only leads to the consumer.

use nix::{sys::signal::Signal, unistd::Pid};

use crate::{
    ACKID, Desk, RUN, assert_has,
    live::{GATED, Live, PATIENT, eventually, is_gone},
};

/// Notes the process, and becomes the consumer.
const NOTED: &str = r#"sh -c 'echo $$ >> pids; exec "$@"' sh "$@""#;
const HELD: &str = "{ publish = 'a', calls = ['hold', 'ok'] }, { await = 'call' }";

/// Starts the command in a session of its own. macOS has no `setsid` program.
pub(crate) const IN_A_SESSION: &str = "perl -MPOSIX -e 'setsid; exec @ARGV'";

fn assert_consumers_gone(desk: &Desk) {
    let consumers: Vec<_> = desk.read("pids").lines().map(|line| Pid::from_raw(line.parse().unwrap())).collect();
    assert!(!consumers.is_empty());
    eventually(|| consumers.iter().copied().all(is_gone));
}

#[test]
fn signals_reach_a_consumer_in_another_session_or_with_no_parent() {
    for wrapped in [
        format!("{IN_A_SESSION} {NOTED} > /dev/null 2>&1; echo ended"),
        format!("({IN_A_SESSION} {NOTED} &); exec sleep 600"),
        format!("env -u ACKID_PROCESS {IN_A_SESSION} {NOTED}; echo ended"),
    ] {
        let desk = Desk::new();
        let stop = format!(
            "{HELD}, {{ terminate = 'a' }}, {{ watch = '700ms' }}, {{ release = 'a' }}, {{ await = 'exit', of = 'a' }}"
        );
        desk.write_scenario("stop", &stop, "clauses = ['shutdown.drains']\nexpect.a.calls = 1");
        let kill = format!("{HELD}, {{ kill = 'a' }}, {{ release = 'a' }}, {{ start = 'a' }}");
        let pause = format!("{HELD}, {{ pause = 'a' }}, {{ start = 'b' }}, {{ await = 'call', count = 2 }}");
        for (name, steps) in [("kill", kill), ("pause", pause)] {
            desk.write(&format!("suite/{name}.toml"), format!("about = 'a'\nsteps = [{steps}]\nexpect.a.calls = 2"));
        }
        desk.write_script(&wrapped, "");
        desk.ackid(RUN, 0);
        assert_eq!(desk.verdicts(), ["nats/custom/kill pass", "nats/custom/pause pass", "nats/custom/stop pass"]);
        assert_consumers_gone(&desk);
    }
}

#[test]
fn a_consumer_in_another_session_ends_when_ackid_is_killed() {
    let desk = Desk::new();
    desk.write_scenario("gated", GATED, "");
    desk.write_script(&format!("({IN_A_SESSION} {NOTED} &); exec sleep 600"), PATIENT);
    let mut run = Live::start(&desk, "");
    run.wait_at_gate("nats/custom/gated");
    run.signal(Signal::SIGKILL);
    run.end(None);
    assert_consumers_gone(&desk);
}

#[test]
fn a_kill_or_a_pause_that_misses_the_consumer_is_inconclusive() {
    let desk = Desk::new();
    desk.write_scenario("kill", "{ publish = 'a' }, { await = 'settled' }, { kill = 'a' }, { start = 'b' }", "");
    desk.write_scenario("pause", "{ pause = 'a' }, { watch = '3s' }, { publish = 'a' }, { await = 'call' }", "");
    // Out of sight, as in a container, and for no longer than the test.
    let hidden = format!(
        "({IN_A_SESSION} sh -c '\"$@\" & while [ -e subject.sh ]; do sleep 1; done; kill -9 $!' sh {ACKID:?} \"$2\" &)"
    );
    let controls = "kill = ['true']\npause = ['true']\nresume = ['true']";
    desk.write_script(&format!("{hidden}; exec sleep 600"), controls);
    let said = desk.ackid(RUN, 3).out;
    assert_eq!(desk.verdicts(), ["nats/custom/kill inconclusive", "nats/custom/pause inconclusive"]);
    assert_has(&said, "instance a went on after SIGKILL");
    assert_has(&said, "instance a went on after SIGSTOP");
}
