//! The scaffold, and the code blocks of the tutorial and the README, built and run as a reader would.

use std::{fs, path::Path, process::Command};

use serde_json::Value;

use crate::support::*;

const TUTORIAL: &str = include_str!("../../docs/tutorial.md");
const README: &str = include_str!("../../README.md");

#[test]
fn the_tutorial_reaches_the_optimum_that_it_states() {
    let site = Site::new();
    build_plugin(&site, TUTORIAL, "fishery", "target/debug/libfishery.so");
    fs::copy(site.path("target/debug/libfishery.so"), site.path("plugins/libfishery.so")).unwrap();
    let server = Server::start(&site, "");
    let replies: Vec<Value> = commands(TUTORIAL)
        .filter(|&command| !["plugin new fishery", "serve --plugins plugins"].contains(&command))
        .map(|command| site.json(&command.replace("127.0.0.1:50051", &server.address)))
        .collect();

    let [checked, solved, plenty, scarce, .., served] = &replies[..] else {
        panic!("too few commands")
    };
    assert!(checked["obstacle"].is_null(), "{checked}");
    assert_near(&solved["mean"], 4800.0, 10.0);
    assert_near(&plenty["action"][0], 300.0, 25.0);
    assert_near(&scarce["action"][0], 0.0, 10.0);
    assert_eq!(served["action"], plenty["action"]);
}

#[test]
fn the_readme_model_heats_towards_its_target() {
    let site = Site::new();
    build_plugin(&site, README, "thermostat", "libthermostat.so");
    let replies: Vec<Value> = commands(README).map(|command| site.json(command)).collect();
    assert_near(&replies[1]["action"][0], 20.0 - 0.9 * 19.0, 0.2);
}

#[test]
fn the_scaffold_passes_its_test_and_heats_towards_its_target() {
    let site = Site::new();
    let made = site.json("plugin new models/Boiler-2.b");
    assert_eq!(made["library"], "models/Boiler-2.b/target/release/libboiler_2_b.so");
    test_and_build(&site, "models/Boiler-2.b", "boiler_2_b", "libboiler.so");
    assert_eq!(site.json("solve ./libboiler.so --set hours=6")["policy"], "boiler_2_b:1");
    let decision = site.json("act boiler_2_b --step 3 --state 19.5");
    assert_near(&decision["action"][0], 20.0 - 0.9 * 19.5, 0.2);
}

#[test]
fn a_scaffold_is_named_by_its_folder_and_overwrites_nothing() {
    let site = Site::new();
    fs::create_dir_all(site.path("My Plant/.git")).unwrap();
    let here = site.command("plugin new .").current_dir(site.path("My Plant")).output().unwrap();
    assert!(here.status.success(), "{here:?}");
    assert_mentions(&site.read("My Plant/Cargo.toml"), &[r#"name = "my_plant""#]);
    assert_eq!(site.json("plugin new slash/")["model"], "slash");

    fs::write(site.path("notes"), "mine").unwrap();
    assert_mentions(&site.error("plugin new notes"), &["cannot write notes"]);
    assert_mentions(&site.error("plugin new slash"), &["slash is not empty"]);
    for name in ["2030", "café", "a\"b", "serde", "costate-sdk", &"a".repeat(101)] {
        assert_mentions(&site.error(&format!("plugin new {name}")), &["cannot name a crate"]);
        assert!(!site.path(name).exists());
    }
    assert_eq!(site.read("notes"), "mine");
}

/// Puts a page's Rust in a new crate, in place of the scaffold's model.
fn build_plugin(site: &Site, page: &str, name: &str, destination: &str) {
    site.text(&format!("plugin new {name}"));
    let source = blocks(page, "rust").collect::<String>();
    fs::write(site.path(name).join("src/lib.rs"), source).unwrap();
    test_and_build(site, name, name, destination);
}

fn test_and_build(site: &Site, folder: &str, name: &str, destination: &str) {
    let (root, folder) = (Path::new(env!("CARGO_MANIFEST_DIR")), site.path(folder));
    // With the checkout's versions, which are downloaded already, the build needs no network.
    fs::copy(root.join("Cargo.lock"), folder.join("Cargo.lock")).unwrap();

    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("plugins");
    for action in ["test", "build"] {
        let output = Command::new(env!("CARGO"))
            .current_dir(&folder)
            .args([action, "--offline", "--config", "profile.dev.debug=false", "--target-dir"])
            .arg(&target)
            .output()
            .unwrap();
        let log = [output.stdout, output.stderr].concat();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&log));
    }
    let destination = site.path(destination);
    fs::create_dir_all(destination.parent().unwrap()).unwrap();
    fs::copy(target.join(format!("debug/lib{name}.so")), destination).unwrap();
}

/// The arguments of each `costate` command of a page.
pub fn commands(page: &str) -> impl Iterator<Item = &str> {
    blocks(page, "sh").flat_map(str::lines).filter_map(|line| line.strip_prefix("costate "))
}

fn blocks<'a>(page: &'a str, language: &'a str) -> impl Iterator<Item = &'a str> {
    let fenced = page.split("```").skip(1).step_by(2);
    fenced.filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}
