//! Builds the body and headers of a scenario's messages.

use std::sync::LazyLock;

use bytes::Bytes;

use super::legal::Oddity;
use crate::{
    model::{Header, ID_HEADER, MessageId},
    scenario::{Body, Context, Odd, Publish},
    subject::{Deployment, MessageShape},
};

/// Random letters, twice as many as the largest body needs. Each message takes its padding from another place.
static PADDING: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let mut random = fastrand::Rng::with_seed(1);
    std::iter::repeat_with(|| random.alphanumeric() as u8).take(2 << 20).collect()
});

pub(crate) fn body(id: MessageId, publish: &Publish, shape: &MessageShape) -> Option<Bytes> {
    let (text, name) = (shape.id_text(id), serde_json::Value::from(publish.name.as_str()));

    let (head, tail): (String, &[u8]) = match publish.body {
        Body::Json | Body::OddJson
            if let Some([head, tail]) = shape.around_padding(id, publish.body == Body::OddJson) =>
        {
            return Some(padded(id, &head, &tail, publish.size));
        }
        Body::Null => return None,
        Body::Empty => return Some(Bytes::new()),
        Body::Same => return Some(padded(MessageId(0), br#"{"order":"the same","note":""#, br#""}"#, publish.size)),
        Body::Json => (format!(r#"{{"id":"{text}","name":{name},"note":""#), br#""}"#),
        Body::OddJson => (
            format!(" {{ \"name\" :{name},\r\n\t\"id\":  \"{text}\" ,\"sum\":1.50e0, \"note\": \"\\u00e9é\\/"),
            b"\" }\n",
        ),
        Body::Truncated => (format!(r#"{{"id":"{text}","name":{name},"note":"cut o"#), b""),
        Body::Binary => (format!("\0\u{1}{text} "), b"\xff\xfe\x00\x80\xc3\x28\r\n"),
    };
    Some(padded(id, head.as_bytes(), tail, publish.size))
}

pub(crate) fn padded(id: MessageId, head: &[u8], tail: &[u8], size: usize) -> Bytes {
    let padding = match size.saturating_sub(head.len() + tail.len()) {
        0 => &[],
        missing => &PADDING[fastrand::Rng::with_seed(id.0.into()).usize(..1 << 20)..][..missing],
    };
    [head, padding, tail].concat().into()
}

pub(crate) fn headers(id: MessageId, publish: &Publish, shape: &MessageShape) -> Vec<Header> {
    let names = &shape.headers;
    let mut random = fastrand::Rng::with_seed(id.0.into());
    let tenant = (names.tenant.as_str(), format!("tenant-{}", id.0));
    let user = (names.user.as_str(), format!("user-{}", id.0));
    let trace = (names.trace.as_str(), format!("00-{:032x}-{:016x}-01", random.u128(1..), random.u64(1..)));
    let context = match publish.context {
        Context::Full => vec![tenant, user, trace],
        Context::NoTenant => vec![user, trace],
        Context::TenantOnly => vec![tenant],
        Context::None => Vec::new(),
    };
    // Ackid's own id header stays, since it identifies a dead letter that has no body.
    let own_id = (!names.id.eq_ignore_ascii_case(ID_HEADER)).then(|| (names.id.as_str(), shape.id_text(id)));
    let standard = [(ID_HEADER, id.text())].into_iter().chain(own_id).chain(context);
    let overridden = |name: &str| publish.headers.keys().any(|own| own.eq_ignore_ascii_case(name));
    let standard = standard.filter(|(name, _)| !overridden(name)).map(|(name, value)| (name.to_owned(), value));
    standard.chain(publish.headers.clone()).map(|(name, value)| (name, Some(value.into()))).collect()
}

/// A service that was not written for Ackid, or that keys its rows by the id header, may well need the usual headers.
pub(crate) fn odd_headers(mut usual: Vec<Header>, oddity: &Oddity, service: &Deployment, source: &str) -> Vec<Header> {
    if service.message.is_standard() && service.downstreams.claims().is_empty() {
        if oddity.has(Odd::NoHeaders) {
            usual.clear();
        }
        let tenants = usual.iter_mut().filter(|(name, _)| *name == service.message.headers.tenant);
        tenants.filter(|_| oddity.has(Odd::EmptyTenant)).for_each(|(_, value)| *value = Some(Bytes::new()));
    }
    usual.extend(
        oddity.has(Odd::PublishCondition).then(|| ("Nats-Expected-Stream".to_owned(), Some(source.to_owned().into()))),
    );
    [usual, oddity.headers.clone()].concat()
}
