//! The variables that Ackid gives a subject, and the check that a subject's file names no others.

use std::env;

const PREFIX: &str = "ACKID_";
/// A name this few slips from one of Ackid's was meant to be it.
const SLIPS: usize = 2;

/// None of these is ever inherited, since the absence of some means something.
pub(crate) const VARIABLES: [&str; 41] = [
    "ACKID_BROKER",
    "ACKID_SERVERS",
    "ACKID_USERNAME",
    "ACKID_PASSWORD",
    "ACKID_SASL_MECHANISM",
    "ACKID_TOKEN",
    "ACKID_CREDENTIALS",
    "ACKID_TLS_CA",
    "ACKID_TLS_CERT",
    "ACKID_TLS_KEY",
    "ACKID_SOURCE",
    "ACKID_RETRY",
    "ACKID_GROUP",
    "ACKID_DEAD_LETTER",
    "ACKID_HANDLER_URL",
    "ACKID_HANDLER_BASE_URL",
    "ACKID_POSTGRES_URL",
    "ACKID_POSTGRES_HOST",
    "ACKID_POSTGRES_PORT",
    "ACKID_POSTGRES_DATABASE",
    "ACKID_POSTGRES_USER",
    "ACKID_POSTGRES_PASSWORD",
    "ACKID_OUTPUT",
    "ACKID_STORE_ADDRESS",
    "ACKID_BULK_URL",
    "ACKID_PROCESS",
    "ACKID_INSTANCE",
    "ACKID_PORT",
    "ACKID_MODE",
    "ACKID_ATTEMPTS",
    "ACKID_BACKOFF_MS",
    "ACKID_BACKOFF_FACTOR",
    "ACKID_BACKOFF_MAX_MS",
    "ACKID_JITTER",
    "ACKID_CONCURRENCY",
    "ACKID_IO_TIMEOUT_MS",
    "ACKID_SESSION_TIMEOUT_MS",
    "ACKID_MAX_POLL_INTERVAL_MS",
    "ACKID_GROUP_PROTOCOL",
    "ACKID_ACK_WAIT_MS",
    "ACKID_ORDERED",
];

/// A variable that can never be set would leave the service on its built-in value, which may be a real broker.
#[derive(Debug, thiserror::Error)]
#[error("Ackid sets no variable {name}, and none is inherited: did you mean ${{{nearest}}}?")]
pub(super) struct Misspelt {
    name: String,
    nearest: &'static str,
}

/// Any other name may be one of the user's that is unset on purpose.
pub(super) fn check(name: &str) -> Result<(), Misspelt> {
    if VARIABLES.contains(&name) || env::var_os(name).is_some() {
        return Ok(());
    }
    // No variable is as long, and comparing takes time by the length.
    let typed: String = name.chars().take(64).map(|letter| letter.to_ascii_uppercase()).collect();
    let slips = |known: &str| strsim::damerau_levenshtein(&typed, known);
    let close = VARIABLES.into_iter().min_by_key(|known| slips(known)).filter(|known| slips(known) <= SLIPS);
    // Likeness weighs a shared start, so that a shortened name finds the whole one.
    let likeness = |known: &&str| strsim::jaro_winkler(typed.trim_start_matches(PREFIX), &known[PREFIX.len()..]);
    let nearest = match close {
        None if typed.starts_with(PREFIX) => {
            VARIABLES.into_iter().max_by(|left, right| likeness(left).total_cmp(&likeness(right)))
        }
        close => close,
    };
    nearest.map_or(Ok(()), |nearest| Err(Misspelt { name: name.to_owned(), nearest }))
}

/// The names after each `${` of a command's argument.
pub(super) fn named_in(argument: &str) -> impl Iterator<Item = &str> {
    let names = argument.split("${").skip(1);
    names.filter_map(|rest| rest.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_').next())
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::VARIABLES;

    #[test]
    fn the_contract_lists_the_same_variables() {
        let contract = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/contract.md")).unwrap();
        let cells =
            contract.lines().filter(|line| line.starts_with("| `ACKID_")).filter_map(|row| row.split('|').nth(1));
        let listed: BTreeSet<_> = cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).collect();
        assert_eq!(listed, VARIABLES.into());
    }
}
