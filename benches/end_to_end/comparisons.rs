//! What is compared. Each comparison gives a line for each of its figures.

use super::{Result, Runs, median};

type Comparison = fn() -> Result<Vec<String>>;

pub(crate) const ALL: [(&str, Comparison); 6] = [
    ("clean", clean),
    ("faults", faults),
    ("resets", resets),
    ("recovery", recovery),
    ("keys", keys),
    ("memory", memory),
];

const BROKERS: [&str; 2] = ["kafka", "nats"];
const ADAPTERS: [(&str, &str); 4] =
    [("franz-go", "kafka"), ("spring-kafka", "kafka"), ("confluent-kafka", "kafka"), ("nats-go", "nats")];

fn ratio(what: &str, over: f64, under: f64) -> String {
    format!("{what}: {over:.0} / {under:.0} = {:.2}", over / under)
}

fn against(name: &str, rivals: &[(&str, &str)], profile: &str, duration: &str) -> Result<Vec<String>> {
    let mut subjects: Vec<_> = ["reference"].into_iter().chain(rivals.iter().map(|(rival, _)| *rival)).collect();
    subjects.dedup();
    let runs = Runs::measure(
        name,
        &subjects,
        &format!("--load backlog --profile {profile} --duration {duration} --repeat 3"),
    )?;
    let line = |&(rival, broker): &(&str, &str)| {
        let [reference, other] = ["reference", rival].map(|subject| runs.median("goodput", subject, broker, profile));
        ratio(&format!("{broker}, {profile}: goodput of the reference against {rival}"), reference, other)
    };
    Ok(rivals.iter().map(line).collect())
}

fn clean() -> Result<Vec<String>> {
    against("clean", &[&BROKERS.map(|broker| ("bare", broker))[..], &ADAPTERS].concat(), "clean", "5s")
}

fn faults() -> Result<Vec<String>> {
    against("faults", &ADAPTERS, "all", "10s")
}

fn resets() -> Result<Vec<String>> {
    let runs =
        Runs::measure("resets", &["reference"], "--load backlog --profile clean,resets --duration 5s --repeat 3")?;
    let line = |broker| {
        let [resets, clean] = ["resets", "clean"].map(|profile| runs.median("goodput", "reference", broker, profile));
        ratio(&format!("{broker}: goodput with resets against clean"), resets, clean)
    };
    Ok(BROKERS.map(line).into())
}

fn recovery() -> Result<Vec<String>> {
    let runs =
        Runs::measure("recovery", &["reference"], "--load rate --profile resets,outage --duration 8s --repeat 3")?;
    let line = |broker, profile| {
        let faults = runs.of("reference", broker, profile).filter_map(|run| run["faults"].as_array()).flatten();
        format!("{broker}, {profile}: {:.0} ms to recover", median(faults.map(|fault| &fault["recovery_ms"])))
    };
    Ok(BROKERS.into_iter().flat_map(|broker| ["resets", "outage"].map(|profile| line(broker, profile))).collect())
}

fn keys() -> Result<Vec<String>> {
    let options = "--broker kafka --load backlog --profile clean --messages 10000 --keys 20 --partitions 1 \
                   --concurrency 20 --handler-time 0ms..5ms --duration 2m --repeat 3";
    let runs = Runs::measure("keys", &["by-key", "reference"], options)?;
    let [by_key, by_partition] =
        ["by-key", "reference"].map(|subject| runs.median("goodput", subject, "kafka", "clean"));
    Ok(vec![ratio("kafka: goodput by key against by partition", by_key, by_partition)])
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
        let [large, small] = [&large, &small].map(|runs| runs.median("peak_memory_mb", "reference", broker, "clean"));
        ratio(&format!("{broker}: MB with ten times the backlog"), large, small)
    };
    Ok(BROKERS.map(line).into())
}
