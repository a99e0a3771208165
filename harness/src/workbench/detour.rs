//! The tap alone, or Toxiproxy alone, in front of a server.

use std::{any::Any, error::Error, net::SocketAddr, sync::Arc};

use crate::{
    Broker,
    fault::ConnectionFault,
    history::{FaultId, ProcessId, Recorder},
    stack::{Backend, Stack, StackOptions},
    subject::Reach,
    tap::{Tap, TapConfig},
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
        let tap = Tap::new(TapConfig {
            tls: None,
            broker,
            upstream: vec![(1, server)],
            source: "orders".to_owned(),
            dead_letter: None,
            reach: Reach::default(),
            recorder: Recorder::in_memory(),
            bulk: true,
        });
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
        let notify = Arc::new(|text: &str| eprintln!("{text}"));
        let options = StackOptions {
            backend: Backend::Local,
            attach: None,
            nodes: Default::default(),
            logs: logs.path().to_owned(),
            notify,
        };
        let stack = Stack::start(options, &[]).await?;
        Ok(Self { address: stack.proxy_to(server).await?, parts: Box::new((stack, logs)) })
    }
}
