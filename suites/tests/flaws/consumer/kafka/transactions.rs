//! Reads, transforms and writes on one thread, with a transaction for each record.

use std::{thread, time::Duration};

use rdkafka::{
    Message as _, Offset, TopicPartitionList,
    consumer::{CommitMode, Consumer as _, ConsumerGroupMetadata},
    error::{KafkaError, KafkaResult},
    producer::{FutureProducer, Producer as _},
};
use tokio::runtime::Handle;

use super::{
    Consumer, Member, TICK, client, lane,
    partition::{Partition, SOURCES, list_of},
};
use crate::consumer::{Flaw, Message, PAUSE, has, is_stopping, output, settings};

/// For one request about a transaction. Running out of it leaves the outcome open.
const PATIENCE: Duration = Duration::from_secs(2);

type Producer = FutureProducer<Member>;

pub(super) fn consume(group: &str) {
    let consumer: Consumer = client::consumer_config(group).create_with_context(Member::default()).expect("a consumer");
    let membership = || consumer.group_metadata().expect("a group");
    // From before the join, it names the group and no member or generation. The broker then checks neither.
    let nameless = has(Flaw::Unfenced).then(membership);
    let mut producer = open(group);
    consumer.subscribe(&[&SOURCES[0]]).expect("a subscription");
    while !is_stopping() {
        let Some(Ok(fetched)) = consumer.poll(TICK) else { continue };
        let (current, partition) = (membership(), Partition::new(fetched.topic(), fetched.partition()));
        let next = list_of([(partition, Offset::Offset(fetched.offset() + 1))]);
        let record = output::record(lane::message_of(&fetched).id());
        let Err(error) = transact(&consumer, &producer, record, &next, nameless.as_ref().unwrap_or(&current)) else {
            continue;
        };
        eprintln!("the transaction failed: {error}");
        if producer.abort_transaction(PATIENCE).is_err() {
            producer = open(group);
        }
        if has(Flaw::RedoesUnknownCommit) {
            seek(&consumer, partition, || Ok(Offset::Offset(fetched.offset())));
        } else if !has(Flaw::AbortsWithoutRewind) {
            seek(&consumer, partition, || committed(&consumer, partition));
        }
    }
}

/// Also ends whatever an earlier producer with the same id has left open.
fn open(group: &str) -> Producer {
    let own = settings::required::<String>(if has(Flaw::Unfenced) { "PROCESS" } else { "INSTANCE" });
    loop {
        let mut config = client::connection_config();
        config.set("transactional.id", format!("{group}-{own}")).set("transaction.timeout.ms", "30000");
        // After going back to the bootstrap servers, librdkafka 2.16 never sends a transaction's offsets.
        config.set("metadata.recovery.strategy", "none");
        let producer: Producer = config.create_with_context(Member::default()).expect("a producer");
        match resumed(|| producer.init_transactions(PATIENCE)) {
            Ok(()) => return producer,
            Err(error) => eprintln!("starting transactions: {error}"),
        }
        thread::sleep(PAUSE);
    }
}

fn transact(
    consumer: &Consumer,
    producer: &Producer,
    record: Message,
    next: &TopicPartitionList,
    membership: &ConsumerGroupMetadata,
) -> KafkaResult<()> {
    producer.begin_transaction()?;
    Handle::current().block_on(client::send(producer, &settings::required::<String>("OUTPUT"), record))?;
    if has(Flaw::OffsetsBeforeTransactionEnds) {
        consumer.commit(next, CommitMode::Sync)?;
    } else if !has(Flaw::OffsetsAfterTransaction) {
        resumed(|| producer.send_offsets_to_transaction(next, membership, PATIENCE))?;
    }
    if has(Flaw::RedoesUnknownCommit) {
        return producer.commit_transaction(PATIENCE);
    }
    resumed(|| producer.commit_transaction(PATIENCE))?;
    if has(Flaw::OffsetsAfterTransaction) {
        consumer.commit(next, CommitMode::Sync)?;
    }
    Ok(())
}

/// Asks again until the outcome is known.
fn resumed(request: impl Fn() -> KafkaResult<()>) -> KafkaResult<()> {
    loop {
        match request() {
            Err(KafkaError::Transaction(error)) if error.is_retriable() => eprintln!("asking again: {error}"),
            outcome => return outcome,
        }
    }
}

fn committed(consumer: &Consumer, partition: Partition) -> KafkaResult<Offset> {
    let offsets = consumer.committed_offsets(list_of([(partition, Offset::Invalid)]), PATIENCE)?;
    let element = &offsets.elements()[0];
    element.error()?;
    Ok(if element.offset() == Offset::Invalid { Offset::Beginning } else { element.offset() })
}

/// A partition that has been lost needs no seek, since its next owner starts from the commit.
fn seek(consumer: &Consumer, partition: Partition, target: impl Fn() -> KafkaResult<Offset>) {
    while !consumer.assignment_lost() && !is_stopping() {
        match target().and_then(|offset| consumer.seek(partition.topic, partition.index, offset, PATIENCE)) {
            Ok(()) => return,
            Err(error) => eprintln!("rewinding: {error}"),
        }
        thread::sleep(PAUSE);
    }
}
