//! Destinations that loop, and dead letters that are hard to store.

use super::*;
use crate::probe::assert_names;

const MAX_PAYLOAD: usize = 1 << 20;

fn bad(length: usize) -> Vec<u8> {
    let mut payload = b"bad".to_vec();
    payload.resize(length, b' ');
    payload
}

#[tokio::test]
async fn a_destination_that_the_durable_would_read_is_refused_before_any_call() {
    let direct = json!({ "name": "orders", "subjects": ["orders.>"] });
    let sourced = json!({ "name": "orders", "subjects": ["orders.>"], "sources": [{ "name": "dead" }] });
    for (stream, subject) in [(direct, "orders.dead"), (sourced, "dead")] {
        let nats = Nats::start().await;
        nats.set("STREAM.UPDATE.orders", stream).await;
        nats.publish(&["bad"]).await;
        let mut config = nats.config();
        config.dead_letter_subject = Some(subject.into());
        assert_names(&run(config).failure().await, &["dead_letter_subject", "orders"]);
        assert_eq!((nats.count("orders").await, nats.count("dead").await), (1, 0));
    }
}

#[tokio::test]
async fn one_that_the_filter_leaves_out_is_no_loop() {
    let nats = Nats::start().await;
    nats.publish(&["bad"]).await;
    let mut config = nats.config();
    (config.dead_letter_subject, config.filter_subject) = (Some("orders.dead".into()), Some("orders.eu".into()));
    let mut running = run(config);
    running.call().await;
    nats.await_all_acknowledged().await;
    assert_eq!((running.stop().await.len(), nats.count("orders").await), (0, 2));
}

#[tokio::test]
async fn a_message_near_the_maximum_payload_is_stored_with_as_many_headers_as_fit() {
    let nats = Nats::start().await;
    let headers = b"NATS/1.0\r\ntenant-id: acme\r\n\r\n";
    let mut config = nats.config_with_destination();
    config.calls.concurrency = 1;
    let _running = run(config);
    for (sequence, spare, origin) in [(1, 120, &["orders/1"][..]), (2, 0, &[])] {
        let payload = bad(MAX_PAYLOAD - headers.len() - spare);
        nats.publish_raw(b"orders.eu", headers, &payload).await;
        let letter = nats.dead_letter(sequence).await;
        assert!(letter.payload == payload);
        assert_eq!((letter.values("tenant-id"), letter.values("dead-letter-origin")), (vec!["acme"], origin.to_vec()));
    }
}

#[tokio::test]
async fn one_that_can_never_be_stored_ends_the_run_and_stays_unsettled() {
    let limits = [("max_msg_size", json!(1000), "max_msg_size"), ("sealed", json!(true), "sealed")];
    for (setting, value, limit) in limits {
        let nats = Nats::start().await;
        nats.set("STREAM.UPDATE.dead", json!({ "name": "dead", "subjects": ["dead"], setting: value })).await;
        nats.publish_raw(b"orders.eu", b"", &bad(2000)).await;
        let mut config = nats.config_with_destination();
        config.policy.ack_wait = Duration::from_secs(600);
        assert_names(&run(config).failure().await, &["orders/1", limit]);
        assert_eq!(nats.durable().await["num_ack_pending"], 1);
    }
}
