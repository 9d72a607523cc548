//! TLS and client certificates, through the command line and the Rust client alike.

use std::{fs, net::TcpStream, sync::Arc};

use costate::{
    access::{Access, AccessFiles},
    grpc::{self, proto},
};
use futures::stream;
use rcgen::{CertificateParams, ExtendedKeyUsagePurpose, date_time_ymd};
use rustix::process::{Signal, kill_process};
use tokio_rustls::rustls::{
    ClientConfig, ClientConnection, RootCertStore, StreamOwned,
    crypto::aws_lc_rs,
    pki_types::{CertificateDer, pem::PemObject},
};
use tonic::transport::{ClientTlsConfig, Endpoint};

use crate::support::*;

fn expire(params: &mut CertificateParams) {
    params.not_after = date_time_ymd(2001, 1, 1);
}

/// Lists the policies with the Rust client.
async fn visit(site: &Site, address: &str, papers: Papers) -> Result<(), String> {
    let client = grpc::connect_with(address, papers.credentials(site)).await;
    let mut client = client.map_err(|error| error.to_string())?;
    let listing = client.list_policies(proto::ListPoliciesRequest::default()).await;
    listing.map(drop).map_err(|status| status.message().to_owned())
}

async fn assert_let_in(site: &Site, address: &str, papers: Papers) {
    visit(site, address, papers).await.unwrap();
    site.text(&format!("policies --server {address}{}", papers.options()));
}

async fn assert_kept_out(site: &Site, address: &str, papers: Papers, cause: &str) {
    assert_mentions(&visit(site, address, papers).await.expect_err(cause), &[cause]);
    let command = format!("policies --server {address}{}", papers.options());
    assert_mentions(&site.error(&command), &[cause]);
}

#[tokio::test]
async fn a_client_is_told_why_it_cannot_use_a_server() {
    let site = Site::new();
    Authority::new(&site, "ca").certify("server").certify_with("old", expire);
    Authority::new(&site, "other");
    let (secure, plain) = (Server::start(&site, TLS), Server::start(&site, "--queue 0"));
    let old = Server::start(&site, "--tls-cert old.pem --tls-key old.key --queue 0");
    let (address, ours) = (&secure.address, Papers::trusting("ca"));
    assert_let_in(&site, address, ours).await;
    assert_let_in(&site, &format!("HTTPS://{address}"), ours).await;

    let cases = [
        (address, Papers::trusting("other"), "not from an authority that this client trusts"),
        (&address.replace("127.0.0.1", "localhost"), ours, "not valid for name"),
        (&old.address, ours, "expired"),
        (address, Papers::default(), "this server needs TLS"),
        (&plain.address, ours, "the server does not use TLS"),
        (&format!("http://{}", plain.address), ours, "certificates need TLS"),
        (&format!("grpcs://{}", plain.address), Papers::default(), "expected HOST:PORT"),
    ];
    for (address, papers, cause) in cases {
        assert_kept_out(&site, address, papers, cause).await;
    }

    let mut command = site.command(&format!("policies --server https://{address}"));
    let trusted_by_the_system = command.env("SSL_CERT_FILE", "ca.pem").output().unwrap();
    assert!(trusted_by_the_system.status.success(), "{trusted_by_the_system:?}");
}

#[tokio::test]
async fn only_a_good_certificate_gives_a_role() {
    let site = Site::new();
    Authority::new(&site, "ca")
        .certify("server")
        .certify("client")
        .certify_with("old", expire)
        .certify_with("early", |it| it.not_before = date_time_ymd(4000, 1, 1))
        .certify_with("unfit", |it| {
            it.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth]
        });
    Authority::new(&site, "other").certify("foreign");
    let server = Server::start(&site, &format!("{TLS} --client-ca ca.pem --client-role train"));
    let (address, ours) = (&server.address, Papers::trusting("ca"));
    assert_let_in(&site, address, ours.showing("client")).await;
    let options = format!("--server {address}{}", ours.showing("client").options());
    site.text(&format!("models {options}"));
    assert_mentions(&site.error(&format!("delete lq:1 {options}")), &["needs the role `admin`"]);

    let cases = [
        (ours, "needs a client certificate"),
        (ours.showing("foreign"), "not from an authority that this server trusts"),
        (ours.showing("old"), "has expired"),
        (ours.showing("early"), "not valid yet"),
        (ours.showing("unfit"), "not fit for a client"),
    ];
    for (papers, cause) in cases {
        assert_kept_out(&site, address, papers, cause).await;
    }

    let tls = ClientTlsConfig::new().ca_certificate(ours.credentials(&site).authorities.unwrap());
    let probe = Endpoint::from_shared(format!("https://{address}")).unwrap().tls_config(tls);
    let probe = probe.unwrap().connect().await.unwrap();
    eventually("health needs no certificate", async || is_healthy(&probe).await).await;
}

