//! Messages made from samples, and found again in batches and envelopes.

use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_URL_SAFE},
};
use proptest::{collection::vec, prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};

use super::{Catalogue, payload};
use crate::{
    input::{InputError, Source},
    model::{Content, MessageId},
    scenario::Publish,
    subject::{Deployment, parse_subject},
};

const UUID: &str = "0b9f6a52-3c1e-4d7a-8f20-5e6d7c8b9a01";

fn try_service(keys: &str, sample: &[u8]) -> Result<Deployment, InputError> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("sample"), sample).unwrap();
    let text = format!(
        "name = 'a'\ncommand = ['sh']\nbrokers = ['kafka']\nhandler.batch = true\ndead_letter.format = 'envelope'\n{keys}"
    );
    parse_subject(Source { file: "subject.toml".to_owned(), text }, folder.path()).map(|subject| subject.deployment)
}

fn from_sample(kind: &str, id: &str, sample: &[u8]) -> Result<Deployment, InputError> {
    try_service(&format!("message = {{ id = '{kind}', body_file = 'sample', sample_id = '{id}' }}"), sample)
}

/// Three messages, each with the key `k-7` and a tenant.
fn published(service: &Deployment) -> (Catalogue, Vec<(Vec<u8>, Content)>) {
    let catalogue = Catalogue::new(service);
    let messages = (1..=3).map(|number| {
        let body = payload::body(MessageId(number), &Publish::default(), &service.message).unwrap().to_vec();
        let content = Content::of(&body, Some(b"k-7"), [("tenant-id", &b"acme"[..])]);
        catalogue.add(MessageId(number), &body, &content, false);
        (body, content)
    });
    let messages = messages.collect();
    (catalogue, messages)
}

fn found(catalogue: &Catalogue, bytes: &[u8]) -> Vec<(u32, bool)> {
    catalogue.held_in(bytes).iter().map(|held| (held.id.0, held.body.is_some())).collect()
}

#[test]
fn an_id_in_any_spelling_is_replaced_by_one_of_the_same_length() {
    let raw = UUID.parse::<uuid::Uuid>().unwrap();
    for (kind, id, field) in [
        ("uuid", UUID, UUID.as_bytes()),
        ("uuid", UUID, UUID.to_uppercase().as_bytes()),
        ("uuid", UUID, raw.as_bytes()),
        ("text", "ord_12345678", b"ord_12345678"),
        ("integer", "1234567", b"1234567"),
        ("integer", "1234567", b"\x87\xad\x4b"),
        ("integer", "1234567", b"\x8e\xda\x96\x01"),
        ("integer", "1234567", &1_234_567_u64.to_be_bytes()),
        ("integer", "1234567", &1_234_567_u32.to_le_bytes()),
        ("integer", "9007199254740993", &9_007_199_254_740_993_u64.to_be_bytes()),
    ] {
        let (head, tail) = (&b"\0\0\0\0\x01\xff"[..], &b"\xfe2 more"[..]);
        let sample = [head, field, tail].concat();
        let service = from_sample(kind, id, &sample).unwrap();
        let (catalogue, messages) = published(&service);
        for ((body, _), number) in messages.iter().zip(1..) {
            assert!(body.len() == sample.len() && body.starts_with(head) && body.ends_with(tail), "{field:?}");
            assert_eq!(catalogue.id_in(body), Some(MessageId(number)), "{field:?}");
            let decoded = format!("/orders/{}/charge", service.message.id_text(MessageId(number)));
            assert_eq!(catalogue.id_in(decoded.as_bytes()), Some(MessageId(number)), "{decoded}");
        }
    }
}

