//! Makes one call: an HTTP request to Ackid.

use std::{fs::File, path::Path, sync::LazyLock};

use reqwest::{Client, StatusCode, Url};
use tokio::{sync::Mutex, task::spawn_blocking};

use super::{Flaw, Message, has, reencoded, settings};

pub(super) const FORWARDED: [&str; 4] = ["ackid-id", "tenant-id", "user-id", "traceparent"];

static CLIENT: LazyLock<Client> = LazyLock::new(|| Client::builder().no_proxy().build().expect("an HTTP client"));
static LAST_TENANT: Mutex<Option<String>> = Mutex::const_new(None);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Answer {
    Ok,
    Permanent,
    /// With no status if the connection broke.
    Retryable(Option<StatusCode>),
}

pub(super) async fn call(message: &Message, is_retry: bool) -> Answer {
    let url: Url = settings::required("HANDLER_URL");
    let _lock = if has(Flaw::LockAcrossInstances) { Some(lock_shared_by_instances().await) } else { None };
    let mut request = CLIENT.post(url).body(body(message));
    for name in FORWARDED {
        let mut value = message.headers.iter().find(|(own, _)| own == name).map(|(_, value)| value.clone());
        if has(Flaw::StickyTenant) && name == "tenant-id" {
            let mut last = LAST_TENANT.lock().await;
            value = value.or(last.take());
            last.clone_from(&value);
        }
        let lost = has(Flaw::RetryLosesContext) && is_retry && name != "ackid-id";
        if let Some(value) = value.filter(|_| !lost) {
            request = request.header(name, value);
        }
    }
    match request.send().await.ok().map(|response| response.status()) {
        Some(status) if status.is_success() => Answer::Ok,
        Some(status) if status.is_client_error() && !has(Flaw::RetriesPermanent) => Answer::Permanent,
        status => Answer::Retryable(status),
    }
}

fn body(message: &Message) -> Vec<u8> {
    let body = message.body.clone().unwrap_or_default();
    if has(Flaw::BodyAsText) {
        String::from_utf8_lossy(&body).into_owned().into_bytes()
    } else if has(Flaw::BodyReencoded) {
        reencoded(body)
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
