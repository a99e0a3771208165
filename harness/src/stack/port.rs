//! Loopback ports that stay ours while the server on them starts, stops and starts again.

use std::{
    net::{Ipv4Addr, SocketAddr, TcpListener, UdpSocket},
    ops::Range,
};

use super::error::{Result, StackError};

/// Below the ports that Linux and macOS give to outgoing connections.
const RANGE: Range<u16> = 20_000..32_000;
const TRIES: usize = 1000;

/// A TCP port. Holding the UDP port of the same number tells other runs that it is taken.
#[derive(Debug)]
pub(crate) struct Port {
    number: u16,
    _claim: UdpSocket,
}

impl Port {
    pub(crate) fn free() -> Result<Self> {
        (0..TRIES)
            .filter_map(|_| Self::claim(fastrand::u16(RANGE)))
            .find(|port| TcpListener::bind(port.address()).is_ok())
            .ok_or_else(|| StackError::failed("find a free port on 127.0.0.1", "lower `--jobs` or raise `ulimit -n`"))
    }

    /// This very port, unless a run has claimed it.
    pub(super) fn claim(number: u16) -> Option<Self> {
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
        TcpListener::bind(port.address()).unwrap();
    }
}
