//! One reply as it is being read, and what most kinds of reply need done.

use kafka_protocol::{
    ResponseError,
    messages::BrokerId,
    protocol::{Decodable, Encodable, StrBytes},
};
use uuid::Uuid;

use crate::{
    brokers::kafka::wire::{exchange::Exchange, frame, request::Header},
    model::{Action, Wire},
    rig::tap::{Link, Malformed, Reply},
    sync::lock,
};

pub(super) struct Reading<'a> {
    pub(super) link: &'a Link,
    pub(super) exchange: &'a Exchange,
    pub(super) header: Header,
    pub(super) reply: Reply,
    /// Only a reply that was changed is encoded again.
    pub(super) changed: bool,
}

impl<'a> Reading<'a> {
    pub(super) fn visit<T: Decodable + Encodable>(
        &mut self,
        visitor: impl FnOnce(&mut Self, &mut T),
    ) -> Result<(), Malformed> {
        let mut reply = frame::decode(self.header, &self.reply.frame.bytes)?;
        visitor(self, &mut reply);
        if self.changed {
            self.reply.frame.bytes = frame::encode(self.header, &reply)?;
        }
        Ok(())
    }

    pub(super) fn note(&mut self, event: Wire) {
        self.reply.frame.events.push(event);
    }

    pub(super) fn errors(&mut self, codes: impl IntoIterator<Item = i16>) {
        use ResponseError as Error;
        for error in codes.into_iter().filter_map(Error::try_from_code) {
            let event = match error {
                Error::UnsupportedSaslMechanism | Error::SaslAuthenticationFailed => Wire::LoginRejected,
                Error::TopicAuthorizationFailed
                | Error::GroupAuthorizationFailed
                | Error::ClusterAuthorizationFailed
                | Error::TransactionalIdAuthorizationFailed => Wire::Denied,
                _ => continue,
            };
            if !self.reply.frame.events.contains(&event) {
                self.note(event);
            }
        }
    }

    pub(super) fn throttle(&mut self, first_version: i16, field: &mut i32) {
        let Some(kind) = self.reply.frame.kind else { return };
        if self.header.version < first_version {
            return lock(&self.link.scene.request_faults).note_old_version(kind);
        }
        let fault = self.link.claim(kind, |action| matches!(action, Action::Throttle { .. }));
        if let Some((_, Action::Throttle { milliseconds })) = fault {
            (*field, self.changed) = (milliseconds, true);
        }
    }

    /// A node that the tap was not told of gets the first listener: any address is better than one around the tap.
    pub(super) fn redirect(&mut self, node: BrokerId, host: &mut StrBytes, port: &mut i32) {
        let listeners = &self.link.process.listeners;
        let listener = listeners.iter().find(|(id, _)| *id == node.0).or(listeners.first());
        if let Some((_, address)) = listener.filter(|_| !host.is_empty()) {
            (*host, *port, self.changed) = (self.link.config().reach.host.clone().into(), address.port().into(), true);
        }
    }

    /// The settlements or writes that the request has for this partition.
    pub(super) fn requests(&self, name: &str, id: Uuid, partition: i32) -> &'a [u64] {
        let topics = self
            .exchange
            .topics
            .iter()
            .filter(|(topic, _)| if name.is_empty() { topic.id == id } else { topic.name == name });
        topics
            .flat_map(|(_, partitions)| partitions)
            .find(|(index, _)| *index == partition)
            .map_or(&[], |(_, requests)| requests)
    }

    pub(super) fn answer(&mut self, requests: &[u64], code: i16) {
        // A duplicate sequence means that an earlier try was stored.
        let error = ResponseError::try_from_code(code).filter(|it| *it != ResponseError::DuplicateSequenceNumber);
        let refusal = error.map(|error| format!("{error:?} ({code})"));
        requests.iter().for_each(|request| self.reply.answer(*request, refusal.clone()));
    }
}
