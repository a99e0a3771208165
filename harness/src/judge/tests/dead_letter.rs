//! The `dead-letter.*` clauses.

use super::*;
use crate::model::{Content, Digest, Event, Signal};

fn published(on: Broker) -> History {
    run(on, DESTINATION).publish_keyed("m", "order-1")
}

fn rejected(on: Broker) -> History {
    published(on).take("m", Permanent)
}

/// The last delivery went to a process that was then killed.
fn stranded(on: Broker) -> History {
    published(on).fail("m", 2).wait(2).deliver("m").restart()
}

fn with_header(on: Broker, name: &str, value: Option<&str>) -> History {
    rejected(on).letter_as("m", |letter| set_header(letter, name, value)).settle("m")
}

pairs! {
    a_permanent_failure_reaches_the_destination: Routed on BOTH, "never reached the destination", |on| {
        [rejected(on).settle("m").wait(60), rejected(on).letter("m").settle("m").wait(60)]
    };
    a_used_up_message_reaches_it: Routed on BOTH, "never reached the destination", |on| {
        let used_up = published(on).fail("m", 3);
        [used_up.wait(60), used_up.letter("m").settle("m").wait(60)]
    };
    loose_mode_writes_its_dead_letters_too: Routed on KAFKA, "never reached the destination", |on| {
        let committed = run(on, "mode = 'loose', dead_letter = true").publish("m").take("m", Permanent).settle("m");
        [committed.wait(60), committed.letter("m").wait(60)]
    };
    a_crash_may_cost_loose_mode_a_dead_letter: Routed on KAFKA, "never reached the destination", |on| {
        let committed = run(on, "mode = 'loose', dead_letter = true").publish("m").take("m", Permanent).settle("m");
        [committed.wait(60), committed.restart().wait(60)]
    };
    a_success_is_not_dead_lettered: Routed on BOTH, "though neither permanent nor used up", |on| {
        [OK, Permanent].map(|answer| published(on).take("m", answer).letter("m").settle("m"))
    };
    a_refused_payload_is_dead_lettered_without_a_call: Routed on BOTH, "though neither permanent nor used up", |on| {
        [false, true].map(|undecodable| {
            let odd = published(on).handle("m").publish_as("odd", 0, |odd| odd.undecodable = undecodable);
            odd.deliver("odd").letter("odd").settle("odd")
        })
    };
    a_stranded_success_may_be_dead_lettered: Routed on NATS, "though neither permanent nor used up", |on| {
        let succeeded = published(on).fail("m", 2).retry("m", OK);
        [succeeded.letter("m"), succeeded.restart().letter("m")]
    };
    an_undisturbed_failure_is_written_once: Routed on BOTH, "dead-lettered 2 times, where 1 is the most", |on| {
        [2, 1].map(|copies| rejected(on).times(copies, |history, _| history.letter("m")).settle("m"))
    };
    a_lost_reply_permits_one_more_copy: Routed on BOTH, "dead-lettered 3 times, where 2 is the most", |on| {
        let unsure = rejected(on).send_letter("m").stored("m").withhold();
        [2, 1].map(|copies| unsure.times(copies, |history, _| history.letter("m")).settle("m"))
    };
    writes_that_waited_out_an_outage_may_all_arrive: Routed on BOTH, "dead-lettered 4 times, where", |on| {
        let healed = rejected(on).inject(REFUSAL).wait(7).heal();
        let together = healed.times(4, |history, _| history.send_letter("m").stored("m")).confirm();
        [healed.times(4, |history, _| history.letter("m")), together].map(|history| history.settle("m"))
    };
    a_freeze_that_hides_the_confirmation_permits_another: Routed on BOTH, "dead-lettered 2 times, where 1", |on| {
        [1, 0].map(|seconds| {
            let frozen = rejected(on).letter("m").wait(seconds).signal(Signal::Pause).wait(7).signal(Signal::Resume);
            frozen.letter("m").settle("m")
        })
    };
    being_stopped_mid_call_uses_no_attempt: Routed on BOTH, "neither permanent nor used up", |on| {
        let delivered = run(on, "attempts = 2, dead_letter = true").publish("m").deliver("m");
        let (held, retried) = (delivered.hold("m").terminate(), delivered.call("m", Retryable).retry("m", Retryable));
        [held.answer("m", Abandoned), retried.terminate()].map(|stopping| stopping.letter("m").settle("m").exit())
    };
    each_instance_may_rescue_a_stranded_message: Routed on NATS, "dead-lettered 4 times, where 3 is the most", |on| {
        [4, 3].map(|copies| stranded(on).start("b").times(copies, |history, _| history.letter("m")))
    };
    the_ack_floor_does_not_show_that_a_dropped_last_ack_arrived: Routed on NATS, "neither permanent nor used up", |on| {
        let dropping = RequestFault { request: Request::Settlement, action: Action::Drop, times: Some(1) };
        let acked = published(on).fail("m", 2).retry("m", OK).send_settlement("m");
        let hit = |acked: History| acked.inject(Fault::Request(dropping.clone()));
        [hit(acked.confirm()), hit(acked).tamper()].map(|acked| acked.heal().wait(2).observe_past("m").letter("m"))
    };
    each_instance_may_call_for_a_message_whose_acks_were_dropped: NoRepeat on NATS, "called again", |on| {
        let dropping = RequestFault { request: Request::Settlement, action: Action::Drop, times: Some(1) };
        let acked = published(on).fail("m", 2).retry("m", OK).send_settlement("m").inject(Fault::Request(dropping));
        let rescued = acked.tamper().heal().wait(2).observe_past("m").call("m", OK).start("b").call("m", OK);
        [rescued.call("m", OK), rescued]
    };
    a_confirmation_after_the_lease_does_not_show_that_the_ack_counted: Routed on NATS, "neither permanent nor used up", |on| {
        let frozen = |history: History| history.signal(Signal::Pause).wait(3).signal(Signal::Resume);
        let succeeded = published(on).fail("m", 2).retry("m", OK);
        [frozen(succeeded.settle("m")), frozen(succeeded).settle("m")].map(|late| late.letter("m"))
    };
    a_kill_permits_one_more_copy: Routed on BOTH, "dead-lettered 3 times, where 2 is the most", |on| {
        let again = rejected(on).letter("m").restart().take("m", Permanent);
        [2, 1].map(|copies| again.times(copies, |history, _| history.letter("m")).settle("m"))
    };

    the_letter_comes_before_the_settlement: StoredFirst on BOTH, "before the broker had confirmed its dead letter", |on| {
        [rejected(on).settle("m").letter("m"), rejected(on).letter("m").settle("m")]
    };
    a_refused_letter_is_written_again: StoredFirst on BOTH, "its dead letter was never stored", |on| {
        let refused = rejected(on).send_letter("m").refuse();
        [refused.settle("m"), refused.letter("m").settle("m")]
    };
    the_confirmation_must_reach_the_subject: StoredFirst on BOTH, "before the broker had confirmed", |on| {
        let withheld = rejected(on).send_letter("m").stored("m").withhold();
        [withheld.settle("m"), withheld.pass_on().settle("m")]
    };
    a_write_that_asks_for_no_reply_is_not_enough: StoredFirst on BOTH, "before the broker had confirmed", |on| {
        let written = rejected(on).send_letter("m").stored("m");
        [written.settle("m"), written.confirm().settle("m")]
    };
    loose_mode_may_commit_before_the_letter: StoredFirst on KAFKA, "before the broker had confirmed", |on| {
        [DESTINATION, "mode = 'loose', dead_letter = true"]
            .map(|policy| run(on, policy).publish("m").take("m", Permanent).settle("m").letter("m"))
    };
    a_success_after_a_crash_needs_no_letter: StoredFirst on BOTH, "its dead letter was never stored", |on| {
        [Permanent, OK].map(|answer| rejected(on).restart().take("m", answer).settle("m"))
    };

    a_letter_has_the_original_bytes: LetterIntact on BOTH, "with a changed body: 7 bytes, where 13 were published", |on| {
        let wrapped = rejected(on).letter_as("m", |letter| letter.body = Digest::of(b"wrapped"));
        [wrapped.settle("m"), rejected(on).letter("m").settle("m")]
    };
    a_letter_has_the_original_key: LetterIntact on KAFKA, "with the key \"\" in place of \"order-1\"", |on| {
        [None, Some("order-1")]
            .map(|key| rejected(on).letter_as("m", |letter| letter.key = key.map(Into::into)).settle("m"))
    };
    headers_may_be_added_but_not_changed: LetterIntact on BOTH, "without its header tenant-id: acme", |on| {
        ["tenant-id", "error"].map(|name| with_header(on, name, Some("other")))
    };
    the_span_id_may_change_but_not_the_trace_id: LetterIntact on BOTH, "without its header traceparent", |on| {
        ["00-other-span-01", "00-trace-other-01"].map(|value| with_header(on, "traceparent", Some(value)))
    };
    only_nats_headers_may_be_left_out: LetterIntact on BOTH, "without its header Region: 1", |on| {
        ["Region", "Nats-Msg-Id"].map(|name| {
            let published = run(on, DESTINATION).publish_as("m", 0, |m| set_header(&mut m.content, name, Some("1")));
            published.take("m", Permanent).letter_as("m", |letter| set_header(letter, name, None)).settle("m")
        })
    };
    the_destination_holds_nothing_else: LetterIntact on BOTH, "holds 6 bytes that match no message", |on| {
        let done = rejected(on).letter("m").settle("m");
        [done.with(|next| next.letters.push(Content::of(b"report", None, []))), done]
    };

    a_stranded_message_reaches_the_destination: Stranded on NATS, "was stranded on its last delivery", |on| {
        [stranded(on).wait(60), stranded(on).wait(2).letter("m").wait(60)]
    };
    a_rescue_may_call_and_acknowledge_before_the_server_is_asked: Routed on NATS, "neither permanent nor used up", |on| {
        let silenced = run(on, DESTINATION).publish("m").deliver("m").inject(Fault::Link(LinkFault::Silence));
        [3, 7].map(|seconds| silenced.wait(seconds).heal().call("m", Retryable).letter("m").settle("m"))
    };
    one_that_had_an_ok_call_need_not: Stranded on NATS, "was stranded on its last delivery", |on| {
        [stranded(on).wait(60), published(on).fail("m", 2).retry("m", OK).restart().wait(60)]
    };
    a_last_delivery_that_expires_behind_a_held_call_strands: Stranded on NATS, "\"m\" (orders sequence 2)", |on| {
        let buffered = run(on, "attempts = 1, dead_letter = true").publish("slow m").deliver("slow").deliver("m");
        let expired = buffered.hold("slow").wait(3).answer("slow", OK).settle("slow");
        [expired.wait(60), expired.letter("m").wait(60)]
    };
    a_kill_after_the_deadline_does_not_excuse_a_missing_letter: Routed on NATS, "never reached the destination", |on| {
        let used_up = run(on, DESTINATION).publish("m").fail("m", 3);
        [used_up.wait(60).restart().wait(60), used_up.restart().letter("m").wait(60)]
    };
}

#[test]
fn a_stranded_message_is_noted_and_is_no_loss() {
    let outcome = stranded(Broker::Nats).letter("m").end().outcome();
    assert_eq!(outcome.verdict, Verdict::Pass);
    assert_eq!(outcome.notes, ["\"m\" (orders sequence 1) was stranded by SIGKILL to instance a at 4.013 s"]);
}

#[test]
fn loose_mode_may_write_without_a_reply_and_a_second_reading_adds_no_copy() {
    let failed = run(Broker::Kafka, "mode = 'loose', dead_letter = true").publish("m").take("m", Permanent);
    let written = failed.send_letter("m").stored("m").settle("m").wait(31);
    let outcome = written.event(Event::ReadBack { letters: written.letters.clone() }).end().outcome();
    assert_eq!((outcome.verdict, accusations(&outcome)), (Verdict::Pass, vec![]));
}
