//! Several topics in one group.

use ackid_reference::Error;
use ackid_reference::kafka::{Order, Stop};

use super::*;
use crate::probe::until;

/// How far `group` has come in these topics' source.
async fn await_commit(topics: &Topics, group: &str, offset: i64) {
    let (_, list) = topics.reader(topics.source);
    let reader: StreamConsumer = topics.client().set("group.id", group).create().unwrap();
    let committed = || reader.committed_offsets(list.clone(), REQUEST).unwrap().elements()[0].offset();
    until("a commit", async || (committed() == Offset::Offset(offset)).then_some(())).await;
}

#[tokio::test]
async fn each_topic_is_committed_and_rewound_by_itself() {
    let (owing, healthy) = (Topics::new("owing").await, Topics::new("beside-owing").await);
    for (topics, payload) in [(&owing, "a"), (&owing, "flaky"), (&healthy, "b"), (&healthy, "c"), (&healthy, "d")] {
        topics.publish("none", payload.as_bytes()).await;
    }
    let mut config = owing.config();
    (config.more_topics, config.dead_letter_topic) = (vec![healthy.source.into()], None);
    (config.policy.attempts, config.rewind_pause) = (1, Duration::from_millis(100));
    let mut running = run(config);
    await_commit(&healthy, owing.source, 3).await;
    let (mut rounds, mut others) = (0, Vec::new());
    while rounds < 2 {
        let call = running.call().await;
        match call.word.as_str() {
            "flaky" => rounds += 1,
            _ => others.push(call.word),
        }
    }
    others.extend(running.stop().await.into_iter().filter(|word| word != "flaky"));
    others.sort();
    assert_eq!(others, ["a", "b", "c", "d"]);
    assert_eq!(owing.committed(), Offset::Offset(1));
}

#[tokio::test]
async fn a_topic_whose_calls_hang_leaves_a_slot_to_the_others() {
    let (stuck, healthy) = (Topics::new("stuck").await, Topics::new("beside-stuck").await);
    let producer: FutureProducer = stuck.client().create().unwrap();
    for key in ["1", "2", "3", "4"] {
        producer.send(FutureRecord::to(stuck.source).key(key).payload("stuck"), REQUEST).await.unwrap();
    }
    let mut config = stuck.config();
    (config.more_topics, config.order, config.calls.concurrency) = (vec![healthy.source.into()], Order::Key, 3);
    let mut running = run(config);
    assert_eq!(running.words(2).await, ["stuck"; 2]);
    healthy.publish("none", b"next").await;
    assert_eq!(running.call().await.message.origin.to_string(), "beside-stuck/0/0");
    await_commit(&healthy, stuck.source, 1).await;
    assert_eq!(stuck.committed(), Offset::Invalid);
}

#[tokio::test]
async fn a_missing_topic_interrupts_no_other_and_is_read_once_it_exists() {
    let topics = Topics::new("beside-missing").await;
    topics.publish("none", b"first").await;
    let mut config = topics.config();
    (config.more_topics, config.connection.metadata_refresh) = (vec!["missing".into()], Duration::from_secs(1));
    // This strategy would end the run at any poll error.
    let mut running = run_with(Stop::default(), config);
    assert_eq!(running.call().await.word, "first");
    Topics::new("missing").await.publish("none", b"late").await;
    assert_eq!(running.call().await.word, "late");
}

#[tokio::test]
async fn a_pattern_finds_new_topics_and_leaves_out_the_dead_letter_topic() {
    let topics = Topics::new("region.eu").await;
    topics.publish("none", b"bad").await;
    let mut config = topics.config();
    (config.topic, config.connection.metadata_refresh) = (r"^region\..*".into(), Duration::from_secs(1));
    let mut running = run(config);
    assert_eq!(running.call().await.word, "bad");
    topics.dead_letter().await;
    Topics::new("region.us").await.publish("none", b"new").await;
    assert_eq!(running.call().await.message.origin.to_string(), "region.us/0/0");
    assert_eq!((running.stop().await.len(), topics.committed()), (0, Offset::Offset(1)));
}

#[tokio::test]
async fn a_pattern_that_is_none_is_a_bad_setting() {
    let (_socket, refusing) = settings::refusing();
    let error = run(Config::new(Connection::new(refusing.to_string()), "^orders(", "billing")).failure().await;
    assert!(matches!(&error, Error::Setting { name, .. } if name == "topic"), "{error}");
}
