//! The certificates that the tap shows and asks for. The authority's key exists only in memory, for one run.

use std::{
    error::Error,
    io,
    sync::{Arc, LazyLock},
};

use rcgen::{
    BasicConstraints, Certificate, CertificateParams, CertificateRevocationListParams, CertifiedIssuer, DnType,
    ExtendedKeyUsagePurpose, IsCa, KeyIdMethod, KeyPair, KeyUsagePurpose, RevokedCertParams,
};
use tokio_rustls::rustls::{
    RootCertStore, ServerConfig,
    crypto::{CryptoProvider, ring},
    pki_types::PrivatePkcs8KeyDer,
    server::{WebPkiClientVerifier, danger::ClientCertVerifier},
};

type Authority = CertifiedIssuer<'static, KeyPair>;
type Made<T> = Result<T, Box<dyn Error + Send + Sync>>;

static RUN_AUTHORITY: LazyLock<Result<Authority, rcgen::Error>> = LazyLock::new(|| authority("Ackid, for one run"));

#[derive(Clone)]
pub(crate) struct Certificates {
    /// What the subject is told to trust, as PEM.
    pub(crate) authority: String,
    pub(crate) trusted: Arc<ServerConfig>,
    /// Right in every way but for its issuer.
    pub(crate) untrusted: Arc<ServerConfig>,
    pub(crate) client: Option<ClientCertificate>,
}

/// What the subject has to show.
#[derive(Clone)]
pub(crate) struct ClientCertificate {
    /// As PEM, like the key.
    pub(crate) certificate: String,
    pub(crate) key: String,
    /// A server that has it on its list of revoked ones.
    pub(crate) withdrawn: Arc<ServerConfig>,
}

impl Certificates {
    pub(crate) fn for_host(host: &str, asks_for_one: bool) -> io::Result<Self> {
        let own = RUN_AUTHORITY.as_ref().map_err(io::Error::other)?;
        let make = || -> Made<Self> {
            let anyone = WebPkiClientVerifier::no_client_auth;
            let untrusted = server(&authority("Ackid, not to be trusted")?, host, anyone())?;
            let client = asks_for_one.then(|| client(own, host)).transpose()?;
            let trusted = server(own, host, if asks_for_one { verifier(own, Vec::new())? } else { anyone() })?;
            Ok(Self { authority: own.pem(), trusted, untrusted, client })
        };
        make().map_err(io::Error::other)
    }
}

fn authority(name: &str) -> Result<Authority, rcgen::Error> {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, name);
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
    CertifiedIssuer::self_signed(params, KeyPair::generate()?)
}

fn issue(
    authority: &Authority,
    mut params: CertificateParams,
    name: &str,
    purpose: ExtendedKeyUsagePurpose,
) -> Made<(Certificate, KeyPair)> {
    params.distinguished_name.push(DnType::CommonName, name);
    params.extended_key_usages = vec![purpose];
    // Python's strict checks ask for it.
    params.use_authority_key_identifier_extension = true;
    let key = KeyPair::generate()?;
    Ok((params.signed_by(&key, authority)?, key))
}

fn server(authority: &Authority, host: &str, clients: Arc<dyn ClientCertVerifier>) -> Made<Arc<ServerConfig>> {
    // Some clients check a loopback address under the name that it resolves back to.
    let params = CertificateParams::new([host, "localhost"].map(String::from))?;
    let (certificate, key) = issue(authority, params, host, ExtendedKeyUsagePurpose::ServerAuth)?;

    let builder = ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?;
    let key = PrivatePkcs8KeyDer::from(key.serialize_der()).into();
    Ok(builder.with_client_cert_verifier(clients).with_single_cert(vec![certificate.into()], key)?.into())
}

fn client(authority: &Authority, host: &str) -> Made<ClientCertificate> {
    let mut params = CertificateParams::default();
    let (serial_number, revocation_time) =
        (rcgen::SerialNumber::from(fastrand::u64(1 << 62..1 << 63)), params.not_before);
    params.serial_number = Some(serial_number.clone());
    let (certificate, key) = issue(authority, params, "subject", ExtendedKeyUsagePurpose::ClientAuth)?;
    let revoked = RevokedCertParams { serial_number, revocation_time, reason_code: None, invalidity_date: None };
    let withdrawn = server(authority, host, verifier(authority, vec![revoked])?)?;
    Ok(ClientCertificate { certificate: certificate.pem(), key: key.serialize_pem(), withdrawn })
}

fn verifier(authority: &Authority, revoked_certs: Vec<RevokedCertParams>) -> Made<Arc<dyn ClientCertVerifier>> {
    let (mut roots, CertificateParams { not_before, not_after, .. }) =
        (RootCertStore::empty(), CertificateParams::default());
    roots.add(authority.der().clone())?;
    let list = CertificateRevocationListParams {
        this_update: not_before,
        next_update: not_after,
        crl_number: 1.into(),
        issuing_distribution_point: None,
        revoked_certs,
        key_identifier_method: KeyIdMethod::Sha256,
    };
    let builder = WebPkiClientVerifier::builder_with_provider(roots.into(), provider());
    Ok(builder.with_crls([list.signed_by(authority)?.into()]).build()?)
}

#[allow(
    deprecated,
    reason = "ring is what async-nats uses, and leaving the choice to rustls panics where there are two"
)]
fn provider() -> Arc<CryptoProvider> {
    ring::default_provider().into()
}
