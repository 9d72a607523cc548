//! The credentials of one connection, and whether they still hold.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use tokio::sync::watch;

use super::{
    Access, Caller, Role,
    tls::Chain,
    tokens::{self, Hash},
};

/// Whoever is at the other end of a connection.
pub struct Visitor {
    access: Arc<Access>,
    reloads: watch::Receiver<()>,
    /// The certificates that it showed, which may be none, if it came by TLS.
    chain: Option<Chain>,
    /// What they make it, if the server asks for them.
    certified: Option<Caller>,
    /// The valid tokens that it has shown.
    tokens: Mutex<HashMap<Hash, Role>>,
}

impl Visitor {
    /// One who has proved in a handshake to hold the key of `chain`, or who needed no handshake.
    pub fn new(access: Arc<Access>, chain: Option<Chain>) -> Self {
        let reloads = access.reloads.subscribe();
        let certified = access.certify(chain.as_ref());
        Self { access, reloads, chain, certified, tokens: Mutex::default() }
    }

    /// The caller who sent this `authorization` header. No token makes up for a certificate that
    /// is wanted. Beside one, the token decides, so a wrong one is never overlooked.
    pub fn identify(&self, authorization: Option<&[u8]>) -> Caller {
        let has_tokens = self.access.files.tokens.is_some();
        match (self.certified, authorization.filter(|_| has_tokens)) {
            _ if !self.access.authenticates() => Caller::Local,
            (Some(stranger @ Caller::Stranger(_)), _) => stranger,
            (_, Some(header)) => self.admit(header).map_or_else(Caller::Stranger, Caller::Known),
            (Some(certified), None) => certified,
            (None, None) if has_tokens => Caller::Stranger("this server needs a token"),
            (None, None) => Caller::Stranger(
                "this server needs a client certificate, which a Unix socket cannot carry",
            ),
        }
    }

    /// Whether it needs a credential, and has yet to show one.
    pub fn is_stranger(&self) -> bool {
        matches!(self.identify(None), Caller::Stranger(_)) && self.tokens().is_empty()
    }

    /// Resolves once a reload has taken away any right that it had.
    pub async fn revoked(&self) {
        let mut reloads = self.reloads.clone();
        while reloads.changed().await.is_ok() {
            let holds = |(hash, &role): (&Hash, &Role)| self.access.role_of(hash) >= Some(role);
            if self.access.certify(self.chain.as_ref()) != self.certified
                || !self.tokens().iter().all(holds)
            {
                return;
            }
        }
    }

    fn admit(&self, header: &[u8]) -> Result<Role, &'static str> {
        let hash = tokens::presented(header).ok_or("expected `authorization: Bearer TOKEN`")?;
        let role = self.access.role_of(&hash).ok_or("the token is not valid here")?;
        self.tokens().entry(hash).and_modify(|most| *most = role.max(*most)).or_insert(role);
        Ok(role)
    }

    fn tokens(&self) -> MutexGuard<'_, HashMap<Hash, Role>> {
        self.tokens.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
