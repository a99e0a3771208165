//! Publishes messages to Kafka in batches of a known shape, inside a transaction if asked.

use std::collections::HashMap;

use bytes::Bytes;
use kafka_protocol::{
    ResponseError,
    messages::{
        AddPartitionsToTxnRequest, EndTxnRequest, InitProducerIdRequest, ProduceRequest, ProducerId, TransactionalId,
        add_partitions_to_txn_request::AddPartitionsToTxnTopic,
        produce_request::{PartitionProduceData, TopicProduceData},
    },
};

use super::{
    client::{BROKER_TIMEOUT_MS, Coordinator, accepted, text, topic_name},
    records::encode,
    topic::{Edge, Topic, only},
};
use crate::{
    brokers::{
        kafka::wire::batch::Stamp,
        request::{Outgoing, PublishOptions},
    },
    model::{Position, Transaction},
    rig::{Context, Result, StackError, patiently, random_word},
};

/// Under the 1 MiB that a broker takes by default, even if compression makes a batch grow.
const BATCH_BYTES: usize = 950_000;
/// More than the framing of a record or a header takes.
const FRAMING_BYTES: usize = 32;

pub(crate) async fn publish(topic: Topic<'_>, messages: &[Outgoing], options: PublishOptions) -> Result<Vec<Position>> {
    let mut positions: Vec<_> = messages.iter().map(|own| Position { partition: own.partition, offset: 0 }).collect();
    let producer = match options.transaction {
        Some(_) if !messages.is_empty() => Some(Producer::begin(topic, &positions).await?),
        _ => None,
    };
    let mut sequences = HashMap::new();
    for Batch { partition, members, .. } in batches(messages) {
        let sequence = sequences.entry(partition).or_insert(0);
        let records: Vec<_> = members.iter().map(|&index| &messages[index]).collect();
        let stamp = producer.as_ref().map(|own| Stamp {
            producer: (own.id.0, own.epoch),
            sequence: *sequence,
            is_transactional: true,
        });
        let encoded = encode(&records, options.codec, stamp)?;
        *sequence += members.len() as i32;
        let first = patiently(|| produce(topic, partition, encoded.clone(), producer.as_ref())).await?;
        for (offset, index) in (first..).zip(members) {
            positions[index].offset = offset;
        }
    }
    if let Some(producer) = producer {
        producer.end(topic, options.transaction == Some(Transaction::Committed), &positions).await?;
    }
    Ok(positions)
}

struct Batch {
    partition: i32,
    members: Vec<usize>,
    bytes: usize,
}

/// As few batches as hold the messages, in the order of their first members.
fn batches(messages: &[Outgoing]) -> Vec<Batch> {
    let mut batches: Vec<Batch> = Vec::new();
    for (index, message) in messages.iter().enumerate() {
        let size = |bytes: &Option<Bytes>| bytes.as_ref().map_or(0, Bytes::len);
        let headers: usize = message.headers.iter().map(|(name, value)| name.len() + size(value) + FRAMING_BYTES).sum();
        let bytes = size(&message.body) + size(&message.key) + headers + FRAMING_BYTES;
        match batches.iter_mut().rfind(|batch| batch.partition == message.partition) {
            Some(batch) if batch.bytes + bytes <= BATCH_BYTES => {
                batch.members.push(index);
                batch.bytes += bytes;
            }
            _ => batches.push(Batch { partition: message.partition, members: vec![index], bytes }),
        }
    }
    batches
}

/// The offset of the batch's first record.
async fn produce(topic: Topic<'_>, partition: i32, batch: Bytes, producer: Option<&Producer>) -> Result<i64> {
    let data = PartitionProduceData::default().with_index(partition).with_records(Some(batch));
    let data = TopicProduceData::default().with_name(topic_name(topic.name)).with_partition_data(vec![data]);
    let request = ProduceRequest::default()
        .with_transactional_id(producer.map(|producer| producer.name.clone()))
        .with_acks(-1)
        .with_timeout_ms(BROKER_TIMEOUT_MS)
        .with_topic_data(vec![data]);
    let response = topic.client.call_node(&topic.leader(partition).await?, 7, &request).await?;
    let answer = only(response.responses.into_iter().flat_map(|topic| topic.partition_responses))?;
    match ResponseError::try_from_code(answer.error_code) {
        None => Ok(answer.base_offset),
        // The batch may be stored all the same, and sending it again would publish it twice.
        Some(error @ (ResponseError::RequestTimedOut | ResponseError::NotEnoughReplicasAfterAppend)) => {
            Err(error).to("publish")
        }
        Some(error) => Err(StackError::Refused { action: "store a message", error }),
    }
}

/// The producer of one open transaction.
struct Producer {
    name: TransactionalId,
    id: ProducerId,
    epoch: i16,
    coordinator: String,
}

impl Producer {
    async fn begin(topic: Topic<'_>, positions: &[Position]) -> Result<Self> {
        let name = format!("{}-{}", topic.name, random_word(8));
        let mut partitions: Vec<_> = positions.iter().map(|position| position.partition).collect();
        partitions.sort_unstable();
        partitions.dedup();
        let enlisted = AddPartitionsToTxnTopic::default().with_name(topic_name(topic.name)).with_partitions(partitions);
        patiently(|| async {
            let coordinator = topic.client.coordinator(Coordinator::Transaction, &name).await?;
            let name = TransactionalId(text(&name));
            let request = InitProducerIdRequest::default().with_transactional_id(Some(name.clone()));
            let request = request.with_transaction_timeout_ms(BROKER_TIMEOUT_MS);
            let granted = topic.client.call_node(&coordinator, 1, &request).await?;
            accepted("begin a transaction", [granted.error_code])?;
            let request = AddPartitionsToTxnRequest::default()
                .with_v3_and_below_transactional_id(name.clone())
                .with_v3_and_below_producer_id(granted.producer_id)
                .with_v3_and_below_producer_epoch(granted.producer_epoch)
                .with_v3_and_below_topics(vec![enlisted.clone()]);
            let results = topic.client.call_node(&coordinator, 1, &request).await?.results_by_topic_v3_and_below;
            let results = results.iter().flat_map(|topic| &topic.results_by_partition);
            accepted("begin a transaction", results.map(|partition| partition.partition_error_code))?;
            Ok(Self { name, id: granted.producer_id, epoch: granted.producer_epoch, coordinator })
        })
        .await
    }

    /// The coordinator answers before it writes the markers, so this waits for them: they take offsets too.
    async fn end(self, topic: Topic<'_>, commit: bool, positions: &[Position]) -> Result<()> {
        let request = EndTxnRequest::default()
            .with_transactional_id(self.name)
            .with_producer_id(self.id)
            .with_producer_epoch(self.epoch)
            .with_committed(commit);
        patiently(|| async {
            accepted("end a transaction", [topic.client.call_node(&self.coordinator, 1, &request).await?.error_code])
        })
        .await?;
        let lasts: HashMap<_, _> = positions.iter().map(|position| (position.partition, position.offset)).collect();
        for (partition, last) in lasts {
            patiently(|| async move {
                let stable = topic.offset(&topic.leader(partition).await?, partition, Edge::Stable).await?;
                (stable > last).then_some(()).ok_or(StackError::Pending("a transaction's marker"))
            })
            .await?;
        }
        Ok(())
    }
}
