//! The server's side of TLS.
//!
//! The handshake proves only that a client holds the key of its certificate. [`Tls::verify`] judges
//! that certificate afterwards and at each reload, so a refusal reaches the client in words. TLS's
//! own alert would come after the client's handshake has ended, and mostly be lost.

use std::{fmt::Display, path::Path, sync::Arc};

use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        self, CertificateError, DigitallySignedStruct, DistinguishedName, RootCertStore,
        ServerConfig, SignatureScheme,
        client::danger::HandshakeSignatureValid,
        crypto::{CryptoProvider, aws_lc_rs},
        pki_types::{CertificateDer, PrivateKeyDer, UnixTime, pem::PemObject},
        server::{
            WebPkiClientVerifier,
            danger::{ClientCertVerified, ClientCertVerifier},
        },
    },
};

use crate::{Error, Result};

/// Certificates, starting with their holder's own.
pub(super) type Chain = Vec<CertificateDer<'static>>;

/// Who a port is for.
#[derive(Clone, Copy)]
pub enum Audience {
    /// gRPC clients.
    Clients,
    /// Scrapers and probes, over HTTP/1.1.
    Monitors,
}

pub(super) struct Tls {
    clients: Arc<ServerConfig>,
    monitors: Arc<ServerConfig>,
    verifier: Option<Arc<dyn ClientCertVerifier>>,
}

/// Asks for a certificate, and checks its holder's signature but not its issuer.
#[derive(Debug)]
struct ProofOfKey(Arc<dyn ClientCertVerifier>);

impl Tls {
    pub fn read(chain: &Path, key: &Path, authorities: Option<&Path>) -> Result<Self> {
        let certificates = certificates(chain)?;
        let secret = PrivateKeyDer::from_pem_file(key).map_err(|error| {
            fault(key, format_args!("{error}; expected a private key in PEM, with no passphrase"))
        })?;
        let verifier = authorities.map(verifier).transpose()?;
        let proof = |verifier| Arc::new(ProofOfKey(verifier)) as _;
        let config = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .map_err(Error::internal)?
            .with_client_cert_verifier(
                verifier.clone().map_or_else(WebPkiClientVerifier::no_client_auth, proof),
            )
            .with_single_cert(certificates, secret)
            .map_err(|error| {
                fault(key, format_args!("it is not the key of {} ({error})", chain.display()))
            })?;
        let speaking = |protocol: &[u8]| {
            let mut config = config.clone();
            config.alpn_protocols = vec![protocol.into()];
            Arc::new(config)
        };
        Ok(Self { clients: speaking(b"h2"), monitors: speaking(b"http/1.1"), verifier })
    }

    pub fn acceptor(&self, audience: Audience) -> TlsAcceptor {
        match audience {
            Audience::Clients => self.clients.clone().into(),
            Audience::Monitors => self.monitors.clone().into(),
        }
    }

    /// Whether a client's certificate is good now, or why not, if there are authorities to ask.
    pub fn verify(&self, chain: &Chain) -> Option<Result<(), &'static str>> {
        let verifier = self.verifier.as_ref()?;
        let Some((own, others)) = chain.split_first() else {
            return Some(Err("this server needs a client certificate"));
        };
        Some(verifier.verify_client_cert(own, others, UnixTime::now()).map(drop).map_err(in_words))
    }
}

impl ClientCertVerifier for ProofOfKey {
    fn client_auth_mandatory(&self) -> bool {
        false
    }

    fn verify_client_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: UnixTime,
    ) -> Result<ClientCertVerified, rustls::Error> {
        Ok(ClientCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.0.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.0.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_verify_schemes()
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        self.0.root_hint_subjects()
    }
}

fn in_words(error: rustls::Error) -> &'static str {
    use CertificateError::*;
    match error {
        rustls::Error::InvalidCertificate(UnknownIssuer | BadSignature) => {
            "the client certificate is not from an authority that this server trusts"
        }
        rustls::Error::InvalidCertificate(Expired | ExpiredContext { .. }) => {
            "the client certificate has expired"
        }
        rustls::Error::InvalidCertificate(NotValidYet | NotValidYetContext { .. }) => {
            "the client certificate is not valid yet"
        }
        _ => "the client certificate is not fit for a client: see its key usage and CA flag",
    }
}

fn verifier(file: &Path) -> Result<Arc<dyn ClientCertVerifier>> {
    let mut roots = RootCertStore::empty();
    for certificate in certificates(file)? {
        roots.add(certificate).map_err(|error| fault(file, error))?;
    }
    let builder = WebPkiClientVerifier::builder_with_provider(roots.into(), provider());
    builder.build().map_err(|error| fault(file, error))
}

fn certificates(file: &Path) -> Result<Chain> {
    match CertificateDer::pem_file_iter(file).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(all) if all.is_empty() => Err(fault(file, "it has no certificate in PEM")),
        all => all.map_err(|error| fault(file, error)),
    }
}

fn provider() -> Arc<CryptoProvider> {
    aws_lc_rs::default_provider().into()
}

fn fault(file: &Path, cause: impl Display) -> Error {
    Error::Unsupported(format!("cannot use {} for TLS: {cause}", file.display()))
}
