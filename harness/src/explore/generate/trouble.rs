//! Draws troubles: faults and signals, each with the steps that give it something to hit and that mend it.

use proptest::{prelude::*, sample::select};

use super::{
    choice::{one_of, weighted, when},
    setting::Setting,
    work,
};
use crate::explore::schedule::{Table, table};

/// The instance that comes and goes.
const VISITOR: &str = "c";
const WRITE_ERRORS: &[&str] = &["UNKNOWN_SERVER_ERROR", "NOT_LEADER_OR_FOLLOWER", "NOT_ENOUGH_REPLICAS"];

/// A round runs each part of all its troubles before the next part of any, which is how they overlap.
#[derive(Clone, Debug, Default)]
pub(super) struct Trouble {
    /// Before the round's work.
    pub(super) arm: Vec<Table>,
    pub(super) strike: Vec<Table>,
    /// While all troubles are in force.
    pub(super) linger: Vec<Table>,
    /// After healing.
    pub(super) mend: Vec<Table>,
    pub(super) blocks_the_way: bool,
}

pub(super) fn any(setting: &Setting, round: u32) -> BoxedStrategy<Trouble> {
    let mut kinds = vec![
        (3, cut(setting)),
        (5, outage(setting)),
        (4, settlement(setting, round)),
        (when(setting.has_destination(), 6), dead_letter(setting, round)),
        (2, other_request(setting)),
        (5, restart(setting)),
        (1, expiry(setting, round)),
        (if setting.is_kafka() { 6 } else { 2 }, visit()),
        (3, freeze(setting, round)),
        // On Kafka a schedule that stops a node has the cluster to itself.
        (when(setting.nodes.is_cluster(), if setting.is_kafka() { 6 } else { 20 }), node(setting)),
    ];
    kinds.extend((setting.login || setting.tls || setting.certificate).then(|| (6, login(setting))));
    kinds.extend(setting.forwards.then(|| (6, forward(setting, round))));
    one_of(kinds)
}

fn watch() -> BoxedStrategy<Table> {
    weighted([(3, "300ms"), (4, "2s"), (3, "7s")]).prop_map(|time| table!(watch = time)).boxed()
}

fn fired() -> Table {
    table!(await = "fault", within = "3s")
}

fn victim(setting: &Setting) -> BoxedStrategy<&'static str> {
    weighted([(1, "a"), (when(setting.instances > 1, 1), "b")])
}

fn aim(setting: &Setting) -> BoxedStrategy<Table> {
    weighted([(2, table!()), (when(setting.instances > 1, 1), table!(instance = "a"))])
}

fn cut(setting: &Setting) -> BoxedStrategy<Trouble> {
    let kinds = weighted([(2, "reset"), (1, "close"), (2, "half-open")]);
    let strike = (kinds, aim(setting)).prop_map(|(kind, aim)| vec![table!(inject = kind).and(aim)]);
    strike.prop_map(|strike| Trouble { strike, ..Trouble::default() }).boxed()
}

fn outage(setting: &Setting) -> BoxedStrategy<Trouble> {
    let at_the_tap = (select(&["refuse", "reset-on-connect", "hold"]), aim(setting));
    let further_on = weighted([
        (12, table!(inject = "silence")),
        (6, table!(inject = "reset-peer")),
        (6, table!(inject = "latency", delay = "150ms")),
        (3, table!(inject = "bandwidth", kilobytes_per_second = 200)),
        (when(setting.login, 12), table!(inject = "deny")),
        // A Kafka of its own takes as much of the machine as a hundred schedules do.
        (if setting.is_kafka() { 1 } else { 16 }, table!(inject = "kill-broker")),
    ]);
    let faults =
        one_of([(1, at_the_tap.prop_map(|(kind, aim)| table!(inject = kind).and(aim)).boxed()), (1, further_on)]);
    let troubles = (faults, watch()).prop_map(|(fault, watch)| Trouble {
        strike: vec![fault],
        linger: vec![watch],
        blocks_the_way: true,
        ..Trouble::default()
    });
    troubles.boxed()
}

fn node(setting: &Setting) -> BoxedStrategy<Trouble> {
    let actions = weighted([(3, "kill-node"), (1, "stop-node"), (2, "cut-off-node")]);
    let roles = weighted([
        (3, "leader"),
        (4, if setting.is_kafka() { "coordinator" } else { "consumer-leader" }),
        (when(setting.has_destination(), 2), "dead-letter-leader"),
        (when(!setting.is_kafka(), 2), "connected"),
    ]);
    let troubles = (actions, roles, watch()).prop_map(|(action, role, watch)| Trouble {
        strike: vec![table!(inject = action, node = role)],
        linger: vec![watch],
        blocks_the_way: true,
        ..Trouble::default()
    });
    troubles.boxed()
}

