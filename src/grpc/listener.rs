//! Where the server accepts connections: a TCP port or a Unix socket.

use std::{
    fmt,
    fs::{self, Permissions},
    io::{self, ErrorKind},
    net::SocketAddr,
    os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use rustix::net::sockopt;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpStream, UnixListener, UnixSocket, UnixStream, lookup_host},
    time::{sleep, timeout},
};

use crate::access::{Access, Audience, Visitor};

/// Whoever can connect can train and delete, so only the server's user may.
const SOCKET_MODE: u32 = 0o600;
const BACKLOG: u32 = 1024;
/// The pause after a failure to accept, which mostly means that no descriptor is free.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// The first byte that a TLS client sends.
const TLS_HANDSHAKE: u8 = 22;
/// After this long a silent client is probed, so that one whose machine died frees its place.
const KEEPALIVE_IDLE: Duration = Duration::from_secs(60);

/// A bound address. It displays in the form that [`connect`](super::connect) takes.
pub struct Listener(Bound);

enum Bound {
    Tcp(TcpListener, SocketAddr),
    Unix(UnixListener, SocketFile),
}

/// A client's socket, before any handshake.
pub(super) enum Socket {
    Tcp(TcpStream),
    Unix(UnixStream),
}

/// A client's socket, after any handshake.
pub(super) struct Arrival {
    pub stream: Box<dyn Stream>,
    /// Or else why each of its requests must be refused.
    pub visitor: Result<Visitor, &'static str>,
}

pub(super) trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<S: AsyncRead + AsyncWrite + Send + Unpin> Stream for S {}

/// The file of a Unix socket, which is removed with it.
struct SocketFile {
    path: PathBuf,
    inode: u64,
}

impl Listener {
    /// Listens on `HOST:PORT` or `unix:PATH`. A socket that a dead server left is replaced. An
    /// address beyond loopback is refused, unless `access` guards it.
    pub async fn bind(address: &str, access: &Access) -> io::Result<Self> {
        if let Some(path) = address.strip_prefix("unix://").or(address.strip_prefix("unix:")) {
            return bind_unix(Path::new(path)).await.map(Self);
        }
        let choices: Vec<_> = lookup_host(address).await?.collect();
        if !choices.iter().all(|choice| choice.ip().to_canonical().is_loopback()) {
            access.check_exposure().map_err(io::Error::other)?;
        }
        let listener = TcpListener::bind(&*choices).await?;
        let address = listener.local_addr()?;
        Ok(Self(Bound::Tcp(listener, address)))
    }

    pub(super) async fn accept(&self) -> Socket {
        loop {
            match self.try_accept().await {
                Ok(socket) => return socket,
                Err(error) => tracing::warn!(%error, "cannot accept a connection"),
            }
            sleep(ACCEPT_PAUSE).await;
        }
    }

    async fn try_accept(&self) -> io::Result<Socket> {
        match &self.0 {
            Bound::Tcp(listener, _) => {
                let (stream, _) = listener.accept().await?;
                stream.set_nodelay(true)?;
                sockopt::set_socket_keepalive(&stream, true)?;
                sockopt::set_tcp_keepidle(&stream, KEEPALIVE_IDLE)?;
                Ok(Socket::Tcp(stream))
            }
            Bound::Unix(listener, _) => Ok(Socket::Unix(listener.accept().await?.0)),
        }
    }
}

impl Socket {
    /// Makes the TLS handshake, if the server has TLS and this is TCP. It gives nothing on failure.
    pub async fn secure(self, access: Arc<Access>, audience: Audience) -> Option<Arrival> {
        let (stream, acceptor) = match (self, access.acceptor(audience)) {
            (Self::Unix(stream), _) => return Arrival::of(stream, Ok(Visitor::new(access, None))),
            (Self::Tcp(stream), None) => {
                return Arrival::of(stream, Ok(Visitor::new(access, None)));
            }
            (Self::Tcp(stream), Some(acceptor)) => (stream, acceptor),
        };
        let (peer, mut first) = (stream.peer_addr().ok()?, [0]);
        let handshake = async {
            // One who leaves without a word was probing the port.
            stream.peek(&mut first).await.ok().filter(|&len| len > 0)?;
            if first != [TLS_HANDSHAKE] {
                return Arrival::of(stream, Err("this server needs TLS: connect with https://"));
            }
            let log = |error: &_| tracing::info!(%peer, %error, "a TLS handshake failed");
            let stream = acceptor.accept(stream).await.inspect_err(log).ok()?;
            let chain = stream.get_ref().1.peer_certificates().unwrap_or_default().to_vec();
            Arrival::of(stream, Ok(Visitor::new(access, Some(chain))))
        };
        timeout(HANDSHAKE_TIMEOUT, handshake).await.ok()?
    }
}

impl Arrival {
    fn of(stream: impl Stream + 'static, visitor: Result<Visitor, &'static str>) -> Option<Self> {
        Some(Self { stream: Box::new(stream), visitor })
    }
}

impl fmt::Display for Listener {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.0 {
            Bound::Tcp(_, address) => address.fmt(f),
            Bound::Unix(_, file) => write!(f, "unix:{}", file.path.display()),
        }
    }
}

impl Drop for SocketFile {
    fn drop(&mut self) {
        if fs::symlink_metadata(&self.path).is_ok_and(|file| file.ino() == self.inode) {
            _ = fs::remove_file(&self.path);
        }
    }
}

async fn bind_unix(path: &Path) -> io::Result<Bound> {
    if path.as_os_str().is_empty() {
        return Err(io::Error::other("expected a path after `unix:`"));
    }
    remove_stale(path).await?;
    let socket = UnixSocket::new_stream()?;
    socket.bind(path)?;
    let file = SocketFile { path: path.to_owned(), inode: fs::symlink_metadata(path)?.ino() };
    // Nobody can connect before `listen`, so the socket is never open to others.
    fs::set_permissions(path, Permissions::from_mode(SOCKET_MODE))?;
    Ok(Bound::Unix(socket.listen(BACKLOG)?, file))
}

/// Removes a socket that nothing listens on. Anything else at the path is an error, and is left.
async fn remove_stale(path: &Path) -> io::Result<()> {
    let Ok(file) = fs::symlink_metadata(path) else { return Ok(()) };
    if !file.file_type().is_socket() {
        return Err(io::Error::other("a file that is not a socket is there"));
    }
    match UnixStream::connect(path).await {
        Ok(_) => Err(io::Error::new(ErrorKind::AddrInUse, "another server is listening there")),
        Err(error) if error.kind() == ErrorKind::ConnectionRefused => fs::remove_file(path),
        Err(error) => Err(error),
    }
}
