//! Learns a service's timers from the wire, and its attempts and back-off from messages that kept failing.

use toml::Value;

use super::draft::Draft;
use crate::{
    judge::{Facts, Message},
    model::{Clause, HOUR_MS},
    runner::survey::FAILING,
};

/// Waits after the same failure that differ by more than this, and by more than a tenth, are drawn at random.
const NOISE_MS: u64 = 60;

pub(super) fn learn(draft: &mut Draft, facts: &Facts) {
    let shown = facts.timers.as_policy();
    let mut state =
        |key, value: Option<u64>| note(draft, key, value.map(|value| value as i64), "As it told the broker.");
    state("session_timeout_ms", shown.session_timeout_ms.filter(|&ms| ms >= 1000));
    state("max_poll_interval_ms", shown.max_poll_interval_ms.filter(|&ms| ms >= 1000));
    if draft.fit.precreated_durable && !facts.rules.retries_in_process() {
        draft.doubts.insert(
            "the AckWait and MaxDeliver of your real durable. Write them as ack_wait_ms and attempts under [policy]."
                .to_owned(),
        );
    } else {
        note(
            draft,
            "ack_wait_ms",
            shown.ack_wait_ms.filter(|&ms| ms >= 100).map(|ms| ms as i64),
            "As its durable has it.",
        );
    }
    let failing: Vec<_> =
        facts.messages.iter().filter(|one| one.publication.name == FAILING && !one.attempts.is_empty()).collect();
    let Some(calls) = failing.iter().map(|message| message.attempts.len()).max() else { return };
    // A batch takes further calls to split.
    let alone = failing.iter().map(|message| message.attempts.iter().filter(|one| one.batch.is_none()).count()).max();
    let limit = facts.timers.durable.and_then(|durable| durable.max_deliver);
    let is_lettered = failing.iter().any(|message| !message.letters.is_empty());
    let is_dropped = !is_lettered && failing.iter().any(|message| message.settled.is_some());
    if is_lettered || is_dropped || limit.is_some() {
        let attempts = limit.or(alone.filter(|&alone| alone > 0)).unwrap_or(calls);
        note(draft, "attempts", Some(attempts as i64), "How often it tried a message that kept failing.");
    } else {
        draft.doubts.insert(format!(
            "its attempts: it had not given a failing message up after {calls} calls. Write them under [policy]."
        ));
    }
    if facts.rules.settles_prefix() {
        let why = if is_dropped { "It committed that message, and wrote it nowhere." } else { "" };
        note(draft, "mode", Some(if is_dropped { "loose" } else { "strict" }), why);
    }
    if draft.fit.dead_letter.is_none() && !is_lettered {
        note(draft, "dead_letter", Some(false), "It wrote no dead letter.");
    }
    // Without a nak, the wait is the durable's.
    if facts.rules.retries_in_process() || failing.iter().any(|message| !message.naks.is_empty()) {
        back_off(draft, &failing);
    }
}

/// The first broker's word stands, and a setting that the service takes from Ackid is left free.
fn note(draft: &mut Draft, key: &'static str, value: Option<impl Into<Value>>, why: &str) {
    let is_free = draft.options.passes(&format!("ACKID_{}", key.to_uppercase())) && key != "dead_letter";
    if let Some(value) = value.filter(|_| !is_free && draft.policy.iter().all(|(known, ..)| *known != key)) {
        draft.policy.push((key, value.into(), why.to_owned()));
    }
}

fn back_off(draft: &mut Draft, failing: &[&Message]) {
    let mut gaps: Vec<Vec<u64>> = Vec::new();
    for message in failing {
        let alone: Vec<_> = message.attempts.iter().filter(|attempt| attempt.batch.is_none()).collect();
        for (index, pair) in alone.windows(2).enumerate() {
            gaps.resize(gaps.len().max(index + 1), Vec::new());
            gaps[index].push(pair[1].started.saturating_sub(pair[0].ended).as_millis() as u64);
        }
    }
    let ranges: Vec<_> = gaps.iter().filter_map(|all| Some((*all.iter().min()?, *all.iter().max()?))).collect();
    let Some((first, factor, ceiling)) = fit(&ranges.iter().map(|(least, _)| *least).collect::<Vec<_>>()) else {
        return;
    };
    let seen = ranges.iter().take(6).map(|(least, most)| format!("{least} to {most}")).collect::<Vec<_>>().join(", ");
    if ranges.iter().any(|(least, most)| most - least > NOISE_MS.max(least / 10)) {
        draft.doubts.insert(format!("its back-off, since its waits vary: {seen} ms. Write backoff_ms, backoff_factor and jitter under [policy], and take out the two waivers."));
        return draft
            .waivers
            .extend([Clause::Backoff, Clause::Jitter].map(|clause| (clause, "its back-off is not known.".to_owned())));
    }
    note(draft, "backoff_ms", Some(first as i64), &format!("Its waits in ms, failure by failure: {seen}."));
    note(draft, "backoff_factor", Some(factor), "");
    // Left out, a scenario would set one.
    let highest = if factor > 1.0 { HOUR_MS } else { first };
    note(
        draft,
        "backoff_max_ms",
        Some(ceiling.unwrap_or(highest) as i64),
        if ceiling.is_none() && factor > 1.0 { "No ceiling showed." } else { "" },
    );
    note(draft, "jitter", Some(0), "");
}

/// The first wait, its growth and its ceiling. A measured wait is a little longer than the one that was meant.
fn fit(waits: &[u64]) -> Option<(u64, f64, Option<u64>)> {
    let meant = |wait: &u64| {
        let step = match wait {
            ..100 => 25,
            100..1000 => 50,
            _ => 250,
        };
        (wait + 2) / step * step
    };
    let waits: Vec<_> = waits.iter().map(meant).collect();
    let (&first, &last) = (waits.first()?, waits.last()?);
    let Some(&second) = waits.get(1).filter(|&&second| first > 0 && second > first) else {
        return Some((first.min(last), 1.0, None));
    };
    let factor = (second * 10 / first) as f64 / 10.0;
    let unbounded = first as f64 * factor.powi(waits.len() as i32 - 1);
    Some((first, factor, (unbounded > last as f64 * 1.2).then_some(last)))
}

#[cfg(test)]
mod tests {
    use super::fit;

    #[test]
    fn measured_waits_give_the_settings_that_were_meant() {
        assert_eq!(fit(&[]), None);
        assert_eq!(fit(&[1, 3]), Some((0, 1.0, None)));
        assert_eq!(fit(&[203, 199]), Some((200, 1.0, None)));
        assert_eq!(fit(&[104, 207, 411]), Some((100, 2.0, None)));
        assert_eq!(fit(&[1030, 3011, 5008, 5020]), Some((1000, 3.0, Some(5000))));
    }
}
