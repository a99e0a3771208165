//! The HTTP side of the handler: one request is one call.

use std::{
    io,
    net::{Ipv4Addr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use bytes::Bytes;
use http_body_util::{BodyExt, Full, Limited};
use hyper::{Method, Request, Response, StatusCode, body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use socket2::{SockRef, Socket};
use tokio::{
    net::{TcpListener, TcpStream},
    task::JoinSet,
};
use tokio_util::task::AbortOnDropHandle;

use super::handler::Handler;
use crate::{
    history::{Content, ID_HEADER, ProcessId},
    scenario::Reply,
};

/// Twice the largest message, so that a body which grew on its way is still judged.
const MAX_BODY_BYTES: usize = 2 << 20;
const MAX_HEAD_BYTES: usize = 64 << 10;
const MAX_CONNECTIONS: usize = 1024;
const READ_TIMEOUT: Duration = Duration::from_secs(60);
const KEPT_HEADERS: [&str; 4] = [ID_HEADER, "tenant-id", "user-id", "traceparent"];

pub(super) struct Endpoint {
    address: SocketAddr,
    _server: AbortOnDropHandle<()>,
}

impl Endpoint {
    pub(super) async fn open(handler: Arc<Handler>) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        Ok(Self {
            address: listener.local_addr()?,
            _server: AbortOnDropHandle::new(tokio::spawn(serve(listener, handler))),
        })
    }

    pub(super) fn url(&self, process: ProcessId) -> String {
        format!("http://{}/calls/{}", self.address, process.0)
    }
}

async fn serve(listener: TcpListener, handler: Arc<Handler>) {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            Ok((stream, _)) = listener.accept(), if connections.len() < MAX_CONNECTIONS => {
                connections.spawn(converse(stream, handler.clone()));
            }
            Some(_) = connections.join_next() => {}
            // Out of file descriptors, with no connection of its own to wait for.
            else => tokio::time::sleep(Duration::from_millis(50)).await,
        }
    }
}

async fn converse(stream: TcpStream, handler: Arc<Handler>) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let socket = SockRef::from(&stream).try_clone()?;
    let service = service_fn(|request| respond(request, &handler, &socket));
    // Without keep-alive, since some clients resend by themselves after a reset on a reused connection.
    let mut server = http1::Builder::new();
    server.keep_alive(false).max_buf_size(MAX_HEAD_BYTES).timer(TokioTimer::new()).header_read_timeout(READ_TIMEOUT);
    server.serve_connection(TokioIo::new(stream), service).await.map_err(io::Error::other)
}

async fn respond(request: Request<Incoming>, handler: &Handler, socket: &Socket) -> io::Result<Response<Full<Bytes>>> {
    let (head, body) = request.into_parts();
    let process = head.uri.path().strip_prefix("/calls/").and_then(|number| number.parse().ok()).map(ProcessId);
    let status = match (process, tokio::time::timeout(READ_TIMEOUT, Limited::new(body, MAX_BODY_BYTES).collect()).await)
    {
        (None, _) => StatusCode::NOT_FOUND,
        _ if head.method != Method::POST => StatusCode::METHOD_NOT_ALLOWED,
        (_, Err(_)) => StatusCode::REQUEST_TIMEOUT,
        (_, Ok(Err(_))) => StatusCode::PAYLOAD_TOO_LARGE,
        (Some(process), Ok(Ok(body))) => {
            let headers = KEPT_HEADERS.into_iter().filter_map(|name| Some((name, head.headers.get(name)?.as_bytes())));
            let content = Content::of(&body.to_bytes(), None, headers);
            match handler.call(process, content).await {
                None => StatusCode::NOT_FOUND,
                Some(Reply::Ok | Reply::Hold) => StatusCode::OK,
                // Not 503 or 429, which some HTTP clients retry by themselves.
                Some(Reply::Retryable) => StatusCode::INTERNAL_SERVER_ERROR,
                Some(Reply::Permanent) => StatusCode::UNPROCESSABLE_ENTITY,
                Some(Reply::Reset) => {
                    socket.set_linger(Some(Duration::ZERO))?;
                    return Err(io::ErrorKind::ConnectionReset.into());
                }
            }
        }
    };
    let mut response = Response::new(Full::default());
    *response.status_mut() = status;
    Ok(response)
}
