//! The one place that names every kind of broker.

use super::{driver::Driver, kafka::KafkaDriver, nats::NatsDriver};
use crate::model::Broker;

pub(crate) fn driver_of(broker: Broker) -> &'static dyn Driver {
    match broker {
        Broker::Kafka => &KafkaDriver,
        Broker::Nats => &NatsDriver,
    }
}
