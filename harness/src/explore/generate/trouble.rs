//! Draws troubles: faults and signals, each with the steps that give it something to hit and that mend it.

use proptest::{prelude::*, sample::select};

use super::{
    choice::{one_of, weighted, when},
    downstream,
    episode::leave,
    parts::{Trouble, fired, watch},
    request::{dead_letter, forward, other_request, settlement},
    setting::Setting,
    work,
};
use crate::explore::schedule::{Table, table};

/// The instance that comes and goes.
const VISITOR: &str = "visitor";

pub(super) fn any(setting: &Setting, round: u32) -> BoxedStrategy<Trouble> {
    let mut kinds = vec![
        (3, cut(setting)),
        (5, outage(setting)),
        (4, settlement(setting, round)),
        (when(setting.has_destination(), 6), dead_letter(setting, round)),
        (2, other_request(setting)),
        (when(!setting.is_soak, 5), restart(setting)),
        (when(!setting.is_soak, 1), expiry(setting, round)),
        (1, Just(Trouble { strike: vec![table!(truncate = "all")], ..Trouble::default() }).boxed()),
        (if setting.is_kafka() { 6 } else { 2 }, visit(setting.is_soak)),
        (3, freeze(setting, round)),
        // On Kafka a schedule that stops a node has the cluster to itself.
        (when(setting.nodes.is_cluster(), if setting.is_kafka() { 6 } else { 20 }), node(setting)),
    ];
    kinds.extend(
        ((setting.login || setting.tls || setting.certificate) && !setting.is_soak).then(|| (6, login(setting))),
    );
    kinds.extend(setting.forwards.then(|| (6, forward(setting, round))));
    kinds.extend((!setting.claims.is_empty()).then(|| (16, downstream::any(setting, round))));
    one_of(kinds)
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
        (3, table!(inject = "upload-bandwidth", kilobytes_per_second = 200)),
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

fn visit(must_leave: bool) -> BoxedStrategy<Trouble> {
    let troubles = (prop::bool::ANY, prop::bool::ANY).prop_map(move |(lasts, leaves)| Trouble {
        strike: vec![table!(start = VISITOR), table!(await = "balanced", within = "4s")],
        linger: lasts.then(|| table!(watch = "2s")).into_iter().collect(),
        mend: if leaves || must_leave { leave(VISITOR) } else { Vec::new() },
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
            mend: [table!(watch = "1s")].into_iter().chain(leave(VISITOR)).collect(),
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
        mend: ["a", "b", "c", VISITOR]
            .map(|name| table!(kill = name))
            .into_iter()
            .chain([table!(start = "a")])
            .collect(),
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
