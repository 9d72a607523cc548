"""Where a server is, and the way in. grpcio's channel and a stream's socket both come from here."""

import os
import socket
import ssl
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from typing import NoReturn, TypeAlias
from urllib.parse import urlsplit

import grpc

File: TypeAlias = str | os.PathLike[str]

_CHANNEL_OPTIONS = [
    # The server's limit applies. grpcio's own is 4 MiB.
    ("grpc.max_receive_message_length", -1),
    # Streams take no proxy, and both kinds of call must reach the same server.
    ("grpc.enable_http_proxy", 0),
    # A server that restarts is found within a second, and not two minutes.
    ("grpc.max_reconnect_backoff_ms", 1000),
]
_PORTS = {"http": 80, "https": 443}
# A stream's headers must fit one frame.
_MAX_TOKEN = 8192


class Endpoint:
    """The arguments are those of `Client`, and fall back on the variables of the command line."""

    def __init__(
        self,
        address: str | None = None,
        token: str | None = None,
        ca: File | None = None,
        cert: File | None = None,
        key: File | None = None,
    ) -> None:
        self.address = address or _variable("COSTATE_SERVER") or "127.0.0.1:50051"
        ca, cert = ca or _variable("COSTATE_CA"), cert or _variable("COSTATE_CERT")
        self._is_unix = self.address.startswith("unix:")
        if self._is_unix:
            # By default a socket's authority is its path, which is not a valid one.
            self.scheme, self._host, self.authority = "http", "localhost", "localhost"
        else:
            self.scheme, self._host, self._port = _parse(self.address, bool(ca or cert))
            host = f"[{self._host}]" if ":" in self._host else self._host
            self.authority = f"{host}:{self._port}"
        is_secure = self.scheme == "https"
        self._tls = _Tls(ca, cert, key or _variable("COSTATE_KEY")) if is_secure else None
        self._token = _checked(_ambient_token() if token is None else token)
        if self._token and not is_secure and not _is_loopback(self._host):
            raise ValueError("a token goes to other machines only by TLS: use https://")

    def metadata(self) -> tuple[tuple[str, str], ...]:
        """The headers that every call carries. They are secret."""
        return (("authorization", f"Bearer {self._token}"),) if self._token else ()

    def channel(self) -> grpc.Channel:
        target = self.address if self._is_unix else f"dns:///{self.authority}"
        options = [*_CHANNEL_OPTIONS, ("grpc.default_authority", self.authority)]
        if self._tls is None:
            return grpc.insecure_channel(target, options)
        return grpc.secure_channel(target, self._tls.credentials, _CHANNEL_OPTIONS)

    def connect(self, timeout: float | None) -> socket.socket:
        """A new connection that is ready for HTTP/2."""
        if self._is_unix:
            with socket.socket(socket.AF_UNIX) as connection:
                connection.settimeout(timeout)
                connection.connect(self.address.removeprefix("unix:"))
                return connection.dup()
        connection = socket.create_connection((self._host, self._port), timeout)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        if self._tls is None:
            return connection
        return self._tls.context.wrap_socket(connection, server_hostname=self._host)


class _Tls:
    """The same trust and identity, for `ssl` and for grpcio."""

    def __init__(self, ca: File | None, cert: File | None, key: File | None) -> None:
        if (cert is None) != (key is None):
            raise ValueError("`cert` and `key` go together: give both")
        roots, chain, secret = (_pem(file) if file else None for file in (ca, cert, key))
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self.context.set_alpn_protocols(["h2"])
        try:
            if ca:
                self.context.load_verify_locations(ca)
            if cert:
                self.context.load_cert_chain(cert, key, password=_refuse_passphrase)
        except ssl.SSLError as error:
            files = ", ".join(str(file) for file in (ca, cert, key) if file)
            raise ValueError(f"cannot use {files} for TLS: {error}") from None
        if roots is None:
            # grpcio would trust a list of its own, and not the system's.
            self.context.load_default_certs()
            trusted = self.context.get_ca_certs(binary_form=True)
            roots = "".join(map(ssl.DER_cert_to_PEM_cert, trusted)).encode() or None
        self.credentials = grpc.ssl_channel_credentials(roots, secret, chain)


def _parse(address: str, has_certificate: bool) -> tuple[str, str, int]:
    """The scheme, the host and the port."""
    if "@" in address:
        raise ValueError("an address holds no credential: give `token`")
    has_scheme, usual = "://" in address, "https" if has_certificate else "http"
    with suppress(ValueError):
        url = urlsplit(address if has_scheme else f"{usual}://{address}")
        if url.scheme in _PORTS and url.hostname and url.path in ("", "/"):
            port = url.port or (_PORTS[url.scheme] if has_scheme else None)
            if port:
                return url.scheme, url.hostname, port
    raise ValueError(f"an address is HOST:PORT, https://HOST:PORT or unix:PATH, not {address!r}")


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _ambient_token() -> str:
    file = _variable("COSTATE_TOKEN_FILE")
    if file is None:
        return _variable("COSTATE_TOKEN") or ""
    try:
        return Path(file).read_text("utf-8-sig", errors="replace")
    except OSError as error:
        cause = error.strerror
    # The path is left out: it may be the token, given by mistake.
    raise ValueError(f"cannot read the file of COSTATE_TOKEN_FILE: {cause}")


def _checked(token: str) -> str:
    """grpcio would refuse a malformed token too, but would quote it."""
    token = token.strip()
    if not (token.isascii() and token.isprintable() and len(token) <= _MAX_TOKEN):
        raise ValueError("a token must be one line of text")
    return token


def _pem(file: File) -> bytes:
    if "-----BEGIN" in os.fspath(file):
        raise ValueError("`ca`, `cert` and `key` are the paths of files, and not their contents")
    contents = Path(file).read_bytes()
    if b"-----BEGIN" not in contents:
        raise ValueError(f"{file} is not PEM")
    return contents


def _refuse_passphrase() -> NoReturn:
    raise ValueError("`key` must have no passphrase")


def _variable(name: str) -> str | None:
    return os.environ.get(name) or None
