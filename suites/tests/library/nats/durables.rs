//! Durables and servers that an operator set up.

use super::*;
use crate::probe::assert_names;

const SECOND: u64 = 1_000_000_000;

#[tokio::test]
async fn an_operators_durable_is_used_as_it_is() {
    let settings = [
        json!({ "filter_subjects": ["orders.eu", "orders.uk"] }),
        json!({ "filter_subject": "orders.eu", "deliver_policy": "by_start_sequence", "opt_start_seq": 2 }),
        json!({ "filter_subject": "orders.eu", "max_batch": 2, "max_expires": SECOND / 5, "max_bytes": 16 }),
        json!({ "filter_subject": "orders.eu", "max_deliver": 5, "backoff": [SECOND, 2 * SECOND] }),
    ];
    for mut settings in settings {
        let nats = Nats::start().await;
        nats.publish_raw(b"orders.us", b"", b"not-ours").await;
        nats.publish(&["a", "b", "c"]).await;
        settings["ack_policy"] = "explicit".into();
        let made = nats.set_durable(settings).await;
        let running = run(nats.config());
        nats.await_all_acknowledged().await;
        assert_eq!(running.stop().await, ["a", "b", "c"], "{made}");
        assert_eq!(nats.durable().await["config"], made);
    }
}

#[tokio::test]
async fn its_limit_on_deliveries_is_the_one_that_counts() {
    let nats = Nats::start().await;
    nats.set_durable(json!({ "ack_policy": "explicit", "max_deliver": 2, "ack_wait": SECOND })).await;
    nats.publish(&["flaky"]).await;
    let running = run(nats.config_with_destination());
    assert_eq!(nats.dead_letter(1).await.values("dead-letter-attempts"), ["2"]);
    assert_eq!(running.stop().await, ["flaky"; 2]);
}

#[tokio::test]
async fn a_servers_caps_are_respected() {
    let nats = Nats::with("jetstream { limits { max_ack_pending: 10, max_request_batch: 2 } }").await;
    nats.publish(&["a", "b", "c"]).await;
    assert_eq!(run(nats.config()).words(3).await, ["a", "b", "c"]);
}

#[tokio::test]
async fn one_that_cannot_work_ends_the_start_with_the_cause() {
    let plain: fn(&mut Config) = |_| {};
    let cases = [
        (json!({ "ack_policy": "explicit", "deliver_subject": "inbox" }), plain, "push"),
        (json!({ "ack_policy": "none" }), plain, "ack policy"),
        (json!({ "ack_policy": "all" }), plain, "ack policy"),
        (json!({ "ack_policy": "explicit", "headers_only": true }), plain, "headers"),
        (
            json!({ "ack_policy": "explicit", "priority_groups": ["a"], "priority_policy": "overflow" }),
            plain,
            "priority",
        ),
        (json!({ "ack_policy": "explicit" }), |config| config.ordered = true, "MaxAckPending"),
        (json!({ "ack_policy": "explicit" }), |config| config.filter_subject = Some("orders.eu".into()), "orders.eu"),
    ];
    for (settings, adjust, cause) in cases {
        let nats = Nats::start().await;
        let made = nats.set_durable(settings).await;
        let mut config = nats.config();
        adjust(&mut config);
        assert_names(&run(config).failure().await, &["billing", cause]);
        assert_eq!(nats.durable().await["config"], made);
    }
}

#[tokio::test]
async fn a_durable_that_the_server_will_not_make_ends_the_start_with_its_words() {
    let nats = Nats::start().await;
    nats.set("STREAM.UPDATE.orders", json!({ "name": "orders", "subjects": ["orders.>"], "max_consumers": 1 })).await;
    nats.set_durable(json!({ "ack_policy": "explicit" })).await;
    let mut config = nats.config();
    config.durable = "shipping".into();
    assert_names(&run(config).failure().await, &["shipping", "maximum consumers limit reached"]);
}

#[tokio::test]
async fn its_own_durable_follows_changed_settings_and_keeps_an_operators_changes() {
    let nats = Nats::start().await;
    nats.publish(&["a"]).await;
    let running = run(nats.config());
    nats.await_all_acknowledged().await;
    running.stop().await;
    let mut edited = nats.durable().await["config"].take();
    edited["filter_subject"] = "orders.eu".into();
    nats.set_durable(edited).await;

    nats.publish(&["b"]).await;
    let mut config = nats.config();
    config.policy.max_deliver = 7;
    assert_eq!(run(config).call().await.word, "b");
    let now = nats.durable().await["config"].take();
    assert_eq!((&now["max_deliver"], &now["filter_subject"]), (&json!(7), &json!("orders.eu")));
}

#[tokio::test]
async fn a_stream_in_another_domain_is_read_through_a_leaf_node() {
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let hub = Nats::with(&format!("jetstream {{ domain: hub }}\nleafnodes {{ listen: {port} }}")).await;
    let remote = format!("jetstream {{ domain: leaf }}\nleafnodes {{ remotes: [{{ url: \"nats://{port}\" }}] }}");
    let leaf = BareBroker::nats(&remote).await.unwrap();
    hub.publish(&["bad"]).await;
    let mut config = hub.config_with_destination();
    (config.servers, config.domain) = (format!("nats://{}", leaf.address), Some("hub".into()));
    let _running = run(config);
    assert_eq!(hub.dead_letter(1).await.payload, b"bad");
    hub.await_all_acknowledged().await;
}