#[test]
fn an_integer_stays_a_number_of_its_own_encoding() {
    let (_, messages) = published(&from_sample("integer", "42", br#"{"id":42,"sum":1420,"rate":0.42}"#).unwrap());
    assert_eq!(messages[0].0, br#"{"id":730000001,"sum":1420,"rate":0.42}"#);
    let service = from_sample("integer", "1234567", b"\x08\x87\xad\x4b").unwrap();
    assert_eq!(
        (service.message.id_text(MessageId(1)), &published(&service).1[0].0[..]),
        ("709974".to_owned(), &b"\x08\xd6\xaa\x2b"[..])
    );
    assert!((200_000..290_027).contains(&service.message.most_ids()));
}

#[test]
fn a_longer_number_is_no_id() {
    let (catalogue, _) = published(&try_service("message.id = 'integer'", b"").unwrap());
    assert_eq!(found(&catalogue, b"1730000001 7300000012 730000004 730000002"), [(2, false)]);
}

#[test]
fn a_sample_whose_id_cannot_be_replaced_is_refused() {
    for (kind, id, sample, cause) in [
        ("uuid", "7", &b"7"[..], "is not a UUID"),
        ("uuid", UUID, b"other", "is not in the first 4000 bytes"),
        ("integer", "-4", b"-4", "not a whole number"),
        ("integer", "300", b"\x08\xac\x02", "too few bytes"),
        ("text", "ord-1", b"\x0aord-1", "too short"),
        ("text", "", b"{}", "too short"),
        ("text", "12345678", &vec![b'1'; 900_001], "over the limit"),
    ] {
        let message = from_sample(kind, id, sample).unwrap_err().to_string();
        assert!(message.starts_with("subject.toml:6: ") && message.contains(cause), "{message}");
    }
}

#[test]
fn a_batch_is_opened_however_it_is_put_together() {
    let (catalogue, messages) = published(&try_service("", b"").unwrap());
    let bodies = [&messages[2].0, &messages[0].0];
    let texts = bodies.map(|body| String::from_utf8(body.clone()).unwrap());
    let values = bodies.map(|body| serde_json::from_slice::<Value>(body).unwrap());
    for batch in [
        texts.join("\n"),
        texts.concat(),
        json!({ "records": texts }).to_string(),
        format!("{:#}", json!(values)),
        json!(bodies.map(|body| json!({ "value": BASE64_STANDARD.encode(body) }))).to_string(),
        bodies.map(|body| BASE64_URL_SAFE.encode(body)).join(","),
    ] {
        assert_eq!(found(&catalogue, batch.as_bytes()), [(3, true), (1, true)], "{batch}");
    }
    assert_eq!(found(&catalogue, texts.concat().replacen("note", "memo", 1).as_bytes()), [(3, false), (1, true)]);
}

#[test]
fn an_envelope_counts_as_what_it_kept() {
    let (catalogue, messages) =
        published(&from_sample("uuid", UUID, &[b"\xff\xfe", UUID.as_bytes()].concat()).unwrap());
    let (body, original) = &messages[1];
    let letter = |envelope: Value| catalogue.letter(envelope.to_string().as_bytes(), None, []);
    let whole = letter(json!({ "key": "k-7", "tenant": "acme", "payload": BASE64_STANDARD.encode(body) }));
    assert_eq!(whole, Content { id: Some(MessageId(2)), ..original.clone() });
    let lossy = letter(json!({ "payload": String::from_utf8_lossy(body) }));
    assert!(lossy.id == whole.id && lossy.body != whole.body && lossy.key.is_none() && lossy.headers.is_empty());
    assert_eq!(letter(json!({ "error": "failed" })).id, None);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(12), cases: 64, failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_sample_is_refused_or_gives_messages_that_are_found_whole(
        head in vec(any::<u8>(), 0..20), tail in vec(any::<u8>(), 0..20), id in 1..i64::MAX as u64, shift in 0..60_u32, noise in vec(any::<u8>(), 0..40)
    ) {
        let id: u64 = u64::max(id >> shift, 1);
        if let Ok(service) = from_sample("integer", &id.to_string(), &[head, crate::model::varint(id), tail].concat()) {
            let (catalogue, messages) = published(&service);
            prop_assert_eq!(found(&catalogue, &[&noise[..], &messages[1].0].concat()), [(2, true)]);
        }
    }
}
