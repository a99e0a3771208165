//! The shape that a deployed service expects of its messages.

use hyper::header::HeaderName;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::history::{ID_HEADER, MessageId};

const ID: &str = "${id}";
const PADDING: &str = "${padding}";
/// The id is looked for in the first 4 KiB of a body.
const MAX_BYTES_BEFORE_ID: usize = 4000;
const MAX_TEMPLATE_BYTES: usize = 64 << 10;

/// What the messages look like.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct MessageShape {
    /// The body, with `${id}` for the message's id and, after it, `${padding}` for letters that make it larger.
    #[schemars(with = "Option<String>")]
    pub(crate) body: Option<BodyTemplate>,
    pub(crate) headers: HeaderNames,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct BodyTemplate {
    head: String,
    /// What follows the padding, if there is a place for it.
    tail: Option<String>,
    is_json: bool,
}

impl TryFrom<String> for BodyTemplate {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let (head, tail) = text.split_once(PADDING).map_or((&*text, None), |(head, tail)| (head, Some(tail)));
        if text.len() > MAX_TEMPLATE_BYTES {
            return Err("the body is over the limit of 64 KiB: shorten it");
        }
        if head.find(ID).is_none_or(|start| start > MAX_BYTES_BEFORE_ID) {
            return Err("the body needs ${id}, within its first 4000 bytes and before ${padding}");
        }
        if [head, tail.unwrap_or_default()].iter().any(|part| part.replace(ID, "").contains("${")) {
            return Err("a body knows ${id}, and ${padding} once; it has no other placeholders");
        }
        let is_json = serde_json::from_str::<serde::de::IgnoredAny>(&text).is_ok();
        Ok(Self { head: head.to_owned(), tail: tail.map(str::to_owned), is_json })
    }
}

impl BodyTemplate {
    pub(crate) fn can_grow(&self) -> bool {
        self.tail.is_some()
    }

    /// The text before and after the padding. `odd` adds spacing that an encoder would drop, if the body is JSON.
    pub(crate) fn around_padding(&self, id: MessageId, odd: bool) -> (String, String) {
        let fill = |part: &str| part.replace(ID, &id.text());
        let space = if odd && self.is_json { " \r\n\t" } else { "" };
        (format!("{space}{}", fill(&self.head)), fill(self.tail.as_deref().unwrap_or_default()) + space)
    }
}

/// What the headers are called, on a message and on the handler's request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct HeaderNames {
    pub(crate) id: String,
    pub(crate) tenant: String,
    pub(crate) user: String,
    /// Its value is a W3C `traceparent`.
    pub(crate) trace: String,
}

impl Default for HeaderNames {
    fn default() -> Self {
        let [id, tenant, user, trace] = [ID_HEADER, "tenant-id", "user-id", "traceparent"].map(str::to_owned);
        Self { id, tenant, user, trace }
    }
}

impl HeaderNames {
    pub(super) fn check(&self) -> Result<(), String> {
        let names = [&self.id, &self.tenant, &self.user, &self.trace];
        for (index, name) in names.into_iter().enumerate() {
            if name.len() > 200 || name.parse::<HeaderName>().is_err() {
                return Err(format!(
                    "{name:?} cannot name an HTTP header: write up to 200 letters, digits, `-` or `_`"
                ));
            }
            let taken = names[..index].iter().any(|earlier| earlier.eq_ignore_ascii_case(name));
            if taken || index > 0 && name.eq_ignore_ascii_case(ID_HEADER) {
                return Err(format!("two headers are called {name:?}: give each a name of its own"));
            }
        }
        Ok(())
    }
}
