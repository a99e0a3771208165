//! Draws the troubles that hit one kind of request.

use proptest::{prelude::*, sample::select};

use super::{
    choice::{one_of, weighted, when},
    parts::{Trouble, fired},
    setting::Setting,
    work,
};
use crate::explore::schedule::{Table, table};

pub(super) const WRITE_ERRORS: &[&str] = &["UNKNOWN_SERVER_ERROR", "NOT_LEADER_OR_FOLLOWER", "NOT_ENOUGH_REPLICAS"];

/// `errors` are those that a real Kafka gives for this request.
pub(super) fn tamper(
    setting: &Setting,
    request: &'static str,
    errors: &'static [&'static str],
) -> BoxedStrategy<Table> {
    let refusals = match setting.is_kafka() && !errors.is_empty() {
        true => select(errors).prop_map(|error| table!(action = "refuse", error = error)).boxed(),
        false => Just(table!(action = "refuse")).boxed(),
    };
    let others =
        select(&["hold", "hold-reply", "drop", "drop-reply", "reset"]).prop_map(|action| table!(action = action));
    let times = weighted([(3, table!(times = 1)), (1, table!(times = 3)), (2, table!())]);
    let parts = (one_of([(1, refusals), (1, others.boxed())]), times);
    parts.prop_map(move |(action, times)| table!(tamper = request).and(action).and(times)).boxed()
}

/// The fault is armed before the round's work or in the middle of it, and `bait` makes sure that it has a request to hit.
pub(super) fn baited(fault: BoxedStrategy<Table>, bait: BoxedStrategy<Table>) -> BoxedStrategy<Trouble> {
    let lasts = prop::option::weighted(0.4, Just(table!(watch = "1s")));
    let troubles = (fault, bait, prop::bool::weighted(0.3), lasts).prop_map(|(fault, bait, early, lasts)| {
        let (arm, strike) = if early { (vec![fault], vec![bait]) } else { (Vec::new(), vec![fault, bait]) };
        Trouble { arm, strike, linger: [fired()].into_iter().chain(lasts).collect(), ..Trouble::default() }
    });
    troubles.boxed()
}

pub(super) fn settlement(setting: &Setting, round: u32) -> BoxedStrategy<Trouble> {
    let errors = &["UNKNOWN_SERVER_ERROR", "UNKNOWN_SERVER_ERROR", "NOT_COORDINATOR", "ILLEGAL_GENERATION"];
    baited(tamper(setting, "settlement", errors), Just(table!(publish = format!("unlucky {round}"))).boxed())
}

pub(super) fn dead_letter(setting: &Setting, round: u32) -> BoxedStrategy<Trouble> {
    let denied = Just(table!(inject = "deny-dead-letter")).boxed();
    let faults = one_of([(3, tamper(setting, "dead-letter", WRITE_ERRORS)), (when(setting.login, 1), denied)]);
    baited(faults, work::rejected(setting, format!("rejected {round}")))
}

pub(super) fn forward(setting: &Setting, round: u32) -> BoxedStrategy<Trouble> {
    let bait = table!(publish = format!("retried {round}"), calls = vec!["retryable", "ok"]);
    baited(tamper(setting, "forward", WRITE_ERRORS), Just(bait).boxed())
}

pub(super) fn other_request(setting: &Setting) -> BoxedStrategy<Trouble> {
    let faults = one_of([
        (2, tamper(setting, "fetch", &["NOT_LEADER_OR_FOLLOWER"])),
        (when(setting.is_kafka(), 2), tamper(setting, "heartbeat", &["NOT_COORDINATOR"])),
    ]);
    let trouble =
        |fault| Trouble { strike: vec![fault], linger: vec![fired()], blocks_the_way: true, ..Trouble::default() };
    faults.prop_map(trouble).boxed()
}
