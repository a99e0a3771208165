//! What a subject makes its attempts on.

pub(crate) mod http;
pub(crate) mod postgres;
