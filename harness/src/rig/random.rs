//! Names that no other run has.

use std::iter;

pub(crate) fn random_word(length: usize) -> String {
    iter::repeat_with(fastrand::lowercase).take(length).collect()
}
