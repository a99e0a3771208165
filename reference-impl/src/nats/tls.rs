//! Sets TLS up so that an untrusted certificate can be told from a broken connection, which async-nats reports in the
//! same words.

use std::path::Path;
use std::sync::Arc;

use async_nats::rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use async_nats::rustls::client::{WantsClientCert, WebPkiServerVerifier};
use async_nats::rustls::crypto::ring;
use async_nats::rustls::pki_types::pem::{self, PemObject};
use async_nats::rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use async_nats::rustls::{self, ClientConfig, ConfigBuilder, DigitallySignedStruct, RootCertStore, SignatureScheme};

use super::link::Rejection;
use crate::{ClientCertificate, Error};

type Builder = ConfigBuilder<ClientConfig, WantsClientCert>;

/// rustls's own checks, whose verdict on a certificate is also passed to the link.
#[derive(Debug)]
struct Reporting {
    checks: Arc<WebPkiServerVerifier>,
    rejection: Rejection,
}

pub(super) fn client_config(
    authorities: &Path,
    certificate: Option<&ClientCertificate>,
    rejection: Rejection,
) -> Result<ClientConfig, Error> {
    let invalid = |name: &str, problem| Error::Setting { name: name.into(), problem };
    let builder = trusting(authorities, rejection)
        .map_err(|error| invalid("tls_ca", format!("it must be a PEM file of certificates ({error})")))?;
    let Some(certificate) = certificate else { return Ok(builder.with_no_client_auth()) };
    showing(certificate, builder).map_err(|error| {
        invalid("tls_certificate", format!("it must be PEM files of a certificate and of its key ({error})"))
    })
}

fn trusting(authorities: &Path, rejection: Rejection) -> Result<Builder, async_nats::Error> {
    let mut roots = RootCertStore::empty();
    for certificate in CertificateDer::pem_file_iter(authorities)? {
        roots.add(certificate?)?;
    }
    #[allow(
        deprecated,
        reason = "ring is what async-nats uses, and leaving the choice to rustls panics where there are two"
    )]
    let provider = Arc::new(ring::default_provider());
    let checks = WebPkiServerVerifier::builder_with_provider(roots.into(), Arc::clone(&provider)).build()?;
    let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    Ok(builder.dangerous().with_custom_certificate_verifier(Arc::new(Reporting { checks, rejection })))
}

fn showing(certificate: &ClientCertificate, builder: Builder) -> Result<ClientConfig, async_nats::Error> {
    // The parser's other errors quote the file, and the key may stand in either.
    let discreet = |error| match error {
        pem::Error::Io(error) => format!("a file cannot be read: {error}"),
        _ => "a file holds something else, or a key with a password".to_owned(),
    };
    let chain = CertificateDer::pem_file_iter(&certificate.chain).and_then(Iterator::collect).map_err(discreet)?;
    let key = PrivateKeyDer::from_pem_file(&certificate.key).map_err(discreet)?;
    Ok(builder.with_client_auth_cert(chain, key)?)
}

impl ServerCertVerifier for Reporting {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let verdict = self.checks.verify_server_cert(certificate, intermediates, name, ocsp, now);
        verdict.inspect_err(|error| self.rejection.report(error.to_string()))
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.checks.verify_tls12_signature(message, certificate, signed)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.checks.verify_tls13_signature(message, certificate, signed)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.checks.supported_verify_schemes()
    }
}
