//! The subjects of a benchmark, and the cases that its options and their claims leave.

use std::collections::BTreeSet;

use clap::ValueEnum;

use super::{
    case::Case,
    options::BenchOptions,
    profile::{Load, Profile},
    results::{Results, Unmeasured},
    sources::{MAX_GIBIBYTES, first_size, most_messages},
};
use crate::{
    command::{Problem, reference_subject},
    model::{Broker, Verdict},
    subject::Subject,
};

/// The baseline subject is the last.
pub(super) fn subjects(options: &BenchOptions) -> Result<Vec<Subject>, Problem> {
    let mut subjects = match options.subjects.as_slice() {
        [] => vec![reference_subject()?],
        files => files.iter().map(Subject::from_file).collect::<Result<_, _>>()?,
    };
    if let Some(file) = &options.baseline_subject {
        // Two builds of one service often have one name.
        let mut baseline = Subject::from_file(file)?;
        baseline.name.push_str(" (baseline)");
        subjects.push(baseline);
    }
    if let Some(subject) = subjects.iter().find(|subject| !subject.deployment.downstreams.claims().is_empty()) {
        return Err(Problem::NothingLeft(format!(
            "a benchmark counts calls to the handler, and {:?} writes to a database, an output or a store",
            subject.name
        )));
    }
    let mut names = BTreeSet::new();
    match subjects.iter().find(|subject| !names.insert(&subject.name)) {
        Some(twin) => Err(Problem::DuplicateSubject(twin.name.clone())),
        None => Ok(subjects),
    }
}

/// Notes in `results` those that do not apply.
pub(super) fn cases<'s>(
    options: &BenchOptions,
    subjects: &'s [Subject],
    results: &mut Results,
) -> Result<Vec<(Case, &'s Subject)>, Problem> {
    let can_run = |profile: &Profile| *profile != Profile::Failover || options.settings.nodes.is_cluster();
    if !options.profiles.iter().all(can_run) {
        return Err(Problem::NothingLeft("the profile `failover` needs --nodes 3".to_owned()));
    }
    let wanted =
        |profile: &&Profile| options.profiles.is_empty() && can_run(profile) || options.profiles.contains(profile);
    let profiles = Profile::value_variants().iter().filter(wanted);
    let loads = Load::value_variants().iter().filter(|&&load| options.load.is_none_or(|only| only == load));
    let mut cases = Vec::new();
    for broker in Broker::ALL.into_iter().filter(|&broker| options.broker.is_none_or(|only| only == broker)) {
        for (&load, &profile) in loads.clone().flat_map(|load| profiles.clone().map(move |profile| (load, profile))) {
            for subject in subjects.iter().filter(|subject| subject.brokers.contains(&broker)) {
                let case = Case { subject: subject.name.clone(), broker, profile, load };
                let messages = first_size(&case, &options.settings);
                if messages > most_messages(&options.settings) {
                    return Err(Problem::TooMuch(messages, MAX_GIBIBYTES));
                } else if profile.has_errors() && !subject.claims_destination() {
                    let reason = "it needs a dead-letter destination, which the subject does not claim".to_owned();
                    results.unmeasured.push(Unmeasured { case, verdict: Verdict::Skipped, reason });
                } else if (profile, load) == (Profile::Failover, Load::Rate) {
                    let reason = "nothing can be published at a fixed rate while the leader is dead".to_owned();
                    results.unmeasured.push(Unmeasured { case, verdict: Verdict::Skipped, reason });
                } else {
                    cases.push((case, subject));
                }
            }
        }
    }
    if cases.is_empty() {
        let why = "the subject does not claim that broker, or those profiles need dead letters or another load";
        return Err(Problem::NothingLeft(why.to_owned()));
    }
    Ok(cases)
}
