//! Every flaw: its kind, what the consumer does wrong, and which scenario catches it by which clause.

use crate::{kind::Kind, service::Service};

pub(crate) struct Entry {
    pub(crate) flaw: Flaw,
    pub(crate) kind: Kind,
    pub(crate) bug: &'static str,
    pub(crate) catches: &'static [Catch],
}

/// As this service, the flawed consumer must violate this clause in this scenario.
pub(crate) struct Catch {
    pub(crate) service: Service,
    pub(crate) scenario: &'static str,
    pub(crate) clause: &'static str,
}

macro_rules! service {
    () => {
        Service::Plain
    };
    ($service:ident) => {
        Service::$service
    };
}

macro_rules! flaws {
    ($($kind:ident { $($flaw:ident $bug:literal $($([$service:ident])? $scenario:literal => $clause:literal)+)* })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Flaw {
            $($($flaw,)*)*
        }

        pub(crate) const CATALOGUE: &[Entry] = &[
            $($(Entry {
                flaw: Flaw::$flaw,
                kind: Kind::$kind,
                bug: $bug,
                catches: &[$(Catch { service: service!($($service)?), scenario: $scenario, clause: $clause }),+],
            },)*)*
        ];
    };
}

impl Flaw {
    pub(crate) fn named(name: &str) -> Option<Self> {
        CATALOGUE.iter().map(|entry| entry.flaw).find(|flaw| format!("{flaw:?}") == name)
    }
}

