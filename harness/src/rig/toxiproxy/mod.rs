//! Toxiproxy, which carries out the link faults.

mod api;
mod pool;
mod proxy;

pub(crate) use api::Api;
pub(crate) use pool::Proxies;
pub(crate) use proxy::Proxy;
