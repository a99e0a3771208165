//! Puts a login into the client's options, and tells a rejected one from a broken connection.

use async_nats::rustls::{self, AlertDescription};
use async_nats::{ConnectErrorKind, ConnectOptions, Server};

use crate::login::{CERTIFICATE_ALERTS, Secret};
use crate::{Error, Login};

pub(super) async fn apply(login: Option<&Login>, options: ConnectOptions) -> Result<ConnectOptions, Error> {
    let Some(Login(secret)) = login else { return Ok(options) };
    match secret {
        Secret::Password { username, password } => Ok(options.user_and_password(username.clone(), password.clone())),
        Secret::Token(token) => Ok(options.token(token.clone())),
        Secret::CredentialsFile(path) => {
            // Neither the path nor the parser's words are quoted: either could hold a part of the secret.
            let invalid = |problem: String| Error::Setting { name: "login".into(), problem };
            let text = tokio::fs::read_to_string(path).await;
            let text = text.map_err(|error| invalid(format!("its credentials file cannot be read ({error})")))?;
            let options = options.credentials(&text);
            options.map_err(|_| invalid("its credentials file must hold a user's JWT and seed, as `nsc` writes".into()))
        }
    }
}

/// A failed reconnect is reported only as the text of its kind.
pub(super) fn is_rejection(text: &str) -> bool {
    [ConnectErrorKind::AuthorizationViolation, ConnectErrorKind::Authentication]
        .iter()
        .any(|kind| kind.to_string() == text)
}

/// Why a server refused the client's certificate, in a round of attempts that no server accepted.
///
/// An alert is an I/O error to async-nats, whose words are kept only here, beside the server that sent it.
pub(super) fn certificate_refusal(pool: &[Server]) -> Option<String> {
    // The errors of the others may then be of long ago.
    if pool.iter().any(|server| server.did_connect && server.last_error.is_none()) {
        return None;
    }
    let alerts = CERTIFICATE_ALERTS.map(|number| rustls::Error::AlertReceived(AlertDescription::from(number)));
    let errors = || pool.iter().filter_map(|server| server.last_error.as_ref());
    let alert = alerts.iter().map(ToString::to_string).find(|alert| errors().any(|error| error.ends_with(alert)))?;
    Some(format!("the server refuses the client certificate: {alert}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    const REVOKED: Option<&str> = Some("IO error: received fatal alert: CertificateRevoked");
    const RESET: Option<&str> = Some("IO error: Connection reset by peer (os error 104)");

    fn is_refused(errors: &[Option<&str>]) -> bool {
        let server = |error: &Option<&str>| Server {
            addr: "127.0.0.1:4222".parse().unwrap(),
            failed_attempts: error.is_some().into(),
            did_connect: true,
            is_discovered: false,
            last_error: error.map(Into::into),
        };
        certificate_refusal(&errors.iter().map(server).collect::<Vec<_>>()).is_some()
    }

    #[test]
    fn only_an_alert_about_the_certificate_is_a_refusal() {
        assert!(is_refused(&[RESET, REVOKED]));
        assert!(!is_refused(&[RESET, Some("IO error: tls handshake eof")]));
        assert!(!is_refused(&[Some("IO error: received fatal alert: InternalError")]));
    }

    #[test]
    fn a_refusal_is_not_held_against_a_certificate_that_another_server_then_took() {
        assert!(!is_refused(&[REVOKED, None]));
    }

    #[tokio::test]
    async fn a_credentials_file_that_cannot_be_used_is_refused_without_quoting_it() {
        for (path, cause) in [("SUAHUNTER2", "cannot be read"), ("Cargo.toml", "JWT and seed")] {
            let applied = apply(Some(&Login::credentials_file(path)), ConnectOptions::new()).await;
            let error = applied.unwrap_err().to_string();
            assert!(error.contains(cause) && !error.contains(path), "{error}");
        }
    }
}
