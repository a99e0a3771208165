//! What each peer sees on real sockets under each connection fault, and when the other peer ends.

use std::{
    io::ErrorKind::{self, ConnectionRefused, ConnectionReset},
    net::SocketAddr,
    time::Duration,
};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    time::{sleep, timeout},
};
use tokio_rustls::rustls::{ClientConfig, ClientConnection, RootCertStore, crypto::ring};

use super::{Seen::*, *};
use crate::{
    brokers::registry::driver_of,
    model::{Closer, ConnectionFault},
    rig::{
        Port,
        tap::{Certificates, Door, Stream, Tap, limits},
    },
};

const PATIENCE: Duration = Duration::from_secs(60);
const PING: &[u8] = b"PING\r\n";
const ACK: &[u8] = b"PUB $JS.ACK.orders.billing.1.5.5.0.0 inbox 0\r\n\r\n";
const CONFIRMATION: &[u8] = b"MSG inbox 1 0\r\n\r\n";

struct Rig {
    tap: Tap,
    recorder: Recorder,
    upstream: TcpListener,
    address: SocketAddr,
}

impl Rig {
    async fn new() -> Self {
        Self::with_tls(None).await
    }

    async fn with_tls(tls: Option<Certificates>) -> Self {
        let (recorder, upstream) = (Recorder::in_memory(), TcpListener::bind("127.0.0.1:0").await.unwrap());
        let nodes = vec![(3, upstream.local_addr().unwrap())];
        let tap = Tap::new(driver_of(Broker::Nats).dialect(), TapConfig { upstream: nodes, tls, ..config(&recorder) });
        let address = tap.open(PROCESS, GROUP).await.unwrap()[0];
        Self { tap, recorder, upstream, address }
    }

    /// The subject's end and the broker's.
    async fn connect(&self) -> (TcpStream, TcpStream) {
        self.connect_to(self.address).await
    }

    async fn connect_to(&self, address: SocketAddr) -> (TcpStream, TcpStream) {
        let subject = TcpStream::connect(address).await.unwrap();
        (subject, timeout(PATIENCE, self.upstream.accept()).await.unwrap().unwrap().0)
    }

    fn inject(&self, fault: ConnectionFault) {
        self.tap.inject_connection(FAULT, fault, None).unwrap();
    }

    fn arm(&self, request: Request, action: Action) {
        self.tap.inject_request(FAULT, RequestFault { request, action, times: None }, Some(PROCESS));
    }

    fn events(&self) -> Vec<Seen> {
        seen(&self.recorder, 0)
    }

    async fn until(&self, wire: Wire) {
        let recorded = async {
            while !self.events().contains(&Saw(wire.clone())) {
                sleep(Duration::from_millis(2)).await;
            }
        };
        assert!(timeout(PATIENCE, recorded).await.is_ok(), "no {wire:?} in {:?}", self.events());
    }
}

/// What a peer reads until the connection ends, and the error if it ends with one.
async fn rest(stream: &mut TcpStream) -> (Vec<u8>, Option<ErrorKind>) {
    let mut bytes = Vec::new();
    let error = timeout(PATIENCE, stream.read_to_end(&mut bytes)).await.unwrap().err();
    (bytes, error.map(|error| error.kind()))
}

async fn receive(stream: &mut TcpStream, expected: &[u8]) {
    let mut bytes = vec![0; expected.len()];
    timeout(PATIENCE, stream.read_exact(&mut bytes)).await.unwrap().unwrap();
    assert!(bytes == expected, "got {}", bytes[..bytes.len().min(200)].escape_ascii());
}

async fn passes(from: &mut TcpStream, to: &mut TcpStream, bytes: &[u8]) {
    from.write_all(bytes).await.unwrap();
    receive(to, bytes).await;
}

/// Asks the kernel, not the runtime, whether anything has arrived.
fn is_silent(stream: &TcpStream) -> bool {
    let peeked = socket2::SockRef::from(stream).peek(&mut [std::mem::MaybeUninit::uninit()]);
    peeked.is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
}

/// An RST may come before `connect` returns.
async fn is_reset_at_once(address: SocketAddr) -> bool {
    Some(ConnectionReset)
        == match TcpStream::connect(address).await {
            Ok(mut stream) => rest(&mut stream).await.1,
            Err(error) => Some(error.kind()),
        }
}

