//! Who may reach a server, and in what role: takes the files of its certificate, its clients'
//! authority and its tokens. It knows nothing of gRPC.

mod tls;
mod tokens;
mod visitor;

use std::{path::PathBuf, sync::Arc};

use arc_swap::ArcSwap;
pub use tls::Audience;
use tls::{Chain, Tls};
pub use tokens::issue_token;
use tokens::{Hash, Tokens};
use tokio::sync::watch;
use tokio_rustls::TlsAcceptor;
pub use visitor::Visitor;

use crate::{Error, Result};

/// What a credential allows. Each role includes those before it.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    clap::ValueEnum,
    strum::Display,
    strum::EnumString,
)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Role {
    /// Ask for decisions, and see which policies there are
    #[default]
    Act,
    /// Also train, evaluate, export, and cancel jobs
    Train,
    /// Also move labels, delete policies and upload plugins
    Admin,
}

/// Where the rules of access are kept. With none of them, whoever can connect is trusted.
#[derive(Clone, Debug, Default)]
pub struct AccessFiles {
    /// The server's certificate chain and its private key, in PEM.
    pub identity: Option<(PathBuf, PathBuf)>,
    /// The authorities that must have signed a client's certificate, and the role that one gives.
    pub clients: Option<(PathBuf, Role)>,
    /// The hashes of bearer tokens.
    pub tokens: Option<PathBuf>,
}

/// The rules of access, as they were last read.
#[derive(Default)]
pub struct Access {
    files: AccessFiles,
    rules: ArcSwap<Rules>,
    reloads: watch::Sender<()>,
}

#[derive(Default)]
struct Rules {
    tls: Option<Tls>,
    tokens: Option<Tokens>,
}

/// Who makes a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Caller {
    /// Anyone on this machine, as the server asks for no credentials.
    Local,
    /// One who has shown a credential.
    Known(Role),
    /// One who has not, with the reason.
    Stranger(&'static str),
}

impl Access {
    /// Reads the files.
    pub fn open(files: AccessFiles) -> Result<Self> {
        let access = Self { files, ..Self::default() };
        access.reload().map(|()| access)
    }

    /// Reads them again, for open connections too. After an error, the old rules hold.
    pub fn reload(&self) -> Result<()> {
        let AccessFiles { identity, clients, tokens } = &self.files;
        let authorities = clients.as_ref().map(|(file, _)| file.as_path());
        let tls = identity.as_ref().map(|(chain, key)| Tls::read(chain, key, authorities));
        let tokens = tokens.as_deref().map(Tokens::read);
        self.rules.store(Arc::new(Rules { tls: tls.transpose()?, tokens: tokens.transpose()? }));
        self.reloads.send_replace(());
        Ok(())
    }

    /// Checks that the server may be reached from other machines.
    pub fn check_exposure(&self) -> Result<()> {
        let missing = match (self.files.identity.is_some(), self.authenticates()) {
            (true, true) => return Ok(()),
            (true, false) => "--tokens or --client-ca",
            (false, true) => "--tls-cert and --tls-key",
            (false, false) => "--tls-cert and --tls-key, and --tokens or --client-ca",
        };
        Err(Error::Unsupported(format!(
            "other machines could reach it, which needs TLS and authentication: give {missing}"
        )))
    }

    /// Whether callers need a credential.
    pub fn authenticates(&self) -> bool {
        self.files.tokens.is_some() || self.files.clients.is_some()
    }

    /// What makes the handshake on a new TCP connection, if there is TLS.
    pub fn acceptor(&self, audience: Audience) -> Option<TlsAcceptor> {
        Some(self.rules.load().tls.as_ref()?.acceptor(audience))
    }

    /// What its certificates make a caller, if it came by TLS and the server asks for them.
    fn certify(&self, chain: Option<&Chain>) -> Option<Caller> {
        let (_, role) = self.files.clients.as_ref()?;
        let verdict = self.rules.load().tls.as_ref()?.verify(chain?)?;
        Some(verdict.map_or_else(Caller::Stranger, |()| Caller::Known(*role)))
    }

    fn role_of(&self, token: &Hash) -> Option<Role> {
        self.rules.load().tokens.as_ref()?.role_of(token)
    }
}
