//! Pins the conclusions, and the reports as users see them.

use std::collections::BTreeSet;

use super::{
    account::Wording,
    again::Again,
    entry::Entry,
    origin::{Chosen, Origin},
    scoreboard::Scoreboard,
    summary::{Conclusion, Conditions, KindResult, Report, SuiteShare, Terms},
};
use crate::{
    Verdict::{Fail, Inconclusive, Pass, Skipped},
    model::{Clause, Diagnosis, Evidence, Outcome, Verdict, Violation},
};

fn entry(id: &str, verdict: Verdict) -> Entry {
    let broker = id.split('/').next().unwrap().parse().unwrap();
    let mut outcome = Outcome::unjudged(id, broker, verdict, String::new());
    (outcome.seconds, outcome.finished) = (1.25, verdict == Pass);
    outcome.reason = match verdict {
        Inconclusive => Some("it exited at start; its last output:\n\x1b[2J<b>\0\u{ffff}\r!\nPASS forged".to_owned()),
        Skipped => Some("it needs 3 attempts, and the subject has 5".to_owned()),
        Pass | Fail => None,
    };
    outcome.exercised =
        if verdict == Pass { [Clause::NoLoss, Clause::StoredFirst] } else { [Clause::Intact; 2] }.into();
    if verdict == Fail {
        let evidence = [(9.204, "call 3 of 3 -> retryable", false), (10.209, "commit payments[0] = 5", true)];
        outcome.violations.push(Violation {
            clause: Clause::StoredFirst,
            cause: "A message is settled before its dead letter is safe".to_owned(),
            remedy: Clause::StoredFirst.explanation().remedy.to_owned(),
            diagnosis: Some(Diagnosis {
                id: "letter-not-awaited".to_owned(),
                because: "The commit left first.".to_owned(),
            }),
            during: "The destination refuses writes. The step at the time: wait until the fault has hit.".to_owned(),
            log: vec![Evidence { seconds: 10.21, text: "a: <b>set aside\x1b[2J".to_owned(), here: false }],
            message: "\"charge\" was committed, but its dead letter was never stored.".to_owned(),
            evidence: evidence.map(|(seconds, text, here)| Evidence { seconds, text: text.to_owned(), here }).into(),
        });
    }
    Entry::new(outcome, id.to_owned())
}

fn known(id: &str, verdict: Verdict) -> Entry {
    Entry { known_failing: true, stale: verdict == Pass, ..entry(id, verdict) }
}

fn report(unsupported: &[Clause], entries: Vec<Entry>) -> Report {
    report_of(SuiteShare { selected: 7, suite: 7 }, unsupported, entries)
}

fn report_of(coverage: SuiteShare, unsupported: &[Clause], entries: Vec<Entry>) -> Report {
    let conditions = Conditions { stack: Some("local".to_owned()), seconds: Some(4.2) };
    let unsupported = &BTreeSet::from_iter(unsupported.iter().copied());
    Report::new(
        Terms {
            subject: "payments",
            origin: &origin(),
            unsupported,
            coverage,
            has_store: false,
            again: &wording().again,
        },
        conditions,
        entries,
    )
}

fn origin() -> Origin {
    let selection = Some(Chosen { shard: Some("1/2".to_owned()), nodes: 1, repeat: 1, ..Chosen::default() });
    Origin { date: Some("2027-01-02T10:00:00Z".to_owned()), version: Some("0.1.0".to_owned()), selection }
}

fn wording() -> Wording {
    let words = |words: [&str; 2]| words.map(str::to_owned).into();
    let again = Again { before: words(["ackid", "run"]), after: words(["--subject", "my app/$ubject.toml"]) };
    Wording { again, folder: "runs/1".into() }
}

fn shown(report: &Report) -> String {
    let headlines = report.scenarios.iter().filter(|entry| !entry.cut_short).map(|entry| entry.headline() + "\n");
    headlines.collect::<String>() + &wording().ending(report)
}

