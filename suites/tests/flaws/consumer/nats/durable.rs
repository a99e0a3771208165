//! The durable's settings, and the ways to come by it.

use std::time::Duration;

use async_nats::jetstream::{
    Context,
    consumer::{AckPolicy, Config, Consumer, DeliverPolicy, FromConsumer, IntoConsumerConfig},
    context::GetStreamErrorKind,
};

use crate::consumer::{Flaw, Service, has, is, persist, settings};

/// The server pushes whatever is not acked up to this limit, so it is also the size of the buffer.
const MAX_PUSHED: i64 = 32;

pub(super) fn ack_wait() -> Duration {
    Duration::from_millis(settings::required("ACK_WAIT_MS"))
}

/// Creates the durable, unless that is not this service's job.
pub(super) async fn open<C: FromConsumer + IntoConsumerConfig>(jetstream: &Context, stream: &str) -> Consumer<C> {
    let name: String = settings::required("GROUP");
    if is(Service::PrecreatedPush) {
        return persist("binding to the durable", || jetstream.get_consumer_from_stream(&name, stream)).await;
    }
    let config = || C::try_from_consumer_config(config(&name)).expect("settings of the right kind");
    if has(Flaw::GivesUpWithoutStream)
        && jetstream
            .get_stream(stream)
            .await
            .is_err_and(|error| matches!(error.kind(), GetStreamErrorKind::JetStream(_)))
    {
        std::future::pending::<()>().await;
    }
    persist("creating the durable", || jetstream.create_consumer_on_stream(config(), stream)).await
}

fn config(name: &str) -> Config {
    let ordered = settings::optional("ORDERED") == Some(true) && !has(Flaw::ManyPendingWhenOrdered);
    let attempts: i64 = settings::required("ATTEMPTS");
    let (is_push, starts_at_end) = (is(Service::Push), is(Service::Latest) || has(Flaw::StartsAtTheEnd));
    let max_pending = if is_push { MAX_PUSHED } else { 1000 };
    Config {
        durable_name: Some(name.to_owned()),
        deliver_subject: is_push.then(|| format!("push.{name}")),
        deliver_group: (is_push && !has(Flaw::NoQueueGroup)).then(|| "workers".to_owned()),
        deliver_policy: if starts_at_end { DeliverPolicy::New } else { DeliverPolicy::All },
        filter_subject: if has(Flaw::FiltersOneSubject) { "orders.created".to_owned() } else { String::new() },
        ack_policy: if has(Flaw::AckAll) { AckPolicy::All } else { AckPolicy::Explicit },
        ack_wait: ack_wait() * if has(Flaw::OwnAckWait) { 2 } else { 1 },
        max_deliver: if has(Flaw::NoMaxDeliver) { -1 } else { attempts + i64::from(has(Flaw::OwnMaxDeliver)) },
        // With more than one pending, later messages overtake one that awaits redelivery.
        max_ack_pending: if ordered { 1 } else { max_pending },
        inactive_threshold: Duration::from_mins(if has(Flaw::DurableExpires) { 5 } else { 0 }),
        memory_storage: has(Flaw::DurableInMemory) || has(Flaw::ReplaysAfterRestart),
        ..Config::default()
    }
}
