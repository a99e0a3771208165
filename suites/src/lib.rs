//! The suite.

pub mod reference;
