//! Tokens and roles, and the limits on connections and calls.

use std::{fs, io::Read, net::TcpStream};

use costate::grpc::{self, Client, proto};
use futures::{FutureExt, stream};
use rustix::process::{Resource, Rlimit, Signal, getrlimit, kill_process, setrlimit};
use tonic::{Code, Request, client::Grpc, transport::Channel};
use tonic_prost::ProstCodec;

use crate::support::*;

const PROTO: &str = include_str!("../../proto/costate/v1/costate.proto");
/// The roles in order, each with the RPCs that it adds.
const ROLES: [(&str, &str); 3] = [
    ("act", "Act ActStream ListPolicies DescribePolicy"),
    (
        "train",
        "Train WatchJob ListJobs CancelJob Evaluate MergeEstimates Simulate ExportPolicy \
         EstimateDemand ListModels DescribeModel CheckModel ListChanges",
    ),
    ("admin", "Promote RollBack RemoveLabel DeletePolicy UploadPlugin"),
];

/// Each RPC's path, and the place in [`ROLES`] of the least that it needs.
fn rpcs() -> Vec<(String, usize)> {
    let names =
        PROTO.lines().filter_map(|line| line.trim().strip_prefix("rpc ")?.split('(').next());
    let ours = names.map(|name| {
        let least = ROLES.iter().position(|(_, rpcs)| rpcs.split(' ').any(|rpc| rpc == name));
        let least = least.unwrap_or_else(|| panic!("choose a role for {name}"));
        (format!("/costate.v1.CostateService/{name}"), least)
    });
    let reflection = ["v1", "v1alpha"]
        .map(|it| (format!("/grpc.reflection.{it}.ServerReflection/ServerReflectionInfo"), 0));
    let rpcs: Vec<_> = ours.chain(reflection).collect();
    assert_eq!(rpcs.len(), 2 + ROLES.iter().flat_map(|(_, rpcs)| rpcs.split(' ')).count());
    rpcs
}

/// How the gate refuses an empty request, if it does.
async fn refusal(channel: &Channel, path: &str, token: Option<&str>) -> Option<Code> {
    let mut request = Request::new(stream::iter([()]));
    if let Some(token) = token {
        request.metadata_mut().insert("authorization", format!("Bearer {token}").parse().unwrap());
    }
    let mut client = Grpc::new(channel.clone());
    client.ready().await.unwrap();
    let call = client.streaming(request, path.parse().unwrap(), ProstCodec::<(), ()>::default());
    let code = call.await.err()?.code();
    assert_ne!(code, Code::Unimplemented, "{path}");
    matches!(code, Code::Unauthenticated | Code::PermissionDenied).then_some(code)
}

async fn client_with(site: &Site, server: &Server, token: &'static str) -> Client {
    let credentials = Papers::default().bearing(token).credentials(site);
    grpc::connect_with(&server.address, credentials).await.unwrap()
}

async fn list(client: &mut Client) -> Result<(), tonic::Status> {
    client.list_policies(proto::ListPoliciesRequest::default()).await.map(drop)
}

#[tokio::test]
async fn every_rpc_needs_its_role_and_health_needs_none() {
    let site = Site::new();
    let tokens = ROLES.map(|(role, _)| issue_token(&site, role));
    let server = Server::start(&site, "--tokens tokens");
    let channel = channel(&server).await;
    for (path, least) in rpcs() {
        for (place, token) in tokens.iter().enumerate() {
            let expected = (place < least).then_some(Code::PermissionDenied);
            assert_eq!(refusal(&channel, &path, Some(token)).await, expected, "{path}, {place}");
        }
        // The connection has carried an admin's call, which must count for no other.
        for token in [None, Some(""), Some(&tokens[2][..40])] {
            assert_eq!(
                refusal(&channel, &path, token).await,
                Some(Code::Unauthenticated),
                "{path}"
            );
        }
    }
    eventually("it is healthy", async || is_healthy(&channel).await).await;
}

#[tokio::test]
async fn with_no_credentials_loopback_may_do_all_but_upload() {
    let site = Site::new();
    let server = Server::start(&site, "");
    let channel = channel(&server).await;
    for (path, _) in rpcs() {
        let expected = path.ends_with("/UploadPlugin").then_some(Code::PermissionDenied);
        for token in [None, Some("anything")] {
            assert_eq!(refusal(&channel, &path, token).await, expected, "{path}");
        }
    }
}

#[tokio::test]
async fn a_reload_ends_the_streams_of_a_revoked_token_and_no_others() {
    let site = Site::new();
    issue_token(&site, "admin");
    let kept_line = site.read("tokens");
    issue_token(&site, "act");
    let server = Server::launch(&mut logged(&site, "--tokens tokens", "info"));
    let mut kept = client_with(&site, &server, "admin").await;
    let mut revoked = client_with(&site, &server, "act").await;
    let mut kept_stream = kept.act_stream(stream::pending()).await.unwrap().into_inner();
    let revoked_stream = revoked.act_stream(stream::pending()).await.unwrap().into_inner();

    fs::write(site.path("tokens"), format!("{kept_line}half a line")).unwrap();
    kill_process(server.pid(), Signal::HUP).unwrap();
    until_logged(&site, "line 2 must start with").await;
    list(&mut revoked).await.expect("the old rules hold");

    fs::write(site.path("tokens"), &kept_line).unwrap();
    issue_token(&site, "train");
    kill_process(server.pid(), Signal::HUP).unwrap();
    drain(revoked_stream).await.unwrap_err();
    let refusal = list(&mut client_with(&site, &server, "act").await).await.unwrap_err();
    assert_eq!(refusal.code(), Code::Unauthenticated);
    list(&mut client_with(&site, &server, "train").await).await.unwrap();
    list(&mut kept).await.unwrap();
    assert!(kept_stream.message().now_or_never().is_none());

    // A lesser role counts as a revocation.
    fs::write(site.path("tokens"), kept_line.replace("admin", "act")).unwrap();
    kill_process(server.pid(), Signal::HUP).unwrap();
    drain(kept_stream).await.unwrap_err();
}

