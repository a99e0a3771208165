//! Names that the tap changes on their way, checked against what `kafka-protocol` writes for the changed names.

use kafka_protocol::{
    messages::*,
    protocol::{Request as Api, StrBytes},
};

use super::{
    Bench,
    kafka_frames::{parse, request, response, versions},
};
use crate::model::Broker;

const PREFIX: &str = "own.";
/// What transactional ids get without a namespace.
const BY_SOURCE: &str = "orders.";

fn bench() -> Bench {
    Bench::configured(Broker::Kafka, |config| config.namespace = Some(PREFIX.to_owned()))
}

/// Writes names with a prefix, for one version.
#[derive(Clone, Copy)]
struct Namer {
    prefix: &'static str,
    version: i16,
}

impl Namer {
    /// It is long enough for a length of two bytes once it has the prefix.
    fn name<T: From<StrBytes>>(self) -> T {
        StrBytes::from(format!("{}{}", self.prefix, "n".repeat(125))).into()
    }

    fn within<T: Default>(self, versions: impl std::ops::RangeBounds<i16>, value: T) -> T {
        if versions.contains(&self.version) { value } else { T::default() }
    }
}

/// Two of each, so that a wrong size of an entry shows in the next one's name.
macro_rules! two {
    ($type:ty $(, $setter:ident($value:expr))*) => { vec![<$type>::default()$(.$setter($value))*; 2] };
}

#[track_caller]
fn check<A: Api>(newest: i16, make: impl Fn(Namer) -> (A, A::Response))
where
    A::Response: PartialEq + std::fmt::Debug,
{
    check_on(bench, PREFIX, newest, make);
}

