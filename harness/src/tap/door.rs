//! A listener that can refuse connections without giving up its port.

use std::{
    io,
    net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream},
};

use socket2::{Domain, Socket, Type};
use tokio_util::task::AbortOnDropHandle;

const BACKLOG: i32 = 1024;
const BIND_ATTEMPTS: usize = 16;

pub(super) struct Door {
    socket: Socket,
    pub(super) address: SocketAddr,
    /// Present while it listens.
    acceptor: Option<AbortOnDropHandle<()>>,
}

impl Door {
    /// Reserves a free port, which refuses connections until `listen`.
    pub(super) fn reserve(interface: Ipv4Addr) -> io::Result<Self> {
        let attempts = (1..BIND_ATTEMPTS).map(|_| Self::bind_by_number(interface));
        attempts.flatten().next().map_or_else(|| Self::bind_by_number(interface), Ok)
    }

    /// Linux takes back a port that it chose itself when listening stops, so find a free one and then ask for it.
    fn bind_by_number(interface: Ipv4Addr) -> io::Result<Self> {
        let address = TcpListener::bind((interface, 0))?.local_addr()?;
        let socket = Socket::new(Domain::IPV4, Type::STREAM, None)?;
        socket.bind(&address.into())?;
        socket.set_nonblocking(true)?;
        Ok(Self { socket, address, acceptor: None })
    }

    pub(super) fn listen(
        &mut self,
        spawn_acceptor: impl FnOnce(tokio::net::TcpListener) -> AbortOnDropHandle<()>,
    ) -> io::Result<()> {
        if self.acceptor.is_none() {
            // Earlier connections may still linger on the port.
            self.socket.set_reuse_address(true)?;
            self.socket.listen(BACKLOG)?;
            self.acceptor = Some(spawn_acceptor(tokio::net::TcpListener::from_std(self.socket.try_clone()?.into())?));
        }
        Ok(())
    }

    pub(super) fn refuse(&mut self) -> io::Result<()> {
        if self.acceptor.is_some() {
            // With the option set, another socket could bind the port while this one does not listen.
            self.socket.set_reuse_address(false)?;
            self.socket.shutdown(Shutdown::Read)?;
            self.acceptor = None;
        }
        Ok(())
    }

    /// The connections that the kernel has completed and the acceptor has not come to yet.
    pub(super) fn waiting(&self) -> Vec<TcpStream> {
        (0..BACKLOG).map_while(|_| self.socket.accept().ok()).map(|(socket, _)| socket.into()).collect()
    }
}

impl Drop for Door {
    fn drop(&mut self) {
        // The acceptor's copy of the socket closes a moment later in any case.
        let _ = self.refuse();
    }
}
