//! Where servers run: as processes, or in containers.

mod account;
pub(crate) mod cache;
mod container;
mod discovery;
mod engine;
mod fleet;
mod image;
mod launch;
mod launcher;
mod postgres;
mod process;
mod server;
mod undertaker;

pub(crate) use cache::Place;
pub(crate) use engine::Engine;
pub(crate) use fleet::{Fleet, log_file};
pub(crate) use image::image_name;
pub(crate) use launch::{CONFIG_FILE, Launch};
pub(crate) use launcher::{Host, join_address};
pub(crate) use postgres::Installation;
pub(crate) use server::Server;
