//! Makes one call: an HTTP request to Ackid, unless the service has another downstream.

use std::{fs::File, path::Path, sync::LazyLock};

use reqwest::{Client, RequestBuilder, StatusCode, Url};
use tokio::{sync::Mutex, task::spawn_blocking};

use super::{
    Flaw, Message, Service, as_text, batch, has, is, output, postgres, reencoded, seen, service, settings, store, wear,
};

pub(super) const FORWARDED: [&str; 4] = ["ackid-id", "tenant-id", "user-id", "traceparent"];

static CLIENT: LazyLock<Client> = LazyLock::new(|| Client::builder().no_proxy().build().expect("an HTTP client"));
static LAST_TENANT: Mutex<Option<String>> = Mutex::const_new(None);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Answer {
    Ok,
    Permanent,
    /// With no status if the connection broke, or is not HTTP.
    Retryable(Option<StatusCode>),
}

pub(super) async fn call(message: &Message, is_retry: bool) -> Answer {
    if seen::was_handled(message) {
        return Answer::Ok;
    }
    let answer = try_downstream(message, is_retry).await;
    if answer == Answer::Ok {
        seen::note_handled(message);
    }
    wear::after_call(answer).await
}

async fn try_downstream(message: &Message, is_retry: bool) -> Answer {
    match service() {
        Service::Inbox | Service::Outbox => postgres::inbox::call(message).await,
        Service::RowBatches => postgres::batches::call(&[message]).await,
        Service::Store => store::call(message).await,
        Service::Output | Service::DeduplicatedOutput => {
            output::see_published(message.id()).await;
            Answer::Ok
        }
        _ => post(message, is_retry).await,
    }
}

async fn post(message: &Message, is_retry: bool) -> Answer {
    let _lock = if has(Flaw::LockAcrossInstances) { Some(lock_shared_by_instances().await) } else { None };
    let mut request = request().body(body(message));
    // With a sample, Ackid is to find the id in the body, as it must for a service that knows nothing of the header.
    let hides_id = service().sample().is_some() && message.body.as_ref().is_some_and(|body| !body.is_empty());
    for name in FORWARDED {
        let mut value = message.header(name).map(str::to_owned);
        if has(Flaw::StickyTenant) && name == "tenant-id" {
            let mut last = LAST_TENANT.lock().await;
            value = value.or(last.take());
            last.clone_from(&value);
        }
        let lost = if name == "ackid-id" { hides_id } else { has(Flaw::RetryLosesContext) && is_retry };
        if let Some(value) = value.filter(|_| !lost) {
            request = request.header(name, value);
        }
    }
    send(request).await
}

pub(super) fn request() -> RequestBuilder {
    CLIENT.post(settings::required::<Url>("HANDLER_URL"))
}

pub(super) async fn send(request: RequestBuilder) -> Answer {
    match request.send().await.ok().map(|response| response.status()) {
        Some(status) if status.is_success() => Answer::Ok,
        Some(status) if is_permanent(status) => Answer::Permanent,
        status => Answer::Retryable(status),
    }
}

fn is_permanent(status: StatusCode) -> bool {
    match status {
        StatusCode::TOO_MANY_REQUESTS => has(Flaw::GivesUpOn429),
        StatusCode::NOT_FOUND => !has(Flaw::Retries404),
        _ => status.is_client_error() && !has(Flaw::RetriesPermanent),
    }
}

fn body(message: &Message) -> Vec<u8> {
    let body = message.body.clone().unwrap_or_default();
    if has(Flaw::BodyAsText) {
        as_text(&body)
    } else if has(Flaw::BodyReencoded) {
        reencoded(body)
    } else if is(Service::Batches) {
        batch::encode(&[&body])
    } else {
        body
    }
}

/// Named for the handler's port, which the instances of one scenario have in common.
async fn lock_shared_by_instances() -> File {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{}.lock", settings::required::<String>("GROUP")));
    let file = File::create(path).expect("a lock file");
    spawn_blocking(|| file.lock().map(|()| file)).await.expect("no panic").expect("the lock")
}
