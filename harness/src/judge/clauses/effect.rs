//! The `effect.*` clauses.

use super::breach::Findings;
use crate::judge::facts::Facts;

pub(super) fn once(_: &Facts, _: &mut Findings) {}

pub(super) fn atomic(_: &Facts, _: &mut Findings) {}
