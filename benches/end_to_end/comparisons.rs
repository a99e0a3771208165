//! What is compared. Each comparison gives a line for each of its figures.

use super::{
    Result,
    runs::{Runs, Spread},
};

type Comparison = fn() -> Result<Vec<String>>;

pub(crate) const ALL: [(&str, Comparison); 7] = [
    ("clean", clean),
    ("faults", faults),
    ("static", static_members),
    ("resets", resets),
    ("recovery", recovery),
    ("keys", keys),
    ("memory", memory),
];

const BROKERS: [&str; 2] = ["kafka", "nats"];
const ALL_FAULTS: (&str, &str) = ("all", "10s");

/// The ratio is taken within each repetition, whose runs are neighbours in time and meet the same faults.
fn ratio(what: &str, over: &[f64], under: &[f64]) -> String {
    let ratios = over.iter().zip(under).map(|(over, under)| over / under);
    format!("{what}: {:.0} / {:.0} = {:.2}", Spread::of(over.to_vec()), Spread::of(under.to_vec()), Spread::of(ratios))
}

fn against(name: &str, own: &str, rivals: &[(&str, &str)], (profile, duration): (&str, &str)) -> Result<Vec<String>> {
    let mut subjects: Vec<_> = [own].into_iter().chain(rivals.iter().map(|(rival, _)| *rival)).collect();
    subjects.dedup();
    let options = format!("--load backlog --profile {profile} --duration {duration} --repeat 5");
    let runs = Runs::measure(name, &subjects, &options)?;
    let line = |&(rival, broker): &(&str, &str)| {
        let both = |field| [own, rival].map(|subject| runs.values(field, subject, broker, profile));
        let ([ours, theirs], [still, rival_still]) = (both("goodput"), both("still_seconds").map(Spread::of));
        let goodput = ratio(&format!("{broker}, {profile}: goodput of {own} against {rival}"), &ours, &theirs);
        format!("{goodput}; seconds standing still {still:.1} and {rival_still:.1}")
    };
    Ok(rivals.iter().map(line).collect())
}

fn clean() -> Result<Vec<String>> {
    let rivals = [
        ("bare", "kafka"),
        ("bare", "nats"),
        ("franz-go/bench", "kafka"),
        ("spring-kafka/bench", "kafka"),
        ("confluent-kafka/subject", "kafka"),
        ("nats-go/bench", "nats"),
    ];
    against("clean", "reference", &rivals, ("clean", "5s"))
}

fn faults() -> Result<Vec<String>> {
    let rivals = [
        ("franz-go/bench", "kafka"),
        ("franz-go/subject", "kafka"),
        ("nats-go/bench", "nats"),
        ("nats-go/refill", "nats"),
    ];
    against("faults", "reference", &rivals, ALL_FAULTS)
}

fn static_members() -> Result<Vec<String>> {
    against("static", "static", &[("franz-go/static", "kafka")], ALL_FAULTS)
}

fn resets() -> Result<Vec<String>> {
    let runs =
        Runs::measure("resets", &["reference"], "--load backlog --profile clean,resets --duration 5s --repeat 3")?;
    let line = |broker| {
        let [resets, clean] = ["resets", "clean"].map(|profile| runs.values("goodput", "reference", broker, profile));
        ratio(&format!("{broker}: goodput with resets against clean"), &resets, &clean)
    };
    Ok(BROKERS.map(line).into())
}

fn recovery() -> Result<Vec<String>> {
    let options = "--load rate --rate 2000 --profile resets,outage --duration 8s --repeat 5";
    let runs = Runs::measure("recovery", &["reference"], options)?;
    let line = |broker, profile| {
        let times = Spread::of(runs.values("recovery_ms", "reference", broker, profile));
        format!("{broker}, {profile}: {times:.0} ms to recover")
    };
    Ok(BROKERS.into_iter().flat_map(|broker| ["resets", "outage"].map(|profile| line(broker, profile))).collect())
}

fn keys() -> Result<Vec<String>> {
    let options = "--broker kafka --load backlog --profile clean --messages 10000 --keys 20 --partitions 1 \
                   --concurrency 20 --handler-time 0ms..5ms --duration 2m --repeat 3";
    let runs = Runs::measure("keys", &["by-key", "reference"], options)?;
    let [by_key, by_partition] =
        ["by-key", "reference"].map(|subject| runs.values("goodput", subject, "kafka", "clean"));
    Ok(vec![ratio("kafka: goodput by key against by partition", &by_key, &by_partition)])
}

/// The handler is slow, so that the buffers fill and the backlog stays.
fn memory() -> Result<Vec<String>> {
    let measure = |messages: u32| {
        let options =
            format!("--load backlog --profile clean --handler-time 1ms --duration 3s --repeat 3 --messages {messages}");
        Runs::measure(&format!("memory-{messages}"), &["reference"], &options)
    };
    let (small, large) = (measure(200_000)?, measure(2_000_000)?);
    let line = |broker| {
        let [large, small] = [&large, &small].map(|runs| runs.values("peak_memory_mb", "reference", broker, "clean"));
        ratio(&format!("{broker}: MB with ten times the backlog"), &large, &small)
    };
    Ok(BROKERS.map(line).into())
}
