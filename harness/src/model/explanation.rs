//! Each clause in plain words. The exact tolerances are in docs/contract.md.

use super::clause::Clause;

pub(crate) struct Explanation {
    pub(crate) rule: &'static str,
    pub(crate) why: &'static str,
    pub(crate) remedy: &'static str,
}

impl Clause {
    pub(crate) fn explanation(self) -> Explanation {
        let (rule, why, remedy) = match self {
            Self::NoLoss => (
                "No message is lost: each is handled, given up as the policy says, or still waiting at the broker.",
                "A lost message raises no error. It shows up weeks later, as an order that was never shipped.",
                "Settle a message only once it is handled, and never drop one that was fetched.",
            ),
            Self::Progress => (
                "The consumer keeps working through its messages, without needing a restart.",
                "A stuck consumer still looks alive to its health check, while its backlog grows until someone restarts it.",
                "Keep consuming after an error, and resume whatever was paused.",
            ),
            Self::NoRepeat => (
                "A message that was handled is not handled again, unless a crash, fault or rebalance got in between.",
                "Duplicates after a crash are unavoidable. Routine ones mean that every side effect may happen twice.",
                "Settle each success, and resume from where the broker says you stopped.",
            ),
            Self::Intact => (
                "The handler gets exactly the bytes that were published.",
                "Decoding and encoding again breaks signatures, rounds large numbers and damages what is not UTF-8.",
                "Hand the handler the message's bytes as they came, without decoding and re-encoding.",
            ),
            Self::PermanentOnce => (
                "A call that fails permanently is not made again.",
                "It cannot succeed, and what it did before failing, such as sending an email, happens once more each time.",
                "Look at the retryable flag before calling again.",
            ),
            Self::Attempts => (
                "A message that keeps failing gets exactly the configured number of calls; on Kafka, 10 in a row at most.",
                "A count that other messages reset never runs out, and one that they share gives up on messages too soon.",
                "Count attempts per message, the first one included, and stop at the limit.",
            ),
            Self::InProcess => (
                "A retry comes from memory, without fetching the message again.",
                "Each seek throws away the prefetched backlog, so one failing message multiplies the load on the broker.",
                "Retry from memory; do not seek back between attempts.",
            ),
            Self::Backoff => (
                "The wait after each failure follows the configured start, growth and ceiling.",
                "Early retries spend all attempts before a downstream can recover. Late ones hold up everything behind them.",
                "Wait min(backoff * factor^(n-1), max) after the nth failure, give or take the jitter.",
            ),
            Self::Jitter => (
                "With jitter set, the waits of many messages are spread around the nominal one.",
                "Calls that failed together otherwise return together, and overload the downstream again.",
                "Draw a fresh random factor for each gap, below as well as above 1.",
            ),
            Self::NotEarly => (
                "A message is committed or acked only after the work on it is done.",
                "The broker will not deliver that message again, so a crash or a failed call at that moment loses it.",
                "Turn automatic commits off, and settle only up to the first unresolved message.",
            ),
            Self::Eventually => (
                "A message whose work is done is soon committed or acked.",
                "Unsettled work is done again after every deployment, and shows as lag that never drains.",
                "Settle when idle too, and try again when a settlement is refused or lost.",
            ),
            Self::InRange => (
                "No commit points past the end of the log.",
                "The next owner of the partition either skips messages that have yet to be written, or resets its position.",
                "Commit the last handled offset plus one, and nothing beyond.",
            ),
            Self::Monotonic => (
                "A partition's committed offset never goes down.",
                "A stale commit undoes newer progress, and the next owner repeats everything in between.",
                "Keep one high-water mark per partition, and forget it when the partition is revoked.",
            ),
            Self::Once => (
                "Each message leaves exactly one row or record, however often it is delivered.",
                "Every crash and rebalance repeats a delivery. A repeat that takes effect charges a customer twice.",
                "Put the message's id under a unique key in the same transaction as the row, or commit the offset in the record's transaction.",
            ),
            Self::Atomic => (
                "In the end a message has both its row and its record, or neither.",
                "Otherwise an order is stored that no other service hears of, or one is announced that was never stored.",
                "Write the record to an outbox table in the row's transaction, and publish it from there.",
            ),
            Self::AfterExhaustion => (
                "In strict mode with no dead-letter destination, a message that used up its attempts is delivered again.",
                "Strict mode promises to wait for a message rather than drop it. Without redelivery it does neither.",
                "In strict mode leave a used-up message uncommitted, and start from the commit.",
            ),
            Self::AckWait => (
                "The durable has the configured AckWait, and with no back-off a failed message waits it out.",
                "A plain nak redelivers at once, so all deliveries are spent within milliseconds of the first failure.",
                "Set AckWait on the consumer, and leave a retryable failure unanswered.",
            ),
            Self::MaxDeliver => (
                "The durable has the configured MaxDeliver, and deliveries stop there.",
                "The server's default is unlimited, so a poison message would be retried for ever.",
                "Set MaxDeliver on each durable from its own configuration.",
            ),
            Self::Routed => (
                "Permanent and used-up messages reach the dead-letter destination once, and no others do.",
                "Operators replay that destination. A missing letter is lost work, and an extra one is repeated work.",
                "Dead-letter permanent and used-up messages, once, and nothing else.",
            ),
            Self::StoredFirst => (
                "A dead letter is safely stored before its message is committed or acked.",
                "Otherwise a failed write or a crash leaves the message in neither place.",
                "Wait for the dead letter's acknowledgement before settling.",
            ),
            Self::LetterIntact => (
                "A dead letter keeps the body, key and headers of the original.",
                "A replay needs the same bytes to be valid, the key to be in order, and the headers to reach the right tenant.",
                "Copy the original bytes, key and headers; put the error in extra headers.",
            ),
            Self::Stranded => (
                "A message whose last delivery was lost to a crash or fault still reaches the dead-letter destination.",
                "NATS has no dead-letter queue. It stops delivering, and only an advisory says that nobody handled the message.",
                "Subscribe to the MAX_DELIVERIES advisory and dead-letter what it names.",
            ),
            Self::PerKey => (
                "A message is first called only after the earlier ones of its key are finished.",
                "A handler that sees `shipped` before `created` rejects it, or stores an old state over a newer one.",
                "Start a message only after the earlier ones of its key are resolved.",
            ),
            Self::Parallel => (
                "A slow call in one instance does not hold up the partitions of another.",
                "If it does, adding instances adds no throughput, and one slow customer delays all the others.",
                "Share no lock between instances, and leave each its own partitions.",
            ),
            Self::Exclusive => (
                "While the group is stable, only a partition's owner makes calls for it.",
                "Work that goes on after a rebalance races with the new owner, and breaks the order of its keys.",
                "Stop all work on a partition, retries included, before giving it up.",
            ),
            Self::Recovers => (
                "After any error but a rejected login, every instance goes back to work once the fault has ended.",
                "Brokers restart and networks drop connections routinely. None of that should need an operator.",
                "Reconnect without limit after every error but a rejected login, and time out silent links.",
            ),
            Self::DurableWrites => (
                "Dead letters, forwards and output records are confirmed by every in-sync replica.",
                "The message is committed on the strength of that write. If the one node that has it dies, both are gone.",
                "Set acks=all on every producer whose write stands in for a message.",
            ),
            Self::DurableState => (
                "The durable outlasts a restart of the server, the loss of a node and an outage of the consumer.",
                "A durable that is gone starts afresh: from the beginning it repeats the stream, and from the end it skips.",
                "Keep the durable on disk with the stream's replicas, and set no inactive threshold under an hour.",
            ),
            Self::Paced => (
                "An instance makes at most 100 connection attempts to a node in any 5 s.",
                "A fleet that reconnects in a tight loop keeps a recovering broker down.",
                "Back off between connection attempts.",
            ),
            Self::Halts => (
                "Within 10 s of a rejected login, the instance stops trying to log in.",
                "A wrong password does not mend itself. Retrying hides the cause, and can lock the account for everyone.",
                "Treat a rejected login as fatal: close every client and stop.",
            ),
            Self::Context => (
                "Each call carries the tenant, user and trace id of its own message, and none that the message lacks.",
                "Context left over from another message runs one tenant's work with the rights of another.",
                "Read tenant, user and trace from each message, for each call, with no default.",
            ),
            Self::Bounded => (
                "Calls in flight stay within the concurrency, and fetching stops while they are held.",
                "Otherwise a backlog after an outage floods the downstream, or runs the consumer out of memory.",
                "Limit calls in flight, and stop fetching while the handlers are busy.",
            ),
            Self::Drains => (
                "On SIGTERM an instance commits or acks what it has finished, and exits within the shutdown timeout.",
                "Every deployment sends SIGTERM. What is unsettled then is repeated, and what has not exited is killed.",
                "On SIGTERM stop fetching, settle what is resolved, then exit.",
            ),
        };
        Explanation { rule, why, remedy }
    }
}
