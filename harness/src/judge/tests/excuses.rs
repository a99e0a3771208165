//! What gives cause for a repeat: each cause excuses one, on a redelivery, and no more.

use super::*;
use crate::model::{Closer, Signal, Wire};

fn succeeded(on: Broker) -> History {
    run(on, "attempts = 10").publish("m").take("m", OK)
}

fn twice_and_once(disturbed: History) -> [History; 2] {
    [disturbed.take("m", OK).handle("m"), disturbed.handle("m")]
}

pairs! {
    a_rescuer_holds_the_message_without_a_delivery: NoRepeat on NATS, "was called again after an ok call", |on| {
        let swallowed = run(on, "attempts = 1").inject(Fault::Link(LinkFault::Silence)).publish("m").wait(3).heal();
        let rescued = swallowed.call("m", OK);
        [rescued.clone(), rescued.restart()].map(|earlier| earlier.call("m", OK).settle("m"))
    };
    a_delivery_held_from_before_the_settlement_excuses_its_call: NoRepeat on NATS, "was called again after an ok call", |on| {
        let (hold, both) = (Fault::Connection(ConnectionFault::Hold), run(on, "").start("b").publish("m").by("a"));
        let rescue = |history: History| history.by("b").call("m", OK).settle("m").by("a");
        let (late, early) = (rescue(both.clone()).inject(hold.clone()), rescue(both.inject(hold)));
        [late, early].map(|held| held.heal().take("m", OK).settle("m"))
    };
    a_kill: NoRepeat on BOTH, "2 times, where 1 had an excuse", |on| twice_and_once(succeeded(on).restart());
    a_sigterm: NoRepeat on BOTH, "2 times, where 1 had an excuse", |on| twice_and_once(succeeded(on).terminate().exit().start("a"));
    a_reset: NoRepeat on BOTH, "2 times, where 1 had an excuse", |on| twice_and_once(succeeded(on).reset());
    a_freeze: NoRepeat on BOTH, "2 times, where 1 had an excuse", |on| {
        twice_and_once(succeeded(on).signal(Signal::Pause).wait(7).start("b"))
    };
    a_rebalance_for_a_new_instance: NoRepeat on KAFKA, "2 times, where 1 had an excuse", |on| {
        twice_and_once(succeeded(on).launch("b").by("a").rejoin().assign(&[0]).by("b").assign(&[1]).by("a"))
    };
    but_not_one_that_the_subject_chose: NoRepeat on KAFKA, "had given cause", |on| {
        let refused = succeeded(on).inject(REFUSAL).heal();
        [succeeded(on), refused].map(|history| history.rejoin().assign(&[0, 1]).handle("m"))
    };
    nor_a_commit_that_its_own_rejoining_got_refused: NoRepeat on KAFKA, "had given cause", |on| {
        let refused = |history: History| history.send_settlement("m").refuse();
        [refused(succeeded(on).rejoin()).assign(&[0, 1]), refused(succeeded(on))].map(|history| history.handle("m"))
    };
    nor_an_exit_of_its_own: NoRepeat on BOTH, "had given cause", |on| {
        let supervised = succeeded(on).set(|setup| setup.supervised = true);
        [supervised.exit().start("a"), supervised.restart()].map(|restarted| restarted.handle("m"))
    };
    a_refused_commit_hands_the_message_back_once: NoRepeat on KAFKA, "2 times, where 1 had an excuse", |on| {
        let repeated = succeeded(on).send_settlement("m").refuse().call("m", OK);
        [repeated.handle("m"), repeated.settle("m")]
    };
    so_does_a_refused_dead_letter: PermanentOnce on BOTH, "2 times, where 1 had an excuse", |on| {
        let refused = run(on, DESTINATION).publish("m").take("m", Permanent).send_letter("m").refuse();
        [2, 1].map(|calls| refused.times(calls, |history, _| history.call("m", Permanent)).letter("m").settle("m"))
    };
    any_other_cause_is_spent_on_a_redelivery_only: NoRepeat on BOTH, "it had not been delivered again", |on| {
        let reset = succeeded(on).reset();
        [reset.clone(), reset.deliver("m")].map(|history| history.call("m", OK).settle("m"))
    };
    a_faulted_settlement: NoRepeat on BOTH, "2 times, where 1 had an excuse", |on| {
        let dropping = RequestFault { request: Request::Settlement, action: Action::Drop, times: Some(1) };
        twice_and_once(succeeded(on).send_settlement("m").inject(Fault::Request(dropping)).tamper().heal())
    };
    a_commit_however_often_it_is_refused: NoRepeat on KAFKA, "2 times, where 1 had an excuse", |on| {
        twice_and_once(succeeded(on).times(3, |history, _| history.send_settlement("m").refuse()))
    };
    connections_that_are_lost_together: NoRepeat on BOTH, "2 times, where 1 had an excuse", |on| {
        twice_and_once(succeeded(on).times(3, |history, _| history.wire(Wire::Disconnected { by: Closer::Upstream })))
    };
    a_delivery_that_a_fault_swallowed: NoRepeat on NATS, "had given cause", |on| {
        let after_reset = run(on, "attempts = 10").reset().publish("m").take("m", OK);
        [succeeded(on), after_reset].map(|history| history.lose_delivery("m").handle("m"))
    };
    two_causes_excuse_two_repeats: NoRepeat on BOTH, "3 times, where 2 had an excuse", |on| {
        twice_and_once(succeeded(on).restart().take("m", OK).wait(1).reset())
    };
    a_rewind_to_an_owed_message_before_it: NoRepeat on KAFKA, "2 times, where 1 had an excuse", |on| {
        let owed = run(on, "concurrency = 2").publish("owed m").take("m", OK).fail("owed", 3);
        let rewound = owed.handle("owed").take("m", OK);
        [rewound.call("m", OK).settle("m"), rewound.settle("m")]
    };
    but_only_while_that_message_is_owed: NoRepeat on KAFKA, "had given cause", |on| {
        let owed = run(on, "concurrency = 2").publish("owed m").fail("owed", 3);
        [owed.handle("owed").take("m", OK), owed.take("m", OK).handle("owed")].map(|history| history.handle("m"))
    };
    rejoining_is_a_way_back_to_it_only_then: NoRepeat on KAFKA, "had given cause", |on| {
        let owed = run(on, "concurrency = 2").publish("owed m").fail("owed", 3);
        let rejoin = |history: History| history.rejoin().assign(&[0, 1]);
        [rejoin(owed.handle("owed").take("m", OK)), rejoin(owed.take("m", OK)).handle("owed")].map(|back| back.handle("m"))
    };
    a_killed_server_forgets_its_latest_acks_only: NoRepeat on NATS, "after the broker showed it settled", |on| {
        let settled = succeeded(on).settle("m");
        let killed = |seconds| settled.wait(seconds).inject(Fault::Broker(BrokerFault::KillBroker)).heal();
        [3, 1].map(|seconds| killed(seconds).restart().handle("m"))
    };
    ack_wait_running_out_behind_a_held_call: NoRepeat on NATS, "had given cause", |on| {
        let buffered = run(on, "").publish("slow m").deliver("slow").deliver("m");
        let held = buffered.hold("slow").wait(2).deliver("m").answer("slow", OK);
        [buffered.call("slow", OK).wait(2).deliver("m"), held]
            .map(|twice| twice.settle("slow").call("m", OK).call("m", OK).settle("m"))
    };
    ack_wait_running_out_in_a_stall: NoRepeat on NATS, "had given cause", |on| {
        [succeeded(on).wait(2).handle("m"), succeeded(on).stall(2).handle("m")]
    };
    a_delivery_that_a_fault_kept_back: NoRepeat on NATS, "had given cause", |on| {
        let healed = run(on, "").inject(Fault::Connection(ConnectionFault::Hold)).publish("m").wait(2).heal();
        [1, 0].map(|seconds| healed.wait(seconds).take("m", OK).handle("m"))
    };
    but_not_a_fault_before_its_first_delivery: NoRepeat on BOTH, "had given cause", |on| {
        let published = run(on, "").publish("m");
        [published.reset().deliver("m"), published.deliver("m").reset()].map(|held| held.call("m", OK).handle("m"))
    };
    nor_a_connection_that_the_subject_closes: NoRepeat on BOTH, "had given cause", |on| {
        [Closer::Subject, Closer::Upstream].map(|by| succeeded(on).wire(Wire::Disconnected { by }).handle("m"))
    };
    nor_the_death_of_another_instance: NoRepeat on NATS, "had given cause", |on| {
        ["b", "a"].map(|victim| succeeded(on).start("b").by(victim).restart().by("a").handle("m"))
    };
    nor_a_fault_after_the_repeat: NoRepeat on BOTH, "had given cause", |on| {
        [succeeded(on).take("m", OK).reset().settle("m"), succeeded(on).reset().handle("m")]
    };
}
