//! Messages that the server stores and async-nats cannot read.

use super::*;

const PLAIN: &[u8] = b"orders.eu";
const ODD: [(&[u8], &[u8]); 8] = [
    (PLAIN, b"NATS/1.0\r\ntenant-id: acme\r\nblob: \xff\xfe\r\n\r\n"),
    (PLAIN, b"NATS/1.0\r\ntenant-id: acme\r\nOrder Id: 7\r\n\r\n"),
    (PLAIN, b"NATS/1.0\r\ntenant-id: acme\r\n\xff: 7\r\n\r\n"),
    (PLAIN, b"NATS/1.0\r\ntenant-id: acme\r\nno colon\r\n\r\n"),
    (PLAIN, b"NATS/1.0 fine\r\ntenant-id: acme\r\n\r\n"),
    // Readable, and looks like the end of a pull.
    (PLAIN, b"NATS/1.0 408 Request Timeout\r\ntenant-id: acme\r\n\r\n"),
    (b"orders.\xff", b"NATS/1.0\r\ntenant-id: acme\r\n\r\n"),
    ("orders.new\u{a0}york".as_bytes(), b"NATS/1.0\r\ntenant-id: acme\r\n\r\n"),
];

#[tokio::test]
async fn each_gets_one_call_and_leaves_its_neighbours_attempts_to_spare() {
    let nats = Nats::start().await;
    for (number, (subject, headers)) in ODD.into_iter().enumerate() {
        nats.publish_raw(subject, headers, format!("odd-{number}").as_bytes()).await;
        nats.publish(&[&format!("neighbour-{number}")]).await;
    }
    let mut config = nats.config();
    // Long enough that the redeliveries do not race the search on a busy machine.
    config.policy.ack_wait = Duration::from_secs(5);
    let (mut running, mut words) = (run(config), std::collections::BTreeSet::new());
    for _ in 0..ODD.len() * 2 {
        let call = running.call().await;
        assert!(call.attempt <= 2, "{} is on its last attempt", call.word);
        assert_eq!(call.message.header("tenant-id").is_some(), call.word.starts_with("odd"), "{}", call.word);
        assert!(words.insert(call.word));
    }
    nats.await_all_acknowledged().await;
    assert_eq!(running.stop().await, [""; 0]);
}

#[tokio::test]
async fn one_that_keeps_failing_gets_its_attempts_and_a_dead_letter_with_every_byte_of_its_headers() {
    let nats = Nats::start().await;
    let headers = b"NATS/1.0\r\ntenant-id: acme\r\nOrder Id: 7\r\n\xff: \xfe\r\n\r\n";
    nats.publish_raw(PLAIN, headers, b"flaky").await;
    let running = run(nats.config_with_destination());
    let letter = nats.dead_letter(1).await;
    assert_eq!(letter.values("tenant-id"), ["acme"]);
    assert_eq!(BASE64_STANDARD.decode(letter.values("dead-letter-headers")[0]).unwrap(), headers);
    nats.await_all_acknowledged().await;
    assert_eq!(running.stop().await, ["flaky"; 3]);
}

#[tokio::test]
async fn one_that_the_durable_leaves_out_is_not_called_for() {
    let nats = Nats::start().await;
    let (_, headers) = ODD[1];
    for (subject, payload) in [(PLAIN, "too-early"), (b"orders.us", "elsewhere"), (PLAIN, "ours")] {
        nats.publish_raw(subject, headers, payload.as_bytes()).await;
    }
    let start = json!({
        "ack_policy": "explicit", "filter_subject": "orders.eu", "deliver_policy": "by_start_sequence", "opt_start_seq": 2
    });
    nats.set_durable(start).await;
    let running = run(nats.config());
    nats.await_all_acknowledged().await;
    assert_eq!(running.stop().await, ["ours"]);
}
