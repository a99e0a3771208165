//! What a client of a real NATS sees under each link fault.

use std::{
    io::{self, ErrorKind},
    time::{Duration, Instant},
};

use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
    time::timeout,
};

use super::*;
use crate::{
    brokers::booking::Booking,
    model::{Broker, FaultId, LinkFault},
};

const FAULT: FaultId = FaultId(7);

struct Peer(BufReader<TcpStream>);

impl Peer {
    async fn connect(booking: &Booking) -> Self {
        let mut peer = Self(BufReader::new(TcpStream::connect(booking.nodes()[0].address).await.unwrap()));
        assert!(peer.ask("CONNECT {\"verbose\":false}\r\n").await.unwrap());
        peer
    }

    /// Sends these commands and a PING. True at the PONG, false at a FIN.
    async fn ask(&mut self, commands: &str) -> io::Result<bool> {
        self.0.write_all(format!("{commands}PING\r\n").as_bytes()).await?;
        self.await_pong().await
    }

    async fn await_pong(&mut self) -> io::Result<bool> {
        let mut lines = (&mut self.0).lines();
        while let Some(line) = lines.next_line().await? {
            if line == "PONG" {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

async fn open() -> (Rig, Booking) {
    let rig = Rig::start(Broker::Nats).await;
    let booking = rig.book(Broker::Nats, |_| {}).await.unwrap();
    (rig, booking)
}

#[tokio::test]
async fn silence_discards_bytes_and_healing_closes_the_connection() {
    let (rig, booking) = open().await;
    let mut peer = Peer::connect(&booking).await;
    booking.begin_link_fault(FAULT, &LinkFault::Silence).await.unwrap();
    let publish = format!("PUB {}.events.a 1\r\nx\r\n", booking.names().inputs.sources[0]);
    assert!(timeout(Duration::from_millis(500), peer.ask(&publish)).await.is_err());
    booking.health().await.unwrap();

    booking.end_link_fault(FAULT).await.unwrap();
    assert!(!peer.await_pong().await.unwrap_or(false));
    assert_eq!(booking.stored().await.unwrap(), [(at(0, 1), 1)]);
    Peer::connect(&booking).await;
    rig.stack.stop().await;
}

#[tokio::test]
async fn latency_and_bandwidth_slow_a_connection_that_outlives_them() {
    let (rig, booking) = open().await;
    let mut peer = Peer::connect(&booking).await;
    let echo = format!("SUB echo 1\r\nPUB echo 50000\r\n{}\r\nUNSUB 1\r\n", "x".repeat(50_000));
    for (fault, commands) in [(LinkFault::Latency(Duration::from_millis(210)), ""), (LinkFault::Bandwidth(100), &echo)]
    {
        booking.begin_link_fault(FAULT, &fault).await.unwrap();
        let began = Instant::now();
        assert!(peer.ask(commands).await.unwrap());
        assert!(began.elapsed() >= Duration::from_millis(400), "{fault:?} did not slow it");
        booking.end_link_fault(FAULT).await.unwrap();
    }
    assert!(peer.ask("").await.unwrap());
    rig.stack.stop().await;
}

#[tokio::test]
async fn reset_peer_closes_an_old_connection_and_resets_a_new_one() {
    let (rig, booking) = open().await;
    let mut old = Peer::connect(&booking).await;
    booking.begin_link_fault(FAULT, &LinkFault::ResetPeer).await.unwrap();
    assert!(!old.ask("").await.unwrap(), "an old connection gets a FIN");
    let new = async { Peer(BufReader::new(TcpStream::connect(booking.nodes()[0].address).await?)).await_pong().await };
    assert_eq!(new.await.unwrap_err().kind(), ErrorKind::ConnectionReset);

    booking.end_link_fault(FAULT).await.unwrap();
    Peer::connect(&booking).await;
    rig.stack.stop().await;
}

#[tokio::test]
async fn another_client_reads_back_the_toxics_and_a_refused_one_is_an_error() {
    let (rig, _booking) = open().await;
    let proxy = rig.stack.proxies.open("127.0.0.1:0").await.unwrap();
    let (api, name) = (proxy.api.address, format!("ackid-{}", proxy.address().port()));
    let read_back = async || {
        let name = name.clone();
        let toxics = move || toxiproxy_rust::client::Client::new(api).find_proxy(&name).unwrap().toxics().unwrap();
        let describe = |toxic: toxiproxy_rust::toxic::ToxicPack| {
            let value = ["latency", "rate", "timeout"].iter().find_map(|key| toxic.attributes.get(*key));
            format!("{} {} {} at {}", toxic.stream, toxic.r#type, value.unwrap(), toxic.toxicity)
        };
        tokio::task::spawn_blocking(toxics).await.unwrap().into_iter().map(describe).collect::<Vec<_>>().join(", ")
    };
    for (fault, toxics) in [
        (LinkFault::Silence, "upstream timeout 0 at 1, downstream timeout 0 at 1"),
        (LinkFault::Latency(Duration::from_secs(2)), "upstream latency 2000 at 1, downstream latency 2000 at 1"),
        (LinkFault::Bandwidth(64), "downstream bandwidth 64 at 1"),
        (LinkFault::ResetPeer, "upstream reset_peer 0 at 1, downstream reset_peer 0 at 1"),
    ] {
        proxy.begin(FAULT, &fault).await.unwrap();
        assert_eq!(read_back().await, toxics);
        assert!(proxy.begin(FAULT, &fault).await.unwrap_err().to_string().contains("409"));
        proxy.end(FAULT).await.unwrap();
        assert_eq!(read_back().await, "");
    }
    rig.stack.stop().await;
}

#[tokio::test]
async fn proxies_outnumber_the_ports_of_one_toxiproxy() {
    let rig = Rig::start(Broker::Nats).await;
    let proxies = futures::future::try_join_all((0..20).map(|_| rig.stack.proxies.open("127.0.0.1:0"))).await.unwrap();
    let addresses: std::collections::HashSet<_> = proxies.iter().map(|proxy| proxy.address()).collect();
    assert_eq!(addresses.len(), 20);
    rig.stack.stop().await;
    for address in addresses {
        assert!(TcpStream::connect(address).await.is_err());
    }
}
