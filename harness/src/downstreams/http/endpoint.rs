//! The HTTP side of the handler: a request is a call for each message in it.

use std::{io, net::SocketAddr, sync::Arc, time::Duration};

use bytes::Bytes;
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::{
    Request, Response, StatusCode,
    body::Incoming,
    header::{CONTENT_TYPE, HeaderValue},
    http::request::Parts,
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::{TokioIo, TokioTimer};
use socket2::{SockRef, Socket};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::Mutex,
    task::JoinSet,
};
use tokio_util::task::AbortOnDropHandle;

use super::{batch, handler, handler::Handler};
use crate::{
    messages::Held,
    model::{BodySummary, Content, ID_HEADER, ID_SEARCH_BYTES, ProcessId},
    subject::{Canned, Route},
};

/// Twice the largest message, so that a body which grew on its way is still judged.
const MAX_BODY_BYTES: usize = 2 << 20;
const MAX_BATCH_BYTES: usize = 512 << 20;
const SHOWN_PATH_CHARS: usize = 200;
const MAX_REPORT_BYTES: usize = 64 << 20;
pub(crate) const BULK_PATH: &str = "/ackid-bulk";
/// A subject may pass on all the headers of an odd message, and its key.
const MAX_HEAD_BYTES: usize = 96 << 10;
const MAX_HEADERS: usize = 512;
const MAX_CONNECTIONS: usize = 1024;
const READ_TIMEOUT: Duration = Duration::from_secs(60);

/// One process's listener.
pub(crate) struct Endpoint {
    pub(crate) address: SocketAddr,
    _server: AbortOnDropHandle<()>,
}

struct Caller {
    handler: Arc<Handler>,
    process: ProcessId,
    /// A bulk report is kept whole, so only one is read at a time.
    reporting: Mutex<()>,
}

impl Endpoint {
    pub(crate) async fn open(handler: Arc<Handler>, process: ProcessId) -> io::Result<Self> {
        let listener = TcpListener::bind((handler.service.reach.interface, 0)).await?;
        let (address, caller) =
            (listener.local_addr()?, Arc::new(Caller { handler, process, reporting: Mutex::default() }));
        Ok(Self { address, _server: AbortOnDropHandle::new(tokio::spawn(serve(listener, caller))) })
    }
}

async fn serve(listener: TcpListener, caller: Arc<Caller>) {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            Ok((stream, _)) = listener.accept(), if connections.len() < MAX_CONNECTIONS => {
                connections.spawn(converse(stream, caller.clone()));
            }
            Some(_) = connections.join_next() => {}
            // Out of file descriptors, with no connection of its own to wait for.
            else => tokio::time::sleep(Duration::from_millis(50)).await,
        }
    }
}

async fn converse(stream: TcpStream, caller: Arc<Caller>) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let socket = SockRef::from(&stream).try_clone()?;
    let service = service_fn(|request| respond(request, &caller, &socket));
    // Without keep-alive, since some clients resend by themselves after a reset on a reused connection.
    // A benchmark resets no call.
    let mut server = http1::Builder::new();
    server.keep_alive(caller.handler.tally.is_some());
    server
        .max_buf_size(MAX_HEAD_BYTES)
        .max_headers(MAX_HEADERS)
        .timer(TokioTimer::new())
        .header_read_timeout(READ_TIMEOUT);
    server.serve_connection(TokioIo::new(stream), service).await.map_err(io::Error::other)
}

