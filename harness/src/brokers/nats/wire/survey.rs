//! Notes the streams, subjects and durables that a subject names.

use serde_json::Value;

use super::{frame::Message, jetstream};
use crate::{model::Usage, rig::tap::Link};

pub(super) fn note_names(link: &Link, message: &Message) {
    let note = |usage, name: &str| link.note_name(usage, name, None);
    let Some(call) = jetstream::api_call(&message.subject) else {
        if !message.subject.starts_with(['$', '_']) {
            let id = link.config().catalogue.letter(&message.body, None, message.headers()).id;
            link.note_name(Usage::Writes, &message.subject, id);
        }
        return;
    };
    let body: Value = serde_json::from_slice(&message.body).unwrap_or_default();
    let config = &body["config"];
    // A consumer of another stream is one for the subject's own use.
    let note_durable = |usage, stream, name| link.config().inputs.find(stream).inspect(|_| note(usage, name));
    match call[..] {
        ["STREAM", "INFO" | "CREATE" | "UPDATE", stream] => note(Usage::Seeks, stream),
        ["CONSUMER", "INFO", stream, durable] | ["CONSUMER", "MSG", "NEXT", stream, durable] => {
            note(Usage::Reads, stream);
            note_durable(Usage::Joins, stream, durable);
        }
        ["CONSUMER", "CREATE", stream, ..] | ["CONSUMER", "DURABLE", "CREATE", stream, _] => {
            note(Usage::Reads, stream);
            for usage in [Usage::Joins, Usage::Creates] {
                note_durable(
                    usage,
                    stream,
                    config["durable_name"].as_str().or(config["name"].as_str()).unwrap_or_default(),
                );
            }
        }
        _ => {}
    }
    let several = config["filter_subjects"].as_array().into_iter().flatten();
    // Clients that are given no stream ask which one has their subject.
    let filters = several.chain([&config["filter_subject"], &body["subject"]]);
    filters.filter_map(Value::as_str).for_each(|subject| note(Usage::Filters, subject));
}
