//! Transactions through the tap to a real Kafka, and what is read back of them.

use kafka_protocol::{ResponseError, protocol::Request as Api};
use rdkafka::{
    Offset, TopicPartitionList,
    consumer::{BaseConsumer, Consumer},
    producer::{FutureProducer, FutureRecord, Producer},
};
use tempfile::TempDir;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    task::block_in_place,
};

use super::{kafka_frames::*, rig::*, *};
use crate::rig::{StackError, patiently};

fn transactional(rig: &Rig, id: &str) -> FutureProducer {
    let producer: FutureProducer = rig.client().set("transactional.id", id).create().unwrap();
    block_in_place(|| producer.init_transactions(PATIENCE)).unwrap();
    producer
}

async fn write(producer: &FutureProducer, topic: &Option<String>, partition: i32, message: u32) {
    let text = MessageId(message).text();
    let record = FutureRecord::<str, _>::to(topic.as_ref().unwrap()).partition(partition).payload(&text);
    producer.send(record, PATIENCE).await.unwrap();
}

/// Leaves a transaction open that has an output, a dead letter and an offset, all of this number.
async fn begin(rig: &Rig, producer: &FutureProducer, message: u32) {
    let names = rig.booking.names();
    producer.begin_transaction().unwrap();
    write(producer, &names.output, 1, message).await;
    write(producer, &names.dead_letter, 0, message).await;
    let mut offsets = TopicPartitionList::new();
    offsets.add_partition_offset(&names.inputs.sources[0], 0, Offset::Offset(message.into())).unwrap();
    block_in_place(|| {
        let consumer: BaseConsumer = rig.client().set("group.id", &names.group).create().unwrap();
        producer.send_offsets_to_transaction(&offsets, &consumer.group_metadata().unwrap(), PATIENCE).unwrap();
    });
}

fn commit(producer: &FutureProducer) {
    block_in_place(|| producer.commit_transaction(PATIENCE)).unwrap();
}

/// librdkafka speaks the first generation of the protocol.
async fn commits_aborts_and_lost_replies(rig: &Rig, producer: &FutureProducer) {
    begin(rig, producer, 1).await;
    assert!(rig.outputs().await.is_empty());
    commit(producer);
    assert_eq!(rig.outputs().await, [1]);
    rig.saw([transactions_reset(), output_sent(1, &[1], false), settled(3, 0, 1, SettlementKind::Commit)]);
    rig.saw([
        enlisted(1),
        enlisted(2),
        enlisted(3),
        answered(3, None, false),
        ending(4, true),
        answered(4, None, false),
    ]);

    begin(rig, producer, 2).await;
    block_in_place(|| producer.abort_transaction(PATIENCE)).unwrap();
    rig.saw([ending(8, false)]);

    rig.arm(Request::Output, Action::Refuse { code: 19 });
    rig.arm(Request::Settlement, Action::Refuse { code: 14 });
    rig.arm(Request::TransactionEnd, Action::Refuse { code: 16 });
    rig.arm(Request::TransactionEnd, Action::DropReply);
    begin(rig, producer, 3).await;
    commit(producer);
    rig.saw([answered(14, Some("NotCoordinator (16)"), false), answered(15, None, true), ending(16, true)]);
    assert_eq!(rig.outputs().await, [1, 3]);

    // A consumer would see nothing behind the transaction that stays open.
    begin(rig, producer, 4).await;
    let other = transactional(rig, "other");
    begin(rig, &other, 5).await;
    write(&other, &rig.booking.names().output, 0, 6).await;
    commit(&other);
    assert_eq!(rig.outputs().await, [6, 1, 3, 5]);
    let letters = rig.booking.dead_letters(&rig.catalogue).await.unwrap();
    assert_eq!(letters.iter().map(|letter| letter.id.unwrap().0).collect::<Vec<_>>(), [1, 3, 5]);
    let next = &rig.booking.observe(&rig.booking.names().group).await.unwrap()[0].next;
    assert_eq!(*next, [Position { partition: 0, offset: 5 }]);

    let _successor = transactional(rig, TRANSACTION);
    assert!(block_in_place(|| producer.commit_transaction(PATIENCE)).is_err());
    assert_eq!(rig.outputs().await, [6, 1, 3, 5]);
}

