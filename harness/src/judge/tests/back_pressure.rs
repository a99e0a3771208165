//! The `back-pressure.bounded` clause.

use super::*;

/// Two calls are held, at a concurrency of two, and `c` waits in the buffer.
fn full(on: Broker) -> History {
    run(on, "concurrency = 2").publish("a b c").deliver("a").deliver("b").deliver("c").hold("a").hold("b")
}

/// Eight messages of 32 MiB, with the call for the first one held.
fn backlog(on: Broker) -> History {
    let large = |history: &History, index: usize| {
        history.publish_as(&index.to_string(), 0, |message| message.content.body.size = 32 << 20)
    };
    run(on, "").times(8, large).deliver("0").hold("0")
}

fn fetch_more(history: &History, messages: usize) -> History {
    history.times(messages, |history, index| history.deliver(&(index + 1).to_string()))
}

pairs! {
    calls_stay_within_the_concurrency: Bounded on BOTH, "made 3 calls in flight, with a concurrency of 2", |on| {
        [full(on).call("c", OK).answer("a", OK), full(on).answer("a", OK).call("c", OK)].map(|rest| rest.answer("b", OK))
    };
    the_limit_is_per_instance: Bounded on NATS, "made 3 calls in flight", |on| {
        ["a", "b"].map(|caller| full(on).start("b").by(caller).call("c", OK).answer("a", OK).answer("b", OK))
    };
    an_abandoned_call_is_not_in_flight: Bounded on BOTH, "made 3 calls in flight", |on| {
        [OK, Abandoned].map(|answer| full(on).call("c", OK).answer("a", answer).answer("b", OK))
    };
    under_half_of_a_backlog_is_fetched: Bounded on BOTH, "fetched 128 MiB of a 256 MiB backlog", |on| {
        [3, 2].map(|more| fetch_more(&backlog(on), more).answer("0", OK))
    };
    fetching_may_go_on_after_the_release: Bounded on BOTH, "fetched 128 MiB of a 256 MiB backlog", |on| {
        [fetch_more(&backlog(on), 7).answer("0", OK), fetch_more(&backlog(on).answer("0", OK), 7)]
    };
}
