//! Plugins that come to a running server, by copy or by upload.

use std::fs;

use costate::grpc::Client;
use serde_json::json;

use crate::support::*;

/// The model that the name `plant` leads to.
async fn plant(client: &mut Client) -> Result<String, String> {
    let model = describe_model(client, "plant", json!({})).await;
    model.map(|model| model.name).map_err(|status| status.message().to_owned())
}

fn files(site: &Site, folder: &str) -> Vec<String> {
    let entries = fs::read_dir(site.path(folder)).unwrap();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

#[tokio::test]
async fn a_plugin_is_replaced_in_place_and_refused_until_it_is_whole() {
    let site = Site::new();
    let server = Server::start(&site, "");
    let mut client = server.client().await;
    site.install("pump", "plugins/libplant.so");
    assert_eq!(plant(&mut client).await.unwrap(), "pump");

    let whole = fs::read(library("lq")).unwrap();
    let len = whole.len();
    for copied in [0, 3, 63, 64, 4096, len / 10, len / 2, len * 9 / 10, len - 64, len - 1] {
        fs::write(site.path("plugins/libplant.so"), &whole[..copied]).unwrap();
        let cause = if copied < 64 { "cannot be loaded" } else { "cut short" };
        assert_mentions(&plant(&mut client).await.unwrap_err(), &["libplant.so", cause]);
    }
    // Some copiers set the length first.
    let padded = [&whole[..len / 2], &vec![0; len - len / 2]].concat();
    fs::write(site.path("plugins/libplant.so"), padded).unwrap();
    assert_mentions(&plant(&mut client).await.unwrap_err(), &["cut short"]);

    fs::write(site.path("plugins/libplant.so"), whole).unwrap();
    assert_eq!(plant(&mut client).await.unwrap(), "lq");
}

#[test]
fn an_upload_replaces_a_plugin_only_with_one_that_loads() {
    let site = Site::new();
    issue_token(&site, "admin");
    let server = Server::start(&site, "--tokens tokens");
    let remote = format!("--server {} --token-file admin.token", server.address);
    let upload = format!("plugin upload libplant.so {remote}");
    let describe = || site.json(&format!("models plant {remote}"));

    site.install("pump", "libplant.so");
    assert_eq!(site.json(&upload)["models"][0]["source"], "libplant.so");
    assert_eq!(describe()["horizon"], 2);
    site.install("faulty", "libplant.so");
    site.text(&upload);
    assert_eq!(describe()["horizon"], 3);

    let bytes = |name| fs::read(library(name)).unwrap();
    let broken = [
        (Vec::new(), "cannot be loaded"),
        (bytes("lq")[..100_000].to_vec(), "cut short"),
        (bytes("no_plugin"), "not a Costate plugin"),
        (bytes("future_abi"), "ABI version 999"),
    ];
    for (bytes, cause) in broken {
        fs::write(site.path("libplant.so"), bytes).unwrap();
        assert_mentions(&site.error(&upload), &["libplant.so", cause]);
    }
    assert_eq!(describe()["horizon"], 3);
    assert_eq!(files(&site, "plugins"), ["libplant.so"]);
}

#[test]
fn an_upload_needs_an_admin_a_plain_name_and_a_folder() {
    let site = Site::new();
    site.install("pump", "libpump.so");
    let _ = ["train", "admin"].map(|role| issue_token(&site, role));
    let guarded = Server::start(&site, "--tokens tokens");
    let open = Server::start(&site, "--queue 0");
    let bare = Server::launch(
        site.command("serve --listen 127.0.0.1:0 --tokens tokens --queue 0")
            .env("RUST_LOG", "error"),
    );
    let refusal = |server: &Server, options: &str| {
        site.error(&format!("plugin upload libpump.so --server {} {options}", server.address))
    };

    assert_mentions(&refusal(&open, ""), &["needs an admin credential", "--tokens"]);
    assert_mentions(&refusal(&guarded, ""), &["needs a token"]);
    assert_mentions(&refusal(&guarded, "--token-file train.token"), &["needs the role `admin`"]);
    assert_mentions(&refusal(&bare, "--token-file admin.token"), &["no folder of plugins"]);
    for name in ["", "..", "../out", "a/../../out", site.path("out").to_str().unwrap(), ".hidden"] {
        let options = format!("--token-file admin.token --name={name}");
        assert_mentions(&refusal(&guarded, &options), &["is not a name"]);
    }
    assert!(files(&site, "plugins").is_empty());
    assert!(files(&site, "").iter().all(|file| !file.contains("out")));
}

#[test]
fn a_local_library_trains_on_a_server_that_never_gets_it() {
    let site = Site::new();
    site.install("pump", "libpump.so");
    issue_token(&site, "train");
    let server = Server::start(&site, "--tokens tokens");
    let remote = format!("--server {} --token-file train.token", server.address);
    let solved = site.json(&format!("solve ./libpump.so --max-steps 20 --paths 100 {remote}"));
    assert_eq!(solved["policy"], "pump:1");
    assert!(files(&site, "plugins").is_empty());
}
