//! A scenario adapts to a subject's fixed policy and waivers, or is skipped with the reason.

use super::load;
use crate::{
    model::{Broker, Clause, Policy},
    subject::Subject,
};

const TWO_FAILURES: &str = "steps = [{ publish = 'a', calls = ['retryable * 2', 'ok'] }]";

fn fixed(policy: &str) -> Subject {
    let mut subject = Subject::command("mine", &Broker::ALL, ["sh"]).unwrap();
    subject.policy = toml::from_str(policy).unwrap();
    subject
}

/// On each broker that the scenario has.
fn fit(settings: &str, subject: &Subject) -> Vec<Result<Policy, String>> {
    let steps = if settings.contains("steps") { "" } else { "steps = []\n" };
    load(&format!("{steps}{settings}")).unwrap().iter().map(|scenario| scenario.fit(subject)).collect()
}

fn reasons(settings: &str, subject: &Subject) -> Vec<String> {
    fit(settings, subject).into_iter().map(|fitted| fitted.err().unwrap_or_default()).collect()
}

#[test]
fn fixed_settings_win_and_the_rest_come_from_the_scenario() {
    let fitted = fit("policy = { attempts = 3, backoff_ms = 100 }", &fixed("attempts = 5\njitter = 0.5"));
    let expected: Policy = toml::from_str("attempts = 5\nbackoff_ms = 100\njitter = 0.5").unwrap();
    assert_eq!(fitted, [Ok(expected.clone()), Ok(expected)]);
}

#[test]
fn a_setting_that_changes_what_is_tested_must_match() {
    let attempts = "it needs attempts = 3, and the subject's is fixed at 5";
    let destination = "it needs dead_letter = true, and the subject's is fixed at false";
    for (settings, subject, expected) in [
        ("policy.attempts = 3\nexact = ['attempts']", "attempts = 5", [attempts; 2]),
        ("policy.attempts = 3\nexact = ['attempts']", "attempts = 3", [""; 2]),
        ("policy.dead_letter = true", "dead_letter = false", [destination; 2]),
        (
            "policy.mode = 'strict'",
            "mode = 'loose'",
            ["it needs mode = \"strict\", and the subject's is fixed at \"loose\"", ""],
        ),
        (
            "policy.ordered = true",
            "ordered = false",
            ["", "it needs ordered = true, and the subject's is fixed at false"],
        ),
        ("", "mode = 'loose'\ndead_letter = true", [""; 2]),
    ] {
        assert_eq!(reasons(settings, &fixed(subject)), expected, "{settings} for {subject}");
    }
}

#[test]
fn a_script_needs_attempts_for_its_fixed_answers_only() {
    assert_eq!(reasons(TWO_FAILURES, &fixed("attempts = 3")), [""; 2]);
    assert_eq!(
        reasons(TWO_FAILURES, &fixed("attempts = 2")),
        ["it needs 3 attempts, and the subject's are fixed at 2"; 2]
    );
    assert_eq!(reasons(&TWO_FAILURES.replace('2', "attempts - 1"), &fixed("attempts = 1")), [""; 2]);
}

#[test]
fn hundreds_of_failures_are_skipped_where_a_long_back_off_holds_up_the_rest() {
    let flaky = "policy.attempts = 5\nsteps = [{ publish = 'm', count = 100, calls = ['retryable', 'reset', 'ok'] }]";
    let skipped = "its failed calls would spend 300 s more in the subject's back-off";
    let mut slow = fixed("backoff_ms = 1000\nbackoff_factor = 2");
    assert_eq!(reasons(flaky, &slow), [skipped, ""]);
    slow.unsupported = [Clause::AckWait].into();
    assert_eq!(reasons(flaky, &slow), [skipped; 2]);
    assert_eq!(reasons(flaky, &fixed("backoff_ms = 100")), [""; 2]);
}

#[test]
fn a_scenario_runs_while_the_subject_claims_any_of_its_clauses() {
    let mut subject = fixed("");
    subject.unsupported = [Clause::Jitter, Clause::Routed].into();
    assert_eq!(reasons("clauses = ['retry.jitter', 'retry.backoff']", &subject), [""; 2]);
    assert_eq!(reasons("clauses = ['retry.jitter']", &subject), ["the subject does not claim retry.jitter"; 2]);
    assert_eq!(reasons("policy.dead_letter = true", &subject), ["the subject does not claim dead-letter.routed"; 2]);
}

#[test]
fn a_subject_gets_only_its_brokers_and_none_of_the_reference_scenarios() {
    let mut subject = fixed("");
    assert_eq!(reasons("tags = ['reference-only']", &subject), ["it is asserted on the reference consumer only"; 2]);
    (subject.brokers, subject.is_reference) = (vec![Broker::Nats], true);
    assert_eq!(reasons("tags = ['reference-only']", &subject), ["the subject does not claim kafka", ""]);
}
