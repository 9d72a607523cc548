//! Certificates and tokens, as files of a site.

use std::fs;

use costate::grpc::Credentials;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tonic::transport::{Certificate, Identity};

use super::Site;

/// A server's options for TLS, once an [`Authority`] has certified `server`.
pub const TLS: &str = "--tls-cert server.pem --tls-key server.key";

pub struct Authority<'a>(&'a Site, CertifiedIssuer<'static, KeyPair>);

impl<'a> Authority<'a> {
    /// Writes its certificate to `NAME.pem`.
    pub fn new(site: &'a Site, name: &str) -> Self {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, name);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let issuer = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        fs::write(site.path(&format!("{name}.pem")), issuer.pem()).unwrap();
        Self(site, issuer)
    }

    /// Writes `NAME.pem` and `NAME.key`, for the host 127.0.0.1.
    pub fn certify(&self, name: &str) -> &Self {
        self.certify_with(name, |_| {})
    }

    pub fn certify_with(&self, name: &str, change: impl FnOnce(&mut CertificateParams)) -> &Self {
        let (mut params, key) =
            (CertificateParams::new(["127.0.0.1".into()]).unwrap(), KeyPair::generate().unwrap());
        change(&mut params);
        let certificate = params.signed_by(&key, &self.1).unwrap();
        fs::write(self.0.path(&format!("{name}.pem")), certificate.pem()).unwrap();
        fs::write(self.0.path(&format!("{name}.key")), key.serialize_pem()).unwrap();
        self
    }
}

/// A client's credentials, by the names of their files.
#[derive(Clone, Copy, Debug, Default)]
pub struct Papers {
    pub authority: Option<&'static str>,
    pub identity: Option<&'static str>,
    pub token: Option<&'static str>,
}

impl Papers {
    pub fn trusting(authority: &'static str) -> Self {
        Self { authority: Some(authority), ..Self::default() }
    }

    pub fn showing(self, identity: &'static str) -> Self {
        Self { identity: Some(identity), ..self }
    }

    pub fn bearing(self, token: &'static str) -> Self {
        Self { token: Some(token), ..self }
    }

    /// As the command line takes them.
    pub fn options(self) -> String {
        let options = [
            self.authority.map(|name| format!(" --ca {name}.pem")),
            self.identity.map(|name| format!(" --cert {name}.pem --key {name}.key")),
            self.token.map(|name| format!(" --token-file {name}.token")),
        ];
        options.into_iter().flatten().collect()
    }

    /// As the Rust client does.
    pub fn credentials(self, site: &Site) -> Credentials {
        let read = |name, kind| site.read(&format!("{name}.{kind}"));
        Credentials {
            authorities: self.authority.map(|name| Certificate::from_pem(read(name, "pem"))),
            identity: self.identity.map(|it| Identity::from_pem(read(it, "pem"), read(it, "key"))),
            token: self.token.map(|name| read(name, "token")),
        }
    }
}

/// Adds a token of this role to the file `tokens`, and saves it as `ROLE.token`.
pub fn issue_token(site: &Site, role: &str) -> String {
    let printed = site.text(&format!("token tester --role {role} --tokens tokens"));
    fs::write(site.path(&format!("{role}.token")), &printed).unwrap();
    printed.trim().to_owned()
}
