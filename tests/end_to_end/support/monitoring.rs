//! What an operator sees of a server: its log, its health and its metrics.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{Read, Write},
    net::TcpStream,
    process::Command,
};

use tonic::transport::{Channel, Endpoint};
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};

use super::{Server, Site, eventually};

/// The command of a server whose log, at this level, is the site's file `log`.
pub fn logged(site: &Site, options: &str, level: &str) -> Command {
    let mut command = Server::command(site, options);
    command.env("RUST_LOG", level).stderr(File::create(site.path("log")).unwrap());
    command
}

pub async fn until_logged(site: &Site, phrase: &str) {
    eventually(phrase, async || site.read("log").contains(phrase)).await;
}

/// A plain connection, for other services than Costate's.
pub async fn channel(server: &Server) -> Channel {
    Endpoint::from_shared(format!("http://{}", server.address)).unwrap().connect().await.unwrap()
}

pub async fn is_healthy(channel: &Channel) -> bool {
    let reply = HealthClient::new(channel.clone()).check(HealthCheckRequest::default()).await;
    reply.unwrap().get_ref().status().as_str_name() == "SERVING"
}

/// The status and the body of a page.
pub fn get(address: &str, path: &str) -> (u16, String) {
    get_over(TcpStream::connect(address).unwrap(), path, None)
}

pub fn get_over(mut stream: impl Read + Write, path: &str, token: Option<&str>) -> (u16, String) {
    let header = token.map(|token| format!("Authorization: Bearer {token}\r\n"));
    let request =
        format!("GET {path} HTTP/1.1\r\nHost: test\r\n{}\r\n", header.unwrap_or_default());
    stream.write_all(request.as_bytes()).unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).unwrap();
    let (head, body) = response.split_once("\r\n\r\n").unwrap();
    (head.split(' ').nth(1).unwrap().parse().unwrap(), body.to_owned())
}

/// Each series of `/metrics`, which must be in Prometheus's text format, with help and types.
pub fn scrape(address: &str) -> BTreeMap<String, f64> {
    let (status, text) = get(address, "/metrics");
    assert!(status == 200 && text.ends_with('\n'), "{text}");
    let is_name = |name: &str| name.chars().all(|c| c.is_ascii_lowercase() || c == '_');
    let is_label = |label: &str| {
        label.split_once("=\"").is_some_and(|(name, value)| is_name(name) && value.ends_with('"'))
    };
    let mut samples = BTreeMap::new();
    for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let (series, value) = line.rsplit_once(' ').unwrap();
        let (name, labels) = series.trim_end_matches('}').split_once('{').unwrap_or((series, ""));
        assert!(is_name(name) && labels.split_terminator(',').all(is_label), "{line}");
        let family = ["_bucket", "_sum", "_count"].iter().find_map(|end| name.strip_suffix(end));
        for comment in ["HELP", "TYPE"] {
            let start = format!("# {comment} {} ", family.unwrap_or(name));
            assert_eq!(text.matches(&start).count(), 1, "{start}");
        }
        assert!(samples.insert(series.to_owned(), value.parse().unwrap()).is_none(), "{line}");
    }
    samples
}
