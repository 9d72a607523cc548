//! The server's side of TLS.

use std::{fmt::Display, path::Path, sync::Arc};

use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        RootCertStore, ServerConfig,
        crypto::{CryptoProvider, aws_lc_rs},
        pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
        server::{WebPkiClientVerifier, danger::ClientCertVerifier},
    },
};

use crate::{Error, Result};

/// Who a port is for.
#[derive(Clone, Copy)]
pub enum Audience {
    /// gRPC clients, which must show a certificate if there is an authority for them.
    Clients,
    /// Scrapers and probes over HTTP/1.1. A probe has no certificate to show.
    Monitors,
}

pub(super) struct Tls {
    clients: Arc<ServerConfig>,
    monitors: Arc<ServerConfig>,
}

impl Tls {
    pub fn read(chain: &Path, key: &Path, authorities: Option<&Path>) -> Result<Self> {
        let certificates = certificates(chain)?;
        let secret = PrivateKeyDer::from_pem_file(key).map_err(|error| {
            fault(key, format_args!("{error}; expected a private key in PEM, with no passphrase"))
        })?;
        let config = |audience, protocol: &[u8]| -> Result<_> {
            let verifier = authorities.map(|file| verifier(file, audience)).transpose()?;
            let mut config = ServerConfig::builder_with_provider(provider())
                .with_safe_default_protocol_versions()
                .map_err(Error::internal)?
                .with_client_cert_verifier(
                    verifier.unwrap_or_else(WebPkiClientVerifier::no_client_auth),
                )
                .with_single_cert(certificates.clone(), secret.clone_key())
                .map_err(|error| {
                    fault(key, format_args!("it is not the key of {} ({error})", chain.display()))
                })?;
            config.alpn_protocols = vec![protocol.into()];
            Ok(Arc::new(config))
        };
        Ok(Self {
            clients: config(Audience::Clients, b"h2")?,
            monitors: config(Audience::Monitors, b"http/1.1")?,
        })
    }

    pub fn acceptor(&self, audience: Audience) -> TlsAcceptor {
        match audience {
            Audience::Clients => self.clients.clone().into(),
            Audience::Monitors => self.monitors.clone().into(),
        }
    }
}

fn verifier(file: &Path, audience: Audience) -> Result<Arc<dyn ClientCertVerifier>> {
    let mut roots = RootCertStore::empty();
    for certificate in certificates(file)? {
        roots.add(certificate).map_err(|error| fault(file, error))?;
    }
    let builder = WebPkiClientVerifier::builder_with_provider(roots.into(), provider());
    let verifier = match audience {
        Audience::Clients => builder.build(),
        Audience::Monitors => builder.allow_unauthenticated().build(),
    };
    verifier.map_err(|error| fault(file, error))
}

fn certificates(file: &Path) -> Result<Vec<CertificateDer<'static>>> {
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
