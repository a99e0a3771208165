//! Publishes a scenario's messages, and tells the history and the handler of each one first.

use std::sync::Arc;

use super::{Halt, payload, stage::Stage};
use crate::{
    Broker,
    history::{Content, Event, MessageId, Publication},
    scenario::Publish,
    stack::{Outgoing, PublishOptions, Transaction},
};

/// Keeps the harness small while it publishes a large backlog.
const CHUNK_BYTES: usize = 4 << 20;

impl Stage<'_> {
    /// The steps share their codec and transaction.
    pub(super) async fn publish(&mut self, steps: Vec<&Publish>) -> Result<(), Halt> {
        self.await_failover().await?;
        let (mut chunk, mut bytes) = (Vec::new(), 0);
        for &step in &steps {
            let (owned, step) = (self.owned_partition(step).await?, Arc::new(step.clone()));
            for index in 0..step.messages() {
                let (id, message) = self.announce(&step, index, owned);
                bytes += message.body.as_ref().map_or(0, |body| body.len());
                chunk.push((id, message));
                if bytes >= CHUNK_BYTES {
                    bytes = 0;
                    self.send(std::mem::take(&mut chunk), &step).await?;
                }
            }
        }
        match steps.last().filter(|_| !chunk.is_empty()) {
            Some(last) => self.send(chunk, last).await,
            None => Ok(()),
        }
    }

    async fn owned_partition(&mut self, step: &Publish) -> Result<Option<i32>, Halt> {
        let Some(owner) = &step.owner else { return Ok(None) };
        self.await_balance().await?;
        let process = self.instances.get(owner).map(|instance| instance.process.id);
        let owned = self
            .look(|groups| groups.iter().find_map(|facts| facts.balanced()?.shares.get(&process?)?.first().copied()));
        owned.map(Some).ok_or_else(|| Halt::GaveUp(format!("instance {owner} owns no partition")))
    }

    fn announce(&mut self, step: &Arc<Publish>, index: u32, owned: Option<i32>) -> (MessageId, Outgoing) {
        self.messages_published += 1;
        let id = MessageId(self.messages_published);
        let is_kafka = self.setup.broker == Broker::Kafka;
        let lane = step.keys.map_or(index, |keys| index % keys);
        let key = step.keys.map(|_| format!("{}-{lane}", step.key.as_deref().unwrap_or("key"))).or(step.key.clone());
        let spread = step.spread.then(|| lane as i32 % self.partitions);
        let partition = owned.or(spread).or(step.partition).filter(|_| is_kafka).unwrap_or(0);
        let shape = &self.subject.deployment.message;
        let (body, headers) = (payload::body(id, step, shape), payload::headers(id, step, &shape.headers));

        let content = Content::of(
            body.as_deref().unwrap_or_default(),
            key.as_deref().filter(|_| is_kafka).map(str::as_bytes),
            headers.iter().map(|(name, value)| (name.as_str(), value.as_bytes())),
        );
        self.handler.expect_message(id, content.body, step.clone());
        self.recorder.record(Event::Published(Box::new(Publication {
            message: id,
            name: step.name.clone(),
            number: step.count.map(|_| index + 1),
            key: key.clone(),
            content,
            undecodable: step.body.is_undecodable(),
            transactional: step.transaction.is_some(),
            aborted: step.transaction == Some(Transaction::Aborted),
        })));
        (id, Outgoing { partition, key, body, headers })
    }

    async fn send(&self, chunk: Vec<(MessageId, Outgoing)>, step: &Publish) -> Result<(), Halt> {
        let (ids, messages): (Vec<_>, Vec<_>) = chunk.into_iter().unzip();
        let positions =
            self.lease.publish(messages, PublishOptions { codec: step.codec, transaction: step.transaction }).await?;
        for (message, position) in ids.into_iter().zip(positions) {
            self.recorder.record(Event::Placed { message, position });
        }
        Ok(())
    }
}
