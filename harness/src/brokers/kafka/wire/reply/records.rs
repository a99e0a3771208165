//! Replies that deliver records, or confirm written ones.

use kafka_protocol::messages as kafka;

use super::reading::Reading;
use crate::{
    brokers::kafka::wire::{batch, memory::Memory, topics::input_of},
    model::{Inputs, Position, Wire},
};

impl Reading<'_> {
    pub(super) fn fetch(&mut self, reply: &mut kafka::FetchResponse) {
        let (link, exchange) = (self.link, self.exchange);
        reply.node_endpoints.iter_mut().for_each(|it| self.redirect(it.node_id, &mut it.host, &mut it.port));
        self.throttle(1, &mut reply.throttle_time_ms);
        let partitions = reply.responses.iter().flat_map(|topic| &topic.partitions);
        self.errors(partitions.map(|partition| partition.error_code).chain([reply.error_code]));
        if reply.session_id != 0 && !exchange.incremental {
            link.process.memo.lock::<Memory>().keep_session(link.node, reply.session_id, exchange.offsets.clone());
        }
        let inputs = reply
            .responses
            .iter()
            .filter_map(|topic| Some((input_of(link, &topic.topic, topic.topic_id)?, &topic.partitions)));
        for (input, data) in inputs.flat_map(|(input, partitions)| partitions.iter().map(move |data| (input, data))) {
            let partition = Inputs::number(input, data.partition_index);
            let Some((base, last)) = data.records.as_deref().and_then(batch::offsets) else { continue };
            // A batch comes whole, and the client skips what lies before the offset that it asked for.
            let offset = exchange.offsets.get(&partition).map_or(base, |asked| base.max(*asked));
            if offset <= last {
                let first = Position { partition, offset };
                self.note(Wire::Delivered { first, last, count: 0, requested: exchange.sent });
            }
        }
    }

    pub(super) fn produce(&mut self, reply: &mut kafka::ProduceResponse) {
        reply.node_endpoints.iter_mut().for_each(|it| self.redirect(it.node_id, &mut it.host, &mut it.port));
        self.throttle(1, &mut reply.throttle_time_ms);
        self.errors(reply.responses.iter().flat_map(|topic| &topic.partition_responses).map(|it| it.error_code));
        for topic in &reply.responses {
            let input = input_of(self.link, &topic.name, topic.topic_id);
            for written in &topic.partition_responses {
                let requests = self.requests(&topic.name, topic.topic_id, written.index);
                if let Some(input) = input.filter(|_| written.error_code == 0 && written.base_offset >= 0) {
                    for (&request, offset) in requests.iter().zip(written.base_offset..) {
                        let position = Position { partition: written.index, offset }.in_input(input);
                        self.link.record(Wire::ForwardPlaced { request, position });
                    }
                }
                self.answer(requests, written.error_code);
            }
        }
    }
}
