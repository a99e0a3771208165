//! Settings as people give them.

use std::net::{Ipv4Addr, SocketAddr};

use ackid_reference::kafka::Stop;
use ackid_reference::{Error, Login};
use tokio::net::TcpSocket;

use super::*;
use crate::probe::assert_names;

/// A port that refuses connections for as long as the socket lives.
pub(super) fn refusing() -> (TcpSocket, SocketAddr) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
    let address = socket.local_addr().unwrap();
    (socket, address)
}

#[tokio::test]
async fn a_refusing_bootstrap_address_is_no_error() {
    let topics = Topics::new("refusing").await;
    let (_socket, refusing) = refusing();
    let mut config = topics.config();
    config.connection.servers = format!("{refusing},{}", topics.address);
    topics.publish("none", b"bad").await;
    let mut running = run(config.clone());
    assert_eq!(running.call().await.word, "bad");
    topics.dead_letter().await;
    running.stop().await;

    topics.publish("none", b"next").await;
    let mut strict = run_with(Stop::default(), config);
    while strict.call().await.word != "next" {}
    strict.stop().await;
}

#[tokio::test]
async fn a_property_moves_the_librarys_own_choices_that_depend_on_it() {
    let topics = Topics::with("large", &[("max.message.bytes", "10000000")], &[]).await;
    topics.publish("none", &[b"large ".as_slice(), &[b'x'; 6_000_000]].concat()).await;
    let mut config = topics.config();
    config.connection.properties.insert("message.max.bytes".into(), "10000000".into());
    config.connection.properties.insert("reconnect.backoff.ms".into(), "2000".into());
    assert_eq!(run(config).call().await.word, "large");
}

#[tokio::test]
async fn a_mechanism_that_is_not_built_in_is_refused_with_those_that_are() {
    let (_socket, refusing) = refusing();
    for (name, mechanism) in [("sasl.mechanism", "OAUTHBEARER"), ("sasl.mechanisms", "GSSAPI")] {
        let mut config = Config::new(Connection::new(refusing.to_string()), "orders", "billing");
        config.connection.login = Some(Login::new("app", "secret"));
        config.properties.insert(name.into(), mechanism.into());
        let error = run(config).failure().await;
        assert!(matches!(error, Error::Setting { .. }), "{error}");
        assert_names(&error, &["sasl.mechanism", "PLAIN", "SCRAM-SHA-512"]);
    }
}

/// The session timeout is longer than this test may take.
#[tokio::test(flavor = "multi_thread")]
async fn a_static_member_that_comes_back_has_its_partitions_at_once() {
    let topics = Topics::new("static").await;
    for word in ["before", "after"] {
        let mut config = topics.config();
        (config.instance_id, config.session_timeout) = (Some("billing-0".into()), Duration::from_secs(290));
        topics.publish("none", word.as_bytes()).await;
        let mut running = run(config);
        assert_eq!(running.call().await.word, word);
        running.stop().await;
        let (reader, _) = topics.reader(topics.source);
        let groups = reader.fetch_group_list(Some(topics.source), REQUEST).unwrap();
        assert_eq!(groups.groups()[0].members().len(), 1, "it left the group");
    }
}