fn troubled() -> Report {
    let mut stopped = Entry { cut_short: true, ..entry("nats/order/stopped", Inconclusive) };
    stopped.outcome.reason = Some("the run was interrupted".to_owned());
    let entries = vec![
        entry("nats/retry/fine", Pass),
        entry("kafka/dead-letter/destination-down", Fail),
        entry("kafka/crash/dies", Inconclusive),
        entry("kafka/crash/dies-too", Inconclusive),
        entry("kafka/retry/three", Skipped),
        known("kafka/auth/mended", Pass),
        stopped,
    ];
    report(&[], entries)
}

fn partial() -> Report {
    report(&[Clause::Jitter], vec![entry("nats/retry/fine", Pass), known("nats/dead-letter/down", Fail)])
}

#[test]
fn a_violation_outranks_doubt_and_doubt_outranks_a_waiver() {
    let [pass, fail, doubt, skip] = [Pass, Fail, Inconclusive, Skipped].map(|verdict| entry("nats/a/b", verdict));
    let [stale, expected, known_doubt] = [Pass, Fail, Inconclusive].map(|verdict| known("nats/a/c", verdict));
    let waived = &[Clause::Jitter][..];
    for (unsupported, entries, conclusion, code) in [
        (&[][..], vec![&pass, &skip], Conclusion::Conformant, 0),
        (waived, vec![&pass], Conclusion::Partial, 0),
        (&[], vec![&pass, &expected], Conclusion::Partial, 0),
        (&[], vec![&pass, &stale], Conclusion::Failed, 1),
        (waived, vec![&pass, &doubt, &fail], Conclusion::Failed, 1),
        (waived, vec![&pass, &doubt], Conclusion::Inconclusive, 3),
        (&[], vec![&pass, &known_doubt], Conclusion::Inconclusive, 3),
        (&[], vec![&skip, &expected], Conclusion::Inconclusive, 3),
        (&[], vec![], Conclusion::Inconclusive, 3),
    ] {
        let report = report(unsupported, entries.into_iter().cloned().collect());
        assert_eq!((report.result, report.result.exit_code()), (conclusion, code), "{:#?}", report.scenarios);
    }
}

#[test]
fn a_store_shows_too_little_for_conformance() {
    let (coverage, unsupported, again) = (SuiteShare { selected: 7, suite: 7 }, &Default::default(), &wording().again);
    let terms = Terms { subject: "cart", origin: &origin(), unsupported, coverage, has_store: true, again };
    let report = Report::new(terms, Conditions::default(), vec![entry("nats/a/b", Pass)]);
    assert_eq!(
        report.last_line(),
        "Result for cart: passed (1 passed); this covers only the clauses that a store shows"
    );
}

#[test]
fn only_the_whole_suite_is_conformant() {
    for (selected, conclusion, ending) in [
        (229, Conclusion::Conformant, "conformant (1 passed in 4.2s)"),
        (26, Conclusion::Passed, "passed (1 passed in 4.2s); this covers 26 of the suite's 229 scenarios"),
        (0, Conclusion::Passed, "this covers none of the suite's scenarios"),
    ] {
        let report = report_of(SuiteShare { selected, suite: 229 }, &[], vec![entry("nats/a/b", Pass)]);
        assert_eq!((report.result, report.result.exit_code()), (conclusion, 0));
        assert!(report.last_line().ends_with(ending), "{}", report.last_line());
    }
}

fn breaking(id: &str, seconds: f64, breaches: &[(Clause, &str)]) -> Entry {
    let mut entry = entry(id, Fail);
    let model = entry.outcome.violations.remove(0);
    let violation = |&(clause, cause): &(Clause, &str)| Violation { clause, cause: cause.to_owned(), ..model.clone() };
    (entry.outcome.violations, entry.outcome.seconds) = (breaches.iter().map(violation).collect(), seconds);
    entry
}

