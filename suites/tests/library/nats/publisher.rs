//! The publisher's confirmations and errors.

use ackid_reference::nats::Publisher;
use ackid_reference::{Error, Login};

use super::*;

#[tokio::test]
async fn a_message_is_stored_once_for_each_id() {
    let nats = Nats::start().await;
    let publisher = Publisher::new(&nats.config()).await.unwrap();
    for id in ["first", "second", "first"] {
        publisher.publish("orders.eu", id, "placed".into()).await.unwrap();
    }
    assert_eq!(nats.count("orders").await, 2);
}

#[tokio::test]
async fn a_subject_that_no_stream_captures_is_unconfirmed_and_the_next_write_works() {
    let nats = Nats::start().await;
    let publisher = Publisher::new(&nats.config()).await.unwrap();
    let lost = publisher.publish("refunds", "first", "placed".into()).await;
    assert!(matches!(lost, Err(Error::Unconfirmed { destination, .. }) if destination == "refunds"));
    publisher.publish("orders.eu", "first", "placed".into()).await.unwrap();
    assert_eq!(nats.count("orders").await, 1);
}

#[tokio::test]
async fn a_rejected_login_is_told_from_an_outage() {
    let users = "jetstream {}\nauthorization { users: [{ user: app, password: right }] }\nno_auth_user: app";
    let nats = Nats::with(users).await;
    let mut config = nats.config();
    config.login = Some(Login::new("app", "wrong"));
    let written = Publisher::new(&config).await.unwrap().publish("orders.eu", "first", "placed".into()).await;
    assert!(matches!(written, Err(Error::LoginRejected(_))), "{written:?}");
}
