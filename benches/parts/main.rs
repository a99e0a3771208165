//! Criterion benchmarks of the judge, the ledger, the policy and the tap.

mod tap;

use std::hint::black_box;

use ackid_harness::{
    Broker, Verdict,
    workbench::{Reports, SampleHistory},
};
use ackid_reference::{
    Failure,
    policy::{KafkaPolicy, NatsPolicy},
};
use criterion::{BatchSize, BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};

/// The first fits in a processor's cache, and the second is the most that a scenario may publish.
const HISTORY_MESSAGES: [u32; 3] = [500, 5000, 50_000];
const REPORTED_CALLS: u32 = 20_000;

fn judge(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("judge");
    for broker in [Broker::Kafka, Broker::Nats] {
        for messages in HISTORY_MESSAGES {
            let history = SampleHistory::new(broker, messages);
            group.throughput(Throughput::Elements(history.events()));
            group.bench_function(BenchmarkId::new(broker.to_string(), messages), |bencher| {
                bencher.iter(|| assert_eq!(history.judge(), Verdict::Pass));
            });
        }
    }
}

fn ledger(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("ledger");
    group.throughput(Throughput::Elements(REPORTED_CALLS.into())).bench_function("report", |bencher| {
        bencher.iter_batched_ref(
            || Reports::of(REPORTED_CALLS),
            |report| assert!(report.count()),
            BatchSize::PerIteration,
        );
    });
}

fn policy(criterion: &mut Criterion) {
    let (failure, kafka, nats) = (Failure::retryable("down"), KafkaPolicy::default(), NatsPolicy::default());
    let mut group = criterion.benchmark_group("policy");
    group.bench_function("kafka", |bencher| {
        bencher.iter(|| black_box(&kafka).after(black_box(&failure), black_box(2), true, black_box(0.3)));
    });
    group.bench_function("nats", |bencher| {
        bencher.iter(|| black_box(&nats).after(black_box(&failure), black_box(2), true, black_box(0.3)));
    });
}

criterion_group!(parts, judge, ledger, policy, tap::against_toxiproxy);
criterion_main!(parts);
