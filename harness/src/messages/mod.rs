//! Makes a scenario's messages, and knows them again in whatever a subject sends.

mod catalogue;
mod legal;
pub(crate) mod payload;
#[cfg(test)]
mod tests;
mod wrapping;

pub(crate) use catalogue::Catalogue;
pub(crate) use catalogue::Held;
pub(crate) use legal::Oddity;
