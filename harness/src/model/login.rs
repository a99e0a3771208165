//! How a subject proves who it is.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LoginMethod {
    /// The broker's usual way to check a name and a password.
    Password,
    ScramSha512,
    Plain,
    Token,
    /// A file with a signed token and a private key.
    Credentials,
}

#[derive(Clone)]
pub(crate) struct Login {
    pub(crate) method: LoginMethod,
    /// With credentials, the public key.
    pub(crate) username: String,
    /// Or the token, or the private key.
    pub(crate) password: String,
}

impl fmt::Debug for Login {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Login").field("username", &self.username).finish_non_exhaustive()
    }
}
