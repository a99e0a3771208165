//! The certificates that the tap shows. Their keys exist only in memory, for one run.

use std::{
    io,
    sync::{Arc, LazyLock},
};

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose,
};
use tokio_rustls::rustls::{ServerConfig, crypto::ring, pki_types::PrivatePkcs8KeyDer};

type Authority = CertifiedIssuer<'static, KeyPair>;

static RUN_AUTHORITY: LazyLock<Result<Authority, rcgen::Error>> = LazyLock::new(|| authority("Ackid, for one run"));

#[derive(Clone)]
pub(crate) struct Certificates {
    /// What the subject is told to trust, as PEM.
    pub(crate) authority: String,
    pub(crate) trusted: Arc<ServerConfig>,
    /// Right in every way but for its issuer.
    pub(crate) untrusted: Arc<ServerConfig>,
}

impl Certificates {
    pub(crate) fn for_host(host: &str) -> io::Result<Self> {
        let own = RUN_AUTHORITY.as_ref().map_err(io::Error::other)?;
        let stranger = authority("Ackid, not to be trusted").map_err(io::Error::other)?;
        let server = |authority| server(authority, host).map_err(io::Error::other);
        Ok(Self { authority: own.pem(), trusted: server(own)?, untrusted: server(&stranger)? })
    }
}

fn authority(name: &str) -> Result<Authority, rcgen::Error> {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, name);
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    CertifiedIssuer::self_signed(params, KeyPair::generate()?)
}

fn server(authority: &Authority, host: &str) -> Result<Arc<ServerConfig>, Box<dyn std::error::Error + Send + Sync>> {
    // Some clients check a loopback address under the name that it resolves back to.
    let mut params = CertificateParams::new([host, "localhost"].map(String::from))?;
    params.distinguished_name.push(DnType::CommonName, host);
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    // Python's strict checks ask for it.
    params.use_authority_key_identifier_extension = true;
    let key = KeyPair::generate()?;
    let chain = vec![params.signed_by(&key, authority)?.into()];
    #[allow(
        deprecated,
        reason = "ring is what async-nats uses, and leaving the choice to rustls panics where there are two"
    )]
    let builder = ServerConfig::builder_with_provider(ring::default_provider().into());
    let builder = builder.with_safe_default_protocol_versions()?.with_no_client_auth();
    Ok(builder.with_single_cert(chain, PrivatePkcs8KeyDer::from(key.serialize_der()).into())?.into())
}