#[tokio::test]
async fn a_token_reaches_no_log_file_help_or_plugin() {
    let site = Site::with_plugins(&["faulty"]);
    let token = issue_token(&site, "train");
    let mut command = logged(&site, "--tokens tokens --metrics 127.0.0.1:0", "trace");
    let mut server = Server::launch(command.env("COSTATE_TOKEN", &token));
    let metrics = TcpStream::connect(server.announced("metrics on ")).unwrap();
    assert_eq!(get_over(metrics, "/metrics", Some(&token)).0, 200);

    let (report, mistyped) = ("--set fault=report_environment", format!("{token}0"));
    let cases = [
        ("policies", "COSTATE_TOKEN", &token, "Headers {"),
        ("delete lq:1", "COSTATE_TOKEN", &token, "needs the role"),
        ("policies", "COSTATE_TOKEN", &mistyped, "not valid here"),
        ("policies", "COSTATE_TOKEN", &format!("{token}\n{token}"), "one line"),
        ("policies", "COSTATE_TOKEN_FILE", &token, "cannot read the file"),
        ("policies --help", "COSTATE_TOKEN", &token, "COSTATE_TOKEN"),
        ("policies --help", "COSTATE_TOKEN_FILE", &token, "COSTATE_TOKEN_FILE"),
        (&format!("models faulty {report}"), "COSTATE_TOKEN", &token, "environment is []"),
        (
            &format!("solve plugins/libfaulty.so {report}"),
            "COSTATE_TOKEN",
            &token,
            "environment is []",
        ),
    ];
    let secret = &token[token.len() - 16..];
    for (arguments, variable, value, sign) in cases {
        let mut command = site.command(arguments);
        command.env("RUST_LOG", "trace").env("COSTATE_SERVER", &server.address);
        let output = command.env(variable, value).output().unwrap();
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_mentions(&printed, &[sign]);
        assert!(!printed.contains(secret), "`{arguments}` printed {variable}");
    }
    assert!(server.stop(Signal::TERM).await.success());
    assert_mentions(&site.read("log"), &["Headers {"]);
    assert!(!site.read("log").contains(secret) && !site.read("tokens").contains(secret));
}

#[test]
fn a_token_goes_in_the_clear_only_to_loopback_and_unix_sockets() {
    let site = Site::new();
    let token = issue_token(&site, "act");
    fs::write(site.path("notepad.token"), format!("\u{feff}{token}\r\n")).unwrap();
    fs::write(site.path("empty.token"), "\n").unwrap();
    let server = Server::start(&site, "--tokens tokens --listen unix:socket");
    let list =
        |address: &str, file| format!("policies --server {address} --token-file {file}.token");
    site.text(&list(&server.address, "notepad"));
    site.text(&list("unix:socket", "act"));
    assert_mentions(&site.error("policies --server unix:socket"), &["needs a token"]);
    assert_mentions(&site.error(&list("unix:socket", "empty")), &["the token is empty"]);
    // This leads to the same server, but is no loopback address.
    let unspecified = server.address.replace("127.0.0.1", "0.0.0.0");
    assert_mentions(&site.error(&list(&unspecified, "act")), &["only by TLS"]);
}

#[tokio::test]
async fn a_call_past_the_limit_is_refused_until_another_ends() {
    let site = Site::new();
    let server = Server::start(&site, "");
    let (mut client, mut streams) = (server.client().await, Vec::new());
    for _ in 0..1024 {
        let (requests, outgoing) = futures::channel::mpsc::unbounded();
        streams.push((requests, client.act_stream(outgoing).await.unwrap()));
    }
    let refusal = list(&mut client).await.unwrap_err();
    assert_eq!(refusal.code(), Code::ResourceExhausted);
    assert_mentions(refusal.message(), &["1024 calls"]);
    list(&mut server.client().await).await.unwrap();
    streams.pop();
    eventually("there is room", async || list(&mut client).await.is_ok()).await;
}

#[tokio::test]
async fn a_connection_past_the_limit_is_refused_until_another_closes() {
    let most = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most }).unwrap();
    let site = Site::new();
    let server = Server::start(&site, "");
    let connect = |_| {
        let mut socket = TcpStream::connect(&server.address).unwrap();
        // The server speaks first, once it has counted the connection.
        socket.read_exact(&mut [0]).map(|()| socket).unwrap()
    };
    let mut sockets: Vec<_> = (0..4096).map(connect).collect();
    let refusal = list(&mut server.client().await).await.unwrap_err();
    assert_eq!(refusal.code(), Code::ResourceExhausted);
    assert_mentions(refusal.message(), &["4096 connections"]);
    sockets.pop();
    eventually("there is room", async || list(&mut server.client().await).await.is_ok()).await;
}

#[tokio::test]
#[ignore = "slow: `make test-full` runs it"]
async fn a_connection_that_shows_no_credential_loses_its_place() {
    let site = Site::new();
    issue_token(&site, "act");
    let server = Server::start(&site, "--tokens tokens");
    let mut known = client_with(&site, &server, "act").await;
    let mut open = known.act_stream(stream::pending()).await.unwrap().into_inner();
    TcpStream::connect(&server.address).unwrap().read_to_end(&mut Vec::new()).unwrap();
    list(&mut known).await.unwrap();
    assert!(open.message().now_or_never().is_none());
}
