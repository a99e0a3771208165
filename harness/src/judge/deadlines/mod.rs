//! When the subject is late.

mod allowance;
mod calm;
mod halting;
mod missed;

pub(crate) use calm::find_calm;
