//! Watches the wire.
