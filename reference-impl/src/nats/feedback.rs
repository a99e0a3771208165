//! Refuses a dead-letter subject from which the durable would read its own dead letters.

use serde_json::{Value, json};
use tracing::warn;

use super::Config;
use super::api::ApiError;
use super::durable::BindError;
use super::link::Link;
use crate::Error;

/// Looks at the stream and at those it copies from. A longer way round is caught when its first message arrives.
pub(super) async fn refuse_loop(config: &Config, link: &Link, filters: &[String]) -> Result<(), BindError> {
    let is_read = |subject: &&String| filters.iter().any(|filter| covers(filter, subject));
    let Some(subject) = config.dead_letter_subject.as_ref().filter(is_read) else { return Ok(()) };
    match is_captured(link, &config.stream, subject).await {
        Err(error @ ApiError::Denied(_)) => warn!(%error, "cannot check that dead letters stay out of the source"),
        Ok(true) => return Err(loop_error(config).into()),
        checked => drop(checked?),
    }
    Ok(())
}

pub(super) fn loop_error(config: &Config) -> Error {
    let problem = format!(
        "the stream `{}` captures it, so dead letters would be consumed again; choose a subject of another stream",
        config.stream
    );
    Error::Setting { name: "dead_letter_subject".into(), problem }
}

async fn is_captured(link: &Link, source: &str, subject: &str) -> Result<bool, ApiError> {
    let info: Value = link.ask(&format!("STREAM.INFO.{source}"), json!({})).await?;
    let list = |name| info["config"][name].as_array().into_iter().flatten();
    if list("subjects").filter_map(Value::as_str).any(|own| covers(own, subject)) {
        return Ok(true);
    }
    // What a transform or another account makes of the subject shows only on arrival.
    let is_copied = |origin: &&Value| {
        origin["subject_transforms"].is_null()
            && origin["external"].is_null()
            && covers(origin["filter_subject"].as_str().unwrap_or(">"), subject)
    };
    let origins = list("sources").chain([&info["config"]["mirror"]]).filter(is_copied);
    let origins: Vec<_> = origins.filter_map(|origin| origin["name"].as_str()).collect();
    Ok(!origins.is_empty() && link.streams_of(subject).await?.iter().any(|name| origins.contains(&name.as_str())))
}

fn covers(pattern: &str, subject: &str) -> bool {
    let mut tokens = subject.split('.');
    for wanted in pattern.split('.') {
        match (wanted, tokens.next()) {
            (">", Some(_)) => return true,
            (wanted, Some(token)) if wanted == "*" || wanted == token => {}
            _ => return false,
        }
    }
    tokens.next().is_none()
}

#[cfg(test)]
mod tests {
    use super::covers;

    #[test]
    fn wildcards_stand_for_whole_tokens() {
        for pattern in [">", "orders.>", "*.dead", "orders.dead"] {
            assert!(covers(pattern, "orders.dead"), "{pattern}");
        }
        for pattern in ["*", "orders", "orders.dead.>", "orders.dead.*", "orders.de*"] {
            assert!(!covers(pattern, "orders.dead"), "{pattern}");
        }
    }
}