#[tokio::test]
async fn reset_and_close_end_live_connections_once() {
    for (fault, error) in [(ConnectionFault::Reset, Some(ConnectionReset)), (ConnectionFault::Close, None)] {
        let rig = Rig::new().await;
        let (mut subject, mut broker) = rig.connect().await;
        rig.inject(fault);
        assert_eq!(rest(&mut subject).await, (vec![], error));
        assert_eq!(rest(&mut broker).await, (vec![], error));
        let ended = Wire::Disconnected { by: Closer::Tap };
        assert_eq!(rig.events(), [Saw(Wire::Connected { node: 3 }), Fired, Saw(ended)]);
        let (mut subject, mut broker) = rig.connect().await;
        passes(&mut subject, &mut broker, PING).await;
    }
}

#[tokio::test]
async fn a_fault_reaches_a_connection_that_is_not_accepted_yet() {
    let rig = Rig::new().await;
    let subject = std::net::TcpStream::connect(rig.address).unwrap();
    rig.inject(ConnectionFault::Reset);
    subject.set_nonblocking(true).unwrap();
    assert_eq!(rest(&mut TcpStream::from_std(subject).unwrap()).await.1, Some(ConnectionReset));
    assert!(rig.events().contains(&Fired));
}

#[tokio::test]
async fn refuse_refuses_and_keeps_the_port() {
    let rig = Rig::new().await;
    for _ in 0..2 {
        let (mut subject, mut broker) = rig.connect().await;
        passes(&mut subject, &mut broker, PING).await;
        rig.inject(ConnectionFault::Refuse);
        assert_eq!(TcpStream::connect(rig.address).await.unwrap_err().kind(), ConnectionRefused);
        assert_eq!(rest(&mut subject).await.1, Some(ConnectionReset));
        assert!(Port::claim(rig.address.port()).is_none());
        let later = rig.tap.open(ProcessId(2), GROUP).await.unwrap()[0];
        assert_eq!(TcpStream::connect(later).await.unwrap_err().kind(), ConnectionRefused);
        rig.tap.heal(FAULT).unwrap();
        let (mut subject, mut broker) = rig.connect_to(later).await;
        passes(&mut subject, &mut broker, PING).await;
    }
}

#[tokio::test]
async fn refuse_heals_while_closed_connections_linger_on_the_port() {
    let rig = Rig::new().await;
    let (mut subject, broker) = rig.connect().await;
    drop(broker);
    rest(&mut subject).await;
    drop(subject);
    rig.tap.drain(PROCESS).await;
    rig.inject(ConnectionFault::Refuse);
    rig.tap.heal(FAULT).unwrap();
    let (mut subject, mut broker) = rig.connect().await;
    passes(&mut subject, &mut broker, PING).await;
}

#[tokio::test]
async fn reset_on_connect_counts_attempts_and_spares_other_processes() {
    let rig = Rig::new().await;
    let other = rig.tap.open(ProcessId(2), GROUP).await.unwrap()[0];
    let (mut spared, mut broker) = rig.connect_to(other).await;
    rig.tap.inject_connection(FAULT, ConnectionFault::ResetOnConnect, Some(PROCESS)).unwrap();
    for _ in 0..3 {
        assert!(is_reset_at_once(rig.address).await);
    }
    assert_eq!(rig.events().iter().filter(|seen| **seen == Fired).count(), 3);
    passes(&mut spared, &mut broker, PING).await;
    rig.tap.heal(FAULT).unwrap();
    let (mut subject, mut broker) = rig.connect().await;
    passes(&mut subject, &mut broker, PING).await;
}

#[tokio::test]
async fn half_open_swallows_for_good_and_leaves_the_broker_connected_until_drained() {
    let rig = Rig::new().await;
    let (mut subject, mut broker) = rig.connect().await;
    passes(&mut subject, &mut broker, ACK).await;
    rig.inject(ConnectionFault::HalfOpen);
    rig.tap.heal(FAULT).unwrap();
    broker.write_all(CONFIRMATION).await.unwrap();
    subject.write_all(ACK).await.unwrap();
    rig.until(answered(1, None, true)).await;
    rig.until(Wire::Tampered { request: 2 }).await;
    let (mut fresh, mut fresh_broker) = rig.connect().await;
    passes(&mut fresh, &mut fresh_broker, PING).await;
    assert!(is_silent(&subject));
    drop(subject);
    rig.until(Wire::Disconnected { by: Closer::Subject }).await;
    passes(&mut fresh_broker, &mut fresh, PING).await;
    assert!(is_silent(&broker));
    drop((fresh, fresh_broker));
    let ending = tokio::join!(async move { rest(&mut broker).await }, rig.tap.drain(PROCESS));
    assert_eq!(ending, ((vec![], None), true));
}

