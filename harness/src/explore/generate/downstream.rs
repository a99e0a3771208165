//! Draws the troubles of a subject's database, store or output.

use proptest::prelude::*;

use super::{
    choice::{one_of, weighted, when},
    parts::{Trouble, watch},
    request::{WRITE_ERRORS, baited, tamper},
    setting::Setting,
};
use crate::{explore::schedule::table, model::Downstream};

/// The kinds of request that the subject makes of its downstreams.
pub(super) fn requests(setting: &Setting) -> Vec<(&'static str, &'static [&'static str])> {
    let claims = &setting.claims;
    let has_transactions =
        setting.is_kafka() && claims.0.iter().any(|own| own.downstream == Downstream::Output && own.once);
    let all: [(bool, (_, &[&str])); 3] = [
        (claims.has(Downstream::Postgres), ("commit", &[])),
        (claims.has(Downstream::Output), ("output", WRITE_ERRORS)),
        (has_transactions, ("transaction-end", &["COORDINATOR_NOT_AVAILABLE"])),
    ];
    all.into_iter().filter_map(|(is_made, request)| is_made.then_some(request)).collect()
}

/// For a subject that has such a downstream.
pub(super) fn any(setting: &Setting, round: u32) -> BoxedStrategy<Trouble> {
    let bait = || Just(table!(publish = format!("written {round}"))).boxed();
    let on_requests =
        requests(setting).into_iter().map(|(request, errors)| (2, baited(tamper(setting, request, errors), bait())));
    let outages = weighted([
        (2, "reset-downstream"),
        (2, "refuse-downstream"),
        (2, "hold-downstream"),
        (when(setting.claims.has(Downstream::Postgres), 1), "kill-database"),
    ]);
    let outage = (outages, bait(), watch()).prop_map(|(fault, bait, watch)| Trouble {
        strike: vec![table!(inject = fault), bait],
        linger: vec![watch],
        ..Trouble::default()
    });
    one_of(on_requests.chain([(when(setting.claims.main().is_tapped(), 1), outage.boxed())]))
}
