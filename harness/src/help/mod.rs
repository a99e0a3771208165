//! The commands that explain and diagnose.

mod doctor;
mod explain;

pub use doctor::doctor;
pub use explain::explain;
