//! One client type, for a service in another process or in this one.

use std::{error::Error, io, iter, net::IpAddr, time::Duration};

use tokio_rustls::rustls::{
    self,
    CertificateError::{BadSignature, UnknownIssuer},
};
use tonic::{
    body::Body,
    codegen::http::{HeaderValue, Request, Response, Uri, header::AUTHORIZATION},
    transport::{self, Certificate, ClientTlsConfig, Endpoint, Identity},
};
use tower::{BoxError, ServiceExt, util::BoxCloneService};

use super::{MAX_MESSAGE_BYTES, Service, proto::costate_service_client::CostateServiceClient};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// A client of the service. Its clones share one connection.
pub type Client = CostateServiceClient<Transport>;

type Transport = BoxCloneService<Request<Body>, Response<Body>, tonic::Status>;

/// What a client shows a server, and what it expects of it. It has no `Debug`, being secret.
#[derive(Clone, Default)]
pub struct Credentials {
    /// A bearer token.
    pub token: Option<String>,
    /// The authorities that the server's certificate is checked against. By default, the system's.
    pub authorities: Option<Certificate>,
    /// The client's own certificate and key.
    pub identity: Option<Identity>,
}

/// Why there is no connection.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ConnectError(String);

impl From<&str> for ConnectError {
    fn from(reason: &str) -> Self {
        Self(reason.to_owned())
    }
}

/// Keeps the root cause, as those above it say only "transport error" in several ways.
impl From<transport::Error> for ConnectError {
    fn from(error: transport::Error) -> Self {
        let causes = iter::successors(Some(&error as &dyn Error), |&cause| cause.source());
        let root = causes.last().unwrap_or(&error);
        match root.downcast_ref().and_then(io::Error::get_ref).and_then(|it| it.downcast_ref()) {
            Some(rustls::Error::InvalidMessage(_)) => "the server does not use TLS".into(),
            Some(rustls::Error::InvalidCertificate(UnknownIssuer | BadSignature)) => {
                "the server's certificate is not from an authority that this client trusts".into()
            }
            _ => Self(root.to_string()),
        }
    }
}

/// Connects with no credentials.
pub async fn connect(address: &str) -> Result<Client, ConnectError> {
    connect_with(address, Credentials::default()).await
}

/// Connects to a server at `host:port`, `http://host:port`, `https://host:port` or `unix:path`. The
/// first means TLS if the credentials have a certificate of either kind.
pub async fn connect_with(address: &str, credentials: Credentials) -> Result<Client, ConnectError> {
    let Credentials { token, authorities, identity } = credentials;
    let is_unix = address.starts_with("unix:");
    let has_certificates = authorities.is_some() || identity.is_some();
    let scheme = match has_certificates {
        _ if is_unix || address.contains("://") => "",
        true => "https://",
        false => "http://",
    };
    let mut endpoint = Endpoint::from_shared(format!("{scheme}{address}"))?;
    let host = host(endpoint.uri());
    match endpoint.uri().scheme_str() {
        _ if is_unix => {}
        Some("https") => {
            let tls = ClientTlsConfig::new().domain_name(host).timeout(CONNECT_TIMEOUT);
            let tls =
                authorities.map_or(tls.clone().with_native_roots(), |it| tls.ca_certificate(it));
            endpoint =
                endpoint.tls_config(identity.into_iter().fold(tls, ClientTlsConfig::identity))?;
        }
        Some("http") if has_certificates => {
            return Err("certificates need TLS: use https://".into());
        }
        Some("http") if token.is_some() && !is_loopback(host) => {
            return Err("a token goes to other machines only by TLS: use https://".into());
        }
        Some("http") => {}
        _ => return Err("expected HOST:PORT, https://HOST:PORT or unix:PATH".into()),
    }
    let header = token.as_deref().map(bearer).transpose()?;
    let channel = endpoint.connect_timeout(CONNECT_TIMEOUT).connect().await?;
    let channel = channel.map_request(move |mut request: Request<Body>| {
        request.headers_mut().extend(header.clone().map(|header| (AUTHORIZATION, header)));
        request
    });
    let channel = channel.map_err(|error| tonic::Status::from_error(BoxError::from(error)));
    Ok(client(channel.boxed_clone()))
}

fn bearer(token: &str) -> Result<HeaderValue, ConnectError> {
    let token = Some(token.trim()).filter(|token| !token.is_empty()).ok_or("the token is empty")?;
    let mut header = HeaderValue::try_from(format!("Bearer {token}"))
        .map_err(|_| "a token must be one line of text")?;
    header.set_sensitive(true);
    Ok(header)
}

/// Without the brackets of an IPv6 address.
fn host(uri: &Uri) -> &str {
    uri.host().unwrap_or_default().trim_matches(['[', ']'])
}

fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost") || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

/// A client that calls the service directly, with no socket.
pub fn in_process(service: Service) -> Client {
    let server =
        ServiceExt::<Request<Body>>::map_err(service.into_server(), |never| match never {});
    client(server.boxed_clone())
}

fn client(transport: Transport) -> Client {
    Client::new(transport).max_decoding_message_size(MAX_MESSAGE_BYTES)
}
