//! A plain consumer for each broker. Wherever one asks `has(flaw)`, that flaw's bug takes the place of correct code.
//! Wherever it asks `is(service)`, it works as that kind of service does.

mod batch;
mod envelope;
mod handler;
mod kafka;
mod letter;
mod nats;
mod output;
mod postgres;
mod seen;
mod settings;
mod store;
mod wear;

use std::{
    fmt::Display,
    sync::{
        OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use tokio::sync::Notify;
use tokio::{
    runtime,
    signal::unix::{SignalKind, signal},
    time::sleep,
};

use crate::{catalogue::Flaw, service::Service};

/// Between tries of anything that failed.
const PAUSE: Duration = Duration::from_millis(250);

static SERVICE: OnceLock<Service> = OnceLock::new();
static FLAW: OnceLock<Flaw> = OnceLock::new();
static STOPPING: AtomicBool = AtomicBool::new(false);
static WAS_DISCONNECTED: AtomicBool = AtomicBool::new(false);
static DISCONNECTS: Notify = Notify::const_new();

/// A message of either broker.
#[derive(Clone)]
struct Message {
    body: Option<Vec<u8>>,
    key: Option<Vec<u8>>,
    headers: Vec<(String, Option<Vec<u8>>)>,
    /// Its place in the broker. Only a flaw has a use for it.
    origin: String,
}

impl Message {
    fn id(&self) -> &str {
        self.header("ackid-id").expect("Ackid gives every message an id")
    }

    fn header(&self, name: &str) -> Option<&str> {
        str::from_utf8(self.headers.iter().find(|(own, _)| own == name)?.1.as_deref()?).ok()
    }
}

/// Consumes until SIGTERM.
pub(crate) fn run(service: Service, flaw: Option<Flaw>) {
    SERVICE.get_or_init(|| service);
    if let Some(flaw) = flaw {
        FLAW.get_or_init(|| flaw);
    }
    let runtime = runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().expect("a runtime");
    let _context = runtime.enter();
    let mut terminate = signal(SignalKind::terminate()).expect("a signal handler");
    runtime.spawn(async move {
        terminate.recv().await;
        STOPPING.store(true, Ordering::Relaxed);
        if has(Flaw::ShutdownDeadline) {
            sleep(Duration::from_millis(500)).await;
            halt("the shutdown takes too long");
        }
    });
    if has(Flaw::FirstAddressOnly) {
        std::net::TcpStream::connect(settings::list("SERVERS")[0].trim_start_matches("nats://"))
            .unwrap_or_else(|error| halt(error));
    }
    if is(Service::Outbox) {
        runtime.spawn(postgres::outbox::relay());
    }
    if settings::is_kafka() { kafka::consume() } else { runtime.block_on(nats::consume()) }
}

fn service() -> Service {
    *SERVICE.get().expect("set at the start")
}

fn is(kind: Service) -> bool {
    service() == kind
}

fn works_in_batches() -> bool {
    is(Service::Batches) || is(Service::RowBatches)
}

fn has(flaw: Flaw) -> bool {
    FLAW.get() == Some(&flaw)
}

fn is_stopping() -> bool {
    STOPPING.load(Ordering::Relaxed)
}

fn note_disconnect() {
    if has(Flaw::ReconnectsNeverReset) && wear::count("disconnects") >= 20 {
        halt("too many disconnects");
    }
    WAS_DISCONNECTED.store(true, Ordering::Relaxed);
    DISCONNECTS.notify_waiters();
}

fn was_disconnected() -> bool {
    WAS_DISCONNECTED.load(Ordering::Relaxed)
}

fn halt(reason: impl Display) -> ! {
    eprintln!("halting: {reason}");
    std::process::exit(1)
}

/// Tries until it works. The clients reconnect by themselves meanwhile.
async fn persist<T, E: Display, F: Future<Output = Result<T, E>>>(what: &str, attempt: impl Fn() -> F) -> T {
    loop {
        match attempt().await {
            Ok(done) => return done,
            Err(error) => eprintln!("{what}: {error}"),
        }
        sleep(PAUSE).await;
    }
}

/// What a consumer that keeps bodies in strings would send on.
fn as_text(body: &[u8]) -> Vec<u8> {
    String::from_utf8_lossy(body).into_owned().into_bytes()
}

/// What a consumer that works on parsed JSON would send on.
fn reencoded(body: Vec<u8>) -> Vec<u8> {
    serde_json::from_slice::<serde_json::Value>(&body).map_or(body, |value| value.to_string().into_bytes())
}