#[tokio::test]
async fn hold_keeps_bytes_and_the_brokers_close_until_healed() {
    let rig = Rig::new().await;
    let (mut old, mut old_broker) = rig.connect().await;
    passes(&mut old, &mut old_broker, ACK).await;
    rig.inject(ConnectionFault::Hold);
    old_broker.write_all(CONFIRMATION).await.unwrap();
    drop(old_broker);
    rig.until(answered(1, None, true)).await;
    let (mut new, mut new_broker) = rig.connect().await;
    new.write_all(&[PING, ACK].concat()).await.unwrap();
    rig.until(Wire::Tampered { request: 2 }).await;
    assert!(is_silent(&old) && is_silent(&new_broker));
    rig.tap.heal(FAULT).unwrap();
    assert_eq!(rest(&mut old).await, (CONFIRMATION.to_vec(), None));
    receive(&mut new_broker, &[PING, ACK].concat()).await;
    assert!(rig.events().contains(&Saw(Wire::Passed { request: 1 })));
    assert_eq!(rig.events().iter().filter(|seen| **seen == Fired).count(), 2);
}

#[tokio::test]
async fn each_side_gets_the_others_last_bytes_and_its_kind_of_ending() {
    for by in [Closer::Subject, Closer::Upstream] {
        for error in [None, Some(ConnectionReset)] {
            let rig = Rig::new().await;
            let (subject, broker) = rig.connect().await;
            let (mut leaving, mut staying) = if by == Closer::Subject { (subject, broker) } else { (broker, subject) };
            passes(&mut staying, &mut leaving, PING).await;
            leaving.write_all(PING).await.unwrap();
            if error.is_some() {
                leaving.reset_on_drop();
            }
            drop(leaving);
            assert_eq!(rest(&mut staying).await, (PING.to_vec(), error));
            assert_eq!(rig.events()[1..], [Saw(Wire::Disconnected { by })]);
        }
    }
}

#[tokio::test]
async fn a_reset_that_a_proxy_turned_into_a_close_reaches_the_subject_as_a_reset() {
    let rig = Rig::new().await;
    for (expected, error) in [(true, Some(ConnectionReset)), (false, None)] {
        let (mut subject, broker) = rig.connect().await;
        rig.tap.expect_resets(expected);
        drop(broker);
        assert_eq!(rest(&mut subject).await, (vec![], error));
    }
}

#[tokio::test]
async fn draining_forwards_what_was_sent_but_not_what_is_held() {
    let rig = Rig::new().await;
    rig.arm(Request::Settlement, Action::Hold);
    let (mut subject, mut broker) = rig.connect().await;
    subject.write_all(&[ACK, PING].concat()).await.unwrap();
    drop(subject);
    let drained = async {
        rig.tap.drain(PROCESS).await;
        rig.tap.heal(FAULT).unwrap();
        rig.events()
    };
    let (events, ending) = tokio::join!(drained, async move { rest(&mut broker).await });
    assert_eq!(ending, (PING.to_vec(), None));
    let ack = settled(1, 0, 5, SettlementKind::Ack);
    let gone = Wire::Disconnected { by: Closer::Subject };
    assert_eq!(events[1..], [Saw(ack), Fired, Saw(Wire::Tampered { request: 1 }), Saw(gone)]);
}

#[tokio::test]
async fn draining_reports_and_ends_a_connection_that_outlives_its_process() {
    let rig = Rig::new().await;
    let (mut inherited, _broker) = rig.connect().await;
    assert!(!rig.tap.drain(PROCESS).await);
    assert_eq!(rest(&mut inherited).await.1, Some(ConnectionReset));
}

#[tokio::test]
async fn a_request_fault_resets_or_hangs_up_after_the_earlier_bytes() {
    let rig = Rig::new().await;
    rig.arm(Request::Settlement, Action::Reset);
    let (mut subject, mut broker) = rig.connect().await;
    subject.write_all(&[PING, ACK, PING].concat()).await.unwrap();
    assert_eq!(rest(&mut broker).await, (PING.to_vec(), Some(ConnectionReset)));
    assert_eq!(rest(&mut subject).await, (vec![], Some(ConnectionReset)));

    rig.arm(Request::Login, Action::Refuse { code: 0 });
    let (mut subject, mut broker) = rig.connect().await;
    subject.write_all(b"CONNECT {}\r\nPING\r\n").await.unwrap();
    assert_eq!(rest(&mut subject).await, (b"-ERR 'Authorization Violation'\r\n".to_vec(), None));
    assert_eq!(rest(&mut broker).await, (vec![], None));
    assert!(rig.events().contains(&Saw(Wire::LoginRejected)));
}