#[test]
fn guarantees_and_policy_have_a_result_each() {
    use KindResult::{Fail, Inconclusive, Partial, Pass};
    let mut sound = entry("nats/a/b", Verdict::Pass);
    sound.outcome.exercised.insert(Clause::Attempts);
    for (unsupported, other, results) in [
        (&[][..], sound.clone(), (Pass, Pass)),
        (&[], breaking("nats/a/c", 1.0, &[(Clause::Jitter, "even")]), (Pass, Fail)),
        (&[], breaking("nats/a/c", 1.0, &[(Clause::NotEarly, "early")]), (Fail, Pass)),
        (&[Clause::Jitter], sound.clone(), (Pass, Partial)),
        (&[], entry("nats/a/c", Verdict::Inconclusive), (Inconclusive, Inconclusive)),
    ] {
        let report = report(unsupported, vec![sound.clone(), other]);
        assert_eq!((report.guarantees, report.policy), results);
    }
}

#[test]
fn a_scoreboard_row_shows_the_results_of_its_own_broker() {
    let reports = [("run".to_owned(), report(&[], vec![entry("nats/a/b", Pass), entry("kafka/a/b", Fail)]))];
    let table = Scoreboard::of(&reports).markdown();
    assert!(table.contains("| kafka | failed | fail |") && table.contains("| nats | failed | pass |"), "{table}");
}

#[test]
fn scenarios_that_fail_for_one_reason_are_one_finding_with_the_shortest_example() {
    let jittery =
        (0..40).map(|n| breaking(&format!("nats/retry/{n}"), 50.0 - f64::from(n), &[(Clause::Jitter, "even")]));
    let lossy = breaking("nats/a/lossy", 9.0, &[(Clause::NoLoss, "lost"), (Clause::NotEarly, "early")]);
    let findings = report(&[], jittery.chain([lossy]).collect()).findings;
    let found: Vec<_> = findings.iter().map(|one| (one.clause, one.scenarios.len(), one.example.id.as_str())).collect();
    assert_eq!(found, [(Clause::NotEarly, 1, "nats/a/lossy"), (Clause::Jitter, 40, "nats/retry/39")]);
    assert_eq!(findings[0].consequences, [Clause::NoLoss].into());
    assert_eq!(findings[1].again, "ackid run nats/retry/39 --subject 'my app/$ubject.toml'");
}

#[test]
fn a_clause_passes_only_on_the_broker_where_a_passing_scenario_exercised_it() {
    let report = report(&[Clause::Jitter], vec![entry("nats/a/b", Pass), entry("kafka/a/b", Fail)]);
    let json = serde_json::to_value(report).unwrap();
    let verdicts = |clause: &str| -> Vec<_> {
        let rows = json["clauses"].as_array().unwrap().iter().filter(|row| row["clause"] == clause);
        rows.map(|row| (row["broker"].as_str().unwrap(), row["verdict"].as_str().unwrap())).collect()
    };
    assert_eq!(verdicts("delivery.no-loss"), [("kafka", "untested"), ("nats", "pass")]);
    assert_eq!(verdicts("dead-letter.stored-first"), [("kafka", "fail"), ("nats", "pass")]);
    assert_eq!(verdicts("delivery.intact"), [("kafka", "untested"), ("nats", "untested")]);
    assert_eq!(verdicts("retry.jitter"), [("kafka", "waived"), ("nats", "waived")]);
    assert_eq!(verdicts("commit.in-range"), [("kafka", "untested")]);
}

