//! `--nodes 3`. The Kafka cluster is too heavy to start beside these tests, and has a step of its own in CI.

use crate::{
    Desk, RUN, assert_has,
    live::{CONSUME, GATED, Live, PATIENT},
};

#[test]
fn cluster_scenarios_run_on_request_only() {
    let desk = Desk::new();
    assert!(!desk.ackid("list", 0).out.contains("/cluster/"));
    assert_has(&desk.ackid("list --nodes 3", 0).out, "kafka/cluster/rolling-restart");
    assert_has(&desk.ackid("run nats/cluster", 2).err, "need --nodes 3");
    assert_has(&desk.ackid("run nats/context nats/cluster/node-cut-off", 2).err, "add --nodes 3");
    assert_has(&desk.ackid("run --nodes 2", 2).err, "--nodes");
    assert_has(&desk.ackid("run --nodes 3 --compose", 2).err, "cannot be used with");
    assert_has(&desk.ackid("bench --profile failover", 2).err, "needs --nodes 3");
}

#[test]
fn a_consumer_that_knows_one_server_only_fails_when_that_one_dies() {
    let desk = Desk::new();
    let steps = "{ publish = 'a' }, { await = 'settled' }, { inject = 'kill-node', node = 'connected' }, \
                 { publish = 'b' }, { await = 'settled' }";
    desk.write("suite/dies.toml", format!("about = 'a'\nnodes = 3\npolicy.io_timeout_ms = 1500\nsteps = [{steps}]"));
    desk.write_script(r#"ACKID_SERVERS=${ACKID_SERVERS%%,*} exec "$@""#, "");
    assert_has(&desk.ackid(&format!("{RUN} --nodes 3"), 1).out, "delivery.progress");
    desk.write_subject("");
    desk.ackid(&format!("{RUN} --nodes 3"), 0);
}

#[test]
fn a_node_that_dies_unasked_is_not_held_against_the_subject() {
    let desk = Desk::new();
    desk.write_script(CONSUME, PATIENT);
    desk.write_scenario("one", GATED, "");
    let mut run = Live::start(&desk, "--nodes 3");
    run.wait_at_gate("nats/custom/one");
    run.kill_server("nats-server");
    assert_has(&run.end(Some(3)), "nats-server died");
}
