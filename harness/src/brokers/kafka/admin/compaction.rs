//! Has the broker's own cleaner compact a topic.

use std::collections::HashSet;

use kafka_protocol::messages::{
    DescribeConfigsRequest, IncrementalAlterConfigsRequest,
    describe_configs_request::DescribeConfigsResource,
    incremental_alter_configs_request::{AlterConfigsResource, AlterableConfig},
};

use super::{
    client::{accepted, text},
    topic::{Topic, only},
};
use crate::rig::{Result, StackError, patiently};

// Kafka's codes.
const TOPIC: i8 = 2;
const SET: i8 = 0;
const DELETE: i8 = 1;

const POLICY: &str = "cleanup.policy";
/// The cleaner leaves the newest segment alone, so each write is to begin another.
const EAGER: [(&str, &str); 3] = [(POLICY, "compact"), ("segment.ms", "1"), ("min.cleanable.dirty.ratio", "0")];

impl Topic<'_> {
    /// While it is compacting, the topic refuses a record without a key.
    pub(crate) async fn set_compacting(self, compacting: bool) -> Result<()> {
        let change = |(name, value)| {
            let config = AlterableConfig::default().with_name(text(name)).with_value(compacting.then(|| text(value)));
            config.with_config_operation(if compacting { SET } else { DELETE })
        };
        let topic = AlterConfigsResource::default().with_resource_type(TOPIC).with_resource_name(text(self.name));
        let request = IncrementalAlterConfigsRequest::default()
            .with_resources(vec![topic.with_configs(EAGER.map(change).into())]);
        accepted("configure a topic", [only(self.client.call(0, &request).await?.responses.into_iter())?.error_code])?;
        for leader in self.client.leaders(self.name).await?.values().collect::<HashSet<_>>() {
            patiently(|| self.shows_compacting(leader, compacting)).await?;
        }
        Ok(())
    }

    async fn shows_compacting(self, node: &str, compacting: bool) -> Result<()> {
        let topic = DescribeConfigsResource::default().with_resource_type(TOPIC).with_resource_name(text(self.name));
        let request = DescribeConfigsRequest::default()
            .with_resources(vec![topic.with_configuration_keys(Some(vec![text(POLICY)]))]);
        let topic = only(self.client.call_node(node, 2, &request).await?.results.into_iter())?;
        accepted("describe a topic", [topic.error_code])?;
        let compacts = topic.configs.iter().any(|config| config.value.as_deref() == Some("compact"));
        (compacts == compacting).then_some(()).ok_or(StackError::Pending("a topic's settings to take effect"))
    }

    /// No partition has a key twice.
    pub(crate) async fn is_compact(self) -> Result<bool> {
        let partitions = self.read_partitions(&|_, key, _| key.unwrap_or_default().to_vec()).await?;
        Ok(partitions.iter().all(|keys| keys.iter().collect::<HashSet<_>>().len() == keys.len()))
    }
}
