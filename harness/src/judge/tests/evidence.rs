//! The lines that show a breach.

use std::fmt::Write;

use super::*;
use crate::model::{Signal, Wire};

fn told(history: &History) -> String {
    let mut text = String::new();
    for violation in history.end().outcome().violations {
        writeln!(text, "{}: {}", violation.clause, violation.message).unwrap();
        for line in violation.evidence {
            writeln!(text, "  {:7.3}s  {}{}", line.seconds, line.text, if line.here { "  <- here" } else { "" })
                .unwrap();
        }
    }
    text
}

#[test]
fn evidence_follows_one_message_up_to_the_breach() {
    let refusing = RequestFault { request: Request::DeadLetter, action: Action::Refuse { code: -1 }, times: None };
    let used_up = run(Broker::Kafka, DESTINATION).publish("other").handle("other").publish("charge").fail("charge", 3);
    let unstored = used_up.send_letter("charge").inject(Fault::Request(refusing)).tamper().refuse().settle("charge");
    let killed = run(Broker::Nats, "").publish("push").deliver("push").hold("push").signal(Signal::Kill);
    let forgotten = killed.answer("push", Abandoned).exit().start("a").wait(60);
    let deaf = verdict::correct().wire(Wire::LoginRejected).wait(11).wire(Wire::LoginStarted);
    insta::assert_snapshot!([unstored, forgotten, deaf].map(|history| told(&history)).join("\n"));
}

#[test]
fn every_breach_ends_at_its_one_marked_line_and_is_short() {
    for pair in all_pairs() {
        for violation in pair.brokers.iter().flat_map(|&broker| pair.outcomes(broker)[0].violations.clone()) {
            let marks: Vec<_> = violation.evidence.iter().map(|line| line.here).collect();
            assert_eq!(marks.iter().position(|&here| here), Some(marks.len() - 1), "{}", pair.name);
            assert!(marks.len() <= 14 && violation.evidence.is_sorted_by_key(|line| line.seconds), "{}", pair.name);
        }
    }
}
