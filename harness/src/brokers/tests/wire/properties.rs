//! Seeded properties of both parsers. `PROPTEST_CASES` sets how long they run.

use std::sync::LazyLock;

use proptest::{collection::vec, prelude::*, sample::Index, test_runner::RngSeed};

use super::{kafka_frames::*, *};

static KAFKA: LazyLock<Vec<(Vec<u8>, Vec<u8>)>> = LazyLock::new(exchanges);
static TRANSACTIONS: LazyLock<Vec<(Vec<u8>, Vec<u8>)>> = LazyLock::new(transaction_exchanges);

/// Values at the edges of a length field or a token.
const AWKWARD: [&[u8]; 12] = [
    b"\x7f\xff\xff\xff",
    b"\xff\xff\xff\xff",
    b"\x80\0\0\0",
    b"\0\0\0\0",
    b"\xff\xff\xff\xff\x0f",
    b"\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01",
    b"\x7f\xff\xff\xff\xff\xff\xff\xff",
    b"18446744073709551615",
    b"-1",
    b"\r\n",
    b" ",
    b".",
];

/// Where, how many bytes go, and what takes their place.
type Edit = (Index, usize, Vec<u8>);

fn edits() -> impl Strategy<Value = Vec<Edit>> {
    let bytes = prop_oneof![vec(any::<u8>(), 0..3), prop::sample::select(&AWKWARD[..]).prop_map(<[u8]>::to_vec)];
    // Mostly in place, which keeps the enclosing lengths true and so reaches further in.
    let edit = (any::<Index>(), prop::option::weighted(0.25, 0..9_usize), bytes);
    vec(edit.prop_map(|(at, removed, bytes)| (at, removed.unwrap_or(bytes.len()), bytes)), 1..4)
}

fn mutate(bytes: &[u8], edits: &[Edit]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for (at, removed, replacement) in edits {
        let start = at.index(bytes.len() + 1);
        bytes.splice(start..bytes.len().min(start + removed), replacement.iter().copied());
    }
    bytes
}

fn conversation(broker: Broker) -> (Bench, Vec<u8>, Vec<u8>) {
    let (bench, (requests, replies)) = match broker {
        Broker::Nats => (Bench::new(broker), nats::conversation()),
        Broker::Kafka => {
            let (requests, replies): (Vec<_>, Vec<_>) = KAFKA.iter().cloned().unzip();
            (Bench::kafka(), (requests.concat(), replies.concat()))
        }
    };
    (bench, requests, replies)
}

/// Feeds the bytes in pieces of these sizes, over and over, and returns what came out.
fn feed(bytes: &[u8], sizes: &[usize], mut take: impl FnMut(&[u8]) -> Result<Vec<u8>, Malformed>) -> Outcome {
    let (mut rest, mut passed) = (bytes, Vec::new());
    for size in sizes.iter().cycle() {
        let Some(piece) = rest.split_off(..rest.len().min(*size)).filter(|piece| !piece.is_empty()) else { break };
        passed.extend(take(piece)?);
    }
    Ok(passed)
}

type Outcome = Result<Vec<u8>, Malformed>;

fn play(mut bench: Bench, requests: &[u8], replies: &[u8], sizes: &[usize]) -> (Outcome, Outcome, Vec<Seen>) {
    let sent = feed(requests, sizes, |piece| bench.try_send(piece));
    let replied = feed(replies, sizes, |piece| bench.try_reply(piece));
    (sent, replied, bench.events())
}

fn sizes() -> impl Strategy<Value = Vec<usize>> {
    vec(prop_oneof![1..4_usize, 1..200_usize], 1..20)
}

