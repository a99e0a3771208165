//! The names of what a message may legally have, and seldom does. `messages/legal.rs` draws each.

use schemars::JsonSchema;
use serde::Deserialize;
use strum::VariantArray;

use crate::model::Broker;

/// One form, or a family of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema, strum::Display, VariantArray)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Odd {
    All,
    Keys,
    Headers,
    Timestamps,
    EmptyKey,
    BinaryKey,
    UnicodeKey,
    PunctuatedKey,
    DottedKey,
    HugeKey,
    NoHeaders,
    EmptyHeader,
    NullHeader,
    BinaryHeader,
    UnicodeHeader,
    SpacedHeader,
    RepeatedHeader,
    HeadersInTwoCases,
    PunctuatedName,
    UnicodeName,
    EmptyName,
    HugeHeader,
    ManyHeaders,
    EmptyTenant,
    StatusHeader,
    RepublishHeaders,
    PublishCondition,
    NoTimestamp,
    OldTimestamp,
    FutureTimestamp,
}

impl Odd {
    /// The single forms that it stands for on this broker.
    pub(crate) fn forms(self, broker: Broker) -> Vec<Self> {
        let is_meant = |form: &Self| form.family().is_some_and(|family| [Self::All, family, *form].contains(&self));
        Self::VARIANTS.iter().copied().filter(is_meant).filter(|form| form.is_legal_on(broker)).collect()
    }

    fn family(self) -> Option<Self> {
        use Odd::*;
        match self {
            All | Keys | Headers | Timestamps => None,
            EmptyKey | BinaryKey | UnicodeKey | PunctuatedKey | DottedKey | HugeKey => Some(Keys),
            NoTimestamp | OldTimestamp | FutureTimestamp => Some(Timestamps),
            _ => Some(Headers),
        }
    }

    /// A NATS header is a line of printable ASCII, and the server sets the timestamp.
    fn is_legal_on(self, broker: Broker) -> bool {
        use Odd::*;
        match self {
            EmptyKey | BinaryKey | NullHeader | BinaryHeader | UnicodeHeader | UnicodeName | EmptyName => {
                broker == Broker::Kafka
            }
            NoTimestamp | OldTimestamp | FutureTimestamp => broker == Broker::Kafka,
            StatusHeader | RepublishHeaders | PublishCondition => broker == Broker::Nats,
            _ => true,
        }
    }
}
