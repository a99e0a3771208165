//! What the JSON Schemas of users' files cannot derive from the types that read them.

use std::borrow::Cow;

use schemars::{
    JsonSchema, Schema, SchemaGenerator, generate::SchemaSettings, json_schema, transform::RecursiveTransform,
};

use super::{broker::Broker, clause::Clause};

/// Draft 7 is the one that editors' TOML plug-ins understand best.
pub(crate) fn schema_of<T: JsonSchema>() -> String {
    // Derived defaults are full of nulls, which TOML cannot spell.
    let no_defaults = RecursiveTransform(|schema: &mut Schema| drop(schema.remove("default")));
    let generator = SchemaSettings::draft07().with_transform(no_defaults).into_generator();
    format!("{:#}\n", generator.into_root_schema_for::<T>().to_value())
}

macro_rules! described_as {
    ($type:ident, $schema:tt) => {
        impl JsonSchema for $type {
            fn schema_name() -> Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    };
}

/// Stands in for `Broker`, which is public and must not be tied to this version of schemars.
pub(crate) enum BrokerName {}
pub(crate) enum Scalar {}
pub(crate) enum CountText {}

described_as!(BrokerName, { "enum": Broker::ALL });
described_as!(Clause, { "enum": Clause::ALL });
described_as!(Scalar, { "type": ["string", "number", "boolean"] });
described_as!(CountText, {
    "description": "A number, \"attempts\", or a sum such as \"attempts - 1\".",
    "type": ["integer", "string"],
});
