//! The reference consumer.