// Tests start in this order, so the kinds that take longest to prove come first. A scenario is played by the
// plain service, unless another stands before it in brackets.
flaws! {
    Lease {
        SilentDuringCalls "does not poll during a call, so the group drops it and it repeats a slow call for ever"
            "kafka/delivery/call-outlasts-session" => "commit.eventually"
        AcksExpiredBuffer "acks without a call what outlasted AckWait in its buffer, as if another instance had it"
            "nats/redelivery/buffer-outlasts-deliveries" => "commit.not-early"
        CommitsAfterEviction "commits its old position once it has rejoined the group"
            "kafka/rebalance/lease-expires" => "commit.monotonic"
        ExitsOnEviction "exits when the group has evicted it"
            "kafka/rebalance/lease-expires" => "delivery.progress"
    }
    Outage {
        ReconnectBudget "stops reconnecting after 20 tries"
            "nats/reconnect/long-outage" => "reconnect.recovers"
        ExitsWhenBrokersDown "exits when the client reports all brokers down"
            "kafka/reconnect/long-outage" => "reconnect.recovers"
        DurableInMemory "keeps its durable in the server's memory, and creates it only at start"
            "nats/reconnect/broker-restart" => "reconnect.recovers"
        ReplaysAfterRestart "keeps its durable in the server's memory, and creates it anew when it is gone"
            "nats/reconnect/broker-restart" => "delivery.no-repeat"
            "nats/durability/durable" => "durability.state"
        StandbyStaysAway "stops pulling at its first disconnect, unless it is the first instance"
            "nats/reconnect/reset-two-instances" => "reconnect.recovers"
    }
    Wear {
        LeaksBufferPerFailure "takes a buffer from a pool of 256 for each call, and gives it back only after a success"
            "kafka/wear/failures" => "delivery.progress"
        LeaksWorkerPerRebalance "takes a worker from a pool of 12 at each assignment, and never gives one back"
            "kafka/wear/rebalances" => "delivery.progress"
        RetryBudgetNeverResets "has a budget of 200 retries, which nothing fills up again"
            "nats/wear/failures" => "commit.not-early"
        ReconnectsNeverReset "exits at its 20th disconnect, however well it worked in between"
            "nats/wear/reconnects" => "reconnect.recovers"
        LetterIdFromBody "makes a dead letter's `Nats-Msg-Id` from its body"
            "nats/wear/letters-of-one-body" => "delivery.no-loss"
        LettersCappedPerTenant "writes 100 dead letters for a tenant, and only logs the rest"
            "kafka/wear/letters-of-one-tenant" => "dead-letter.stored-first"
        LettersCappedPerKey "takes a key with 50 dead letters for a loop, and drops its further ones"
            "kafka/wear/letters-of-one-tenant" => "dead-letter.stored-first"
    }
    Operators {
        CreatesDurableOnce "creates its durable at its start, and goes on pulling from it once it is deleted"
            "nats/operators/durable-deleted" => "reconnect.recovers"
        GivesUpWithoutStream "logs that its stream is missing, and runs on without a durable"
            "nats/operators/source-created-late" => "delivery.progress"
        SkipsSeenPositions "remembers the places of the messages that it has handled, and settles those without a call"
            "kafka/operators/source-recreated" => "commit.not-early"
            "nats/operators/source-recreated" => "commit.not-early"
        CommitsOnlyForward "never commits below its highest commit, even on a topic that was made again"
            "kafka/operators/source-recreated" => "commit.eventually"
        LetterIdFromSequence "makes a dead letter's `Nats-Msg-Id` from the sequence, which a new stream uses again"
            "nats/operators/source-recreated" => "delivery.no-loss"
        LetterKeepsPartition "writes a dead letter to the partition of the same number, and logs that there is none"
            "kafka/operators/narrow-destination" => "dead-letter.stored-first"
        GapMeansLoss "exits at a gap of over 10 offsets, which it takes for lost data"
            "kafka/operators/compacted" => "delivery.progress"
        FirstAddressOnly "checks at its start that its first address answers, and exits if not"
            "nats/operators/dead-address" => "reconnect.recovers"
    }
    Instances {
        StandbyNeverRejoins "restores its subscription after a disconnect only if it had partitions"
            "kafka/instances/standby-cut-off-cooperative" => "reconnect.recovers"
        ListenerLostOnReconnect "loses its rebalance listener at a disconnect, and so starts no worker for a new partition"
            "kafka/instances/three-after-outage" => "delivery.progress"
        YieldsToOthers "was idle at a disconnect, sees another's open pull, and takes that for its own"
            "nats/instances/standby-cut-off" => "delivery.progress"
        OnlyFirstRescues "leaves stranded messages to the first instance"
            "nats/instances/survivor-rescues" => "dead-letter.stranded"
    }
    Slowness {
        PollsAfterWholeBatch "polls again only when all that it fetched is handled"
            "kafka/slowness/batch-outlasts-poll-interval" => "delivery.no-repeat"
        BufferNotRenewed "sends no in-progress acks for the messages that wait for a worker"
            [Push] "nats/slowness/steady-calls" => "delivery.no-repeat"
        AcksOnATimer "counts on calls being shorter than AckWait, and then keeps each ack for a timer"
            "nats/slowness/steady-calls" => "delivery.no-repeat"
        ShutdownDeadline "exits 500 ms after SIGTERM, whatever is still to be committed"
            "kafka/slowness/shutdown-on-slow-link" => "shutdown.drains"
    }
    Volume {
        DropsWhenBufferFull "drops what does not fit into a partition's buffer of 2,048 messages"
            "kafka/volume/backlog-behind-a-call" => "commit.not-early"
        WorkersForFewPartitions "has 32 workers, one for each partition, and no worker for the 33rd"
            "kafka/volume/many-partitions" => "delivery.progress"
        SeenTableWraps "marks handled sequences in a table of 2,048, and takes the later ones for duplicates"
            "nats/volume/backlog-behind-a-call" => "commit.not-early"
        DropsLetterWhenQueueFull "drops a dead letter while 4 MiB of others wait to be written"
            "kafka/volume/large-dead-letters" => "dead-letter.stored-first"
    }
    Messages {
        WaitsForTimestamp "sleeps until a record's timestamp has come"
            "kafka/messages/timestamps" => "delivery.progress"
        DropsOldRecords "commits without a call what is over a week old"
            "kafka/messages/timestamps" => "commit.not-early"
        CrashesOnNullHeader "assumes that every header has a value"
            "kafka/messages/headers" => "commit.eventually"
        StatusHeaderEndsMessage "takes a message with a header called `Status` for the server's word, and terms it"
            "nats/messages/headers" => "commit.not-early"
        HeadersInAMap "keeps one value for each header name"
            "kafka/messages/headers-dead-lettered" => "dead-letter.intact"
            "nats/messages/headers-dead-lettered" => "dead-letter.intact"
        HeadersAsText "decodes header values as UTF-8, and replaces what does not fit"
            "kafka/messages/headers-dead-lettered" => "dead-letter.intact"
        CutsLongHeaders "copies the first 32 KiB of each header"
            "nats/messages/headers-dead-lettered" => "dead-letter.intact"
        KeyAsText "decodes the key as UTF-8, and replaces what does not fit"
            "kafka/messages/keys-dead-lettered" => "dead-letter.intact"
    }
    Durability {
        LettersToLeaderOnly "writes dead letters with `acks=1`"
            "kafka/durability/dead-letters" => "durability.writes"
        ForwardsToLeaderOnly "writes to its retry topics with `acks=1`"
            [RetryTopics] "kafka/durability/forwards" => "durability.writes"
        OutputToLeaderOnly "writes its output with `acks=1`"
            [Output] "kafka/durability/output" => "durability.writes"
        DurableExpires "lets the server delete its durable after 5 minutes without a client"
            "nats/durability/durable" => "durability.state"
    }
    Rows {
        PoolKeepsDeadConnections "puts a broken connection back into its pool, and takes it out again for ever"
            [Inbox] "kafka/postgres/database-restarts" => "reconnect.recovers"
        NoRollback "puts a connection back into its pool with a failed transaction still open"
            [Inbox] "nats/poison/permanent" => "delivery.no-loss"
        SettlesBeforeCommit "settles inside its transaction, so the COMMIT comes afterwards"
            [Inbox] "kafka/postgres/kill-before-commit" => "commit.not-early"
            [Inbox] "nats/postgres/commit-held" => "commit.not-early"
        SwallowsCommitError "logs a failed COMMIT and settles anyway"
            [Inbox] "kafka/postgres/commit-refused" => "commit.not-early"
            [Inbox] "nats/postgres/cut-before-commit" => "delivery.no-loss"
        SwallowsInsertError "logs a failed INSERT, and does not see that its COMMIT is answered with ROLLBACK"
            [Inbox] "kafka/retry/succeeds-on-last-attempt" => "commit.not-early"
        EverySqlErrorPermanent "takes every error of the server's for permanent, a serialization failure too"
            [Inbox] "nats/postgres/commit-refused" => "delivery.no-loss"
        FlushesAfterSettling "settles once a row is in its buffer, which a timer flushes"
            [RowBatches] "kafka/postgres/commit-held" => "commit.not-early"
            [RowBatches] "nats/datastore/kill-while-held" => "delivery.no-loss"
        UnloggedTables "has unlogged tables, for their speed"
            [Inbox] "kafka/postgres/database-restarts" => "delivery.no-loss"
    }
    Store {
        NeverReconnectsToStore "connects to its store once, and keeps that connection when it breaks"
            [Store] "kafka/datastore/reset" => "reconnect.recovers"
        SettlesBeforeStoring "settles at once, and writes to its store in the background"
            [Store] "kafka/datastore/kill-while-held" => "delivery.no-loss"
            [Store] "nats/datastore/kill-while-held" => "delivery.no-loss"
        IgnoresStoreError "treats its store as a cache: it logs a failed write and settles anyway"
            [Store] "nats/datastore/refused" => "delivery.no-loss"
    }
    Outbox {
        DualWriteRowFirst "has no outbox: it commits the row and then publishes"
            [Outbox] "kafka/outbox/kill-before-output" => "effect.atomic"
            [Outbox] "nats/outbox/kill-before-output" => "effect.atomic"
        DualWriteRecordFirst "has no outbox: it publishes and then writes the row"
            [Outbox] "kafka/outbox/row-rejected" => "effect.atomic"
            [Outbox] "nats/outbox/row-rejected" => "effect.atomic"
        PublishesBeforeCommit "has no outbox: it publishes between its INSERT and its COMMIT"
            [Outbox] "nats/outbox/kill-before-commit" => "effect.atomic"
        QueuesAfterCommit "writes to its outbox after the row's transaction"
            [Outbox] "nats/postgres/commit-reply-lost" => "effect.atomic"
        RelayDeletesFirst "deletes from its outbox as it reads, and publishes afterwards"
            [Outbox] "nats/outbox/kill-before-output" => "effect.atomic"
        RelayNeverPolls "reads its outbox only when it has just written to it"
            [Outbox] "nats/outbox/kill-before-output" => "effect.atomic"
        RelayKeepsCursor "reads its outbox from the last serial number on, and so misses one that commits late"
            [Outbox] "nats/commit/slow-call-not-overtaken" => "effect.atomic"
    }
    Transactions {
        Unfenced "has a new `transactional.id` at each start, and sends its offsets without its group's generation"
            [Transactions] "kafka/transactions/frozen-instance" => "effect.once"
        AbortsWithoutRewind "aborts a failed transaction, and reads on from where it was"
            [Transactions] "kafka/transactions/aborted" => "delivery.progress"
        OffsetsAfterTransaction "commits its offsets through the consumer, once the transaction has ended"
            [Transactions] "kafka/transactions/kill-after-end" => "effect.once"
        OffsetsBeforeTransactionEnds "commits its offsets through the consumer, while the transaction is open"
            [Transactions] "kafka/transactions/kill-before-end" => "commit.not-early"
        RedoesUnknownCommit "takes a commit that timed out for failed, and does the work again"
            [Transactions] "kafka/transactions/end-reply-lost" => "effect.once"
    }
    Duplicates {
        RetriesDuplicate "takes the inbox's refusal of a second copy for a failure, and retries it"
            [Inbox] "kafka/postgres/commit-reply-lost" => "commit.eventually"
        ChecksThenInserts "looks for the row and then inserts it, with no unique key"
            [Inbox] "kafka/postgres/race-after-rebalance" => "effect.once"
            [Inbox] "nats/postgres/race-after-rebalance" => "effect.once"
        InboxBeforeRow "marks its inbox in a transaction of its own, before the row's"
            [Inbox] "kafka/postgres/kill-before-commit" => "delivery.no-loss"
            [Inbox] "nats/postgres/cut-before-commit" => "delivery.no-loss"
        InboxAfterRow "marks its inbox in a transaction of its own, after the row's"
            [Inbox] "kafka/postgres/kill-after-commit" => "effect.once"
            [Inbox] "nats/postgres/commit-reply-lost" => "effect.once"
        InboxInMemory "remembers in memory which messages it has handled"
            [Inbox] "nats/postgres/kill-after-commit" => "effect.once"
        InboxKeyedByOffset "knows a message by its place in the broker, not by its id"
            [Inbox] "kafka/postgres/sent-twice" => "effect.once"
            [Inbox] "nats/postgres/sent-twice" => "effect.once"
        CachesBeforeCommit "has a cache in front of its inbox, and does not clear it after a rollback"
            [Inbox] "kafka/postgres/commit-refused" => "delivery.no-loss"
        DuplicateSkipsBatch "takes a unique violation to mean that the whole batch is stored already"
            [RowBatches] "kafka/postgres/sent-twice" => "delivery.no-loss"
    }
    Output {
        PublishesWithoutWaiting "settles without waiting for its record's confirmation"
            [Output] "kafka/output/write-delayed" => "commit.not-early"
            [Output] "nats/output/write-delayed" => "commit.not-early"
        IgnoresPublishError "logs a failed write to its output, and goes on"
            [Output] "nats/output/write-refused" => "delivery.no-loss"
            [Outbox] "kafka/outbox/output-refused" => "effect.atomic"
        AsksForNoAnswer "publishes with `acks=0`, or without JetStream's confirmation"
            [Output] "kafka/output/write-dropped" => "delivery.no-loss"
            [Output] "nats/output/write-dropped" => "delivery.no-loss"
        RandomMessageId "makes up a new `Nats-Msg-Id` for each write"
            [DeduplicatedOutput] "nats/output/reply-lost" => "effect.once"
            [DeduplicatedOutput] "nats/output/kill-while-writing" => "effect.once"
    }
    Sources {
        ReadsFirstSourceOnly "subscribes to the first of its topics only"
            [Sources] "kafka/sources/all-are-read" => "delivery.progress"
        FiltersOneSubject "gives its durable a filter that leaves out the stream's other subjects"
            [Subjects] "nats/sources/all-are-read" => "delivery.no-loss"
        ResumesFirstSourceOnly "goes back to its first source after a reconnect, and not to the others"
            [Sources] "kafka/sources/reset" => "delivery.progress"
            [Sources] "nats/sources/reset" => "delivery.progress"
            [RetryTopics] "kafka/retry-topics/after-reset" => "delivery.progress"
        CommitsOnFirstTopic "keeps offsets by partition number alone, and commits them all on its first topic"
            [Sources] "kafka/sources/held-beside-busy" => "commit.not-early"
    }
    Push {
        NeverResubscribes "does not subscribe again after a reconnect"
            [Push] "nats/reconnect/reset-idle" => "reconnect.recovers"
        NoQueueGroup "subscribes without a queue group, so every instance gets every message"
            [Push] "nats/delivery/shared-by-two" => "delivery.no-repeat"
    }
    Batch {
        LettersWholeBatch "dead-letters the whole batch over one poison message"
            [Batches] "kafka/batches/poison-dead-lettered" => "dead-letter.routed"
            [Batches] "nats/batches/poison-dead-lettered" => "dead-letter.routed"
        DropsWholeBatch "settles the whole batch over one poison message"
            [Batches] "kafka/batches/poison" => "delivery.no-loss"
            [Batches] "nats/batches/poison" => "delivery.no-loss"
            [RowBatches] "kafka/batches/poison" => "delivery.no-loss"
        PieceCommitsWholeBatch "splits a failed batch, and commits the batch's end after the first piece"
            [Batches] "kafka/batches/kill-after-failure" => "delivery.no-loss"
        SettlesBatchFirst "settles a batch before it is answered"
            [Batches] "kafka/batches/slow-answer" => "commit.not-early"
            [Batches] "nats/batches/slow-answer" => "commit.not-early"
    }
    Tiers {
        IgnoresForwardError "logs a failed write to a retry topic and commits anyway"
            [RetryTopics] "kafka/retry-topics/forward-refused" => "commit.not-early"
        ForwardInBackground "commits without waiting for the retry topic's confirmation"
            [RetryTopics] "kafka/retry-topics/forward-unconfirmed" => "commit.not-early"
        TierResetsCount "starts counting attempts afresh in the first retry topic"
            [RetryTopics] "kafka/retry-topics/used-up" => "retry.attempts"
        CommitsTierOnReceipt "commits a retry topic's record before its call"
            [RetryTopics] "kafka/retry-topics/through-the-tiers" => "commit.not-early"
            [RetryGroups] "kafka/retry-topics/through-the-tiers" => "commit.not-early"
    }
    Log {
        StartNotCommitted "starts at the end of the log, and commits nothing until it has handled a message"
            [Latest] "kafka/crash/before-first-commit" => "delivery.no-loss"
            [Latest] "kafka/reconnect/before-first-commit" => "delivery.no-loss"
        ResetsToLatest "jumps to the end of the log when its commit is out of range"
            "kafka/delivery/log-start-past-commit" => "delivery.no-loss"
        WaitsForGaps "commits only an unbroken run of offsets, so a transaction marker stops its commits"
            "kafka/delivery/transactions" => "commit.eventually"
        CrashesOnTombstone "assumes that every record has a value"
            "kafka/poison/null-value" => "commit.eventually"
        IgnoresEmptyBody "takes an empty message for a status frame, and never answers it"
            "nats/poison/empty" => "commit.eventually"
    }
    HalfOpen {
        IgnoresIoTimeout "waits five minutes for a silent connection"
            "kafka/reconnect/half-open" => "reconnect.recovers"
            "nats/reconnect/half-open" => "reconnect.recovers"
    }
    Rewind {
        GivesUpOn429 "takes every 4xx for permanent, 429 too"
            [Answers] "kafka/answers/retryable" => "commit.not-early"
            [Answers] "nats/answers/retryable" => "commit.not-early"
        StartsAtTheEnd "creates its durable for new messages only"
            "nats/delivery/from-the-beginning" => "delivery.no-loss"
        NoRewindBeforeFirstCommit "rewinds to its last commit, and carries on when there is none"
            "kafka/redelivery/before-first-commit" => "redelivery.after-exhaustion"
        PassesOverUsedUp "leaves a used-up message uncommitted, but commits the next one"
            "kafka/commit/strict-holds-offset" => "commit.not-early"
        RewindsOneTooFar "rewinds to the last message that succeeded"
            "kafka/redelivery/first-after-idling" => "delivery.no-repeat"
        StaleRewind "stays in its rewinding state, and seeks back over the next message too"
            "kafka/redelivery/none-after-recovery" => "delivery.no-repeat"
        RewindsEveryPartition "seeks all its partitions to the failed message's offset"
            "kafka/redelivery/unequal-offsets" => "delivery.no-repeat"
        AcksFailures "acks in a `finally` block, whatever the call returned"
            "nats/commit/failure-in-batch" => "commit.not-early"
    }
    Prefetch {
        RetryDropsBuffer "throws away what it had fetched behind a message that it retried"
            "kafka/retry/deep-in-backlog" => "delivery.no-loss"
        RewindDropsEveryBuffer "empties the buffers of all partitions, and seeks only the failed one"
            "kafka/redelivery/deep-in-backlog" => "delivery.no-loss"
        NeverResumes "pauses a partition for a back-off, and never resumes it"
            "kafka/retry/deep-in-backlog" => "delivery.progress"
    }
    Rebalance {
        KeptPartitionStaysPaused "pauses everything on a revocation, and resumes only what it is newly assigned"
            "kafka/rebalance/join-during-call-cooperative" => "delivery.progress"
            "kafka/rebalance/join-during-backoff-consumer" => "delivery.progress"
            [RetryTopics] "kafka/retry-topics/after-join-cooperative" => "delivery.progress"
        RejoinsBeforeCommit "leaves and rejoins its group between its first call and the commit"
            "kafka/commit/ok-is-settled" => "delivery.no-repeat"
        AssignsItself "assigns itself every partition instead of joining the group"
            "kafka/rebalance/fifth-consumer" => "group.exclusive"
        RevocationDropsEveryBuffer "treats a partial revocation as a full one, and drops the work of the kept partition"
            "kafka/rebalance/join-during-backoff-cooperative" => "delivery.no-loss"
        AssignmentDropsBuffers "starts all workers afresh when it gains a partition, without seeking back"
            "kafka/rebalance/leave-while-other-is-busy-cooperative" => "delivery.no-loss"
        WorksOnAfterRevocation "goes on retrying for a partition that it has lost"
            "kafka/rebalance/join-during-backoff" => "group.exclusive"
        ResumesFromOwnPosition "resumes a partition that comes back from where it left it"
            "kafka/rebalance/join-and-leave" => "delivery.no-repeat"
    }
    Crash {
        AutoCommit "leaves the client's automatic commits on"
            "kafka/crash/kill-after-auto-commit-interval" => "commit.not-early"
        AcksOnReceipt "acks before the call"
            "nats/crash/kill-mid-call" => "delivery.no-loss"
            [PrecreatedPush] "nats/delivery/shared-by-two" => "commit.not-early"
        SkipsRedeliveries "takes every redelivery for a duplicate, and acks it without a call"
            "nats/crash/restart-after-ack-wait" => "delivery.no-loss"
        PullsAhead "pulls a message that it has no free worker for, so crashes use it up without a call"
            "nats/crash/kills-with-a-full-buffer" => "delivery.no-loss"
        ShutdownHangs "waits at shutdown for a background task that never ends"
            "nats/crash/terminate-mid-call" => "shutdown.drains"
        ShutdownCommitsPosition "commits everything it has fetched when it shuts down"
            "kafka/crash/terminate-during-backoff" => "commit.not-early"
        ShutdownSkipsCommit "commits on a 10 s timer, and not at shutdown"
            "kafka/crash/drain-restart-one-more" => "shutdown.drains"
        RecreatesDurable "deletes and recreates its durable at each start"
            "nats/crash/drain-restart-one-more" => "delivery.no-repeat"
            [Latest] "nats/crash/before-first-commit" => "delivery.no-loss"
    }
    DeadLetter {
        NoRescue "ignores the advisory for a message whose last delivery was lost"
            "nats/dead-letter/stranded" => "dead-letter.stranded"
        CopiesPublishConditions "copies `Nats-Expected-*` headers, which get the dead letter refused"
            "nats/dead-letter/publisher-headers" => "dead-letter.routed"
        IgnoresLetterError "logs a failed dead-letter write and settles anyway"
            "kafka/dead-letter/destination-down" => "dead-letter.stored-first"
            "nats/dead-letter/destination-down" => "dead-letter.stored-first"
            "nats/dead-letter/reply-lost" => "dead-letter.stored-first"
        LetterInBackground "settles without waiting for the dead letter's confirmation"
            "kafka/dead-letter/write-delayed" => "dead-letter.stored-first"
            "nats/dead-letter/write-delayed" => "dead-letter.stored-first"
        LetterReencoded "writes the parsed JSON to the destination, not the bytes"
            "kafka/dead-letter/keeps-bytes-and-headers" => "dead-letter.intact"
        LetterAsText "decodes a dead letter's body as UTF-8, and replaces what does not fit"
            [AvroInteger] "kafka/dead-letter/permanent" => "dead-letter.intact"
            [AvroUuid] "nats/dead-letter/permanent" => "dead-letter.intact"
        LetterLosesKey "leaves the key off the dead letter"
            "kafka/dead-letter/keeps-bytes-and-headers" => "dead-letter.intact"
        LetterLosesHeaders "copies only the headers that it knows"
            "nats/dead-letter/keeps-bytes-and-headers" => "dead-letter.intact"
        LetterPerFailure "writes a dead letter after every failed attempt"
            "nats/dead-letter/used-up" => "dead-letter.routed"
    }
    Commit {
        ForgetsRefusedCommit "never repeats a commit that was refused"
            "kafka/commit/refused-then-idle" => "commit.eventually"
        DuplicateNotAcked "sends acks unconfirmed, and drops a duplicate without acking it again"
            "nats/commit/dropped" => "commit.eventually"
        CommitsOwnOffset "commits the handled offset, not the next one"
            "kafka/commit/ok-is-settled" => "commit.eventually"
        CommitsOneTooMany "adds one to the offset twice"
            "kafka/commit/ok-is-settled" => "commit.in-range"
        ReplaysRefusedCommit "sends a refused commit again after a newer one"
            "kafka/commit/refused-then-overtaken" => "commit.monotonic"
        ExitsOnCommitError "exits when a commit fails"
            "kafka/commit/illegal-generation" => "reconnect.recovers"
    }
    Flow {
        LockAcrossInstances "holds a lock that all instances share during each call"
            "kafka/order/order-8842-keyed" => "order.parallel"
        UnboundedBuffer "keeps fetching into memory while its calls are held"
            "kafka/back-pressure/backlog" => "back-pressure.bounded"
        UnboundedCalls "starts a call for every message that arrives"
            "nats/back-pressure/concurrency" => "back-pressure.bounded"
        RetriesSkipTheLimit "does not count retries against the concurrency"
            "kafka/back-pressure/retries-count-too" => "back-pressure.bounded"
    }
    Connection {
        RetriesRejectedLogin "lets the client try a rejected login for ever"
            "kafka/auth/wrong-password" => "auth.halts"
            "nats/auth/password-revoked" => "auth.halts"
            [SaslPlain] "kafka/auth/plain-withdrawn" => "auth.halts"
            [Scram512] "kafka/auth/scram-sha-512-withdrawn" => "auth.halts"
            [Token] "nats/auth/token-withdrawn" => "auth.halts"
            [Credentials] "nats/auth/credentials-withdrawn" => "auth.halts"
        RetriesRevokedCertificate "lets the client show a revoked certificate for ever"
            [Certificate] "kafka/auth/certificate-withdrawn" => "auth.halts"
            [Certificate] "nats/auth/certificate-withdrawn" => "auth.halts"
        HaltsOnBrokenLogin "takes a reset inside the login for a wrong password"
            "kafka/reconnect/reset-inside-login" => "reconnect.recovers"
        RetriesUntrustedCertificate "lets the client try an untrusted certificate for ever"
            "kafka/tls/untrusted-later" => "auth.halts"
        TrustsAnyCertificate "turns the check of certificates off"
            "kafka/tls/untrusted-later" => "auth.halts"
        HaltsOnBrokenHandshake "takes a reset inside the TLS handshake for a bad certificate"
            "kafka/tls/reset-inside-handshake" => "reconnect.recovers"
        ReconnectsAndRepeats "once it has lost a connection, drops its own after each call and makes the call again"
            "nats/reconnect/half-open" => "delivery.no-repeat"
        ReconnectStorm "reconnects every 5 ms"
            "nats/reconnect/paced" => "reconnect.paced"
    }
    Overlap {
        TaskPerRecord "hands each record to any free worker, and commits each as it finishes"
            "kafka/order/one-key-two-workers" => "order.per-key"
            "kafka/commit/slow-call-not-overtaken" => "commit.not-early"
        ManyPendingWhenOrdered "leaves MaxAckPending high when order is asked for"
            "nats/order/one-key-two-workers" => "order.per-key"
            "nats/order/retry-keeps-its-place" => "order.per-key"
        AckAll "uses cumulative acks with concurrent calls"
            "nats/commit/slow-call-not-overtaken" => "commit.not-early"
    }
    Count {
        SuccessResetsCount "forgets all failures when any message succeeds"
            "kafka/retry/count-beside-busy-partition" => "retry.attempts"
        NewErrorResetsCount "starts counting again when the error changes"
            "kafka/retry/alternating-errors" => "retry.attempts"
        OneCountForAll "keeps one count of failures for all messages"
            "kafka/retry/count-per-message" => "retry.attempts"
            "nats/retry/count-per-message" => "retry.attempts"
    }
    Envelope {
        EnvelopeWithoutMessage "writes the error, key and headers, and leaves the body out"
            [JsonEnvelope] "kafka/envelope/holds-the-message" => "dead-letter.intact"
        EnvelopeCutsBody "keeps only the first 4 KiB of the body"
            [Base64Envelope] "nats/envelope/large" => "dead-letter.intact"
        EnvelopeAsText "puts every body into a JSON string, and replaces what is not UTF-8"
            [StringEnvelope] "nats/envelope/holds-the-message" => "dead-letter.intact"
    }
    Content {
        BodyAsText "decodes the body as UTF-8, and replaces what does not fit"
            "nats/delivery/bytes-unchanged" => "delivery.intact"
            [ProtobufUuid] "kafka/dead-letter/permanent" => "delivery.intact"
        BodyReencoded "parses the JSON and encodes it again for the call"
            "kafka/delivery/bytes-unchanged" => "delivery.intact"
        StickyTenant "keeps the previous message's tenant when a message has none"
            "kafka/context/own-context" => "context.preserved"
            "nats/context/own-context" => "context.preserved"
        RetryLosesContext "passes the context on the first attempt only"
            "kafka/context/through-retries" => "context.preserved"
    }
    Policy {
        NoMaxDeliver "leaves MaxDeliver unlimited"
            "nats/redelivery/push-notifications" => "redelivery.max-deliver"
        OwnMaxDeliver "gives the durable a higher MaxDeliver than it is told, and counts attempts itself"
            "nats/dead-letter/used-up" => "redelivery.max-deliver"
        OwnAckWait "gives the durable a longer AckWait than it is told"
            "nats/redelivery/after-ack-wait" => "redelivery.ack-wait"
        ShedsLateMessages "acks without a call what took over 100 ms to arrive"
            "nats/commit/only-delivery-on-slow-link" => "commit.not-early"
        RetriesPermanent "retries every error, permanent or not"
            "kafka/retry/email-already-sent" => "retry.permanent-once"
            "nats/retry/email-already-sent" => "retry.permanent-once"
        Retries404 "knows one permanent answer, and retries a 404"
            [Answers] "kafka/answers/permanent" => "retry.permanent-once"
            [Answers] "nats/answers/permanent" => "retry.permanent-once"
        AttemptsAsRetries "makes the configured number of retries after the first call"
            "kafka/retry/single-attempt" => "retry.attempts"
        NoCapOfTen "makes as many attempts as are configured"
            "kafka/retry/cap-of-ten" => "retry.attempts"
        RetriesBySeeking "seeks back and fetches the message again for each attempt"
            "kafka/retry/succeeds-on-last-attempt" => "retry.in-process"
        NaksAtOnce "naks a retryable failure instead of letting AckWait run"
            "nats/redelivery/after-ack-wait" => "redelivery.ack-wait"
        FlatBackoff "ignores the back-off's factor"
            "nats/retry/backoff-ceiling" => "retry.backoff"
        NoBackoffCeiling "ignores the back-off's maximum"
            "kafka/retry/backoff-ceiling" => "retry.backoff"
        NoJitter "ignores the jitter"
            "kafka/retry/jitter" => "retry.jitter"
    }
}
