//! Where a run's NATS comes from. A server is cheap, so each booking starts its own.

use std::{path::Path, sync::Arc};

use async_nats::ServerAddr;
use async_trait::async_trait;
use futures::future::try_join_all;

use super::{
    admin::{NatsShare, probe},
    launch::OwnServers,
    wire::dialect,
};
use crate::{
    brokers::{
        compose,
        driver::{Driver, GREETING, NEEDS_USERS, Placement, Supply},
        request::{BookingRequest, FIRST_NODE, Names},
        tenure::Tenure,
    },
    model::Nodes,
    rig::{
        Context, Notify, Result, StackError,
        host::{Host, join_address},
        tap::Dialect,
        within,
    },
};

pub(crate) struct NatsDriver;

enum NatsSupply {
    Started { host: Arc<Host>, nodes: Nodes },
    Attached { address: String, upstream: String },
}

#[async_trait]
impl Driver for NatsDriver {
    fn dialect(&self) -> Dialect {
        dialect()
    }

    fn scheme(&self) -> &'static str {
        "nats://"
    }

    fn start(&self, host: Arc<Host>, nodes: Nodes, _: &Path, _: &Notify) -> Box<dyn Supply> {
        Box::new(NatsSupply::Started { host, nodes })
    }

    async fn compose(&self) -> Result<Box<dyn Supply>> {
        let port = compose::NATS_PORT;
        let address = format!("127.0.0.1:{port}");
        within(GREETING, "connect", probe(&address)).await.map_err(compose::absent("NATS", port))?;
        Ok(Box::new(NatsSupply::Attached { address, upstream: format!("nats:{port}") }))
    }

    async fn attach(&self, host: &Host, url: &str) -> Result<(Box<dyn Supply>, String)> {
        const REMEDY: &str = "Give nats://HOST:PORT of a server with JetStream that needs neither TLS nor a login.";
        // The URL may hold a password, so no message repeats it.
        let plain = |url: &ServerAddr| url.scheme() == "nats" && url.username().or(url.password()).is_none();
        let url = url.parse().ok().filter(plain).ok_or(REMEDY).to("use the NATS URL")?;
        let name = url.host().trim_matches(['[', ']']);
        let address = join_address(name, url.port());
        let server = format!("NATS at {address}");
        within(GREETING, "connect", probe(&address)).await.map_err(|error| error.unreachable(&server, REMEDY))?;
        Ok((Box::new(NatsSupply::Attached { address, upstream: host.route_to(name, url.port()) }), server))
    }
}

#[async_trait]
impl Supply for NatsSupply {
    async fn place(&self, request: &BookingRequest, names: &Names) -> Result<Placement> {
        let (share, tenure, upstreams) = match self {
            Self::Started { host, nodes } => {
                let own = OwnServers::start(host, &request.logs, *nodes, names).await?;
                let (fleet, ports) =
                    (own.fleet.clone(), own.ports.iter().map(|port| port.number()).collect::<Vec<_>>());
                let share = NatsShare::on_own(own, names.clone()).await?;
                let upstreams =
                    try_join_all(ports.iter().enumerate().map(|(index, port)| fleet.upstream(index, *port))).await?;
                (share, Some(Tenure::new(fleet, ports, None)), upstreams)
            }
            Self::Attached { .. } if request.login.is_some() => {
                return Err(StackError::Unsupported(NEEDS_USERS.into()));
            }
            Self::Attached { .. } if request.has_fixed_names() => {
                return Err(StackError::Unsupported(
                    "the subject has fixed names, which Ackid uses only on a NATS that it started".into(),
                ));
            }
            Self::Attached { address, upstream } => {
                (NatsShare::on_shared(address, names.clone()).await?, None, vec![upstream.clone()])
            }
        };
        Ok(Placement { share: Box::new(share), tenure, upstreams: (FIRST_NODE..).zip(upstreams).collect() })
    }
}
