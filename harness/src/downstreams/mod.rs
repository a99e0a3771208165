//! What a subject makes its attempts on.

mod book;
mod calls;
mod datastore;
mod director;
pub(crate) mod http;
mod postgres;
mod registry;
mod store;

pub(crate) use datastore::Datastore;
pub(crate) use director::Director;
pub(crate) use registry::{DatastoreRequest, Datastores};
