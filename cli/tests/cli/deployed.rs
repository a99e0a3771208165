//! Subjects that are supervised, signalled by commands, or have their names and shapes built in.

use crate::{AFTER_THE_SURVEY, Desk, RUN, Said, assert_has, wrappers::IN_A_SESSION};

const ONE_MESSAGE: &str = "{ publish = 'a' }";

#[test]
fn a_supervised_subject_is_started_again_and_another_is_not() {
    let desk = Desk::new();
    desk.write_scenario("plain", ONE_MESSAGE, "");
    let dies_at_first = r#"[ -e tried ] || { touch tried; exit 1; }; exec "$@""#;
    desk.write_script(dies_at_first, "");
    assert_has(&desk.ackid(RUN, 3).err, "exited (exit status: 1) before it asked");
    std::fs::remove_file(desk.path("tried")).unwrap();
    desk.write_script(&format!("{AFTER_THE_SURVEY}{dies_at_first}"), "supervised = true");
    desk.ackid(RUN, 0);
    assert_has(&desk.read("out/report.json"), "relied on its supervisor; exits: 1");
}

fn control(key: &str, signal: &str) -> String {
    format!("{key} = ['sh', '-c', 'echo {key} >> log; kill -s {signal} $(cat $0)', '${{ACKID_PROCESS}}.pid']\n")
}

#[test]
fn commands_take_the_place_of_signals() {
    let desk = Desk::new();
    let steps = "{ publish = 'a' }, { await = 'settled' }, { terminate = 'a' }, { await = 'exit', of = 'a' }, \
                 { start = 'b' }, { kill = 'b' }, { start = 'c' }";
    desk.write_scenario("signals", steps, "clauses = ['shutdown.drains']");
    desk.write_scenario("pauses", "{ pause = 'a' }", "");
    desk.write_script(
        &format!(r#"{IN_A_SESSION} "$@" & echo $! > "$ACKID_PROCESS.pid"; wait"#),
        &(control("stop", "TERM") + &control("kill", "KILL")),
    );
    assert_has(&desk.ackid(RUN, 0).out, "no `pause` command");
    assert_eq!(desk.verdicts(), ["nats/custom/pauses skipped", "nats/custom/signals pass"]);
    // One for the survey and, at the end, one more for each process that was not killed before.
    assert_eq!(desk.read("log"), "kill\nstop\nkill\nkill\nkill\n");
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
    let deployment = "advertised_host = 'localhost'\nhandler.route = 'POST /v1/charge'\n\
                      names = { source = 'PAYMENTS', group = 'billing', dead_letter = 'dead.payments' }";
    desk.write_script(script, deployment);
    desk.ackid(RUN, 0);
    assert_eq!(desk.verdicts(), ["nats/custom/rejected pass", "nats/custom/two-groups skipped"]);
    let told = desk.read("told");
    assert!(
        told.starts_with("PAYMENTS billing dead.payments nats://localhost:") && told.ends_with("/v1/charge\n"),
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

#[test]
fn a_login_in_ackids_own_environment_does_not_reach_the_subject() {
    let desk = Desk::new();
    desk.write_scenario("plain", ONE_MESSAGE, "");
    desk.write_script(r#"echo "${SASL_PASSWORD-unset}" > told; exec "$@""#, "env.SASL_PASSWORD = '${ACKID_PASSWORD}'");
    let mut command = desk.command(RUN);
    Said::with_code(command.env("SASL_PASSWORD", "real").env("ACKID_PASSWORD", "stale").output().unwrap(), 0);
    assert_eq!(desk.read("told"), "unset\n");
}

#[test]
fn an_ack_wait_that_the_file_does_not_state_sets_the_pace_and_fails_only_its_own_clause() {
    let desk = Desk::new();
    let retried = "about = 'a'\nsteps = [{ publish = 'a', calls = ['retryable', 'ok'] }]\npolicy.ack_wait_ms = 5000\n";
    desk.write("suite/aimed.toml", format!("{retried}clauses = ['redelivery.ack-wait']"));
    desk.write("suite/any.toml", retried);
    desk.write("suite/exact.toml", format!("{retried}exact = ['ack_wait_ms']"));
    desk.write_subject("env.ACKID_ACK_WAIT_MS = 1000");
    let said = desk.ackid(RUN, 1).out;
    assert_has(&said, "it needs ack_wait_ms = 5000, and the subject's is fixed at 1000");
    assert_has(&said, "The durable has an AckWait of 1.000 s, where the policy has 5.000 s.");
    assert_eq!(desk.verdicts(), ["nats/custom/aimed fail", "nats/custom/any pass", "nats/custom/exact skipped"]);

    desk.write_subject("policy.ack_wait_ms = 1000");
    desk.ackid(RUN, 0);
    assert_eq!(desk.verdicts(), ["nats/custom/aimed pass", "nats/custom/any pass", "nats/custom/exact skipped"]);
}