fn refusing(bench: &Bench, refuse: bool) {
    let kinds = [Request::Fetch, Request::Settlement, Request::DeadLetter, Request::OffsetLookup, Request::Heartbeat];
    let kinds = kinds.into_iter().chain([Request::Output, Request::TransactionEnd]);
    kinds.filter(|_| refuse).for_each(|kind| bench.arm(kind, Action::Refuse { code: 6 }));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_split_gives_the_same_frames_and_events(broker in prop::sample::select(&Broker::ALL[..]), sizes in sizes()) {
        let (bench, requests, replies) = conversation(broker);
        let whole = play(bench, &requests, &replies, &[usize::MAX]);
        prop_assert_eq!(whole.0.as_ref(), Ok(&requests));
        prop_assert!(whole.1.is_ok());
        prop_assert_eq!(play(conversation(broker).0, &requests, &replies, &sizes), whole);
    }

    #[test]
    fn noise_is_judged_the_same_under_any_split(
        broker in prop::sample::select(&Broker::ALL[..]), noise in vec(any::<u8>(), 0..64), sizes in sizes()
    ) {
        let noise = if broker == Broker::Kafka { framed(&noise) } else { noise };
        let outcome = |sizes: &[usize]| play(Bench::new(broker), &noise, b"", sizes);
        prop_assert_eq!(outcome(&sizes), outcome(&[usize::MAX]));
    }

    #[test]
    fn mutated_nats_passes_unchanged_or_is_refused(sent in edits(), replied in edits(), refuse: bool, both: bool) {
        let (bench, requests, replies) = conversation(Broker::Nats);
        let requests = if both { mutate(&requests, &sent) } else { requests };
        refusing(&bench, refuse);
        let (passed, _, events) = play(bench, &requests, &mutate(&replies, &replied), &[usize::MAX]);
        prop_assert!(refuse || passed.iter().all(|passed| requests.starts_with(passed)));
        let history = format!("{:?} {events:?}", passed.err());
        prop_assert!(!history.contains("secret"));
    }

    #[test]
    fn a_mutated_kafka_request_passes_unchanged_or_is_refused(which: Index, edits in edits(), refuse: bool) {
        let mut frame = framed(&mutate(&which.get(&KAFKA).0[4..], &edits));
        let mut bench = Bench::kafka();
        refusing(&bench, refuse);
        if let Ok(passed) = bench.try_send(&frame) {
            // An edit may have made up a transactional id, which the next properties cover.
            prop_assume!(passed.len() <= frame.len());
            // The one other rewrite: an ApiVersions that is too new.
            if frame[4..6] == [0, 18] && i16::from_be_bytes([frame[6], frame[7]]) > 4 {
                frame[6..8].copy_from_slice(&i16::MAX.to_be_bytes());
            }
            prop_assert_eq!(passed, if bench.events().contains(&Seen::Fired) { Vec::new() } else { frame });
            prop_assert_eq!(bench.try_reply(b"").err(), None);
        }
    }

    #[test]
    fn renaming_a_mutated_kafka_request_gives_a_whole_frame_or_is_refused(which: Index, edits in edits()) {
        let mut bench = Bench::configured(Broker::Kafka, |config| config.namespace = Some("own.".to_owned()));
        if let Ok(passed) = bench.try_send(&framed(&mutate(&which.get(&KAFKA).0[4..], &edits))) {
            prop_assert_eq!(framed(&passed[4..]), passed);
        }
    }

    #[test]
    fn any_split_gives_the_same_transactions(sizes in sizes()) {
        let (requests, replies): (Vec<_>, Vec<_>) = TRANSACTIONS.iter().cloned().unzip();
        let outcome = |sizes: &[usize]| play(Bench::kafka(), &requests.concat(), &replies.concat(), sizes);
        let whole = outcome(&[usize::MAX]);
        prop_assert!(whole.0.is_ok() && whole.1.is_ok());
        prop_assert_eq!(outcome(&sizes), whole);
    }

    #[test]
    fn a_mutated_transaction_gives_a_whole_frame_or_is_refused(which: Index, edits in edits(), refuse: bool, fixed: bool) {
        let frame = framed(&mutate(&which.get(&TRANSACTIONS).0[4..], &edits));
        let mut bench = Bench::configured(Broker::Kafka, |config| config.namespace = fixed.then(|| "own.".to_owned()));
        refusing(&bench, refuse);
        if let Ok(passed) = bench.try_send(&frame) {
            let whole = if bench.events().contains(&Seen::Fired) { Vec::new() } else { framed(&passed[4..]) };
            prop_assert_eq!(passed, whole);
            prop_assert_eq!(bench.try_reply(b"").err(), None);
        }
    }

    #[test]
    fn mutated_batches_never_break_a_fetch(codec in prop::sample::select(&CODECS[..]), edits in edits()) {
        let batches = mutate(&[batch(0..=1, codec, b"x"), batch(2..=3, codec, b"x")].concat(), &edits);
        let passed = Bench::kafka().exchange(12, &fetch(&[(0, 1)]), &fetched(0, batches.clone()));
        prop_assert_eq!(passed.responses[0].partitions[0].records.as_deref(), Some(&*batches));
    }
}
