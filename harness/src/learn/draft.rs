//! What has been learned so far, and the subject file that says it.

use std::collections::{BTreeMap, BTreeSet};

use toml::Value;

use super::options::LearnOptions;
use crate::model::{Broker, Clause};

const NO_LOGIN: &str =
    "It was handed no login. If it can log in, pass it ACKID_USERNAME and ACKID_PASSWORD, and delete this.";
const WIDTH: usize = 110;

/// What decides whether the service can work at all. The survey is repeated while this changes.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Fit {
    pub(super) sources: Vec<String>,
    pub(super) subjects: Vec<String>,
    pub(super) retry: Vec<String>,
    pub(super) group: Option<String>,
    pub(super) dead_letter: Option<String>,
    pub(super) precreated_durable: bool,
    pub(super) mechanism: Option<&'static str>,
    pub(super) route: Option<String>,
    pub(super) stubs: BTreeSet<String>,
    pub(super) batch: bool,
    pub(super) envelope: bool,
}

#[derive(Clone)]
pub(super) struct Draft<'a> {
    pub(super) options: &'a LearnOptions,
    pub(super) name: String,
    pub(super) message: Vec<(&'static str, Value)>,
    pub(super) brokers: Vec<Broker>,
    pub(super) fit: Fit,
    pub(super) supervised: bool,
    /// Each with how it was seen.
    pub(super) policy: Vec<(&'static str, Value, String)>,
    pub(super) waivers: BTreeMap<Clause, String>,
    /// What could not be learned, each as a sentence.
    pub(super) doubts: BTreeSet<String>,
}

type Line = Option<(String, Value, String)>;

fn line(key: &str, value: Option<impl Into<Value>>, comment: &str) -> Line {
    Some((key.to_owned(), value?.into(), comment.to_owned()))
}

fn names(list: &[String]) -> Option<Value> {
    match list {
        [] => None,
        [one] => Some(one.as_str().into()),
        all => Some(all.to_vec().into()),
    }
}

fn canned(status: u16, body: &str) -> Value {
    let body = (!body.is_empty()).then(|| ("body".to_owned(), Value::from(body)));
    Value::Table([("status".to_owned(), i64::from(status).into())].into_iter().chain(body).collect())
}

/// The text may hold names that the service chose, so nothing in it may end the comment.
fn comment(text: &str) -> String {
    let mut lines = vec![String::new()];
    for word in text.split(|letter: char| letter.is_control() || letter == ' ').filter(|word| !word.is_empty()) {
        match lines.last_mut().filter(|last| last.len() + word.len() < WIDTH) {
            Some(last) => *last += &format!(" {word}"),
            None => lines.push(format!(" {word}")),
        }
    }
    lines.iter().filter(|line| !line.is_empty()).map(|line| format!("#{line}\n")).collect()
}

fn table(header: &str, lines: impl IntoIterator<Item = Line>) -> String {
    let lines = lines.into_iter().flatten().map(|(key, value, why)| format!("{}{key} = {value}\n", comment(&why)));
    Some(lines.collect::<String>())
        .filter(|lines| !lines.is_empty())
        .map(|lines| format!("{header}{lines}\n"))
        .unwrap_or_default()
}

impl Draft<'_> {
    pub(super) fn text(&self) -> String {
        let (options, fit) = (self.options, &self.fit);
        let doubts: String = self.doubts.iter().map(|doubt| comment(&format!("- {doubt}"))).collect();
        let heading = if doubts.is_empty() { "" } else { "#\n# It could not learn:\n" };
        let reasons = self.waivers.iter().map(|(clause, why)| format!("{clause}: {why}")).collect::<Vec<_>>().join(" ");
        let waivers: Vec<_> = self.waivers.keys().map(|clause| clause.id()).collect();
        let is_bare = |name: &str| name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
        let key = |name: &str| if is_bare(name) { name.to_owned() } else { Value::from(name).to_string() };
        let answer =
            |key, own: &Option<(u16, String)>| line(key, own.as_ref().map(|(status, body)| canned(*status, body)), "");
        let stub = |(route, body): (&String, &str)| {
            Value::Table(
                [("route".to_owned(), route.as_str().into()), ("answer".to_owned(), canned(200, body))]
                    .into_iter()
                    .collect(),
            )
        };
        let told = options.stub.iter().map(|(route, body)| (route, body.as_str()));
        let stubs: Vec<_> = told.chain(fit.stubs.iter().map(|route| (route, "{}"))).map(stub).collect();
        let nats_login = [("ACKID_TOKEN", "token"), ("ACKID_CREDENTIALS", "credentials")]
            .into_iter()
            .find(|(name, _)| options.passes(name));
        let no_login = |broker| (self.brokers.contains(&broker) && !options.passes("ACKID_PASSWORD")).then_some("none");
        let text = [
            format!(
                "# Written by `ackid init --from`, from what the service did with a few messages.\n{heading}{doubts}\n"
            ),
            table(
                "",
                [
                    line("name", Some(self.name.as_str()), ""),
                    line("command", Some(options.command.clone()), ""),
                    line("brokers", Some(self.brokers.iter().map(Broker::to_string).collect::<Vec<_>>()), ""),
                    line("tls", options.passes("ACKID_TLS_CA").then_some("supported"), ""),
                    line(
                        "supervised",
                        self.supervised.then_some(true),
                        "It exited when its connections were reset, so it relies on being restarted.",
                    ),
                    line(
                        "precreated_durable",
                        fit.precreated_durable.then_some(true),
                        "It looks its durable up, and does not create it.",
                    ),
                    line("unsupported", Some(waivers).filter(|all| !all.is_empty()), &reasons),
                ],
            ),
            table("[env]\n", options.env.iter().map(|(name, value)| line(&key(name), Some(value.as_str()), ""))),
            table(
                "[names]\n",
                [
                    line("source", names(&fit.sources), ""),
                    line("subjects", names(&fit.subjects), ""),
                    line("retry", names(&fit.retry), "Where it forwarded a message that kept failing, in order."),
                    line("group", fit.group.as_deref(), ""),
                    line("dead_letter", fit.dead_letter.as_deref(), "Where that message ended."),
                ],
            ),
            table(
                "[login]\n",
                [
                    line(
                        "kafka",
                        fit.mechanism.or(no_login(Broker::Kafka)),
                        if fit.mechanism.is_none() { NO_LOGIN } else { "" },
                    ),
                    line(
                        "nats",
                        nats_login.map(|(_, method)| method).or(no_login(Broker::Nats)),
                        if nats_login.is_none() { NO_LOGIN } else { "" },
                    ),
                    line("certificate", options.passes("ACKID_TLS_CERT").then_some(true), ""),
                ],
            ),
            table("[message]\n", self.message.iter().map(|(key, value)| line(key, Some(value.clone()), ""))),
            table(
                "[dead_letter]\n",
                [line("format", fit.envelope.then_some("envelope"), "Its dead letter was not a plain copy.")],
            ),
            table(
                "[handler]\n",
                [
                    line("route", fit.route.as_deref(), "The request that it made for each message."),
                    line("batch", fit.batch.then_some(true), "One request carried several messages."),
                    answer("ok", &options.ok),
                    answer("retryable", &options.retryable),
                    answer("permanent", &options.permanent),
                    line(
                        "stubs",
                        Some(stubs).filter(|all| !all.is_empty()),
                        "Its other requests. Put in the answers that it needs.",
                    ),
                ],
            ),
            table("[policy]\n", self.policy.iter().map(|(key, value, why)| line(key, Some(value.clone()), why))),
        ];
        text.concat().trim_end().to_owned() + "\n"
    }
}
