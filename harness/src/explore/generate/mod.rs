//! Draws schedules at random.

mod choice;
mod downstream;
mod episode;
mod generator;
mod load;
mod parts;
mod request;
mod round;
mod setting;
mod trouble;
mod upkeep;
mod work;

pub(crate) use generator::Generator;
