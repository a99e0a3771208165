//! Starts the brokers.