async fn respond(request: Request<Incoming>, caller: &Caller, socket: &Socket) -> io::Result<Response<Full<Bytes>>> {
    let (head, body) = request.into_parts();
    let downstream = &caller.handler.service.handler;
    let bare = |status| Ok(response(&Canned::empty(status), None));
    let tally = caller.handler.tally.as_ref().filter(|_| head.uri.path() == BULK_PATH);
    if let Some(tally) = tally {
        let (_turn, mut report) = (caller.reporting.lock().await, Vec::new());
        return bare(match receive(body, MAX_REPORT_BYTES, |piece| report.extend_from_slice(piece)).await {
            Ok(()) if tally.report(caller.process, &report) => StatusCode::OK,
            Ok(()) => StatusCode::BAD_REQUEST,
            Err(status) => status,
        });
    }
    let (handler, is_route) =
        (&caller.handler, |route: &Route| route.method == head.method && route.has_path(head.uri.path()));
    let may_be_batch = downstream.batch || handler.surveys;
    let (limit, kept) =
        if may_be_batch { (MAX_BATCH_BYTES, MAX_BATCH_BYTES) } else { (MAX_BODY_BYTES, ID_SEARCH_BYTES) };
    let mut summary = BodySummary::default();
    let received = receive(body, limit, |piece| summary.add(piece, kept)).await;
    let content = content(handler, &head, &summary);
    let id = content.id.map(|id| handler.service.message.id_text(id));
    let refuse = |status| {
        let path: String = head.uri.path().chars().take(SHOWN_PATH_CHARS).collect();
        handler.refuse(caller.process, format!("{} {path}", head.method), status, content.id);
        bare(status)
    };
    if let Err(status) = received {
        return refuse(status);
    }
    if !is_route(&downstream.route) {
        return match downstream.stubs.iter().find(|stub| is_route(&stub.route)) {
            Some(stub) => Ok(response(&stub.answer, id)),
            None if downstream.route.has_path(head.uri.path()) => refuse(StatusCode::METHOD_NOT_ALLOWED),
            None => refuse(StatusCode::NOT_FOUND),
        };
    }
    let held = if may_be_batch { batch::held_in(handler, summary.head).await? } else { Vec::new() };
    let member =
        |held: &Held| Content { id: Some(held.id), body: held.body.unwrap_or(content.body), ..content.clone() };
    let contents =
        if held.len() > usize::from(!downstream.batch) { held.iter().map(member).collect() } else { vec![content] };
    match handler.call(caller.process, contents).await {
        handler::Response::Canned(answer) => Ok(response(answer, id)),
        handler::Response::Stranger => bare(StatusCode::NOT_FOUND),
        handler::Response::Reset => {
            socket.set_linger(Some(Duration::ZERO))?;
            Err(io::ErrorKind::ConnectionReset.into())
        }
    }
}

/// The request, taken as a call for one message.
fn content(handler: &Handler, head: &Parts, body: &BodySummary) -> Content {
    let (names, find) = (&handler.service.message.headers, |bytes: &[u8]| handler.catalogue.id_in(bytes));
    let kept = [ID_HEADER, &names.tenant, &names.user, &names.trace].into_iter();
    let content = body.content(kept.filter_map(|name| Some((name, head.headers.get(name)?.as_bytes()))));
    let own_header = || find(head.headers.get(&names.id)?.as_bytes());
    let id = find(&body.head).or(content.id).or_else(own_header).or_else(|| find(head.uri.to_string().as_bytes()));
    Content { id, ..content }
}

/// Hands over each piece as it arrives, so that many large calls at once take little memory.
async fn receive(body: Incoming, limit: usize, mut take: impl FnMut(&[u8])) -> Result<(), StatusCode> {
    let mut body = Limited::new(body, limit);
    let read = async {
        while let Some(frame) = body.frame().await {
            let frame = frame.map_err(|error| match error.is::<LengthLimitError>() {
                true => StatusCode::PAYLOAD_TOO_LARGE,
                false => StatusCode::BAD_REQUEST,
            });
            frame?.data_ref().into_iter().for_each(|piece| take(piece));
        }
        Ok(())
    };
    tokio::time::timeout(READ_TIMEOUT, read).await.unwrap_or(Err(StatusCode::REQUEST_TIMEOUT))
}

fn response(answer: &Canned, id: Option<String>) -> Response<Full<Bytes>> {
    let mut response = Response::new(answer.body.replace("${id}", &id.unwrap_or_default()).into());
    *response.status_mut() = answer.status.0;
    if !answer.body.is_empty() {
        let own = answer.content_type.as_ref().map(|own| own.0.clone());
        response.headers_mut().insert(CONTENT_TYPE, own.unwrap_or(HeaderValue::from_static("application/json")));
    }
    response
}
