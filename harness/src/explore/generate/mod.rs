//! Draws schedules at random.

mod choice;
mod generator;
mod round;
mod setting;
mod trouble;
mod work;

pub(crate) use generator::Generator;
