//! What the user tells `ackid init --from`: the things that cannot be seen.

use std::path::PathBuf;

use clap::Args;

use crate::model::Broker;

/// The options of `ackid init --from`.
#[derive(Args, Debug, Default)]
#[group(skip)]
pub struct LearnOptions {
    /// The service's command. An argument may hold ${ACKID_SERVERS} or ${ACKID_HANDLER_BASE_URL}
    #[arg(last = true, value_name = "COMMAND", requires = "from")]
    pub(super) command: Vec<String>,
    /// A variable of the service, as in 'BROKERS=${ACKID_SERVERS}'. Repeat it for each
    #[arg(long, value_name = "NAME=VALUE", value_parser = variable, requires = "from")]
    pub(super) env: Vec<(String, String)>,
    /// A file with one real message
    #[arg(long, value_name = "FILE", requires = "from")]
    pub(super) sample: Option<PathBuf>,
    /// The id in that message [default: its only UUID, or its only JSON field whose name ends in "id"]
    #[arg(long, value_name = "ID", requires = "sample")]
    pub(super) sample_id: Option<String>,
    /// Try only this broker
    #[arg(long, value_name = "kafka|nats", requires = "from")]
    pub(super) broker: Option<Broker>,
    /// A topic that matches the pattern which the service subscribes to. Repeat it for each
    #[arg(long, value_name = "NAME", requires = "from")]
    pub(super) source: Vec<String>,
    /// What the downstream answers on success, if 200 with no body will not do. The body may hold ${id}
    #[arg(long, value_name = "'STATUS [BODY]'", value_parser = answer, requires = "from")]
    pub(super) ok: Option<(u16, String)>,
    /// What it answers when a retry may help [default: 500]
    #[arg(long, value_name = "'STATUS [BODY]'", value_parser = answer, requires = "from")]
    pub(super) retryable: Option<(u16, String)>,
    /// What it answers when none can [default: 422]
    #[arg(long, value_name = "'STATUS [BODY]'", value_parser = answer, requires = "from")]
    pub(super) permanent: Option<(u16, String)>,
    /// The answer to a lookup, such as one at a schema registry. Repeat it for each
    #[arg(long, value_name = "'METHOD PATH BODY'", value_parser = stub, requires = "from")]
    pub(super) stub: Vec<(String, String)>,
}

fn variable(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some((_, "")) => Err("the value is empty; put it in single quotes, or the shell replaces ${...} itself"),
        Some((name, value)) => Ok((name.trim().to_owned(), value.to_owned())),
        None => Err("write NAME=VALUE"),
    }
}

fn answer(text: &str) -> Result<(u16, String), &'static str> {
    let (status, body) = text.trim().split_once(char::is_whitespace).unwrap_or((text.trim(), ""));
    Ok((
        status.parse().map_err(|_| "write a status such as 201, and after a space the body if there is one")?,
        body.trim().to_owned(),
    ))
}

fn stub(text: &str) -> Result<(String, String), &'static str> {
    const FORM: &str = "write a method, a path and a body, as in 'GET /rates {\"eur\": 1}'";
    let (method, rest) = text.trim().split_once(char::is_whitespace).ok_or(FORM)?;
    let (path, body) = rest.trim().split_once(char::is_whitespace).ok_or(FORM)?;
    Ok((format!("{} {path}", method.to_uppercase()), body.trim().to_owned()))
}

impl LearnOptions {
    /// Whether the service is handed this variable of Ackid's.
    pub(super) fn passes(&self, variable: &str) -> bool {
        let used = format!("${{{variable}");
        self.env.iter().map(|(_, value)| value).chain(&self.command).any(|text| text.contains(&used))
    }
}
