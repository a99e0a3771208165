//! A listener that can refuse connections without giving up its port.

use std::{
    io,
    net::{self, Ipv4Addr, SocketAddr},
    task::{Context, Poll},
};

use socket2::{Domain, SockRef, Socket, Type};
use tokio::net::{TcpListener, TcpStream};
use tokio_util::task::AbortOnDropHandle;

use crate::rig::port::Port;

const BACKLOG: i32 = 1024;

/// It refuses by closing its socket, which is the only way that every system answers with an RST.
pub(crate) struct Door {
    pub(crate) address: SocketAddr,
    /// The socket and its acceptor, while it listens.
    open: Option<(TcpListener, AbortOnDropHandle<()>)>,
    _claim: Port,
}

impl Door {
    /// Reserves a free port, which refuses connections until `listen`.
    pub(crate) fn reserve(interface: Ipv4Addr) -> io::Result<Self> {
        let claim = Port::for_a_tap(interface)?;
        Ok(Self { address: (interface, claim.number()).into(), open: None, _claim: claim })
    }

    pub(crate) fn listen(&mut self, spawn_acceptor: impl FnOnce() -> AbortOnDropHandle<()>) -> io::Result<()> {
        if self.open.is_none() {
            let socket = Socket::new(Domain::IPV4, Type::STREAM, None)?;
            // Earlier connections may linger on the port, and a child about to start may still share the last listener.
            socket.set_reuse_address(true)?;
            socket.set_reuse_port(true)?;
            socket.set_nonblocking(true)?;
            socket.bind(&self.address.into())?;
            socket.listen(BACKLOG)?;
            self.open = Some((TcpListener::from_std(socket.into())?, spawn_acceptor()));
        }
        Ok(())
    }

    pub(crate) fn refuse(&mut self) {
        self.open = None;
    }

    pub(crate) fn poll_accept(&self, context: &mut Context<'_>) -> Poll<io::Result<TcpStream>> {
        let Some((listener, _)) = &self.open else { return Poll::Pending };
        listener.poll_accept(context).map_ok(|(stream, _)| stream)
    }

    /// The connections that the kernel has completed and the acceptor has not come to yet.
    pub(crate) fn waiting(&self) -> Vec<net::TcpStream> {
        let Some((listener, _)) = &self.open else { return Vec::new() };
        (0..BACKLOG).map_while(|_| SockRef::from(listener).accept().ok()).map(|(socket, _)| socket.into()).collect()
    }
}
