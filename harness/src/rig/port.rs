//! Loopback ports that stay ours while the server on them starts, stops and starts again.

use std::{
    io,
    net::{Ipv4Addr, SocketAddr, UdpSocket},
    ops::Range,
};

use socket2::{Domain, Socket, Type};

use super::error::{Result, StackError};

/// Both are below the ports that Linux and macOS give to outgoing connections.
const FOR_SERVERS: Range<u16> = 20_000..26_000;
/// Apart from the servers', so that a late client of a server that is gone is never taken for a subject.
const FOR_TAPS: Range<u16> = 26_000..32_000;
const TRIES: usize = 1000;

/// A TCP port. Holding the UDP port of the same number tells other runs that it is taken.
#[derive(Debug)]
pub(crate) struct Port {
    number: u16,
    _claim: UdpSocket,
}

impl Port {
    pub(crate) fn free() -> Result<Self> {
        Self::free_in(FOR_SERVERS, Ipv4Addr::LOCALHOST).map_err(|error| {
            StackError::failed("find a free port on 127.0.0.1", format!("{error}; lower `--jobs` or raise `ulimit -n`"))
        })
    }

    pub(crate) fn for_a_tap(interface: Ipv4Addr) -> io::Result<Self> {
        Self::free_in(FOR_TAPS, interface)
    }

    fn free_in(range: Range<u16>, interface: Ipv4Addr) -> io::Result<Self> {
        let attempt = || {
            let port = Self::claim(fastrand::u16(range.clone())).ok_or(io::ErrorKind::AddrInUse)?;
            // A child that is about to start shares the probe for a moment. One that never listens blocks no server.
            let probe = Socket::new(Domain::IPV4, Type::STREAM, None)?;
            probe.set_reuse_address(true)?;
            probe.bind(&SocketAddr::from((interface, port.number)).into()).map(|()| port)
        };
        (1..TRIES).find_map(|_| attempt().ok()).map_or_else(attempt, Ok)
    }

    /// This very port, unless a run has claimed it.
    pub(crate) fn claim(number: u16) -> Option<Self> {
        Some(Self { number, _claim: UdpSocket::bind((Ipv4Addr::LOCALHOST, number)).ok()? })
    }

    pub(crate) fn number(&self) -> u16 {
        self.number
    }

    pub(crate) fn address(&self) -> SocketAddr {
        (Ipv4Addr::LOCALHOST, self.number).into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_port_is_claimed_once_and_still_takes_a_listener() {
        let port = Port::free().unwrap();
        assert!(Port::claim(port.number()).is_none());
        std::net::TcpListener::bind(port.address()).unwrap();
    }
}
