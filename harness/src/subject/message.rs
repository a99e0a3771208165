//! The shape that a deployed service expects of its messages.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::model::{HeaderNames, MessageId};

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