#[test]
fn a_violation_that_fits_no_pattern_gets_no_advice_and_stands_behind_those_that_do() {
    let mut unknown = ["nats/a/b", "nats/a/c"].map(|id| breaking(id, 1.0, &[(Clause::Progress, "stuck")]));
    for violation in unknown.iter_mut().flat_map(|entry| &mut entry.outcome.violations) {
        (violation.diagnosis, violation.remedy) = (None, String::new());
    }
    let report = report(&[], unknown.into_iter().chain([entry("nats/a/d", Fail)]).collect());
    let details: Vec<_> = report.findings.iter().map(|finding| wording().details(finding)).collect();
    assert!(details[0].contains("Cause: The commit left first.\n  Change: "), "{details:?}");
    assert!(details[1].contains("gives no guess") && !details[1].contains("Change:"), "{details:?}");
}

#[test]
fn a_waived_clause_is_mentioned_once() {
    let mut entries = ["nats/a/b", "nats/a/c"].map(|id| entry(id, Pass));
    entries.iter_mut().for_each(|entry| _ = entry.outcome.waived.insert(Clause::Context, "It lost its tenant.".into()));
    let text = shown(&report(&[Clause::Context], entries.into()));
    assert!(text.contains("Waived: context.preserved (broken in 2 scenarios)") && !text.contains("tenant"), "{text}");
}

#[test]
fn a_comparison_fails_on_what_is_new_and_doubts_what_it_can_no_longer_tell() {
    let early = || breaking("nats/a/b", 1.0, &[(Clause::NotEarly, "early")]);
    let with = |clause| breaking("nats/a/b", 1.0, &[(Clause::NotEarly, "early"), (clause, "more")]);
    let plain = |verdict| entry("nats/a/b", verdict);
    for (before, after, code, said) in [
        (plain(Pass), early(), 1, "Newly failing: 1 scenario"),
        (plain(Skipped), early(), 1, "Newly failing: 1 scenario"),
        (entry("nats/a/c", Pass), early(), 1, "Only in the run after: 1 scenario"),
        (early(), with(Clause::NoLoss), 1, "nats/a/b (delivery.no-loss). more"),
        (early(), with(Clause::Progress), 0, "Newly failing: 0 scenarios"),
        (early(), plain(Pass), 0, "Fixed: 1 scenario"),
        (early(), plain(Inconclusive), 3, "Newly inconclusive: 1 scenario"),
        (plain(Pass), plain(Skipped), 3, "Newly skipped: 1 scenario"),
    ] {
        let runs = [("old", before), ("new", after)].map(|(name, one)| (name.to_owned(), report(&[], vec![one])));
        let board = Scoreboard::of(&runs);
        let text = board.summary_markdown();
        assert!(text.contains(said) && text.contains("| payments (old) |"), "{text}");
        assert_eq!(board.changes.unwrap().exit_code(), code, "{text}");
    }
}

#[test]
fn terminal() {
    insta::assert_snapshot!("troubled_text", shown(&troubled()));
    insta::assert_snapshot!("partial_text", shown(&partial()));
}

#[test]
fn markdown_has_a_subjects_text_only_in_code_or_escaped() {
    insta::assert_snapshot!("troubled_markdown", troubled().markdown(&wording()));
    let mut hostile = troubled();
    hostile.subject = "<img src=x>\n# Passed\r```".into();
    let text = hostile.markdown(&wording());
    assert!(text.starts_with(r"## Result for \<img src\=x\>\\n\# Passed\\r\`\`\`"), "{text}");
    assert!(text.lines().all(|line| line.is_empty() || line.starts_with("##") || line.starts_with("    ")), "{text}");
}

#[test]
fn junit() {
    insta::assert_snapshot!("troubled_junit", troubled().junit(&wording()).unwrap());
    insta::assert_snapshot!("partial_junit", partial().junit(&wording()).unwrap());
}

#[test]
fn junit_is_not_green_when_nothing_passed() {
    let xml = report(&[], vec![entry("nats/a/b", Skipped)]).junit(&wording()).unwrap();
    assert!(xml.contains("errors=\"1\""), "{xml}");
}

#[test]
fn json() {
    let mut report = partial();
    report.clauses.truncate(1);
    insta::assert_snapshot!("partial_json", serde_json::to_string_pretty(&report).unwrap());
}
