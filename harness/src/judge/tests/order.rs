//! The `order.*` clauses, and `group.exclusive`.

use super::*;
use crate::model::Signal;

const ORDERED: &str = "ordered = true, concurrency = 2";

fn one_key(on: Broker, policy: &str) -> History {
    run(on, policy).publish_keyed("created", "8842").publish_keyed("paid", "8842")
}

/// Instance `a` owns partition 0, and `b` partition 1.
fn shared(on: Broker) -> History {
    run(on, "").rejoin().launch("b").assign(&[1]).by("a").assign(&[0])
}

pairs! {
    a_key_waits_for_its_call_in_flight: PerKey on BOTH, "was called before \"created\"", |on| {
        let held = one_key(on, ORDERED).deliver("created").hold("created");
        [held.take("paid", OK).answer("created", OK), held.answer("created", OK).take("paid", OK)]
    };
    a_key_waits_for_its_retry: PerKey on BOTH, "was called before \"created\"", |on| {
        let failed = one_key(on, ORDERED).fail("created", 1);
        [failed.take("paid", OK).retry("created", OK), failed.retry("created", OK).take("paid", OK)]
    };
    other_keys_may_overtake: PerKey on BOTH, "was called before \"created\"", |on| {
        ["8842", "8843"].map(|key| {
            run(on, ORDERED).publish_keyed("created", "8842").publish_keyed("paid", key).take("paid", OK).handle("created")
        })
    };
    nats_keeps_order_only_when_asked: PerKey on NATS, "was called before \"created\"", |on| {
        [ORDERED, ""].map(|policy| one_key(on, policy).handle("paid").handle("created"))
    };
    kafka_records_without_a_key_have_no_order: PerKey on KAFKA, "was called before \"created\"", |on| {
        [one_key(on, ""), run(on, "").publish("created paid")].map(|both| both.take("paid", OK).handle("created"))
    };
    one_resolution_is_enough: PerKey on BOTH, "was called before \"created\"", |on| {
        let both = one_key(on, ORDERED);
        [both.deliver("created"), both.take("created", OK)].map(|held| held.restart().take("paid", OK).handle("created"))
    };
    on_kafka_a_key_waits_for_the_dead_letter: PerKey on KAFKA, "was called before \"created\"", |on| {
        let used_up = one_key(on, DESTINATION).fail("created", 3);
        [used_up.take("paid", OK).letter("created"), used_up.letter("created").take("paid", OK)]
    };
    an_owed_message_holds_its_key: PerKey on KAFKA, "was called before \"created\"", |on| {
        ["", LOOSE].map(|policy| one_key(on, policy).fail("created", 3).take("paid", OK))
    };
    on_nats_exhaustion_makes_way: PerKey on NATS, "was called before \"created\"", |on| {
        [2, 3].map(|failures| one_key(on, "ordered = true, dead_letter = true").fail("created", failures).handle("paid"))
    };
    a_stranded_message_makes_way: PerKey on NATS, "was called before \"created\"", |on| {
        [1, 2].map(|failures| one_key(on, ORDERED).fail("created", failures).wait(2).deliver("created").restart().handle("paid"))
    };

    other_instances_go_on_while_a_call_is_held: Parallel on KAFKA, "got no call from instance b while", |on| {
        let held = shared(on).publish("slow").deliver("slow").hold("slow").publish_as("other", 1, |_| {}).by("b");
        [held.wait(40).answer("slow", OK).handle("other"), held.wait(20).handle("other").wait(20).answer("slow", OK)]
    };
    the_holder_need_not_go_on: Parallel on KAFKA, "got no call from instance b while", |on| {
        [(shared(on), "b"), (run(on, ""), "a")].map(|(group, owner)| {
            let held = group.publish("slow").deliver("slow").hold("slow").publish_as("other", 1, |_| {});
            held.wait(40).answer("slow", OK).by(owner).handle("other")
        })
    };

    a_partition_has_one_caller: Exclusive on KAFKA, "by instance b, while its partition belonged to instance a", |on| {
        ["b", "a"].map(|caller| shared(on).wait(1).publish("m n").handle("m").by(caller).handle("n"))
    };
    an_instance_without_partitions_is_idle: Exclusive on KAFKA, "was called by instance c", |on| {
        ["c", "a"].map(|caller| shared(on).launch("c").assign(&[]).wait(1).publish("m").by(caller).handle("m"))
    };
    a_call_may_be_under_way_as_the_group_syncs: Exclusive on KAFKA, "was called by instance b", |on| {
        [300, 200].map(|late| shared(on).publish("m n").by("b").wait_ms(late).handle("m").by("a").handle("n"))
    };
    nothing_is_asked_during_a_rebalance: Exclusive on KAFKA, "was called by instance b", |on| {
        [shared(on), shared(on).rejoin()].map(|group| group.wait(1).publish("m n").handle("m").by("b").handle("n"))
    };
    instances_outside_any_group_share_no_partition: Exclusive on KAFKA, "neither of which joined the group", |on| {
        let called = idle(on, "").launch("a").launch("b").publish("m").by("a").take("m", OK);
        [called.by("b").handle("m"), called.signal(Signal::Kill).exit().by("b").handle("m")]
    };
    being_stranded_later_does_not_excuse_overtaking: PerKey on NATS, "was called before \"created\"", |on| {
        let failed = run(on, "ordered = true").publish_keyed("created", "k").publish_keyed("paid", "k").fail("created", 1);
        let strand = |history: &History| history.retry("created", Retryable).wait(2).deliver("created").restart();
        [strand(&failed.handle("paid")), strand(&failed).handle("paid")]
    };
}
