//! Subjects that are supervised, signalled by commands, or have their names and shapes built in.

use crate::{Desk, RUN, assert_has};

const ONE_MESSAGE: &str = "{ publish = 'a' }";

#[test]
fn a_supervised_subject_is_started_again_and_another_is_not() {
    let desk = Desk::new();
    desk.write_scenario("plain", ONE_MESSAGE, "");
    let dies_at_first = r#"[ -e tried ] || { touch tried; exit 1; }; exec "$@""#;
    desk.write_script(dies_at_first, "");
    assert_has(&desk.ackid(RUN, 3).out, "exited (exit status: 1) before it asked");

    std::fs::remove_file(desk.path("tried")).unwrap();
    desk.write_script(dies_at_first, "supervised = true");
    desk.ackid(RUN, 0);
    assert_has(&desk.read("out/report.json"), "relied on its supervisor; exits: 1");
}

/// The consumer runs in a session of its own, where no signal to the command's group reaches it.
const DETACHED: &str = r#"setsid "$@" & echo $! > "$ACKID_PROCESS.pid"; wait"#;

fn control(key: &str, signal: &str) -> String {
    format!("{key} = ['sh', '-c', 'echo {key} >> log; kill -s {signal} $(cat $0)', '${{ACKID_PROCESS}}.pid']\n")
}

#[test]
fn commands_stop_and_kill_a_subject_that_signals_do_not_reach() {
    let desk = Desk::new();
    let steps = "{ publish = 'a' }, { await = 'settled' }, { terminate = 'a' }, { await = 'exit', of = 'a' }, \
                 { start = 'b' }, { kill = 'b' }, { start = 'c' }";
    desk.write_scenario("signals", steps, "clauses = ['shutdown.drains']");
    desk.write_scenario("pauses", "{ pause = 'a' }", "");
    desk.write_script(DETACHED, &(control("stop", "TERM") + &control("kill", "KILL")));
    assert_has(&desk.ackid(RUN, 0).out, "no `pause` command");
    assert_eq!(desk.verdicts(), ["nats/custom/pauses skipped", "nats/custom/signals pass"]);
    // At the end, one more for each process that was not killed before.
    assert_eq!(desk.read("log"), "stop\nkill\nkill\nkill\n");
}

#[test]
fn a_stop_command_that_fails_is_not_held_against_the_consumer() {
    let desk = Desk::new();
    desk.write_scenario("stops", "{ publish = 'a' }, { await = 'settled' }, { terminate = 'a' }", "");
    desk.write_subject("stop = ['false']");
    assert_has(&desk.ackid(RUN, 3).out, "the subject's `stop` command failed (exit status: 1)");
}

#[test]
fn fixed_names_and_an_advertised_host_reach_the_subject() {
    let desk = Desk::new();
    desk.write_scenario("rejected", "{ publish = 'a', calls = ['permanent'] }", "clauses = ['dead-letter.routed']");
    desk.write_scenario("two-groups", "{ start = 'b', group = 'b' }", "");
    let script =
        r#"echo $ACKID_SOURCE $ACKID_GROUP $ACKID_DEAD_LETTER $ACKID_SERVERS $ACKID_HANDLER_URL > told; exec "$@""#;
    let deployment = "advertised_host = '127.0.0.2'\nhandler.route = 'POST /v1/charge'\n\
                      names = { source = 'PAYMENTS', group = 'billing', dead_letter = 'dead.payments' }";
    desk.write_script(script, deployment);
    desk.ackid(RUN, 0);
    assert_eq!(desk.verdicts(), ["nats/custom/rejected pass", "nats/custom/two-groups skipped"]);
    let told = desk.read("told");
    assert!(
        told.starts_with("PAYMENTS billing dead.payments nats://127.0.0.2:") && told.ends_with("/v1/charge\n"),
        "{told}"
    );
}

#[test]
fn a_consumer_that_ignores_renamed_headers_loses_the_context() {
    let desk = Desk::new();
    desk.write_scenario("plain", ONE_MESSAGE, "");
    desk.write_subject("message = { body = '{\"order\":\"${id}\"}', headers.tenant = 'x-org' }");
    assert_has(&desk.ackid(RUN, 1).out, "was called with tenant none");
}
