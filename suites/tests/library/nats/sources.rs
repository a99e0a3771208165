//! Several streams over one connection.

use ackid_reference::Login;
use ackid_reference::nats::Source;
use futures::StreamExt;

use super::*;
use crate::probe::{assert_names, in_time};

fn with_refunds(mut config: Config) -> Config {
    config.more_streams = vec![Source::new("refunds")];
    config
}

async fn create_refunds(nats: &Nats) {
    nats.set("STREAM.CREATE.refunds", json!({ "name": "refunds", "subjects": ["refunds.>"] })).await;
}

#[tokio::test]
async fn the_same_sequence_in_two_streams_is_two_messages_with_two_dead_letters() {
    let nats = Nats::start().await;
    create_refunds(&nats).await;
    nats.publish(&["bad"]).await;
    nats.publish_raw(b"refunds.eu", b"", b"bad").await;
    let running = run(with_refunds(nats.config_with_destination()));
    let letters = [nats.dead_letter(1).await, nats.dead_letter(2).await];
    let mut origins = letters.each_ref().map(|letter| letter.values("dead-letter-origin").concat());
    origins.sort();
    assert_eq!(origins, ["orders/1", "refunds/1"]);
    assert_eq!(running.stop().await, ["bad"; 2]);
    for stream in ["orders", "refunds"] {
        assert_eq!(nats.ask(&format!("CONSUMER.INFO.{stream}.billing"), json!({})).await["num_ack_pending"], 0);
    }
}

#[tokio::test]
async fn a_stream_whose_calls_hang_leaves_a_slot_to_the_others() {
    let nats = Nats::start().await;
    create_refunds(&nats).await;
    nats.publish(&["stuck"; 10]).await;
    let mut config = with_refunds(nats.config());
    (config.calls.concurrency, config.prefetch) = (3, 2);
    let mut running = run(config);
    assert_eq!(running.words(2).await, ["stuck"; 2]);
    for word in ["a", "b", "c"] {
        nats.publish_raw(b"refunds.eu", b"", word.as_bytes()).await;
        assert_eq!(running.call().await.word, word);
    }
}

#[tokio::test]
async fn a_missing_stream_holds_up_no_other_and_is_read_once_it_exists() {
    let nats = Nats::start().await;
    nats.publish(&["first"]).await;
    let mut running = run(with_refunds(nats.config()));
    assert_eq!(running.call().await.word, "first");
    create_refunds(&nats).await;
    nats.publish_raw(b"refunds.eu", b"", b"late").await;
    assert_eq!(running.call().await.word, "late");
}

#[tokio::test]
async fn a_stream_whose_pulls_go_unanswered_does_not_cost_the_others_their_connection() {
    let nats = Nats::with(
        r#"jetstream {}
        no_auth_user: admin
        authorization { users: [
            { user: admin, password: admin }
            { user: app, password: app, permissions: { publish: { deny: "$JS.API.CONSUMER.MSG.NEXT.refunds.*" } } }
        ] }"#,
    )
    .await;
    create_refunds(&nats).await;
    let mut lookups = nats.client.subscribe("$JS.API.CONSUMER.INFO.*.billing").await.unwrap();
    nats.client.flush().await.unwrap();
    let mut config = with_refunds(nats.config());
    (config.login, config.io_timeout) = (Some(Login::new("app", "app")), Duration::from_secs(2));
    let mut running = run(config);
    // A stream's durable is looked up after each silence of its own, and on each new connection.
    let (mut of_orders, mut of_refunds) = (0, 0);
    while of_refunds < 3 {
        let lookup = in_time("a lookup", lookups.next()).await.unwrap();
        *if lookup.subject.contains("refunds") { &mut of_refunds } else { &mut of_orders } += 1;
    }
    assert_eq!(of_orders, 1);
    nats.publish(&["a"]).await;
    assert_eq!(running.call().await.word, "a");
}

#[tokio::test]
async fn a_message_that_is_stranded_in_a_further_stream_gets_its_call() {
    let nats = Nats::start().await;
    create_refunds(&nats).await;
    nats.publish_raw(b"refunds.eu", b"", b"stranded").await;
    let mut config = with_refunds(nats.config());
    config.policy.max_deliver = 1;
    crash(&config, 1).await;
    assert_eq!(run(config).call().await.message.origin.to_string(), "refunds/1");
}

#[tokio::test]
async fn a_destination_that_a_further_stream_captures_is_refused() {
    let nats = Nats::start().await;
    create_refunds(&nats).await;
    let mut config = with_refunds(nats.config());
    config.dead_letter_subject = Some("refunds.dead".into());
    assert_names(&run(config).failure().await, &["dead_letter_subject", "refunds"]);
}
