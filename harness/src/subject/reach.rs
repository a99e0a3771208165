//! Where a subject finds Ackid's listeners.

use std::net::{Ipv4Addr, SocketAddr};

#[derive(Clone, Debug)]
pub(crate) struct Reach {
    /// The host that the subject is told.
    pub(crate) host: String,
    pub(crate) interface: Ipv4Addr,
}

impl Default for Reach {
    fn default() -> Self {
        Self { host: Ipv4Addr::LOCALHOST.to_string(), interface: Ipv4Addr::LOCALHOST }
    }
}

impl Reach {
    pub(super) fn new(host: &str, interface: Option<Ipv4Addr>) -> Result<Self, String> {
        let is_legal = |letter: char| letter.is_ascii_alphanumeric() || "-_.".contains(letter);
        if !(1..=253).contains(&host.len()) || !host.chars().all(is_legal) {
            return Err(format!("{host:?} is not a host: write a name or an IPv4 address, with no scheme or port"));
        }
        let interface = interface.or(host.parse().ok()).unwrap_or(Ipv4Addr::LOCALHOST);
        Ok(Self { host: host.to_owned(), interface })
    }

    /// `HOST:PORT` of this listener, as the subject must dial it.
    pub(crate) fn advertise(&self, listener: SocketAddr) -> String {
        format!("{}:{}", self.host, listener.port())
    }
}