#[track_caller]
fn check_on<A: Api>(bench: fn() -> Bench, prefix: &'static str, newest: i16, make: impl Fn(Namer) -> (A, A::Response))
where
    A::Response: PartialEq + std::fmt::Debug,
{
    for version in versions::<A>().filter(|&version| version <= newest) {
        let ((plain, plain_reply), (renamed, renamed_reply)) =
            (make(Namer { prefix: "", version }), make(Namer { prefix, version }));
        let mut bench = bench();
        assert!(bench.send(request(version, &plain)) == request(version, &renamed), "request {} v{version}", A::KEY);
        let passed = parse::<A>(version, bench.reply(response::<A>(version, &renamed_reply)));
        assert_eq!(passed, parse::<A>(version, response::<A>(version, &plain_reply)), "reply {} v{version}", A::KEY);
    }
}

const ALL: i16 = i16::MAX;

#[test]
fn reading_and_writing_are_renamed_in_every_version() {
    check(ALL, |n| {
        let topics = two!(
            produce_request::TopicProduceData,
            with_name(n.name()),
            with_partition_data(two!(produce_request::PartitionProduceData))
        );
        let reply = ProduceResponse::default()
            .with_responses(two!(produce_response::TopicProduceResponse, with_name(n.name())));
        (ProduceRequest::default().with_acks(1).with_transactional_id(Some(n.name())).with_topic_data(topics), reply)
    });
    check(ALL, |n| {
        let topics =
            two!(fetch_request::FetchTopic, with_topic(n.name()), with_partitions(two!(fetch_request::FetchPartition)));
        let forgotten =
            n.within(7.., two!(fetch_request::ForgottenTopic, with_topic(n.name()), with_partitions(vec![1, 2])));
        let reply =
            FetchResponse::default().with_responses(two!(fetch_response::FetchableTopicResponse, with_topic(n.name())));
        (FetchRequest::default().with_topics(topics).with_forgotten_topics_data(forgotten), reply)
    });
    check(10, |n| {
        let topics = two!(
            list_offsets_request::ListOffsetsTopic,
            with_name(n.name()),
            with_partitions(two!(list_offsets_request::ListOffsetsPartition))
        );
        let reply = ListOffsetsResponse::default()
            .with_topics(two!(list_offsets_response::ListOffsetsTopicResponse, with_name(n.name())));
        (ListOffsetsRequest::default().with_topics(topics), reply)
    });
    check(ALL, |n| {
        let reply = MetadataResponse::default()
            .with_topics(two!(metadata_response::MetadataResponseTopic, with_name(Some(n.name()))));
        (
            MetadataRequest::default()
                .with_topics(Some(two!(metadata_request::MetadataRequestTopic, with_name(Some(n.name()))))),
            reply,
        )
    });
    check(ALL, |n| {
        use offset_for_leader_epoch_request::{OffsetForLeaderPartition, OffsetForLeaderTopic};
        let topics = two!(OffsetForLeaderTopic, with_topic(n.name()), with_partitions(two!(OffsetForLeaderPartition)));
        let replies = two!(offset_for_leader_epoch_response::OffsetForLeaderTopicResult, with_topic(n.name()));
        (
            OffsetForLeaderEpochRequest::default().with_topics(topics),
            OffsetForLeaderEpochResponse::default().with_topics(replies),
        )
    });
}

#[test]
fn groups_and_their_offsets_are_renamed_in_every_version() {
    check(9, |n| {
        use offset_commit_request::{OffsetCommitRequestPartition, OffsetCommitRequestTopic};
        let topics =
            two!(OffsetCommitRequestTopic, with_name(n.name()), with_partitions(two!(OffsetCommitRequestPartition)));
        let reply = OffsetCommitResponse::default()
            .with_topics(two!(offset_commit_response::OffsetCommitResponseTopic, with_name(n.name())));
        (OffsetCommitRequest::default().with_group_id(n.name()).with_topics(topics), reply)
    });
    check(9, |n| {
        use {offset_fetch_request::*, offset_fetch_response::*};
        let (request, reply) = (OffsetFetchRequest::default(), OffsetFetchResponse::default());
        if n.version < 8 {
            let topics = two!(OffsetFetchRequestTopic, with_name(n.name()), with_partition_indexes(vec![1, 2]));
            return (
                request.with_group_id(n.name()).with_topics(Some(topics)),
                reply.with_topics(two!(OffsetFetchResponseTopic, with_name(n.name()))),
            );
        }
        let topics = two!(OffsetFetchRequestTopics, with_name(n.name()), with_partition_indexes(vec![1, 2]));
        let replies = two!(
            OffsetFetchResponseGroup,
            with_group_id(n.name()),
            with_topics(two!(OffsetFetchResponseTopics, with_name(n.name())))
        );
        (
            request.with_groups(two!(OffsetFetchRequestGroup, with_group_id(n.name()), with_topics(Some(topics)))),
            reply.with_groups(replies),
        )
    });
    check(ALL, |n| {
        let request = FindCoordinatorRequest::default()
            .with_key(n.within(..4, n.name()))
            .with_coordinator_keys(n.within(4.., vec![n.name(); 2]));
        (
            request,
            FindCoordinatorResponse::default()
                .with_coordinators(n.within(4.., two!(find_coordinator_response::Coordinator, with_key(n.name())))),
        )
    });
    check(ALL, |n| (JoinGroupRequest::default().with_group_id(n.name()), Default::default()));
    check(ALL, |n| (SyncGroupRequest::default().with_group_id(n.name()), Default::default()));
    check(ALL, |n| (HeartbeatRequest::default().with_group_id(n.name()), Default::default()));
    check(ALL, |n| (LeaveGroupRequest::default().with_group_id(n.name()), Default::default()));
    check(ALL, |n| {
        let pattern = if n.prefix.is_empty() { r"(^a\^[^b].*)|(^c)" } else { r"\Qown.\E(?:(a\^[^b].*)|(c))" };
        let request = ConsumerGroupHeartbeatRequest::default()
            .with_group_id(n.name())
            .with_subscribed_topic_names(Some(vec![n.name(); 2]));
        (request.with_subscribed_topic_regex(n.within(1.., Some(pattern.into()))), Default::default())
    });
}

#[test]
fn transactions_are_renamed_in_every_version() {
    check(5, |n| (InitProducerIdRequest::default().with_transactional_id(Some(n.name())), Default::default()));
    check(5, |n| (EndTxnRequest::default().with_transactional_id(n.name()), Default::default()));
    check(4, |n| {
        (AddOffsetsToTxnRequest::default().with_transactional_id(n.name()).with_group_id(n.name()), Default::default())
    });
    check(3, |n| {
        let topics = two!(
            add_partitions_to_txn_request::AddPartitionsToTxnTopic,
            with_name(n.name()),
            with_partitions(vec![1, 2])
        );
        let replies = two!(add_partitions_to_txn_response::AddPartitionsToTxnTopicResult, with_name(n.name()));
        let request = AddPartitionsToTxnRequest::default()
            .with_v3_and_below_transactional_id(n.name())
            .with_v3_and_below_topics(topics);
        (request, AddPartitionsToTxnResponse::default().with_results_by_topic_v3_and_below(replies))
    });
    check(5, |n| {
        use txn_offset_commit_request::{TxnOffsetCommitRequestPartition, TxnOffsetCommitRequestTopic};
        let topics = two!(
            TxnOffsetCommitRequestTopic,
            with_name(n.name()),
            with_partitions(two!(TxnOffsetCommitRequestPartition))
        );
        let replies = two!(txn_offset_commit_response::TxnOffsetCommitResponseTopic, with_name(n.name()));
        let request = TxnOffsetCommitRequest::default()
            .with_transactional_id(n.name())
            .with_group_id(n.name())
            .with_topics(topics);
        (request, TxnOffsetCommitResponse::default().with_topics(replies))
    });
}

#[test]
fn transactional_ids_alone_are_renamed_where_names_are_free() {
    let free = Namer { prefix: "", version: 0 };
    let check_lookup = |key_type, prefix| {
        check_on(Bench::kafka, prefix, ALL, |n| {
            let n = if n.version == 0 { Namer { prefix: "", ..n } } else { n };
            let request = FindCoordinatorRequest::default().with_key_type(n.within(1.., key_type));
            let request =
                request.with_key(n.within(..4, n.name())).with_coordinator_keys(n.within(4.., vec![n.name(); 2]));
            let found = n.within(4.., two!(find_coordinator_response::Coordinator, with_key(n.name())));
            (request, FindCoordinatorResponse::default().with_coordinators(found))
        });
    };
    check_lookup(0, "");
    check_lookup(1, BY_SOURCE);
    check_on(Bench::kafka, BY_SOURCE, ALL, |n| {
        let topics = two!(produce_request::TopicProduceData, with_name(free.name()));
        (
            ProduceRequest::default().with_acks(1).with_transactional_id(Some(n.name())).with_topic_data(topics),
            Default::default(),
        )
    });
    check_on(Bench::kafka, BY_SOURCE, ALL, |n| {
        (InitProducerIdRequest::default().with_transactional_id(Some(n.name())), Default::default())
    });
    check_on(Bench::kafka, BY_SOURCE, ALL, |n| {
        (EndTxnRequest::default().with_transactional_id(n.name()), Default::default())
    });
    check_on(Bench::kafka, BY_SOURCE, 3, |n| {
        (AddPartitionsToTxnRequest::default().with_v3_and_below_transactional_id(n.name()), Default::default())
    });
    check_on(Bench::kafka, BY_SOURCE, ALL, |n| {
        (
            AddOffsetsToTxnRequest::default().with_transactional_id(n.name()).with_group_id(free.name()),
            Default::default(),
        )
    });
    check_on(Bench::kafka, BY_SOURCE, ALL, |n| {
        (
            TxnOffsetCommitRequest::default().with_transactional_id(n.name()).with_group_id(free.name()),
            Default::default(),
        )
    });
    check_on(Bench::kafka, BY_SOURCE, ALL, |n| {
        let states = two!(describe_transactions_response::TransactionState, with_transactional_id(n.name()));
        (
            DescribeTransactionsRequest::default().with_transactional_ids(vec![n.name(); 2]),
            DescribeTransactionsResponse::default().with_transaction_states(states),
        )
    });
}

#[test]
fn administration_is_renamed_in_every_version() {
    check(7, |n| {
        use create_topics_request::{CreatableReplicaAssignment, CreatableTopic, CreatableTopicConfig};
        let topics = two!(
            CreatableTopic,
            with_name(n.name()),
            with_assignments(two!(CreatableReplicaAssignment)),
            with_configs(two!(CreatableTopicConfig))
        );
        let reply = CreateTopicsResponse::default()
            .with_topics(two!(create_topics_response::CreatableTopicResult, with_name(n.name())));
        (CreateTopicsRequest::default().with_topics(topics), reply)
    });
    check(3, |n| {
        use create_partitions_request::{CreatePartitionsAssignment, CreatePartitionsTopic};
        let topics =
            two!(CreatePartitionsTopic, with_name(n.name()), with_assignments(Some(two!(CreatePartitionsAssignment))));
        let replies = two!(create_partitions_response::CreatePartitionsTopicResult, with_name(n.name()));
        (
            CreatePartitionsRequest::default().with_topics(topics),
            CreatePartitionsResponse::default().with_results(replies),
        )
    });
    check(5, |n| {
        let reply = DeleteTopicsResponse::default()
            .with_responses(two!(delete_topics_response::DeletableTopicResult, with_name(Some(n.name()))));
        (DeleteTopicsRequest::default().with_topic_names(vec![n.name(); 2]), reply)
    });
    check(2, |n| {
        use delete_records_request::{DeleteRecordsPartition, DeleteRecordsTopic};
        let topics = two!(DeleteRecordsTopic, with_name(n.name()), with_partitions(two!(DeleteRecordsPartition)));
        let replies = two!(delete_records_response::DeleteRecordsTopicResult, with_name(n.name()));
        (DeleteRecordsRequest::default().with_topics(topics), DeleteRecordsResponse::default().with_topics(replies))
    });
    check(2, |n| {
        let replies = two!(delete_groups_response::DeletableGroupResult, with_group_id(n.name()));
        (
            DeleteGroupsRequest::default().with_groups_names(vec![n.name(); 2]),
            DeleteGroupsResponse::default().with_results(replies),
        )
    });
    check(4, |n| {
        let mut resources = two!(
            describe_configs_request::DescribeConfigsResource,
            with_resource_type(2),
            with_resource_name(n.name())
        );
        (resources[0].resource_type, resources[0].resource_name) = (4, "1".into());
        let replies = two!(describe_configs_response::DescribeConfigsResult, with_resource_name(n.name()));
        (
            DescribeConfigsRequest::default().with_resources(resources),
            DescribeConfigsResponse::default().with_results(replies),
        )
    });
    check(1, |n| {
        use incremental_alter_configs_request::{AlterConfigsResource, AlterableConfig};
        let resources = two!(
            AlterConfigsResource,
            with_resource_type(2),
            with_resource_name(n.name()),
            with_configs(two!(AlterableConfig))
        );
        let replies =
            two!(incremental_alter_configs_response::AlterConfigsResourceResponse, with_resource_name(n.name()));
        (
            IncrementalAlterConfigsRequest::default().with_resources(resources),
            IncrementalAlterConfigsResponse::default().with_responses(replies),
        )
    });
    check(5, |n| {
        let reply = DescribeGroupsResponse::default()
            .with_groups(two!(describe_groups_response::DescribedGroup, with_group_id(n.name())));
        (DescribeGroupsRequest::default().with_groups(vec![n.name(); 2]), reply)
    });
}

#[test]
fn a_list_of_all_topics_has_only_the_subjects_own() {
    let topic = |name: &'static str| {
        metadata_response::MetadataResponseTopic::default().with_name(Some(StrBytes::from(name).into()))
    };
    let all =
        MetadataResponse::default().with_topics(["other.orders", "own.orders", "__consumer_offsets"].map(topic).into());
    assert_eq!(bench().exchange(12, &MetadataRequest::default().with_topics(None), &all).topics, [topic("orders")]);
}
