//! Where the names stand in each Kafka request. A layout ends with its last name.

use kafka_protocol::messages::ApiKey;

use self::Field::{Array, Before, Fixed, List, Name, Pattern, Records, Resource, Since, Text, Transaction};
use super::request::PRODUCER_SIZE;

pub(super) enum Field {
    Fixed(usize),
    Text,
    Records,
    /// Of a topic or a group.
    Name,
    /// A transactional id.
    Transaction,
    /// A regular expression for topics.
    Pattern,
    /// A kind, and a name that may be a topic's.
    Resource,
    /// Of structures.
    Array(&'static [Field]),
    /// Of bare values.
    List(&'static Field),
    Since(i16, &'static Field),
    Before(i16, &'static Field),
}

const NUMBERS: Field = List(&Fixed(4));
const PARTITIONS: Field = Array(&[Name, NUMBERS]);
const PRODUCER: Field = Fixed(PRODUCER_SIZE);
const NAME: Field = Before(13, &Name);
const ID: Field = Since(13, &Fixed(16));

const PRODUCE: &[Field] = &[Since(3, &Transaction), Fixed(6), Array(&[NAME, ID, Array(&[Fixed(4), Records])])];
const FETCHED: Field = Array(&[Fixed(16), Since(5, &Fixed(8)), Since(9, &Fixed(4)), Since(12, &Fixed(4))]);
const FETCH: &[Field] = &[
    Before(15, &Fixed(4)),
    Fixed(8),
    Since(3, &Fixed(4)),
    Since(4, &Fixed(1)),
    Since(7, &Fixed(8)),
    Array(&[NAME, ID, FETCHED]),
    Since(7, &Array(&[NAME, ID, NUMBERS])),
];
const LIST_OFFSETS: &[Field] =
    &[Fixed(4), Since(2, &Fixed(1)), Array(&[Name, Array(&[Fixed(12), Before(1, &Fixed(4)), Since(4, &Fixed(4))])])];
const COMMITTED: Field = Array(&[Fixed(12), Since(1, &Before(2, &Fixed(8))), Since(6, &Fixed(4)), Text]);
const OFFSET_COMMIT: &[Field] = &[
    Name,
    Since(1, &Fixed(4)),
    Since(1, &Text),
    Since(7, &Text),
    Since(2, &Before(5, &Fixed(8))),
    Array(&[Name, COMMITTED]),
];
const OFFSET_FETCH: &[Field] = &[
    Before(8, &Name),
    Before(8, &PARTITIONS),
    Since(8, &Array(&[Name, Since(9, &Text), Since(9, &Fixed(4)), PARTITIONS])),
];
const TRANSACTION_COMMIT: &[Field] = &[
    Transaction,
    Name,
    PRODUCER,
    Since(3, &Fixed(4)),
    Since(3, &Text),
    Since(3, &Text),
    Array(&[Name, Array(&[Fixed(12), Since(2, &Fixed(4)), Text])]),
];

/// The newest version that the layout is right for, and the layout.
pub(super) fn of(key: ApiKey) -> Option<(i16, &'static [Field])> {
    Some(match key {
        ApiKey::Produce => (13, PRODUCE),
        ApiKey::Fetch => (18, FETCH),
        ApiKey::ListOffsets => (10, LIST_OFFSETS),
        ApiKey::Metadata => (13, &[Array(&[Since(10, &Fixed(16)), Name])]),
        ApiKey::OffsetCommit => (9, OFFSET_COMMIT),
        ApiKey::OffsetFetch => (9, OFFSET_FETCH),
        ApiKey::FindCoordinator => (6, &[Before(4, &Name), Since(4, &Fixed(1)), Since(4, &List(&Name))]),
        ApiKey::JoinGroup | ApiKey::SyncGroup | ApiKey::Heartbeat | ApiKey::LeaveGroup => (9, &[Name]),
        ApiKey::ConsumerGroupHeartbeat => {
            (1, &[Name, Text, Fixed(4), Text, Text, Fixed(4), List(&Name), Since(1, &Pattern)])
        }
        ApiKey::OffsetForLeaderEpoch => {
            (4, &[Since(3, &Fixed(4)), Array(&[Name, Array(&[Fixed(8), Since(2, &Fixed(4))])])])
        }
        ApiKey::InitProducerId | ApiKey::EndTxn => (5, &[Transaction]),
        ApiKey::AddPartitionsToTxn => (3, &[Transaction, PRODUCER, PARTITIONS]),
        ApiKey::AddOffsetsToTxn => (4, &[Transaction, PRODUCER, Name]),
        ApiKey::TxnOffsetCommit => (5, TRANSACTION_COMMIT),
        ApiKey::DescribeTransactions => (0, &[List(&Transaction)]),
        ApiKey::CreateTopics => (7, &[Array(&[Name, Fixed(6), Array(&[Fixed(4), NUMBERS]), Array(&[Text, Text])])]),
        ApiKey::CreatePartitions => (3, &[Array(&[Name, Fixed(4), Array(&[NUMBERS])])]),
        ApiKey::DeleteTopics => (5, &[List(&Name)]),
        ApiKey::DeleteRecords => (2, &[Array(&[Name, Array(&[Fixed(12)])])]),
        ApiKey::DescribeConfigs => (4, &[Array(&[Resource, List(&Text)])]),
        ApiKey::IncrementalAlterConfigs => (1, &[Array(&[Resource, Array(&[Text, Fixed(1), Text])])]),
        ApiKey::DescribeGroups => (5, &[List(&Name)]),
        ApiKey::DeleteGroups => (2, &[List(&Name)]),
        // No version at all, upon which clients ask for Metadata.
        ApiKey::DescribeTopicPartitions => (-1, &[]),
        _ => return None,
    })
}

/// A transactional id comes first in every request that has one.
pub(super) fn has_transaction(fields: &[Field]) -> bool {
    matches!(fields.first(), Some(Transaction | Since(_, Transaction) | List(Transaction)))
}