#[tokio::test]
async fn a_token_sets_the_role_but_replaces_no_certificate() {
    let site = Site::new();
    Authority::new(&site, "ca").certify("server").certify("client");
    issue_token(&site, "train");
    fs::write(site.path("wrong.token"), "costate_0123").unwrap();
    let server = Server::start(&site, &format!("{TLS} --client-ca ca.pem --tokens tokens"));
    let (address, ours) = (&server.address, Papers::trusting("ca"));
    let models = |papers: Papers| format!("models --server {address}{}", papers.options());

    assert_mentions(&site.error(&models(ours.showing("client"))), &["credential has `act`"]);
    site.text(&models(ours.showing("client").bearing("train")));
    assert_kept_out(&site, address, ours.bearing("train"), "needs a client certificate").await;
    assert_kept_out(&site, address, ours.showing("client").bearing("wrong"), "not valid").await;
}

#[tokio::test]
async fn a_reload_renews_the_certificate_and_ends_what_an_old_authority_allowed() {
    let site = Site::new();
    Authority::new(&site, "ca").certify("server");
    Authority::new(&site, "clients").certify("former");
    let options = format!("{TLS} --client-ca clients.pem");
    let server = Server::launch(&mut logged(&site, &options, "info"));
    let (address, former) = (&server.address, Papers::trusting("ca").showing("former"));
    let mut client = grpc::connect_with(address, former.credentials(&site)).await.unwrap();
    let open = client.act_stream(stream::pending()).await.unwrap().into_inner();

    // A renewal that has got as far as the key.
    fs::copy(site.path("former.key"), site.path("server.key")).unwrap();
    kill_process(server.pid(), Signal::HUP).unwrap();
    until_logged(&site, "it is not the key of server.pem").await;
    assert_let_in(&site, address, former).await;

    Authority::new(&site, "next").certify("server");
    Authority::new(&site, "clients").certify("latter");
    kill_process(server.pid(), Signal::HUP).unwrap();
    drain(open).await.unwrap_err();
    let renewed = Papers::trusting("next");
    assert_let_in(&site, address, renewed.showing("latter")).await;
    assert_kept_out(&site, address, renewed.showing("former"), "this server trusts").await;
}

#[tokio::test]
async fn metrics_need_tls_and_a_credential_and_readiness_only_tls() {
    let site = Site::new();
    Authority::new(&site, "ca").certify("server");
    let token = issue_token(&site, "act");
    let mut server = Server::start(&site, &format!("{TLS} --tokens tokens --metrics 127.0.0.1:0"));
    let address = server.announced("metrics on ");
    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_file(site.path("ca.pem")).unwrap()).unwrap();
    let config = ClientConfig::builder_with_provider(aws_lc_rs::default_provider().into());
    let config = config.with_safe_default_protocol_versions().unwrap();
    let config = Arc::new(config.with_root_certificates(roots).with_no_client_auth());
    let status = |path, token| {
        let tls = ClientConnection::new(config.clone(), "127.0.0.1".try_into().unwrap()).unwrap();
        get_over(StreamOwned::new(tls, TcpStream::connect(&address).unwrap()), path, token).0
    };

    eventually("it is ready", async || status("/ready", None) == 200).await;
    assert_eq!(
        [None, Some("wrong"), Some(&*token)].map(|it| status("/metrics", it)),
        [401, 401, 200]
    );
    let (status, text) = get(&address, "/ready");
    assert!(status == 400 && text.contains("needs TLS"), "{status} {text}");
}

#[test]
fn beyond_loopback_needs_both_tls_and_authentication() {
    let site = Site::new();
    Authority::new(&site, "ca").certify("server");
    issue_token(&site, "act");
    let cases = [
        ("", "give --tls-cert and --tls-key, and --tokens or --client-ca"),
        (TLS, "give --tokens or --client-ca"),
        ("--tokens tokens", "give --tls-cert and --tls-key\n"),
    ];
    for (guards, remedy) in cases {
        for open in
            ["0.0.0.0:0", "[::]:0", "127.0.0.1:0,0.0.0.0:0", "127.0.0.1:0 --metrics 0.0.0.0:0"]
        {
            let error = site.error(&format!("serve {guards} --listen {open}"));
            assert_mentions(&error, &["other machines could reach it", remedy]);
        }
    }
    let identity = Some((site.path("server.pem"), site.path("server.key")));
    let both = AccessFiles { identity, tokens: Some(site.path("tokens")), clients: None };
    Access::open(both).unwrap().check_exposure().unwrap();
}

#[test]
fn a_file_that_is_of_no_use_is_named() {
    let site = Site::new();
    Authority::new(&site, "ca").certify("server").certify("client");
    let cases = [
        ("--tls-cert server.pem", "--tls-key"),
        ("--client-ca ca.pem", "--tls-cert"),
        ("--tls-cert absent.pem --tls-key server.key", "cannot use absent.pem"),
        ("--tls-cert server.key --tls-key server.pem", "server.key for TLS: it has no certificate"),
        ("--tls-cert server.pem --tls-key server.pem", "expected a private key"),
        ("--tls-cert server.pem --tls-key client.key", "not the key of server.pem"),
        (&format!("{TLS} --client-ca client.key"), "client.key for TLS: it has no certificate"),
        ("--tokens absent", "token file absent"),
        ("--tokens server.key", "line 1 must start with"),
    ];
    for (options, cause) in cases {
        assert_mentions(&site.error(&format!("serve --listen 127.0.0.1:0 {options}")), &[cause]);
    }
}
