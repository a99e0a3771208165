//! Publishes a scenario's messages, and tells the history and the handler of each one first.

use std::sync::Arc;

use bytes::Bytes;

use super::{halt::Halt, venue::Venue};
use crate::{
    brokers::{Outgoing, PublishOptions},
    messages::{Oddity, payload},
    model::{Content, Event, Inputs, MessageId, Publication, Semantics, Transaction},
    scenario::Publish,
};

/// Keeps the harness small while it publishes a large backlog.
const CHUNK_BYTES: usize = 4 << 20;

pub(super) struct Publisher {
    pub(super) partitions: i32,
    pub(super) published: u32,
    /// How often the source was made again.
    pub(super) life: u32,
    /// What stands in for each partition that a scenario names, where the first source is not shared out evenly.
    pub(super) stand_ins: Vec<i32>,
}

impl Publisher {
    /// The steps share their codec and transaction. Each comes with the partition of its owner, if it names one.
    pub(super) async fn publish(&mut self, venue: &Venue<'_>, steps: &[(&Publish, Option<i32>)]) -> Result<(), Halt> {
        let (mut chunk, mut bytes) = (Vec::new(), 0);
        for &(step, owned) in steps {
            let step = Arc::new(step.clone());
            for index in 0..step.messages() {
                let (publication, message) = self.compose(venue, &step, index, owned);
                let (id, twin) = (publication.message, step.twice.then(|| publication.clone()));
                bytes += message.body.as_ref().map_or(0, |body| body.len());
                venue.recorder.record(Event::Published(Box::new(publication)));
                let twin = twin.map(|twin| {
                    (Publication { message: self.next_id(venue), twin_of: Some(id), ..twin }, message.clone())
                });
                chunk.push((id, message));
                if let Some((twin, message)) = twin {
                    chunk.push((twin.message, message));
                    venue.recorder.record(Event::Published(Box::new(twin)));
                }
                if bytes >= CHUNK_BYTES {
                    bytes = 0;
                    send(venue, std::mem::take(&mut chunk), &step).await?;
                }
            }
        }
        match steps.last().filter(|_| !chunk.is_empty()) {
            Some((last, _)) => send(venue, chunk, last).await,
            None => Ok(()),
        }
    }

    /// One such message on each partition of each source.
    pub(super) async fn publish_to_each_partition(&mut self, venue: &Venue<'_>, step: Publish) -> Result<(), Halt> {
        let count = Some(self.partitions.unsigned_abs()).filter(|&count| count > 1);
        self.publish_everywhere(venue, &Publish { count, spread: true, ..step }).await
    }

    /// The same messages on every source.
    pub(super) async fn publish_everywhere(&mut self, venue: &Venue<'_>, step: &Publish) -> Result<(), Halt> {
        let sources = (1..=venue.booking.names().feeds.len() as u8).map(std::num::NonZeroU8::new);
        let steps: Vec<_> = sources.map(|source| Publish { source, ..step.clone() }).collect();
        self.publish(venue, &steps.iter().map(|step| (step, None)).collect::<Vec<_>>()).await
    }

    fn next_id(&mut self, venue: &Venue) -> MessageId {
        self.published += 1;
        MessageId(venue.datastore.as_ref().map_or(1, |datastore| datastore.first_id().0) + self.published - 1)
    }

    fn compose(
        &mut self,
        venue: &Venue,
        step: &Arc<Publish>,
        index: u32,
        owned: Option<i32>,
    ) -> (Publication, Outgoing) {
        let id = self.next_id(venue);
        let is_log = venue.setup.broker.semantics() == Semantics::Log;
        let lane = step.keys.map_or(index, |keys| index % keys);
        let key = step.keys.map(|_| format!("{}-{lane}", step.key.as_deref().unwrap_or("key"))).or(step.key.clone());
        let spread = step.spread.then(|| lane as i32 % self.partitions);
        let written = spread.or(step.partition).filter(|_| is_log).unwrap_or(0);
        let stand_in = self.stand_ins.get(written as usize).copied().filter(|_| step.source.is_none());
        let (feed, partition) = owned.or(stand_in).map_or((step.feed(), written), Inputs::split);
        let feeds = &venue.booking.names().feeds;
        let shape = &venue.subject.deployment.message;
        let oddity = step.odd.map(|odd| Oddity::draw(odd, venue.setup.broker, step.seed, index)).unwrap_or_default();
        let key = oddity.key.clone().or(key.map(Bytes::from));
        let body = payload::body(id, step, shape);
        let sources = &venue.setup.inputs.sources;
        let source = &sources[feed.min(sources.len() - 1)];
        let headers =
            payload::odd_headers(payload::headers(id, step, shape), &oddity, &venue.subject.deployment, source);

        let content = venue.catalogue.copy(
            body.as_deref().unwrap_or_default(),
            key.as_deref().filter(|_| is_log),
            headers.iter().map(|(name, value)| (name.as_str(), value.as_deref().unwrap_or_default())),
        );
        venue.catalogue.add(id, body.as_deref().unwrap_or_default(), &content, step.odd.is_some());
        venue.director.expect_message(id, content.body, step.clone());
        let publication = Publication {
            message: id,
            name: step.name.clone(),
            number: step.count.map(|_| index + 1),
            key: Content::of(b"", key.as_deref(), []).key.map(String::from),
            feed: feeds.get(feed).filter(|_| feeds.len() > 1).cloned(),
            content,
            oddity: oddity.description(),
            undecodable: step.body.is_undecodable(),
            transactional: step.transaction.is_some(),
            aborted: step.transaction == Some(Transaction::Aborted),
            twin_of: None,
        };
        (publication, Outgoing { feed, partition, key, body, headers, timestamp: oddity.timestamp })
    }
}

async fn send(venue: &Venue<'_>, chunk: Vec<(MessageId, Outgoing)>, step: &Publish) -> Result<(), Halt> {
    let (ids, messages): (Vec<_>, Vec<_>) = chunk.into_iter().unzip();
    let positions =
        venue.booking.publish(messages, PublishOptions { codec: step.codec, transaction: step.transaction }).await?;
    for (message, position) in ids.into_iter().zip(positions) {
        venue.recorder.record(Event::Placed { message, position });
    }
    Ok(())
}
