//! Which breaches bring others with them, in the same scenario.

use std::collections::BTreeSet;

use super::clause::Clause;

impl Clause {
    pub(crate) fn follows_from(self, root: Self) -> bool {
        let roots = self.direct_roots();
        roots.contains(&root) || roots.iter().any(|between| between.follows_from(root))
    }

    /// A guarantee never follows from a policy, so that no finding of policy can hide a bug.
    fn direct_roots(self) -> &'static [Self] {
        use self::Clause::*;
        match self {
            NotEarly => &[StoredFirst, InRange],
            Progress => &[NotEarly, Recovers],
            NoLoss => &[Progress],
            Eventually => &[Recovers],
            NoRepeat => &[Eventually, Monotonic],
            Attempts => &[NoLoss, MaxDeliver],
            Routed | Stranded | PerKey | Parallel | AfterExhaustion => &[NoLoss],
            Drains => &[Eventually],
            _ => &[],
        }
    }
}

/// Those of the violated clauses that the expected ones do not account for. How far a bug gets before its scenario ends
/// varies, so its consequences are expected with it. A loss never is.
pub(crate) fn unexpected(violated: &BTreeSet<Clause>, expected: &BTreeSet<Clause>) -> BTreeSet<Clause> {
    let is_consequence = |clause: Clause| {
        clause != Clause::NoLoss && violated.intersection(expected).any(|&root| clause.follows_from(root))
    };
    violated.difference(expected).copied().filter(|&clause| !is_consequence(clause)).collect()
}

#[cfg(test)]
mod tests {
    use super::{Clause::*, *};

    #[test]
    fn no_clause_follows_from_itself_and_no_guarantee_from_a_policy() {
        for (&clause, &root) in Clause::ALL.iter().flat_map(|one| Clause::ALL.iter().map(move |other| (one, other))) {
            assert!(!clause.follows_from(root) || clause != root && root.kind() <= clause.kind(), "{clause}, {root}");
        }
    }

    #[test]
    fn a_consequence_is_expected_with_its_root_unless_it_is_a_loss() {
        assert_eq!(unexpected(&[NotEarly, Progress, Routed].into(), &[NotEarly].into()), [].into());
        assert_eq!(unexpected(&[NotEarly, Progress, NoLoss].into(), &[NotEarly].into()), [NoLoss].into());
        assert_eq!(unexpected(&[Progress].into(), &[NotEarly].into()), [Progress].into());
        assert_eq!(unexpected(&[NotEarly, Progress].into(), &[Progress].into()), [NotEarly].into());
    }
}
