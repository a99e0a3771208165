//! Each clause in plain words. The exact tolerances are in docs/contract.md.

use crate::clause::Clause;

pub(crate) struct Explanation {
    pub(crate) rule: &'static str,
    pub(crate) why: &'static str,
}

impl Clause {
    pub(crate) fn explanation(self) -> Explanation {
        let (rule, why) = match self {
            Self::NoLoss => (
                "Every message that the broker holds ends up handled, dead-lettered, or still waiting to be delivered again.",
                "A lost message raises no error. It shows up weeks later, as an order that was never shipped.",
            ),
            Self::Progress => (
                "Once nothing is in its way, each message is resolved within the recovery timeout, with no restart.",
                "A stuck consumer still looks alive to its health check, while its backlog grows until someone restarts it.",
            ),
            Self::NoRepeat => (
                "A message that was handled is not handled again, unless a crash, fault or rebalance got in between.",
                "Duplicates after a crash are unavoidable. Routine ones mean that every side effect may happen twice.",
            ),
            Self::Intact => (
                "The handler gets exactly the bytes that were published.",
                "Decoding and encoding again breaks signatures, rounds large numbers and damages what is not UTF-8.",
            ),
            Self::PermanentOnce => (
                "A call that fails permanently is not made again.",
                "It cannot succeed, and what it did before failing, such as sending an email, happens once more each time.",
            ),
            Self::Attempts => (
                "A message that keeps failing gets exactly the configured number of calls; on Kafka, 10 in a row at most.",
                "A count that other messages reset never runs out, and one that they share gives up on messages too soon.",
            ),
            Self::InProcess => (
                "Between the attempts of one round, the message is not fetched from the broker again.",
                "Each seek throws away the prefetched backlog, so one failing message multiplies the load on the broker.",
            ),
            Self::Backoff => (
                "The wait after each failure follows the configured start, growth and ceiling.",
                "Early retries spend all attempts before a downstream can recover. Late ones hold up everything behind them.",
            ),
            Self::Jitter => (
                "With jitter set, the waits of many messages are spread around the nominal one.",
                "Calls that failed together otherwise return together, and overload the downstream again.",
            ),
            Self::NotEarly => (
                "No commit or ack covers a message that is not resolved yet. Loose mode is exempt.",
                "The broker will not deliver that message again, so a crash or a failed call at that moment loses it.",
            ),
            Self::Eventually => (
                "While the broker is reachable, a resolved message is committed or acked within the settle timeout.",
                "Unsettled work is done again after every deployment, and shows as lag that never drains.",
            ),
            Self::InRange => (
                "No commit points past the end of the log.",
                "The next owner of the partition either skips messages that have yet to be written, or resets its position.",
            ),
            Self::Monotonic => (
                "A partition's committed offset never goes down.",
                "A stale commit undoes newer progress, and the next owner repeats everything in between.",
            ),
            Self::AfterExhaustion => (
                "In strict mode with no destination, a message that used up its attempts is delivered again.",
                "Strict mode promises to wait for a message rather than drop it. Without redelivery it does neither.",
            ),
            Self::AckWait => (
                "With no back-off set, a retryable failure gets no nak and returns only after AckWait.",
                "A plain nak redelivers at once, so all deliveries are spent within milliseconds of the first failure.",
            ),
            Self::MaxDeliver => (
                "Deliveries of a message stop at the MaxDeliver of its durable.",
                "The server's default is unlimited, so a poison message would be retried for ever.",
            ),
            Self::Routed => (
                "Permanent and used-up messages reach the dead-letter destination once, and no others do.",
                "Operators replay that destination. A missing letter is lost work, and an extra one is repeated work.",
            ),
            Self::StoredFirst => (
                "The broker has confirmed a dead letter before its source message is settled.",
                "Otherwise a failed write or a crash leaves the message in neither place.",
            ),
            Self::LetterIntact => (
                "A dead letter keeps the body, key and headers of the original.",
                "A replay needs the same bytes to be valid, the key to be in order, and the headers to reach the right tenant.",
            ),
            Self::Stranded => (
                "A message whose last delivery was lost to a crash or fault still reaches the destination.",
                "NATS has no dead-letter queue. It stops delivering, and only an advisory says that nobody handled the message.",
            ),
            Self::PerKey => (
                "A message is first called only after the earlier ones of its key are resolved.",
                "A handler that sees `shipped` before `created` rejects it, or stores an old state over a newer one.",
            ),
            Self::Parallel => (
                "A slow call in one instance does not hold up the partitions of another.",
                "If it does, adding instances adds no throughput, and one slow customer delays all the others.",
            ),
            Self::Exclusive => (
                "While the group is stable, only a partition's owner makes calls for it.",
                "Work that goes on after a rebalance races with the new owner, and breaks the order of its keys.",
            ),
            Self::Recovers => (
                "After any error but a rejected login, the same process resumes once the fault has ended.",
                "Brokers restart and networks drop connections routinely. None of that should need an operator.",
            ),
            Self::Paced => (
                "An instance makes at most 100 connection attempts to a node in any 5 s.",
                "A fleet that reconnects in a tight loop keeps a recovering broker down.",
            ),
            Self::Halts => (
                "Within 10 s of a rejected login, the instance stops trying to log in.",
                "A wrong password does not mend itself. Retrying hides the cause, and can lock the account for everyone.",
            ),
            Self::Context => (
                "Each call carries the tenant, user and trace id of its own message, and none that the message lacks.",
                "Context left over from another message runs one tenant's work with the rights of another.",
            ),
            Self::Bounded => (
                "Calls in flight stay within the concurrency, and fetching stops while they are held.",
                "Otherwise a backlog after an outage floods the downstream, or runs the consumer out of memory.",
            ),
            Self::Drains => (
                "On SIGTERM an instance settles what it has resolved, and exits within the shutdown timeout.",
                "Every deployment sends SIGTERM. What is unsettled then is repeated, and what has not exited is killed.",
            ),
        };
        Explanation { rule, why }
    }
}