#[tokio::test]
async fn an_unreachable_upstream_resets_the_subject() {
    let (recorder, refusing) = (Recorder::in_memory(), Door::reserve(std::net::Ipv4Addr::LOCALHOST).unwrap());
    let tap = Tap::new(
        driver_of(Broker::Kafka).dialect(),
        TapConfig { upstream: vec![(1, refusing.address)], ..config(&recorder) },
    );
    assert!(is_reset_at_once(tap.open(PROCESS, GROUP).await.unwrap()[0]).await);
    assert_eq!(seen(&recorder, 1), [Saw(Wire::Disconnected { by: Closer::Upstream })]);
}

#[tokio::test]
async fn garbage_and_one_connection_too_many_harm_no_other() {
    let rig = Rig::new().await;
    let (mut subject, mut broker) = rig.connect().await;
    let (mut vandal, _broker) = rig.connect().await;
    vandal.write_all(b"GET /").await.unwrap();
    assert_eq!(rest(&mut vandal).await.1, Some(ConnectionReset));
    let mut crowd = Vec::new();
    for _ in 1..limits::CONNECTIONS_PER_PROCESS {
        crowd.push(TcpStream::connect(rig.address).await.unwrap());
    }
    assert!(is_reset_at_once(rig.address).await);
    assert_eq!(rig.events().iter().filter(|seen| matches!(seen, Saw(Wire::Garbage { .. }))).count(), 2);
    passes(&mut subject, &mut broker, PING).await;
}

#[tokio::test]
async fn a_peer_that_does_not_read_slows_the_sender_and_not_the_other_direction() {
    const FRAMES: usize = 256;
    let rig = Rig::new().await;
    let (mut subject, mut broker) = rig.connect().await;
    let frame = [b"MSG a 1 $JS.ACK.orders.billing.1.5.5.0.0 1048576\r\n", &vec![7; 1 << 20][..], b"\r\n"].concat();
    let (mut from_subject, mut to_subject) = broker.split();
    let flood = async {
        for _ in 0..FRAMES {
            to_subject.write_all(&frame).await.unwrap();
        }
    };
    let slow_reader = async {
        rig.until(delivered(0, 5, 5, 1)).await;
        for _ in 0..500 {
            subject.write_all(PING).await.unwrap();
            from_subject.read_exact(&mut [0; PING.len()]).await.unwrap();
        }
        assert!(rig.events().len() < FRAMES / 4);
        for _ in 0..FRAMES {
            receive(&mut subject, &frame).await;
        }
    };
    tokio::join!(flood, slow_reader);
}

#[tokio::test]
async fn dropping_the_tap_ends_its_connections_and_listeners() {
    let rig = Rig::new().await;
    let (mut subject, mut broker) = rig.connect().await;
    drop(rig.tap);
    assert_eq!(TcpStream::connect(rig.address).await.unwrap_err().kind(), ConnectionRefused);
    assert_eq!((rest(&mut subject).await.0, rest(&mut broker).await.0), (vec![], vec![]));
}

#[tokio::test]
async fn a_reset_does_not_hide_that_an_untrusted_certificate_was_shown() {
    let rig = Rig::with_tls(Some(Certificates::for_host("127.0.0.1", false).unwrap())).await;
    rig.inject(ConnectionFault::UntrustedCertificate);
    let (mut subject, mut broker) = rig.connect().await;
    broker.write_all(b"INFO {}\r\n").await.unwrap();

    #[allow(deprecated, reason = "ring is the provider of the tap too")]
    let client = ClientConfig::builder_with_provider(ring::default_provider().into());
    let client = client.with_safe_default_protocol_versions().unwrap();
    let client = client.with_root_certificates(RootCertStore::empty()).with_no_client_auth();
    let mut hello = Vec::new();
    ClientConnection::new(client.into(), "localhost".try_into().unwrap()).unwrap().write_tls(&mut hello).unwrap();
    subject.write_all(&hello).await.unwrap();
    rig.until(Wire::LoginStarted).await;

    rig.inject(ConnectionFault::Reset);
    // The relay gets the order before the subject hangs up.
    tokio::task::yield_now().await;
    drop(subject);
    rig.until(Wire::LoginRejected).await;
}