async fn a_refused_first_batch_keeps_its_place(rig: &Rig) {
    let mut config = rig.client();
    let producer: FutureProducer =
        config.set("enable.idempotence", "true").set("batch.num.messages", "1").create().unwrap();
    rig.arm(Request::Output, Action::Refuse { code: 19 });
    futures::future::join_all((1..=5).map(|message| write(&producer, &rig.booking.names().output, 0, message))).await;
    assert_eq!(rig.outputs().await, [1, 2, 3, 4, 5]);
}

/// Sends the request again for as long as a client would.
async fn call<A: Api>(rig: &Rig, version: i16, body: A, code_in: impl Fn(&A::Response) -> i16) -> A::Response {
    let attempt = || async {
        let mut stream = TcpStream::connect(rig.address).await.unwrap();
        stream.write_all(&request(version, &body)).await.unwrap();
        let mut reply = vec![0; stream.read_u32().await.unwrap() as usize];
        stream.read_exact(&mut reply).await.unwrap();
        let reply = parse::<A>(version, framed(&reply));
        match ResponseError::try_from_code(code_in(&reply)) {
            None => Ok(reply),
            Some(ResponseError::ConcurrentTransactions) => Err(StackError::Pending("the last transaction to end")),
            Some(error) => Err(StackError::Refused { action: "go on", error }),
        }
    };
    patiently(attempt).await.unwrap()
}

/// In the second generation a write or an offset joins the transaction by itself, and each end gives a new epoch.
async fn the_second_generation(rig: &Rig) {
    let names = rig.booking.names();
    let granted = call(rig, 5, transactions_init(), |it| it.error_code).await;
    let (id, mut epoch, mut stored) = (granted.producer_id, granted.producer_epoch, Vec::new());
    for message in 1..=12 {
        let (records, commits) = (stamped((id.0, epoch), true, 0, &MessageId(message).text()), message % 3 > 0);
        let write = produce_to([(names.output.as_deref().unwrap(), records)]).with_timeout_ms(60_000);
        let write = write.with_transactional_id(Some(name(TRANSACTION)));
        call(rig, 12, write, |it| it.responses[0].partition_responses[0].error_code).await;
        let offsets = transaction_commit(&names.group, &names.inputs.sources[0], message.into());
        let offsets = offsets.with_producer_id(id).with_producer_epoch(epoch);
        call(rig, 5, offsets, |it| it.topics[0].partitions[0].error_code).await;
        let end = transaction_end(commits).with_producer_id(id).with_producer_epoch(epoch);
        epoch = call(rig, 5, end, |it| it.error_code).await.producer_epoch;
        // At once, while the markers may be on their way.
        stored.extend(commits.then_some(message));
        assert_eq!(rig.outputs().await, stored);
    }
    assert_eq!(epoch, granted.producer_epoch + 12);
    rig.saw([output_sent(1, &[1], false), enlisted(1), enlisted(2), ending(3, true), answered(3, None, false)]);
}

#[tokio::test(flavor = "multi_thread")]
async fn transactions_are_followed_and_read_back() {
    let logs = TempDir::new().unwrap();
    let stack = stack(Broker::Kafka, &logs).await;
    let rig = async |is_fixed: bool, has_login: bool| {
        Rig::adjusted(&stack, Broker::Kafka, &logs, "orders", |request| {
            (request.partitions, request.login) = (2, request.login.filter(|_| has_login));
            if is_fixed {
                request.fixed = toml::from_str("source = 'orders'\ngroup = 'billing'\ndead_letter = 'dead'").unwrap();
                request.output = Some(toml::from_str("name = 'invoices'").unwrap());
            }
        })
        .await
    };
    for is_fixed in [false, true] {
        // The copy in the other booking has the same transactional id, and must fence nothing nor be fenced.
        let (own, other) = (rig(is_fixed, true).await, rig(is_fixed, true).await);
        let (producer, copy) = (transactional(&own, TRANSACTION), transactional(&other, TRANSACTION));
        begin(&other, &copy, 9).await;
        commits_aborts_and_lost_replies(&own, &producer).await;
        commit(&copy);
        assert_eq!(other.outputs().await, [9]);
        the_second_generation(&rig(is_fixed, false).await).await;
    }
    a_refused_first_batch_keeps_its_place(&rig(false, true).await).await;
    stack.stop().await;
}
