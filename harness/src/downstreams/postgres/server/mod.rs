//! Real PostgreSQL servers, and a fresh database on one of them for each scenario.

mod database;
mod instance;
mod postmaster;
mod schema;
mod servers;
mod statements;
#[cfg(test)]
mod tests;

pub(crate) use database::Database;
pub(crate) use servers::Servers;
