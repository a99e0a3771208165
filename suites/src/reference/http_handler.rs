//! The subject's handler: one POST for each call.

use ackid_reference::{Context, Failure, Handler, Message};
use reqwest::{Client, Url, redirect, retry};

pub(super) struct HttpHandler {
    client: Client,
    url: Url,
}

impl HttpHandler {
    pub(super) fn new(url: Url) -> reqwest::Result<Self> {
        // Each request counts as a call, so the client must never send one of its own accord.
        let client = Client::builder()
            .no_proxy()
            .retry(retry::never())
            .redirect(redirect::Policy::none())
            .pool_max_idle_per_host(0)
            .build()?;
        Ok(Self { client, url })
    }
}

impl Handler for HttpHandler {
    async fn handle(&self, message: &Message, context: Context<'_>) -> Result<(), Failure> {
        let mut request = self.client.post(self.url.clone()).body(message.payload.clone().unwrap_or_default());
        for (name, value) in [
            ("ackid-id", message.header("ackid-id")),
            ("tenant-id", context.tenant.map(str::as_bytes)),
            ("user-id", context.user.map(str::as_bytes)),
            ("traceparent", context.traceparent.map(str::as_bytes)),
        ] {
            if let Some(value) = value {
                request = request.header(name, value);
            }
        }
        match request.send().await.map(|response| response.status()) {
            Ok(status) if status.is_success() => Ok(()),
            Ok(status) if status.is_client_error() => Err(Failure::permanent(status)),
            Ok(status) => Err(Failure::retryable(status)),
            // A header value that HTTP cannot carry.
            Err(error) if error.is_builder() => Err(Failure::permanent(error)),
            Err(error) => Err(Failure::retryable(error.without_url())),
        }
    }
}
