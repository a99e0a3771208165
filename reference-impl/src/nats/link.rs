//! The connection to NATS: paces reconnects, tells when it is up, and stops for good at a rejected login.

use std::sync::Arc;
use std::time::Duration;

use async_nats::{Client, ClientError, ConnectOptions, Event, ServerAddr, ServerError, jetstream};
use tokio::sync::{SetOnce, broadcast, watch};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::holdings::{MessageId, Receipt};
use super::{Config, login, tls};
use crate::Error;
use crate::policy::Backoff;

/// The longest gap bounds how long a healed outage goes unnoticed.
const REDIAL: Backoff =
    Backoff { initial: Duration::from_millis(75), factor: 2.0, max: Some(Duration::from_millis(250)), jitter: 0.2 };

#[derive(Clone)]
pub(super) struct Link {
    pub(super) client: Client,
    pub(super) rejection: Rejection,
    /// Ends with a dot.
    pub(super) api_prefix: String,
    jetstream: jetstream::Context,
    /// The server's complaints, which is the only place where a denied request shows.
    complaints: broadcast::Sender<String>,
    up: watch::Receiver<bool>,
    io_timeout: Duration,
}

/// Why the login was rejected, once it was.
#[derive(Clone, Debug, Default)]
pub(super) struct Rejection(Arc<SetOnce<String>>);

impl Rejection {
    pub(super) fn report(&self, reason: String) {
        // The first reason stands.
        self.0.set(reason).ok();
    }

    pub(super) async fn reason(&self) -> String {
        self.0.wait().await.clone()
    }
}

/// One unbroken stretch of being connected.
pub(super) struct Session(watch::Receiver<bool>);

impl Session {
    pub(super) async fn ended(&mut self) {
        self.0.changed().await.ok();
    }
}

impl Link {
    /// Starts connecting in the background. No login starts once `closed` is cancelled.
    pub(super) async fn open(
        config: &Config,
        options: ConnectOptions,
        closed: &CancellationToken,
    ) -> Result<Self, Error> {
        let servers = config.servers.split(',').map(|server| server.trim().parse::<ServerAddr>());
        let servers = servers.collect::<Result<Vec<_>, _>>().map_err(|_| Error::Setting {
            name: "servers".into(),
            problem: "it must be a comma-separated list of nats://host:port".into(),
        })?;
        let (set_up, up) = watch::channel(false);
        let (rejection, complaints) = (Rejection::default(), broadcast::Sender::new(64));
        let complain = complaints.clone();
        let (reject, rejected, closed) = (rejection.clone(), rejection.clone(), closed.clone());
        let refused = rejection.clone();
        let options = match &config.tls_ca {
            Some(authorities) => {
                let tls = tls::client_config(authorities, config.tls_certificate.as_ref(), rejection.clone())?;
                options.require_tls(true).tls_client_config(tls)
            }
            None => options,
        };
        let options = login::apply(config.login.as_ref(), options).await?;
        let client = options
            .retry_on_initial_connect()
            .max_reconnects(None)
            .connection_timeout(config.io_timeout)
            .request_timeout(Some(config.io_timeout))
            .ping_interval(config.io_timeout)
            .reconnect_to_server_callback(move |pool, _| {
                if let Some(reason) = login::certificate_refusal(&pool) {
                    refused.report(reason);
                }
                // The choice of the next server stays with async-nats.
                std::future::ready(None)
            })
            .reconnect_delay_callback(move |attempt| {
                // async-nats goes on reconnecting even after its client is dropped, and this is the only brake.
                if rejected.0.initialized() || closed.is_cancelled() {
                    return Duration::MAX;
                }
                // Even the first attempt waits, or a link that drops right after each login would spin.
                REDIAL.gap(u32::try_from(attempt).unwrap_or(u32::MAX), fastrand::f64())
            })
            .event_callback(move |event| {
                match event {
                    Event::Connected => drop(set_up.send_replace(true)),
                    Event::Disconnected => drop(set_up.send_replace(false)),
                    Event::ClientError(ClientError::Other(text)) if login::is_rejection(&text) => reject.report(text),
                    Event::ServerError(ServerError::Other(text)) => drop(complain.send(text)),
                    _ => {}
                }
                std::future::ready(())
            })
            .connect(servers)
            .await
            .map_err(|error| Error::Client(error.to_string()))?;
        let api_prefix = config.domain.as_ref().map_or("$JS.API.".into(), |domain| format!("$JS.{domain}.API."));
        let jetstream = jetstream::new(client.clone());
        Ok(Self { client, rejection, api_prefix, jetstream, complaints, up, io_timeout: config.io_timeout })
    }

    /// Which message this is a delivery of, if it is one.
    pub(super) fn identify(&self, message: async_nats::Message) -> Option<(async_nats::Message, MessageId, Receipt)> {
        let delivered = jetstream::Message { message, context: self.jetstream.clone() };
        let info = delivered.info().ok()?;
        let id = MessageId { sequence: info.stream_sequence, published_nanos: info.published.unix_timestamp_nanos() };
        let delivery = u32::try_from(info.delivered).unwrap_or(u32::MAX);
        let receipt = Receipt { reply: delivered.reply.clone()?, delivery };
        Some((delivered.message, id, receipt))
    }

    /// Completes when the server, from now on, denies a publish to a subject that ends like this.
    pub(super) fn denial_of(&self, subject: &str) -> impl Future<Output = ()> {
        let (mut complaints, quoted) = (self.complaints.subscribe(), format!("{subject}\""));
        async move {
            // `self` keeps the channel open, so an error only says that some were missed.
            while !complaints.recv().await.is_ok_and(|text| text.contains("for Publish") && text.contains(&quoted)) {}
        }
    }

    pub(super) fn is_up(&self) -> bool {
        *self.up.borrow()
    }

    /// Waits until connected. Requests made while down would pile up and all go out at once.
    pub(super) async fn session(&self) -> Session {
        let mut up = self.up.clone();
        if up.wait_for(|up| *up).await.is_err() {
            std::future::pending::<()>().await;
        }
        Session(up)
    }

    /// Replaces the connection. That cures a half-open link, and renews subscriptions that were denied.
    pub(super) async fn replace(&self, mut session: Session) {
        if !session.0.has_changed().unwrap_or(true) {
            let replaced = async {
                self.client.force_reconnect().await.ok();
                session.ended().await;
            };
            timeout(self.io_timeout, replaced).await.ok();
        }
    }
}
