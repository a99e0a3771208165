//! The variables and files with which an instance logs in.

use std::{fs, io, path::Path, sync::OnceLock};

use crate::{
    brokers::{credentials_file, driver_of},
    model::{Broker, Login, LoginMethod},
    rig::{Folder, random_word, tap::Certificates},
};

pub(crate) const AUTHORITY_FILE: &str = "ackid-ca.pem";

/// Private keys stay out of the run's folder, which is often kept or uploaded.
#[derive(Default)]
pub(super) struct Secrets {
    folder: OnceLock<Folder>,
    pub(super) tls: Vec<(&'static str, String)>,
}

impl Secrets {
    pub(super) fn new(certificates: Option<&Certificates>, run: &Path) -> io::Result<Self> {
        let mut secrets = Self::default();
        let Some(Certificates { authority, client, .. }) = certificates else { return Ok(secrets) };
        let file = std::path::absolute(run.join(AUTHORITY_FILE))?;
        fs::write(&file, authority)?;
        secrets.tls.push(("ACKID_TLS_CA", file.display().to_string()));
        if let Some(client) = client {
            let files =
                [secrets.write("certificate.pem", &client.certificate)?, secrets.write("key.pem", &client.key)?];
            secrets.tls.extend(["ACKID_TLS_CERT", "ACKID_TLS_KEY"].into_iter().zip(files));
        }
        Ok(secrets)
    }

    pub(super) fn login(&self, login: &Login, broker: Broker) -> io::Result<Vec<(&'static str, String)>> {
        let mechanism = match login.method {
            LoginMethod::Token => return Ok(vec![("ACKID_TOKEN", login.password.clone())]),
            LoginMethod::Credentials => {
                return Ok(vec![(
                    "ACKID_CREDENTIALS",
                    self.write(&format!("{}.creds", random_word(8)), &credentials_file(login))?,
                )]);
            }
            method => driver_of(broker).mechanism(method),
        };
        let mut variables =
            vec![("ACKID_USERNAME", login.username.clone()), ("ACKID_PASSWORD", login.password.clone())];
        variables.extend(mechanism.map(|name| ("ACKID_SASL_MECHANISM", name.to_owned())));
        Ok(variables)
    }

    fn write(&self, name: &str, text: &str) -> io::Result<String> {
        let file = match self.folder.get() {
            Some(folder) => folder,
            None => Folder::new().map(|new| self.folder.get_or_init(|| new))?,
        }
        .path()
        .join(name);
        fs::write(&file, text).map(|()| file.display().to_string())
    }
}
