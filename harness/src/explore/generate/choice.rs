//! Weighted choices.

use proptest::{prelude::*, strategy::Union};

/// One of these values. Those of weight 0 are never drawn.
pub(super) fn weighted<T: Clone + std::fmt::Debug + 'static>(
    choices: impl IntoIterator<Item = (u32, T)>,
) -> BoxedStrategy<T> {
    one_of(choices.into_iter().map(|(weight, value)| (weight, Just(value).boxed())))
}

pub(super) fn one_of<T: std::fmt::Debug + 'static>(
    choices: impl IntoIterator<Item = (u32, BoxedStrategy<T>)>,
) -> BoxedStrategy<T> {
    Union::new_weighted(choices.into_iter().filter(|(weight, _)| *weight > 0).collect()).boxed()
}

/// The weight of a choice that needs this condition.
pub(super) fn when(condition: bool, weight: u32) -> u32 {
    weight * u32::from(condition)
}
