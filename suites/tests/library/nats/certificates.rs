//! A server that checks client certificates itself.

use std::process::Command;

use ackid_reference::{ClientCertificate, Error};
use tempfile::TempDir;

use super::*;
use crate::probe::assert_names;

/// An authority, and certificates for `server` and `app`. That of `stranger` is from another authority of the same name.
struct Certificates(TempDir);

impl Certificates {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let openssl = |arguments: String| {
            let ran = Command::new("openssl").args(arguments.split(' ')).current_dir(&folder).output().unwrap();
            assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
        };
        std::fs::write(folder.path().join("extensions"), "subjectAltName = IP:127.0.0.1").unwrap();
        let request = |name| format!("req -newkey rsa:2048 -nodes -sha256 -keyout {name}.key");
        for authority in ["ca", "other"] {
            openssl(format!("{} -x509 -subj /CN=authority -out {authority}.pem", request(authority)));
        }
        for (name, authority) in [("server", "ca"), ("app", "ca"), ("stranger", "other")] {
            openssl(format!("{} -subj /CN={name} -out request", request(name)));
            let signer = format!("-CA {authority}.pem -CAkey {authority}.key -CAcreateserial");
            openssl(format!("x509 -req -in request -sha256 -extfile extensions {signer} -out {name}.pem"));
        }
        Self(folder)
    }

    fn file(&self, name: &str) -> String {
        self.0.path().join(name).display().to_string()
    }

    /// It lets the test's own client in without TLS.
    async fn server(&self) -> Nats {
        let [ca, cert, key] = ["ca.pem", "server.pem", "server.key"].map(|name| self.file(name));
        let tls = format!("tls {{ ca_file: {ca:?}, cert_file: {cert:?}, key_file: {key:?}, verify: true }}");
        Nats::with(&format!("jetstream {{}}\nallow_non_tls: true\n{tls}")).await
    }

    fn config(&self, nats: &Nats, files: Option<(&str, &str)>) -> Config {
        let mut config = nats.config();
        config.tls_ca = Some(self.file("ca.pem").into());
        config.tls_certificate = files.map(|(chain, key)| ClientCertificate::new(self.file(chain), self.file(key)));
        config
    }
}

#[tokio::test]
async fn only_a_certificate_of_the_servers_authority_gets_in_and_a_refusal_ends_the_run() {
    let certificates = Certificates::new();
    let nats = certificates.server().await;
    nats.publish(&["a"]).await;
    for files in [None, Some(("stranger.pem", "stranger.key"))] {
        let error = run(certificates.config(&nats, files)).failure().await;
        assert!(matches!(error, Error::LoginRejected(_)), "{error}");
        assert_names(&error, &["client certificate"]);
    }
    assert_eq!(run(certificates.config(&nats, Some(("app.pem", "app.key")))).call().await.word, "a");
}

#[tokio::test]
async fn files_that_are_no_certificate_and_its_key_are_a_bad_setting() {
    let certificates = Certificates::new();
    let nats = certificates.server().await;
    for files in [("app.pem", "stranger.key"), ("app.key", "app.pem"), ("app.key", "app.key"), ("app.pem", "absent")] {
        let error = run(certificates.config(&nats, Some(files))).failure().await;
        assert!(matches!(&error, Error::Setting { name, .. } if name == "tls_certificate"), "{files:?}: {error}");
    }
}
