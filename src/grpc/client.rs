//! One client type, for a service in another process or in this one.

use std::{net::IpAddr, time::Duration};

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
pub enum ConnectError {
    /// The address, the network or the handshake failed.
    #[error(transparent)]
    Transport(#[from] transport::Error),
    /// The token cannot be sent, or not safely.
    #[error("{0}")]
    Token(&'static str),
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
    let scheme = match authorities.is_some() || identity.is_some() {
        _ if is_unix || address.contains("://") => "",
        true => "https://",
        false => "http://",
    };
    let mut endpoint = Endpoint::from_shared(format!("{scheme}{address}"))?;
    if endpoint.uri().scheme_str() == Some("https") {
        let tls = ClientTlsConfig::new().domain_name(host(endpoint.uri())).timeout(CONNECT_TIMEOUT);
        let tls = authorities.map_or(tls.clone().with_native_roots(), |it| tls.ca_certificate(it));
        endpoint =
            endpoint.tls_config(identity.into_iter().fold(tls, ClientTlsConfig::identity))?;
    } else if token.is_some() && !is_unix && !is_loopback(host(endpoint.uri())) {
        return Err(ConnectError::Token(
            "a token goes to other machines only by TLS: use https://",
        ));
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
    let mut header = HeaderValue::try_from(format!("Bearer {}", token.trim()))
        .map_err(|_| ConnectError::Token("a token must be one line of text"))?;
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
