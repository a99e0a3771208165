//! Starts or finds one PostgreSQL server, and logs in to it.

use std::{net::SocketAddr, path::PathBuf, sync::Arc, time::Duration};

use nix::sys::signal::Signal;
use tokio_postgres::{Client, Config, NoTls};

use crate::rig::{
    Context, Port, REQUEST, Result, StackError, Tool,
    host::{Host, Launch, Server},
    random_word, within,
};

/// The superuser, under the name that dumps expect.
pub(super) const USER: &str = "postgres";
/// The database from which others are made and dropped.
pub(super) const LOBBY: &str = "postgres";

pub(super) const COMPOSE_PORT: u16 = 15432;
pub(super) const COMPOSE_PASSWORD: &str = "ackid";
const GREETING: Duration = Duration::from_secs(10);

pub(super) struct Postmaster {
    pub(super) address: SocketAddr,
    pub(super) password: String,
    /// `None` for Compose's.
    server: Option<Server>,
}

impl Postmaster {
    pub(super) async fn start(host: &Host, connections: u32, log: PathBuf) -> Result<Self> {
        let (port, password) = (Arc::new(Port::free()?), random_word(24));
        let config = format!(
            "# {password}\nlisten_addresses = '{}'\nport = {}\nmax_connections = {connections}\n{}",
            host.interface(),
            port.number(),
            include_str!("postgresql.conf")
        );
        let (address, arguments) = (port.address(), vec!["-c".into(), include_str!("start.sh").into()]);
        let launch = Launch { tool: Tool::Postgres, arguments, environment: &[], config, ports: vec![port], log };
        let postmaster = Self { address, password, server: Some(host.launch(launch).await?) };
        if let Err(error) = postmaster.ready().await {
            postmaster.remove().await;
            return Err(error);
        }
        Ok(postmaster)
    }

    pub(super) async fn of_compose() -> Result<Self> {
        const REMEDY: &str = "Start it with `docker compose --profile postgres up --wait`, beside Ackid's \
                              docker-compose.yml.";
        let address = SocketAddr::from(([127, 0, 0, 1], COMPOSE_PORT));
        let postmaster = Self { address, password: COMPOSE_PASSWORD.into(), server: None };
        match within(GREETING, "connect", postmaster.log_in(LOBBY)).await {
            Ok(_) => Ok(postmaster),
            Err(error) => Err(error.unreachable(format!("Compose's PostgreSQL at {address}"), REMEDY)),
        }
    }

    pub(super) fn outlives_the_run(&self) -> bool {
        self.server.is_none()
    }

    /// A failure is put down to the server's death, if it has died.
    pub(super) async fn connect(&self, database: &str) -> Result<Client> {
        let client = self.log_in(database).await;
        if client.is_err() {
            self.alive().await?;
        }
        client
    }

    pub(super) async fn alive(&self) -> Result<()> {
        if let Some(server) = &self.server { server.alive().await } else { Ok(()) }
    }

    async fn log_in(&self, database: &str) -> Result<Client> {
        const ACTION: &str = "log in to PostgreSQL";
        let mut config = Config::new();
        config.hostaddr(self.address.ip()).port(self.address.port()).application_name("ackid");
        config.user(USER).password(&self.password).dbname(database);
        // The client sets TCP_NODELAY.
        let (client, connection) = within(REQUEST, ACTION, async { config.connect(NoTls).await.to(ACTION) }).await?;
        tokio::spawn(connection);
        Ok(client)
    }

    async fn ready(&self) -> Result<()> {
        self.started()?.ready(|| self.log_in(LOBBY)).await.map(drop)
    }

    pub(super) fn is_killed(&self) -> bool {
        self.server.as_ref().is_some_and(Server::is_stopped)
    }

    /// SIGQUIT is PostgreSQL's own way to crash: nothing is written, and the server exits after its last backend.
    /// SIGKILL would leave the backends running.
    pub(super) async fn kill(&self) -> Result<()> {
        if self.is_killed() { Ok(()) } else { self.started()?.stop(Signal::SIGQUIT).await }
    }

    pub(super) async fn revive(&self) -> Result<()> {
        if self.is_killed() {
            self.started()?.start_again().await?;
        }
        self.ready().await
    }

    fn started(&self) -> Result<&Server> {
        self.server.as_ref().ok_or_else(not_ours)
    }

    pub(super) async fn remove(&self) {
        if let Some(server) = &self.server {
            server.remove().await;
        }
    }
}

pub(super) fn not_ours() -> StackError {
    StackError::Unsupported("it kills the database, which Ackid does only to one that it started".into())
}
