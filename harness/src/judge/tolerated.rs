//! Puts into words what the judge let pass, and why.

use super::{
    cause::{BlowKind, Cause, Route},
    excuses::{extra_letters, repeats},
    facts::Facts,
};
use crate::model::{Answer, Excused, Signal, Time};

/// Each repeat that was excused.
pub(super) fn excused(facts: &Facts) -> Vec<Excused> {
    let mut found = Vec::new();
    for message in facts.messages.iter().filter(|message| !message.causes.is_empty() || message.stranding.is_some()) {
        let mut add = |at: Time, what: &str, cause: Cause| {
            let message = format!("{} {what}", facts.label(message));
            found.push(Excused { seconds: at.as_secs_f64(), message, cause: describe(facts, cause) });
        };
        for repeat in repeats(message) {
            let what = match repeat.after {
                Answer::Ok => "was called again after an ok call",
                _ => "was called again after a permanent failure",
            };
            repeat.excuse.into_iter().for_each(|excuse| add(repeat.at, what, excuse.cause));
        }
        let failures = message.attempts.iter().take_while(|attempt| attempt.may_be_retried()).count();
        let rounds = message.attempts.iter().take(failures + 1).step_by(facts.limit).skip(1);
        for (first, excuse) in rounds.zip(&message.excuses).filter(|(first, excuse)| excuse.at <= first.started) {
            add(first.started, "got more calls than its limit", excuse.cause);
        }
        let copies = message.letters.iter().skip(1).take(message.read_back.len().saturating_sub(1));
        for (letter, cause) in copies.zip(extra_letters(facts, message)) {
            add(letter.sent, "was dead-lettered again", cause);
        }
    }
    for message in &facts.messages {
        for &at in &message.replays {
            let Some(operation) = facts.operations().filter(|operation| operation.span.from < at).last() else {
                continue;
            };
            let cause = describe(facts, operation.blow().reaching(at, Route::Direct));
            found.push(Excused {
                seconds: at.as_secs_f64(),
                message: format!("{} was handled anew", facts.label(message)),
                cause,
            });
        }
    }
    found.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
    found
}

pub(super) fn notes(facts: &Facts) -> Vec<String> {
    let stranded = facts.messages.iter().filter_map(|message| {
        message.stranding.map(|cause| format!("{} was stranded by {}", facts.label(message), describe(facts, cause)))
    });
    let exits = facts.processes.values().filter(|process| process.quit().is_some()).count();
    let relied =
        (facts.setup.supervised && exits > 0).then(|| format!("the subject relied on its supervisor; exits: {exits}"));
    let is_restart = |(at, signal): &(Time, _)| {
        *signal == Signal::Terminate && facts.operations().any(|operation| operation.span.contains(*at))
    };
    let was_restarted = facts.processes.values().flat_map(|process| &process.signals).any(is_restart);
    let restarted =
        was_restarted.then(|| "the subject was restarted before it had found the new topic by itself".to_owned());
    stranded.chain(relied).chain(restarted).collect()
}

/// As in `a rebalance after SIGKILL to instance b at 1.204 s`.
fn describe(facts: &Facts, Cause { blow, route, .. }: Cause) -> String {
    let instance = blow.process.map_or("every instance".to_owned(), |id| format!("instance {}", facts.instance(id)));
    let what = match blow.kind {
        BlowKind::Fault(fault) => format!("the fault \"{fault}\" on {instance}"),
        BlowKind::Signal(signal) => format!("{signal} to {instance}"),
        BlowKind::Exit => format!("the exit of {instance} after a fault or a failed call"),
        BlowKind::Start => format!("the start of {instance}"),
        BlowKind::Growth => "new partitions".to_owned(),
        BlowKind::Disconnect => format!("the loss of the broker's side of a connection of {instance}"),
        BlowKind::Denial => format!("a denial of access to {instance}"),
        BlowKind::Refusal => format!("the broker's refusal of a request of {instance}"),
        BlowKind::DatabaseError => format!("an error that PostgreSQL gave {instance}"),
        BlowKind::Twin => "the producer's second copy, delivered".to_owned(),
        BlowKind::HeldCall => format!("a slow call of {instance}"),
        BlowKind::Stall => "a stall of the machine".to_owned(),
        BlowKind::UsedUp => "a message's last failed attempt".to_owned(),
    };
    let how = match route {
        Route::Direct | Route::Slowed => "",
        Route::FailedEnding => "a commit or a write that failed through ",
        Route::KeptBack => "a delivery kept back by ",
        Route::Rebalance => "a rebalance after ",
        Route::StaleOwner => "a delivery to the partition's former owner after ",
        Route::Rewind => "a return to an earlier offset after ",
        Route::Expiry => "an AckWait that ran out during ",
        Route::LostDelivery => "a delivery lost to ",
    };
    format!("{how}{what} at {:.3} s", blow.at.as_secs_f64())
}
