//! One proxy in front of one broker node, and the toxics that make up each link fault.

use std::{net::SocketAddr, sync::Arc};

use serde_json::{Value, json};

use super::api::Api;
use crate::{
    model::{FaultId, LinkFault},
    rig::{error::Result, host::Server, port::Port},
};

const BOTH_WAYS: [&str; 2] = ["upstream", "downstream"];
/// Nothing can listen on port 0, so the proxy accepts connections and closes them at once.
const NOWHERE: &str = "127.0.0.1:0";

pub(crate) struct Proxy {
    pub(crate) api: Api,
    /// `None` if this run did not start Toxiproxy.
    pub(crate) server: Option<Arc<Server>>,
    pub(super) port: Arc<Port>,
}

impl Proxy {
    pub(crate) fn address(&self) -> SocketAddr {
        self.port.address()
    }

    fn name(&self) -> String {
        format!("ackid-{}", self.port.number())
    }

    fn path(&self) -> String {
        format!("proxies/{}", self.name())
    }

    pub(super) async fn create(&self, interface: &str, upstream: &str) -> Result<()> {
        // A run that was killed may have left its proxy on this port.
        self.delete().await?;
        let listen = format!("{interface}:{}", self.port.number());
        let proxy = json!({ "name": self.name(), "listen": listen, "upstream": upstream, "enabled": true });
        self.api.post("create a proxy", "proxies", proxy).await
    }

    /// Closes the live connections, and sends new ones to this address, or nowhere.
    pub(crate) async fn redirect(&self, upstream: Option<&str>) -> Result<()> {
        self.api.post("redirect a proxy", &self.path(), json!({ "upstream": upstream.unwrap_or(NOWHERE) })).await
    }

    pub(crate) async fn begin(&self, id: FaultId, fault: &LinkFault) -> Result<()> {
        let (kind, attributes, streams): (_, Value, &[&str]) = match fault {
            LinkFault::Silence => ("timeout", json!({ "timeout": 0 }), &BOTH_WAYS),
            LinkFault::Latency(delay) => {
                ("latency", json!({ "latency": u32::try_from(delay.as_millis()).unwrap_or(u32::MAX) }), &BOTH_WAYS)
            }
            LinkFault::Bandwidth(rate) => ("bandwidth", json!({ "rate": rate }), &["downstream"]),
            LinkFault::UploadBandwidth(rate) => ("bandwidth", json!({ "rate": rate }), &["upstream"]),
            LinkFault::ResetPeer => ("reset_peer", json!({ "timeout": 0 }), &BOTH_WAYS),
        };
        for stream in streams {
            let name = format!("{}-{stream}", id.0);
            let toxic = json!({ "name": name, "type": kind, "stream": stream, "attributes": attributes });
            self.api.post("begin a link fault", &format!("{}/toxics", self.path()), toxic).await?;
        }
        Ok(())
    }

    pub(crate) async fn end(&self, id: FaultId) -> Result<()> {
        for stream in BOTH_WAYS {
            self.api.delete("end a link fault", &format!("{}/toxics/{}-{stream}", self.path(), id.0)).await?;
        }
        Ok(())
    }

    pub(crate) async fn delete(&self) -> Result<()> {
        self.api.delete("delete a proxy", &self.path()).await
    }
}
