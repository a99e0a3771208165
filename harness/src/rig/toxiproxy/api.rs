//! The few calls of Toxiproxy's HTTP API that Ackid needs. Every status is checked, so no fault fails unnoticed.

use std::{net::SocketAddr, time::Duration};

use reqwest::{Client, Method, StatusCode};
use serde_json::Value;

use crate::rig::error::{Context, REQUEST, Result, StackError};

#[derive(Clone)]
pub(crate) struct Api {
    client: Client,
    pub(crate) address: SocketAddr,
}

impl Api {
    pub(crate) fn new(address: SocketAddr) -> Result<Self> {
        // Toxiproxy closes a connection after an idle minute, which must not happen just as a fault is sent over it.
        let client = Client::builder().no_proxy().timeout(REQUEST).pool_idle_timeout(Duration::from_secs(20));
        Ok(Self { client: client.build().to("create an HTTP client")?, address })
    }

    pub(crate) async fn ping(&self) -> Result<()> {
        self.call("reach Toxiproxy", Method::GET, "version", None).await
    }

    pub(super) async fn post(&self, action: &'static str, path: &str, body: Value) -> Result<()> {
        self.call(action, Method::POST, path, Some(body)).await
    }

    /// What does not exist counts as deleted.
    pub(super) async fn delete(&self, action: &'static str, path: &str) -> Result<()> {
        self.call(action, Method::DELETE, path, None).await
    }

    async fn call(&self, action: &'static str, method: Method, path: &str, body: Option<Value>) -> Result<()> {
        let mut request = self.client.request(method.clone(), format!("http://{}/{path}", self.address));
        if let Some(body) = body {
            request = request.json(&body);
        }
        let response = request.send().await.to(action)?;
        let status = response.status();
        if status.is_success() || (method == Method::DELETE && status == StatusCode::NOT_FOUND) {
            return Ok(());
        }
        let reason = response.text().await.to(action)?;
        Err(StackError::failed(action, format!("Toxiproxy answered {status}: {}", reason.trim())))
    }
}
