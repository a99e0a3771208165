//! Dead letters that are hard to store, or to store whole.

use ackid_reference::kafka::Order;
use rdkafka::Message as _;

use super::*;
use crate::probe::assert_names;

fn bad(length: usize, mut filler: impl FnMut() -> u8) -> Vec<u8> {
    b"bad ".iter().copied().chain(std::iter::repeat_with(&mut filler)).take(length).collect()
}

#[tokio::test]
async fn a_record_that_fits_only_when_compressed_is_stored() {
    let topics = Topics::new("compressed").await;
    let payload = bad(3_000_000, || b'x');
    topics.publish("lz4", &payload).await;
    let _running = run(topics.config());
    assert!(topics.dead_letter().await.payload() == Some(&payload));
}

#[tokio::test]
async fn a_record_at_the_limit_is_stored_without_the_added_headers() {
    let limit = [("max.message.bytes", "10100")];
    let topics = Topics::with("at-the-limit", &limit, &limit).await;
    let mut random = fastrand::Rng::with_seed(1);
    let payload = bad(10_020, || random.u8(..));
    topics.publish("none", &payload).await;
    let _running = run(topics.config());
    assert!(topics.dead_letter().await.payload() == Some(&payload));
}

#[tokio::test]
async fn a_compacted_destination_gets_the_origin_as_the_key_of_a_record_that_has_none() {
    let topics = Topics::with("keyless", &[], &[("cleanup.policy", "compact")]).await;
    topics.publish("none", b"bad").await;
    let _running = run(topics.config());
    assert_eq!(topics.dead_letter().await.key(), Some(&b"keyless/0/0"[..]));
}

#[tokio::test]
async fn a_record_that_can_never_be_stored_ends_the_run_with_what_came_before_committed() {
    for (source, order) in [("too-large", Order::Partition), ("too-large-by-key", Order::Key)] {
        let topics = Topics::with(source, &[], &[("max.message.bytes", "1000")]).await;
        let mut random = fastrand::Rng::with_seed(1);
        for payload in [b"before".to_vec(), bad(5000, || random.u8(..)), b"after".to_vec()] {
            topics.publish("none", &payload).await;
        }
        let mut config = topics.config();
        config.order = order;
        assert_names(&run(config).failure().await, &[&format!("{source}/0/1"), "max.message.bytes"]);
        assert_eq!(topics.committed(), Offset::Offset(1));
    }
}

#[tokio::test]
async fn a_header_whose_name_is_not_utf8_is_kept() {
    let topics = Topics::new("odd-header").await;
    // As a record holds them: each text follows twice its length.
    let header = b"\x08na\xff\xfe\x0avalue";
    raw::publish_with_header(&topics, b"bad", header).await;
    let _running = run(topics.config());
    topics.dead_letter().await;
    assert!(raw::fetch(&topics, &topics.dead).await.windows(header.len()).any(|bytes| bytes == header));
}
