//! Replies that describe the cluster: its versions, nodes, topics and coordinators.

use kafka_protocol::{
    ResponseError,
    messages::{self as kafka, ApiKey},
};

use super::reading::Reading;
use crate::{
    brokers::kafka::wire::{namespace, request, topics::TopicNames},
    model::Usage,
};

impl Reading<'_> {
    pub(super) fn api_versions(&mut self, reply: &mut kafka::ApiVersionsResponse) {
        self.changed = true;
        reply.api_keys.retain_mut(|api| {
            let Ok(key) = ApiKey::try_from(api.api_key) else { return false };
            let renamed = namespace::layout_of(key, self.link.config().namespace.is_some()).map(|(newest, _)| newest);
            let known = request::versions(key).map(|known| known.max);
            api.max_version = known.into_iter().chain(renamed).fold(api.max_version, i16::min);
            api.min_version <= api.max_version
        });
    }

    pub(super) fn metadata(&mut self, reply: &mut kafka::MetadataResponse) {
        reply.brokers.iter_mut().for_each(|it| self.redirect(it.node_id, &mut it.host, &mut it.port));
        self.errors(reply.topics.iter().map(|topic| topic.error_code).chain([reply.error_code]));
        let mut names = self.link.scene.memo.lock::<TopicNames>();
        for topic in &reply.topics {
            let Some(name) = &topic.name else { continue };
            if topic.error_code == ResponseError::UnknownTopicOrPartition.code() {
                self.link.note_name(Usage::Seeks, name, None);
            }
            names.extend((!topic.topic_id.is_nil()).then(|| (topic.topic_id, name.to_string())));
        }
        drop(names);
        self.report_share();
    }

    pub(super) fn coordinator(&mut self, reply: &mut kafka::FindCoordinatorResponse) {
        self.redirect(reply.node_id, &mut reply.host, &mut reply.port);
        reply.coordinators.iter_mut().for_each(|it| self.redirect(it.node_id, &mut it.host, &mut it.port));
        self.errors(reply.coordinators.iter().map(|coordinator| coordinator.error_code).chain([reply.error_code]));
    }

    pub(super) fn cluster(&mut self, reply: &mut kafka::DescribeClusterResponse) {
        reply.brokers.iter_mut().for_each(|it| self.redirect(it.broker_id, &mut it.host, &mut it.port));
        self.errors([reply.error_code]);
    }
}
