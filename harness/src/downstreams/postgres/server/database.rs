//! One scenario's database.

use std::{net::SocketAddr, sync::Arc};

use tokio_postgres::Client;

use super::{
    instance::Instance,
    postmaster::{LOBBY, Postmaster, USER},
};
use crate::rig::{Result, StackError};

pub(crate) struct Database {
    pub(crate) address: SocketAddr,
    pub(crate) name: String,
    pub(crate) user: String,
    pub(crate) password: String,
    instance: Arc<Instance>,
    has_own_server: bool,
}

impl Database {
    pub(super) fn new(instance: Arc<Instance>, name: String, has_own_server: bool) -> Self {
        let (address, password) = (instance.postmaster.address, instance.postmaster.password.clone());
        Self { address, name, user: USER.into(), password, instance, has_own_server }
    }

    pub(crate) async fn connect(&self) -> Result<Client> {
        self.instance.postmaster.connect(&self.name).await
    }

    /// Crashes the server. Every backend is gone when this returns.
    pub(crate) async fn kill(&self) -> Result<()> {
        self.own_server()?.kill().await
    }

    /// On the same port and with the same data. Returns once it accepts logins.
    pub(crate) async fn revive(&self) -> Result<()> {
        self.own_server()?.revive().await
    }

    fn own_server(&self) -> Result<&Postmaster> {
        let shared = || StackError::failed("kill or revive PostgreSQL", "other scenarios share this server");
        self.has_own_server.then_some(&self.instance.postmaster).ok_or_else(shared)
    }

    /// An error if the server takes no logins though it was not killed.
    pub(crate) async fn health(&self) -> Result<()> {
        let postmaster = &self.instance.postmaster;
        if postmaster.is_killed() { Ok(()) } else { postmaster.connect(LOBBY).await.map(drop) }
    }

    pub(crate) async fn close(&self) {
        if self.has_own_server { self.instance.stop().await } else { self.instance.discard(&self.name).await }
    }
}
