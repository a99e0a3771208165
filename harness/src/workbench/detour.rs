//! The tap alone, or Toxiproxy alone, in front of a server.

use std::{any::Any, error::Error, net::SocketAddr, sync::Arc};

use crate::{
    brokers::driver_of,
    history::Recorder,
    model::{Broker, ConnectionFault, FaultId, ProcessId},
    rig::{
        Backend, Notify, Tool,
        host::Host,
        tap::{Tap, TapConfig},
        toxiproxy::Proxies,
    },
};

/// Another way to a server, for as long as it lives.
pub struct Detour {
    /// Where to connect.
    pub address: SocketAddr,
    parts: Box<dyn Any>,
}

impl Detour {
    /// The tap as `ackid bench` uses it, for the source `orders`.
    pub async fn tap(broker: Broker, server: SocketAddr) -> Result<Self, Box<dyn Error>> {
        let tap = Tap::new(
            driver_of(broker).dialect(),
            TapConfig { upstream: vec![(1, server)], bulk: true, ..TapConfig::plain("orders", Recorder::in_memory()) },
        );
        Ok(Self { address: tap.open(ProcessId(0), "group").await?[0], parts: Box::new(tap) })
    }

    /// Resets the connections through a tap.
    pub fn reset(&self) -> Result<(), Box<dyn Error>> {
        let tap = self.parts.downcast_ref::<Tap>().ok_or("only a tap can reset connections")?;
        Ok(tap.inject_connection(FaultId(0), ConnectionFault::Reset, None)?)
    }

    /// A local Toxiproxy with no toxic.
    pub async fn toxiproxy(server: SocketAddr) -> Result<Self, Box<dyn Error>> {
        let logs = tempfile::tempdir()?;
        let notify: Notify = Arc::new(|text: &str| eprintln!("{text}"));
        let host = Arc::new(Host::prepare(Backend::Local, &[Tool::Toxiproxy], &notify).await?);
        let proxies = Proxies::start(host, logs.path()).await?;
        let proxy = proxies.open(&server.to_string()).await?;
        Ok(Self { address: proxy.address(), parts: Box::new((proxy, proxies, logs)) })
    }
}
