//! Where a node takes clients.

pub(crate) struct Listener {
    pub(crate) node: i32,
    pub(crate) address: String,
    /// Where Toxiproxy finds it.
    pub(crate) upstream: String,
}
