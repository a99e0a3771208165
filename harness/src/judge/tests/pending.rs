use super::*;

pairs! {
    a_thawed_instance_may_fetch_before_it_learns_of_its_loss: NoRepeat on KAFKA, "after the broker showed it settled", |on| {
        let taken_over = run(on, "").signal(Signal::Pause).wait(7).start("b").publish("m").handle("m");
        let thawed = taken_over.by("a").signal(Signal::Resume);
        [thawed.rejoin().assign(&[0]).take("m", OK), thawed.take("m", OK)]
    };
    a_crash_before_any_delivery_adds_the_session_timeout_too: Progress on KAFKA, "unresolved after 75.000 s", |on| {
        let rejoining = run(on, "session_timeout_ms = 45000").signal(Signal::Kill).exit().launch("a").publish("m");
        [76, 46].map(|seconds| rejoining.wait(seconds).assign(&[0, 1]).handle("m"))
    };
    a_crash_does_not_excuse_what_loose_mode_dropped_long_before: Progress on KAFKA, "was still unresolved", |on| {
        let committed = run(on, LOOSE).publish("first m").handle("first").deliver("m").settle("m");
        [60, 1].map(|seconds| committed.wait(seconds).restart().wait(60))
    };
    a_settled_failure_is_not_called_again_either: NoRepeat on BOTH, "after the broker showed it settled", |on| {
        let rejected = run(on, "").publish("m").deliver("m").reset().call("m", Permanent);
        [rejected.settle("m"), rejected].map(|history| history.restart().take("m", Permanent).settle("m"))
    };
    a_kill_after_the_deadline_does_not_excuse_a_missing_letter: Routed on NATS, "never reached the destination", |on| {
        let used_up = run(on, DESTINATION).publish("m").fail("m", 3);
        [used_up.wait(60).restart().wait(60), used_up.restart().letter("m").wait(60)]
    };
    being_stranded_later_does_not_excuse_overtaking: PerKey on NATS, "was called before \"created\"", |on| {
        let failed = run(on, "ordered = true").publish_keyed("created", "k").publish_keyed("paid", "k").fail("created", 1);
        let strand = |history: &History| history.retry("created", Retryable).wait(2).deliver("created").restart();
        [strand(&failed.handle("paid")), strand(&failed).handle("paid")]
    };
}

#[test]
fn an_excusable_miss_hides_no_other() {
    let both = run(Broker::Kafka, "").publish("a").take("a", OK).reset().handle("a").publish("b").handle("b");
    let expecting = verdict::expecting(&verdict::expecting(&both, "a", "calls = 1"), "b", "calls = 2");
    assert_eq!(expecting.end().outcome().verdict, Verdict::Fail);
}
