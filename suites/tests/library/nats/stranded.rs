//! Messages whose deliveries are used up by crashes.

use std::collections::BTreeSet;

use ackid_reference::Login;

use super::*;
use crate::probe::assert_names;

const LEDGER: &str = "STRANDED~orders~billing";
/// The user `app` may not make streams.
const NO_NEW_STREAMS: &str = r#"
    jetstream {}
    no_auth_user: admin
    authorization { users: [
        { user: admin, password: admin }
        { user: app, password: app, permissions: { publish: { deny: ["$JS.API.STREAM.CREATE.>"] } } }
    ] }"#;

async fn assert_crashes_cost_no_message(nats: &Nats, config: Config) {
    let words: BTreeSet<_> = (0..21).map(|number| format!("ok-{number}")).collect();
    nats.publish(&words.iter().map(String::as_str).collect::<Vec<_>>()).await;
    crash(&config, config.policy.max_deliver).await;
    let (mut running, mut called) = (run(config), BTreeSet::new());
    while called != words {
        called.insert(running.call().await.word);
    }
    running.stop().await;
    assert_eq!(nats.count("dead").await, 0);
}

#[tokio::test]
async fn every_message_behind_a_crash_gets_its_call() {
    let nats = Nats::start().await;
    assert_crashes_cost_no_message(&nats, nats.config()).await;
    assert_eq!(nats.count(LEDGER).await, 0);
}

#[tokio::test]
async fn no_message_is_dead_lettered_without_a_call() {
    let nats = Nats::start().await;
    assert_crashes_cost_no_message(&nats, nats.config_with_destination()).await;
}

#[tokio::test]
async fn that_holds_beside_an_operators_stream_of_advisories() {
    let nats = Nats::start().await;
    nats.set("STREAM.CREATE.events", json!({ "name": "events", "subjects": ["$JS.EVENT.ADVISORY.>"] })).await;
    nats.set_durable(json!({ "ack_policy": "explicit", "max_deliver": 3, "ack_wait": 1_000_000_000 })).await;
    assert_crashes_cost_no_message(&nats, nats.config()).await;
}

#[tokio::test]
async fn that_holds_without_the_right_to_make_a_stream_and_attempts_stay_limited() {
    let nats = Nats::with(NO_NEW_STREAMS).await;
    let mut config = nats.config();
    config.login = Some(Login::new("app", "app"));
    assert_crashes_cost_no_message(&nats, config.clone()).await;

    nats.publish(&["flaky"]).await;
    let running = run(config);
    nats.await_all_acknowledged().await;
    assert_eq!(running.stop().await, ["flaky"; 3]);
}

#[tokio::test]
async fn an_operators_limit_on_deliveries_is_refused_where_it_would_lose_messages() {
    let nats = Nats::with(NO_NEW_STREAMS).await;
    nats.set_durable(json!({ "ack_policy": "explicit", "max_deliver": 3 })).await;
    let mut config = nats.config();
    config.login = Some(Login::new("app", "app"));
    assert_names(&run(config).failure().await, &[LEDGER, "MaxDeliver"]);
}

#[tokio::test]
async fn a_used_up_message_is_not_taken_for_a_stranded_one() {
    let nats = Nats::start().await;
    nats.publish(&["flaky"]).await;
    let mut first = run(nats.config());
    assert_eq!(first.words(3).await, ["flaky"; 3]);
    first.stop().await;

    let second = run(nats.config());
    until("the advisory to be dealt with", async || {
        let ledger = nats.ask(&format!("STREAM.INFO.{LEDGER}"), json!({})).await;
        (ledger["state"]["last_seq"].as_u64() >= Some(2) && ledger["state"]["messages"] == 0).then_some(())
    })
    .await;
    assert_eq!(second.stop().await, [""; 0]);
}

#[tokio::test]
async fn a_message_whose_calls_end_the_process_is_dead_lettered_with_its_repeated_headers() {
    let nats = Nats::start().await;
    nats.publish_raw(b"orders.eu", b"NATS/1.0\r\ntag: a\r\ntag: b\r\n\r\n", b"fatal").await;
    let mut config = nats.config_with_destination();
    config.policy.max_deliver = 1;
    // Its one delivery, and the three calls of its rescue.
    crash(&config, 4).await;
    let running = run(config);
    assert_eq!(nats.dead_letter(1).await.values("tag"), ["a", "b"]);
    assert_eq!(running.stop().await, [""; 0]);
}

#[tokio::test]
async fn a_rescued_message_keeps_its_repeated_headers() {
    let nats = Nats::start().await;
    nats.publish_raw(b"orders.eu", b"NATS/1.0\r\ntag: a\r\ntag: b\r\n\r\n", b"bad").await;
    let mut config = nats.config_with_destination();
    config.policy.max_deliver = 1;
    crash(&config, 1).await;
    let _running = run(config);
    assert_eq!(nats.dead_letter(1).await.values("tag"), ["a", "b"]);
}

#[tokio::test]
async fn a_stranded_message_keeps_its_place_in_the_order() {
    let nats = Nats::start().await;
    nats.publish(&["first", "second", "third"]).await;
    let mut config = nats.config();
    (config.ordered, config.policy.max_deliver) = (true, 1);
    crash(&config, 1).await;
    assert_eq!(run(config).words(3).await, ["first", "second", "third"]);
}

#[tokio::test]
async fn a_ledger_that_has_only_entries_is_taken_over_with_them() {
    let nats = Nats::start().await;
    let advisories = "$JS.EVENT.ADVISORY.CONSUMER.MAX_DELIVERIES.orders.billing";
    nats.set(&format!("STREAM.CREATE.{LEDGER}"), json!({ "name": LEDGER, "subjects": [advisories] })).await;
    nats.set_durable(json!({ "ack_policy": "explicit", "max_deliver": 1, "ack_wait": 1_000_000 })).await;
    nats.publish(&["stranded"]).await;
    let _inbox = nats.client.subscribe("pulled").await.unwrap();
    nats.client.publish_with_reply("$JS.API.CONSUMER.MSG.NEXT.orders.billing", "pulled", "2".into()).await.unwrap();
    until("an entry", async || (nats.count(LEDGER).await == 1).then_some(())).await;
    assert_eq!(run(nats.config()).call().await.word, "stranded");
}

#[tokio::test]
async fn a_rescued_message_leaves_its_work_queue() {
    let nats = Nats::start().await;
    nats.set("STREAM.DELETE.orders", json!({})).await;
    nats.set("STREAM.CREATE.orders", json!({ "name": "orders", "subjects": ["orders.>"], "retention": "workqueue" }))
        .await;
    nats.publish(&["queued"]).await;
    let mut config = nats.config();
    config.policy.max_deliver = 1;
    crash(&config, 1).await;
    let running = run(config);
    until("an empty queue", async || (nats.count("orders").await == 0).then_some(())).await;
    assert_eq!(running.stop().await, ["queued"]);
}
