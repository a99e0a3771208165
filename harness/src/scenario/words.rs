//! A step in plain words, for `ackid explain` and for a finding.

use std::fmt;

use humantime::format_duration;

use super::{
    message::{Body, Publish},
    step::{Await, Awaited, Healing, Start, Step, Window},
};
use crate::model::{Action, Count, Fault, Request, RequestFault, Signal};

impl fmt::Display for Step {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&match self {
            Self::Publish(publish) => published(publish),
            Self::Await(awaited) => awaited_for(awaited),
            Self::Release(release) => format!("answer the held calls of {:?} with {}", release.name, release.answer),
            Self::Watch(window) => format!("watch for {window}"),
            Self::Start(start) => started(start),
            Self::Signal { instance, signal } => match signal {
                Signal::Kill => format!("kill instance {instance}"),
                Signal::Terminate => format!("send SIGTERM to instance {instance}"),
                Signal::Pause => format!("freeze instance {instance}"),
                Signal::Resume => format!("let instance {instance} run again"),
            },
            Self::Inject { fault, instance } => {
                let aim = instance.as_ref().map(|name| format!(", for instance {name} only")).unwrap_or_default();
                match fault {
                    Fault::Request(fault) => tampered(fault) + &aim,
                    _ => format!("inject the fault \"{fault}\"{aim}"),
                }
            }
            Self::Heal(Healing::All) => "end every fault".to_owned(),
            Self::Heal(Healing::Requests) => "end the faults on requests".to_owned(),
            Self::Grow(partitions) => format!("grow the source to {partitions} partitions"),
            Self::Truncate => "delete all that the source holds".to_owned(),
            Self::Compact => "compact the source".to_owned(),
            Self::Repeat(turns) => format!("play the steps that follow {turns} times"),
        })
    }
}

impl fmt::Display for Window {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fixed(length) => format_duration(*length).fmt(formatter),
            Self::AckWait => formatter.write_str("one AckWait"),
            Self::SessionTimeout => formatter.write_str("one session timeout"),
            Self::IoTimeout => formatter.write_str("one I/O timeout"),
        }
    }
}

impl fmt::Display for Count {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Exactly(count) => count.fmt(formatter),
            Self::AttemptsPlus(0) => formatter.write_str("attempts"),
            Self::AttemptsPlus(more) => write!(formatter, "attempts{more:+}"),
        }
    }
}

fn published(publish: &Publish) -> String {
    let details = [
        (publish.size > 0).then(|| format!("{} bytes each", publish.size)),
        (publish.body != Body::Json).then(|| format!("body: {}", publish.body)),
        publish.odd.is_some().then(|| "in unusual forms".to_owned()),
        publish.twice.then(|| "each sent twice".to_owned()),
        publish.key.as_ref().map(|key| format!("key {key:?}")),
        publish.source.map(|source| format!("source {source}")),
        publish.partition.map(|partition| format!("partition {partition}")),
        publish.spread.then(|| "over all partitions".to_owned()),
        publish.owner.as_ref().map(|owner| format!("to a partition of instance {owner}")),
        publish.transaction.is_some().then(|| "in a transaction".to_owned()),
        publish.calls.in_words().map(|answers| format!("answers: {answers}")),
    ];
    let details = details.into_iter().flatten().collect::<Vec<_>>().join("; ");
    let count =
        if publish.messages() == 1 { String::new() } else { format!("{} messages called ", publish.messages()) };
    format!("publish {count}{:?}{}", publish.name, if details.is_empty() { details } else { format!(" ({details})") })
}

fn awaited_for(step: &Await) -> String {
    let whom = step.of.as_ref().map_or("every message".to_owned(), |name| format!("{name:?}"));
    let of = step.of.as_ref().map(|name| format!(" of {name:?}")).unwrap_or_default();
    let number = step.count.unwrap_or(Count::Exactly(1));
    let what = match step.what {
        Awaited::Call => format!("for call {number}{of}"),
        Awaited::Answer => format!("for the answer to call {number}{of}"),
        Awaited::UsedUp => format!("until {whom} has used up its attempts"),
        Awaited::Forwarded => format!("until {whom} is in a retry topic"),
        Awaited::Resolved => format!("until {whom} is resolved"),
        Awaited::Settled => format!("until {whom} is settled"),
        Awaited::Fault => "until the fault has hit".to_owned(),
        Awaited::Balanced => "until the instances share the partitions evenly".to_owned(),
        Awaited::AtWork => "until every instance asks for work".to_owned(),
        Awaited::FetchIdle => "until the subject stops fetching".to_owned(),
        Awaited::Exit => format!("until instance {} has exited", step.of.as_deref().unwrap_or_default()),
        Awaited::Halt => "until a login is rejected and the instance has had its time to stop".to_owned(),
        Awaited::Output => format!("until the subject prints {:?}", step.text.as_deref().unwrap_or_default()),
    };
    format!("wait {what}{}", step.within.map(|window| format!(", for {window} at most")).unwrap_or_default())
}

fn started(start: &Start) -> String {
    let details = [
        start.wrong_password.then(|| ", with a wrong password".to_owned()),
        start.dead_address.then(|| ", with a dead address first".to_owned()),
        start.group.as_ref().map(|suffix| format!(", in the group {suffix:?}")),
        start.attempts.map(|attempts| format!(", with {attempts} attempts")),
    ];
    format!("start instance {}{}", start.instance, details.into_iter().flatten().collect::<String>())
}

fn tampered(&RequestFault { request, action, times }: &RequestFault) -> String {
    let request = match request {
        Request::Settlement => "commit or ack".to_owned(),
        Request::Commit => "database commit".to_owned(),
        Request::Output => "write to the output".to_owned(),
        _ => request.to_string().replace('-', " "),
    };
    let which = match times {
        None => format!("every {request}"),
        Some(1) => format!("the next {request}"),
        Some(times) => format!("the next {request}, {times} times"),
    };
    match action {
        Action::Hold => format!("hold back {which}"),
        Action::HoldReply => format!("hold back the reply to {which}"),
        Action::Drop => format!("drop {which}"),
        Action::DropReply => format!("drop the reply to {which}"),
        Action::Reset => format!("reset the connection at {which}"),
        Action::Refuse { .. } => format!("refuse {which}"),
        Action::Throttle { .. } => format!("throttle {which}"),
    }
}