/// `errors` are those that a real Kafka gives for this request.
fn tamper(setting: &Setting, request: &'static str, errors: &'static [&'static str]) -> BoxedStrategy<Table> {
    let refusals = match setting.is_kafka() {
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
fn baited(fault: BoxedStrategy<Table>, bait: BoxedStrategy<Table>) -> BoxedStrategy<Trouble> {
    let lasts = prop::option::weighted(0.4, Just(table!(watch = "1s")));
    let troubles = (fault, bait, prop::bool::weighted(0.3), lasts).prop_map(|(fault, bait, early, lasts)| {
        let (arm, strike) = if early { (vec![fault], vec![bait]) } else { (Vec::new(), vec![fault, bait]) };
        Trouble { arm, strike, linger: [fired()].into_iter().chain(lasts).collect(), ..Trouble::default() }
    });
    troubles.boxed()
}

fn settlement(setting: &Setting, round: u32) -> BoxedStrategy<Trouble> {
    let errors = &["UNKNOWN_SERVER_ERROR", "UNKNOWN_SERVER_ERROR", "NOT_COORDINATOR", "ILLEGAL_GENERATION"];
    baited(tamper(setting, "settlement", errors), Just(table!(publish = format!("unlucky {round}"))).boxed())
}

fn dead_letter(setting: &Setting, round: u32) -> BoxedStrategy<Trouble> {
    let denied = Just(table!(inject = "deny-dead-letter")).boxed();
    let faults = one_of([(3, tamper(setting, "dead-letter", WRITE_ERRORS)), (when(setting.login, 1), denied)]);
    baited(faults, work::rejected(setting, format!("rejected {round}")))
}

fn forward(setting: &Setting, round: u32) -> BoxedStrategy<Trouble> {
    let bait = table!(publish = format!("retried {round}"), calls = vec!["retryable", "ok"]);
    baited(tamper(setting, "forward", WRITE_ERRORS), Just(bait).boxed())
}

fn other_request(setting: &Setting) -> BoxedStrategy<Trouble> {
    let faults = one_of([
        (2, tamper(setting, "fetch", &["NOT_LEADER_OR_FOLLOWER"])),
        (when(setting.is_kafka(), 2), tamper(setting, "heartbeat", &["NOT_COORDINATOR"])),
    ]);
    let trouble =
        |fault| Trouble { strike: vec![fault], linger: vec![fired()], blocks_the_way: true, ..Trouble::default() };
    faults.prop_map(trouble).boxed()
}

fn restart(setting: &Setting) -> BoxedStrategy<Trouble> {
    // Some consumers commit on a timer, and so only when a call lasts.
    let delay = prop::option::weighted(0.2, Just(table!(watch = "6s")));
    let troubles =
        (victim(setting), delay, prop::bool::ANY, prop::bool::ANY).prop_map(|(victim, delay, gently, returns)| {
            let signal = if gently { table!(terminate = victim) } else { table!(kill = victim) };
            let start = (returns || victim == "a").then(|| table!(start = victim));
            let mend = [table!(await = "exit", of = victim)].into_iter().chain(start).collect();
            Trouble { strike: delay.into_iter().chain([signal]).collect(), mend, ..Trouble::default() }
        });
    troubles.boxed()
}

/// Retention passes the subject by while it is down.
fn expiry(setting: &Setting, round: u32) -> BoxedStrategy<Trouble> {
    let troubles = work::any(setting, format!("left {round}")).prop_map(move |left| {
        let expired = table!(publish = format!("expired {round}"), count = 2);
        let strike = vec![table!(kill = "a"), expired, table!(truncate = "all"), left];
        Trouble { strike, mend: vec![table!(start = "a")], ..Trouble::default() }
    });
    troubles.boxed()
}

fn leave() -> Vec<Table> {
    vec![table!(terminate = VISITOR), table!(await = "exit", of = VISITOR)]
}

fn visit() -> BoxedStrategy<Trouble> {
    let troubles = (prop::bool::ANY, prop::bool::ANY).prop_map(|(lasts, leaves)| Trouble {
        strike: vec![table!(start = VISITOR), table!(await = "balanced", within = "4s")],
        linger: lasts.then(|| table!(watch = "2s")).into_iter().collect(),
        mend: if leaves { leave() } else { Vec::new() },
        ..Trouble::default()
    });
    troubles.boxed()
}

/// An instance is frozen until its lease is over, and another may take its work.
fn freeze(setting: &Setting, round: u32) -> BoxedStrategy<Trouble> {
    let lease = if setting.is_kafka() { "session-timeout" } else { "ack-wait" };
    let taken = work::succeeding(setting, format!("taken over {round}"));
    let troubles = prop::option::weighted(0.7, taken).prop_map(move |taken| {
        let (pause, resume, lease) = (table!(pause = "a"), table!(resume = "a"), table!(watch = lease));
        let Some(taken) = taken else {
            return Trouble { strike: vec![pause], linger: vec![lease, resume], ..Trouble::default() };
        };
        Trouble {
            strike: vec![pause, table!(start = VISITOR), taken],
            linger: vec![lease, table!(await = "settled", within = "3s"), resume],
            mend: [table!(watch = "1s")].into_iter().chain(leave()).collect(),
            ..Trouble::default()
        }
    });
    troubles.boxed()
}

/// A login or a handshake is cut short, which the subject must outlive, or rejected, upon which it must stop and is replaced.
fn login(setting: &Setting) -> BoxedStrategy<Trouble> {
    let reset = || table!(inject = "reset");
    let cut_short = |request| Trouble {
        strike: vec![table!(tamper = request, action = "reset", times = 2), reset()],
        linger: vec![fired()],
        blocks_the_way: true,
        ..Trouble::default()
    };
    let rejected = |fault| Trouble {
        strike: vec![table!(inject = fault), reset()],
        linger: vec![table!(await = "halt", within = "13s")],
        mend: ["a", "b", VISITOR].map(|name| table!(kill = name)).into_iter().chain([table!(start = "a")]).collect(),
        blocks_the_way: true,
        ..Trouble::default()
    };
    weighted([
        (when(setting.login, 2), cut_short("login")),
        (when(setting.login && setting.is_kafka(), 1), cut_short("credentials")),
        (when(setting.tls, 2), cut_short("handshake")),
        (when(setting.login, 2), rejected("revoke-password")),
        (when(setting.tls, 2), rejected("untrusted-certificate")),
        (when(setting.certificate, 2), rejected("withdraw-certificate")),
    ])
}
