//! The events of a NATS conversation, and each action on it.

use super::{Seen::*, *};
use crate::{
    model::{AckPolicy, Content},
    rig::tap::{Ending, limits},
};

const SHORT: &str = "$JS.ACK.orders.any.2.9.4.1700.0";
const LETTER: &str = "HPUB orders.dead in.1 23 27\r\nNATS/1.0\r\ntenant: a\r\n\r\nbody\r\n";
const STORED: &str = r#"{"stream":"dead","seq":1}"#;

fn publish(subject: &str, body: &str) -> String {
    format!("PUB {subject} {}\r\n{body}\r\n", body.len())
}

fn message(subject: &str, body: &str) -> String {
    format!("MSG {subject} {}\r\n{body}\r\n", body.len())
}

fn letter_sent(request: u64) -> Wire {
    Wire::DeadLetterSent { request, content: Content::of(b"body", None, [("tenant", &b"a"[..])]), unreplicated: false }
}

/// Every operation, as the subject's bytes and then the broker's.
pub(super) fn conversation() -> (Vec<u8>, Vec<u8>) {
    let requests = [
        "CONNECT {\"pass\":\"secret\"}\r\nPING\r\nsub\tin.*  q 1\r\nUNSUB 1 90\r\nPONG\r\n",
        &publish("$JS.API.CONSUMER.INFO.orders.billing in.0", ""),
        &publish("$JS.API.CONSUMER.MSG.NEXT.orders.billing in.9", "1"),
        LETTER,
        &publish("invoices in.3", "ackid-m000001"),
        &publish(&format!("{SHORT} in.2"), "+ACK"),
        &publish(SHORT, "-NAK {\"delay\":5000000}"),
        &publish(SHORT, "-NAK 1m1.5s"),
    ];
    let replies = [
        "INFO {\"connect_urls\":[\"a:1\"]}\r\n+OK\r\nPONG\r\nPING\r\n-ERR 'Permissions Violation'\r\n",
        &message("in.0 1", r#"{"name":"b","config":{"ack_policy":"all","deliver_subject":"in.p"}}"#),
        &message(&format!("orders.a 1 {SHORT}"), "PING\r\n"),
        &message("in.1 1", STORED),
        &message("in.3 1", STORED),
        "HMSG in.2 1 16 16\r\nNATS/1.0 503\r\n\r\n\r\n",
    ];
    (requests.concat().into(), replies.concat().into())
}

#[test]
fn a_login_is_recorded_without_its_password() {
    let mut bench = Bench::new(Broker::Nats);
    bench.send("connect {\"user\":\"u\",\"pass\":\"secret\"}\r\nPING\r\n");
    bench.reply("PONG\r\nPONG\r\n");
    bench.expect([Wire::LoginStarted, Wire::LoginAccepted]);
    for (error, event) in [
        ("Authorization Violation", Some(Wire::LoginRejected)),
        ("User Authentication Revoked", Some(Wire::LoginRejected)),
        ("User Authentication Expired", Some(Wire::LoginRejected)),
        ("Permissions Violation for Publish to \"a\"", Some(Wire::Denied)),
        ("Authentication Timeout", None),
        ("Stale Connection", None),
    ] {
        bench.reply(format!("-ERR '{error}'\r\n"));
        bench.expect(event);
    }
}

#[test]
fn info_loses_its_addresses() {
    let mut bench = Bench::new(Broker::Nats);
    let passed = bench.reply("INFO {\"connect_urls\":[\"a:1\"],\"port\":1,\"ws_connect_urls\":[]} \r\n");
    assert_eq!(passed, b"INFO {\"port\":1}\r\n");
}

#[test]
fn both_forms_of_the_ack_subject_name_a_delivery_of_the_source() {
    let long = "$JS.ACK._.hash.orders.any.2.9.4.1700.0";
    for subject in [SHORT, long, &format!("{long}.token")] {
        let mut bench = Bench::new(Broker::Nats);
        let other = subject.replace("orders", "other");
        bench.send(publish("$JS.API.CONSUMER.MSG.NEXT.orders.any in", "1").repeat(2));
        bench.reply(message(&format!("a 1 {subject}"), "x") + &message(&format!("a 1 {other}"), "x"));
        bench.send(format!("pub\t{subject}   0\r\n\r\n") + &publish(&other, ""));
        bench.expect([Wire::Listening, delivered(0, 9, 9, 2), settled(1, 0, 9, SettlementKind::Ack)]);
    }
}

#[test]
fn each_kind_of_ack_has_its_event() {
    let (ack, term) = (settled(1, 0, 9, SettlementKind::Ack), settled(1, 0, 9, SettlementKind::Term));
    let nak = |delay_ms| Some(Wire::Nak { partition: 0, offset: 9, delay_ms });
    for (body, event) in [
        ("+ACK", Some(ack.clone())),
        ("+NXT {\"batch\":1}", Some(ack)),
        ("+TERM", Some(term.clone())),
        ("+TERM bad input", Some(term)),
        ("+WPI", Some(Wire::InProgress { partition: 0, offset: 9 })),
        ("-NAK", nak(0)),
        ("-NAK {\"delay\": 1500000000}", nak(1500)),
        ("-NAK 1m1.5s", nak(61_500)),
        ("-NAK 250ms", nak(250)),
        ("-NAK soon", nak(0)),
        ("hello", None),
    ] {
        let mut bench = Bench::new(Broker::Nats);
        bench.send(publish(SHORT, body));
        bench.expect(event);
    }
}

#[test]
fn a_dead_letter_is_answered_by_the_reply_to_its_inbox() {
    for (reply, refusal) in [
        (message("in.1 1", STORED), None),
        (message("in.1 1", r#"{"error":{"code":400,"description":"wrong"},"stream":"dead"}"#), Some("wrong")),
        ("HMSG in.1 1 16 16\r\nNATS/1.0 503\r\n\r\n\r\n".to_owned(), Some("status 503")),
    ] {
        let mut bench = Bench::new(Broker::Nats);
        bench.send(LETTER);
        bench.reply(message("in.2 1", STORED) + &reply + &reply);
        bench.expect([letter_sent(1), answered(1, refusal, false)]);
    }
}

#[test]
fn a_consumer_is_recorded_when_it_changes_and_a_push_subscription_listens() {
    let mut bench = Bench::new(Broker::Nats);
    let calls =
        [("CREATE.orders.b.orders.>", 3), ("INFO.orders.b", 3), ("DURABLE.CREATE.orders.b", 4), ("INFO.x.b", 5)];
    for (call, max) in calls {
        let config = format!(r#""ack_policy":"explicit","max_deliver":{max},"ack_wait":2000000,"deliver_subject":"p""#);
        bench.send(publish(&format!("$JS.API.CONSUMER.{call} in"), ""));
        bench.reply(message("in 1", &format!(r#"{{"name":"b","config":{{{config}}}}}"#)));
    }
    let consumer =
        |max_deliver| Wire::Consumer { name: "b".to_owned(), acks: AckPolicy::Explicit, max_deliver, ack_wait_ms: 2 };
    bench.send("SUB other 1\r\n");
    bench.expect([consumer(3), Wire::Pushed { is_shared: false }, consumer(4)]);
    bench.send("SUB p workers 2\r\n");
    bench.expect([Wire::Listening]);
}

#[test]
fn a_held_or_dropped_request_lets_others_flow() {
    for (action, released) in [(Action::Hold, LETTER), (Action::Drop, "")] {
        let mut bench = Bench::new(Broker::Nats);
        bench.arm(Request::DeadLetter, action);
        assert_eq!(bench.send([LETTER, LETTER].concat()), LETTER.as_bytes());
        let tampered = Wire::Tampered { request: 1 };
        assert_eq!(bench.events(), [Saw(letter_sent(1)), Fired, Saw(tampered), Saw(letter_sent(2))]);
        bench.traffic.heal(FAULT);
        assert_eq!(bench.send(""), released.as_bytes());
        assert_eq!(bench.traffic.verdict, None);
    }
}

#[test]
fn nothing_overtakes_a_login() {
    let login = b"CONNECT {}\r\nPING\r\n";
    for (action, released, verdict) in [(Action::Hold, &login[..], None), (Action::Drop, b"", Some(Ending::Reset))] {
        let mut bench = Bench::new(Broker::Nats);
        bench.arm(Request::Login, action);
        assert_eq!(bench.send(login), NOTHING);
        bench.traffic.heal(FAULT);
        assert_eq!((&bench.send("")[..], bench.traffic.verdict), (released, verdict));
    }
}

#[test]
fn a_held_or_dropped_reply_lets_others_flow() {
    let stored = message("in.1 1", STORED);
    for (action, released) in [(Action::HoldReply, &*stored), (Action::DropReply, "")] {
        let mut bench = Bench::new(Broker::Nats);
        bench.arm(Request::DeadLetter, action);
        assert_eq!(bench.send(LETTER), LETTER.as_bytes());
        bench.expect([letter_sent(1)]);
        assert_eq!(bench.reply(stored.clone() + "PING\r\n"), b"PING\r\n");
        assert_eq!(bench.events(), [Fired, Saw(Wire::Tampered { request: 1 }), Saw(answered(1, None, true))]);
        bench.traffic.heal(FAULT);
        assert_eq!((&bench.reply("")[..], bench.traffic.verdict), (released.as_bytes(), None));
        bench.expect((action == Action::HoldReply).then_some(Wire::Passed { request: 1 }));
    }
}

#[test]
fn a_held_delivery_is_recorded_when_it_goes_on() {
    let mut bench = Bench::new(Broker::Nats);
    bench.arm(Request::Fetch, Action::HoldReply);
    bench.reply(message(&format!("a 1 {SHORT}"), "x"));
    assert_eq!(bench.events(), [Fired]);
    bench.traffic.heal(FAULT);
    bench.expect([Wire::Listening, delivered(0, 9, 9, 2)]);
}

#[test]
fn a_refusal_comes_on_the_live_subscription_that_matches() {
    let mut bench = Bench::new(Broker::Nats);
    bench.send("SUB in.1 1\r\nUNSUB 1 1\r\nSUB in.> 2\r\nUNSUB 2\r\nSUB out.* 3\r\nSUB in.* 4\r\n");
    bench.reply(message("in.1 1", ""));
    bench.arm(Request::DeadLetter, Action::Refuse { code: 0 });
    assert_eq!(bench.send(LETTER), NOTHING);
    let refusal = String::from_utf8(bench.reply("")).unwrap();
    let (line, body) = refusal.trim_end().split_once("\r\n").unwrap();
    assert_eq!(line, format!("MSG in.1 4 {}", body.len()));
    assert_eq!(serde_json::from_str::<serde_json::Value>(body).unwrap()["error"]["code"], 503);
    assert_eq!(bench.events()[3..], [Saw(answered(1, Some("refused by an injected fault"), false))]);

    bench.arm(Request::Settlement, Action::Refuse { code: 0 });
    assert_eq!(bench.send(publish(&format!("{SHORT} in.2"), "")), NOTHING);
    assert_eq!(bench.reply(""), b"HMSG in.2 4 16 16\r\nNATS/1.0 503\r\n\r\n\r\n");
    assert_eq!(bench.events()[3..], [Saw(answered(2, Some("status 503"), false))]);
}

#[test]
fn input_past_a_limit_is_refused_before_it_has_all_come() {
    let subscriptions: String = (0..=limits::ENTRIES).map(|sid| format!("SUB a {sid}\r\n")).collect();
    for input in ["PUB a 16777217\r\n".to_owned(), format!("PUB {}", "a".repeat(8192)), subscriptions] {
        assert!(matches!(Bench::new(Broker::Nats).try_send(input.as_bytes()), Err(Malformed::OverLimit { .. })));
    }
    for input in ["\x16\x03", "PUB a 1\r\nabc", "HPUB a 2 1\r\n", "PUB a b c 1\r\n", "PUB a -1\r\n", "SUBa 1\r\n"] {
        assert!(matches!(Bench::new(Broker::Nats).try_send(input.as_bytes()), Err(Malformed::Syntax(_))), "{input}");
    }
}

#[test]
fn a_hold_does_not_buffer_without_end() {
    let mut bench = Bench::new(Broker::Nats);
    bench.traffic.hold(FAULT);
    let frame = publish("a", &"x".repeat(1 << 20));
    let accepted = (0..100).take_while(|_| bench.try_send(frame.as_bytes()).is_ok()).count();
    assert_eq!(accepted, 63);
}

#[test]
fn a_pulls_expiry_and_the_durables_back_off_are_recorded() {
    use crate::model::{AckPolicy, Timer};
    let mut bench = Bench::new(Broker::Nats);
    let pull = r#"{"batch":1,"expires":30000000000}"#;
    bench.send(format!("PUB $JS.API.CONSUMER.MSG.NEXT.orders.billing pulls {}\r\n{pull}\r\n", pull.len()));
    bench.send("PUB $JS.API.CONSUMER.INFO.orders.billing inbox 0\r\n\r\n");
    let info = r#"{"name":"billing","config":{"ack_policy":"all","ack_wait":1000000,"backoff":[1000000,9000000]}}"#;
    bench.reply(format!("MSG inbox 1 {}\r\n{info}\r\n", info.len()));
    bench.expect([
        Wire::Timer { timer: Timer::Fetch, ms: 30_000 },
        Wire::Listening,
        Wire::Consumer { name: "billing".to_owned(), acks: AckPolicy::All, max_deliver: -1, ack_wait_ms: 1 },
        Wire::Timer { timer: Timer::BackOff, ms: 9 },
    ]);
}

#[test]
fn an_output_is_recorded_if_it_names_a_message_and_is_blind_without_a_reply_subject() {
    let mut bench = Bench::new(Broker::Nats);
    bench.send(publish("invoices in.1", "ackid-m000002 ackid-m000001"));
    bench.send(publish("invoices in.2", "a heartbeat"));
    bench.send(publish("elsewhere in.3", "ackid-m000001"));
    bench.send("HPUB invoices 31 31\r\nNATS/1.0\r\nid: ackid-m000003\r\n\r\n\r\n");
    bench.reply(message("in.1 1", r#"{"stream":"out","seq":1,"duplicate":true}"#) + &message("in.2 1", STORED));
    bench.expect([output_sent(1, &[2, 1], false), output_sent(2, &[3], true), answered(1, None, false)]);
}

#[test]
fn what_could_cost_the_durable_is_recorded() {
    use crate::model::{Kept, Weakness};
    for (setting, weakness) in [
        (r#""mem_storage":true"#, Some(Weakness::InMemory)),
        (r#""inactive_threshold":3599000000000"#, Some(Weakness::Expires)),
        (r#""inactive_threshold":3600000000000"#, None),
        (r#""num_replicas":0"#, None),
    ] {
        let mut bench = Bench::new(Broker::Nats);
        bench.send("PUB $JS.API.CONSUMER.INFO.orders.billing inbox 0\r\n\r\n");
        let info = format!(r#"{{"name":"billing","config":{{"ack_policy":"all",{setting}}}}}"#);
        bench.reply(format!("MSG inbox 1 {}\r\n{info}\r\n", info.len()));
        assert_eq!(bench.choices(), [(Kept::Durable, weakness)], "{setting}");
    }
}
