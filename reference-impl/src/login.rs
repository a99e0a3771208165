//! Credentials that stay out of logs.

use std::fmt;
use std::path::PathBuf;

use crate::Error;
use crate::error::require;

/// What a client logs in with. `Debug` shows no more than its kind and a user name.
#[derive(Clone)]
pub struct Login(pub(crate) Secret);

#[derive(Clone)]
pub(crate) enum Secret {
    Password { username: String, password: String },
    Token(String),
    CredentialsFile(PathBuf),
}

impl Login {
    /// A user name and password, for either broker.
    pub fn new(username: impl Into<String>, password: impl Into<String>) -> Self {
        Self(Secret::Password { username: username.into(), password: password.into() })
    }

    /// A token, for NATS.
    pub fn token(token: impl Into<String>) -> Self {
        Self(Secret::Token(token.into()))
    }

    /// A `.creds` file with a user's JWT and seed, for NATS. It is read when the consumer starts.
    pub fn credentials_file(path: impl Into<PathBuf>) -> Self {
        Self(Secret::CredentialsFile(path.into()))
    }
}

impl fmt::Debug for Login {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut login = formatter.debug_struct("Login");
        match &self.0 {
            Secret::Password { username, .. } => login.field("username", username),
            Secret::Token(_) => login.field("kind", &"token"),
            // Not even the path, in whose place the file's contents are easily given.
            Secret::CredentialsFile(_) => login.field("kind", &"credentials file"),
        }
        .finish_non_exhaustive()
    }
}

/// The certificate that a client shows to the server.
#[derive(Clone, Debug)]
pub struct ClientCertificate {
    pub(crate) chain: PathBuf,
    pub(crate) key: PathBuf,
}

impl ClientCertificate {
    /// Two PEM files: the certificate followed by any intermediate ones, and its key, which has no password.
    pub fn new(chain: impl Into<PathBuf>, key: impl Into<PathBuf>) -> Self {
        Self { chain: chain.into(), key: key.into() }
    }
}

/// Without `tls_ca` there is no TLS, and the certificate would silently go unused.
pub(crate) fn require_tls(certificate: Option<&ClientCertificate>, authorities: Option<&PathBuf>) -> Result<(), Error> {
    require(certificate.is_none() || authorities.is_some(), "tls_certificate", "it needs TLS; set `tls_ca` too")
}

/// The TLS alerts with which a server refuses a client's certificate or the lack of one, by their numbers in RFC 8446.
/// `handshake_failure` and `decrypt_error` are left out, as they have other causes too.
pub(crate) const CERTIFICATE_ALERTS: [u8; 8] = [
    42,  // bad_certificate
    43,  // unsupported_certificate
    44,  // certificate_revoked
    45,  // certificate_expired
    46,  // certificate_unknown
    48,  // unknown_ca
    49,  // access_denied
    116, // certificate_required
];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn debug_shows_no_secret() {
        let logins = [Login::new("app", "hunter2"), Login::token("hunter2"), Login::credentials_file("hunter2")];
        let shown = format!("{logins:?}");
        assert!(shown.contains("app") && !shown.contains("hunter2"), "{shown}");
    }
}
