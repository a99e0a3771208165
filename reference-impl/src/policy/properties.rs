//! Seeded properties of the policy.
