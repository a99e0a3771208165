//! Commits resolved offsets in batches, one request at a time so that none overtakes another.
//!
//! It has a thread of its own because only a blocking commit reports its result, and a polling thread that
//! blocked in one would miss rebalances and rejected logins.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use rdkafka::consumer::{CommitMode, Consumer as _};
use rdkafka::error::{KafkaResult, RDKafkaErrorCode};
use rdkafka::{Offset, TopicPartitionList};
use tracing::warn;

use super::assignment::Client;
use super::partition::{self, Partition};
use crate::policy::Backoff;

pub(super) struct Committer {
    thread: JoinHandle<()>,
    flags: Arc<Flags>,
}

#[derive(Default)]
struct Flags {
    finish: AtomicBool,
    give_up: AtomicBool,
}

impl Committer {
    pub(super) fn start(client: Arc<Client>) -> std::io::Result<Self> {
        let flags = Arc::<Flags>::default();
        let shared = Arc::clone(&flags);
        let thread = thread::Builder::new().name("kafka-commit".into()).spawn(move || run(&client, &shared))?;
        Ok(Self { thread, flags })
    }

    /// Asks it to end once everything is committed and the coordinator is within reach.
    pub(super) fn finish(&self) {
        self.flags.finish.store(true, SeqCst);
        self.thread.thread().unpark();
    }

    /// Asks it to end after the request in flight.
    pub(super) fn give_up(&self) {
        self.flags.give_up.store(true, SeqCst);
        self.thread.thread().unpark();
    }

    pub(super) fn is_finished(&self) -> bool {
        self.thread.is_finished()
    }
}

impl Drop for Committer {
    fn drop(&mut self) {
        self.give_up();
    }
}

fn run(client: &Client, flags: &Flags) {
    let mut failures = 0u32;
    while !flags.give_up.load(SeqCst) {
        let finishing = flags.finish.load(SeqCst);
        let pause = match commit(client) {
            Ok(true) if finishing && can_leave(client) => return,
            Ok(_) => {
                failures = 0;
                client.context().config.commit_interval
            }
            Err(error) => {
                warn!(%error, "commit failed, trying again");
                failures = failures.saturating_add(1);
                Backoff::RECOVERY.gap(failures, fastrand::f64())
            }
        };
        thread::park_timeout(pause);
    }
}

/// Commits what is resolved and unconfirmed. Says whether the broker took all of it.
fn commit(client: &Client) -> KafkaResult<bool> {
    let config = &client.context().config;
    let mut due =
        client.context().ownerships().into_iter().filter_map(|o| Some((o.uncommitted()?, o))).collect::<Vec<_>>();
    if due.is_empty() {
        return Ok(true);
    }
    let mut list = TopicPartitionList::new();
    for (position, ownership) in &due {
        let Partition { topic, number } = &ownership.partition;
        list.add_partition_offset(topic, *number, Offset::Offset(*position))?;
    }
    client.commit(&list, CommitMode::Sync)?;
    let sent = due.len();
    // A commit that is refused for only some of its partitions still reports success.
    if sent > 1 {
        let partitions = partition::list(due.iter().map(|(_, ownership)| &ownership.partition));
        let stored = client.committed_offsets(partitions, config.connection.io_timeout)?;
        due.retain(|(position, ownership)| {
            let Partition { topic, number } = &ownership.partition;
            let found = stored.find_partition(topic, *number).map(|found| found.offset());
            matches!(found, Some(Offset::Offset(offset)) if offset >= *position)
        });
    }
    due.iter().for_each(|(position, ownership)| ownership.confirm(*position));
    Ok(due.len() == sent)
}

/// A client that closes while its coordinator is out of reach cannot leave the group, and the next one then
/// waits out the session timeout. Any answer to an offset lookup shows that the coordinator is back.
fn can_leave(client: &Client) -> bool {
    use RDKafkaErrorCode::{BrokerTransportFailure, OperationTimedOut, TimedOutQueue, WaitingForCoordinator};
    if !client.context().has_joined() {
        return true;
    }
    let any = Partition::new(client.context().config.named_topic().unwrap_or("any"), 0);
    let lookup = client.committed_offsets(partition::list([&any]), Duration::from_secs(1));
    let code = lookup.err().and_then(|error| error.rdkafka_error_code());
    !matches!(code, Some(BrokerTransportFailure | OperationTimedOut | TimedOutQueue | WaitingForCoordinator))
}
