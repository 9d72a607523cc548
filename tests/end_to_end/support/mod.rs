//! What the tests share: a folder to work in, a server, plugins, and short forms of the RPCs.

mod bucket;
mod calls;
mod credentials;
mod libraries;
mod monitoring;
mod server;
mod stock;

use std::{
    fs,
    path::PathBuf,
    process::{Command, Output},
    time::{Duration, Instant},
};

pub use bucket::{Bucket, Link};
pub use calls::*;
pub use credentials::*;
pub use libraries::library;
pub use monitoring::*;
use serde_json::Value;
pub use server::Server;
pub use stock::{POLICY, stock};
use tempfile::TempDir;

/// A temporary working directory for the binary, with an empty `plugins` folder.
pub struct Site(TempDir);

impl Site {
    pub fn new() -> Self {
        let site = Self(TempDir::new().unwrap());
        fs::create_dir(site.path("plugins")).unwrap();
        site
    }

    /// A site whose plugin folder has these libraries.
    pub fn with_plugins(names: &[&str]) -> Self {
        let site = Self::new();
        names.iter().for_each(|name| site.install(name, &format!("plugins/lib{name}.so")));
        site
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.0.path().join(relative)
    }

    pub fn read(&self, relative: &str) -> String {
        fs::read_to_string(self.path(relative)).unwrap()
    }

    pub fn install(&self, name: &str, destination: &str) {
        fs::copy(library(name), self.path(destination)).unwrap();
    }

    /// The binary, with arguments that are separated by spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_costate"));
        command.current_dir(&self.0).args(arguments.split_whitespace());
        // Cargo sets this for tests. Users do not, so the binary must find libtorch without it.
        command.env_remove("LD_LIBRARY_PATH");
        command
    }

    /// The standard output of a command that must succeed.
    pub fn text(&self, arguments: &str) -> String {
        let Output { status, stdout, stderr } = self.command(arguments).output().unwrap();
        assert!(status.success(), "`{arguments}` failed: {}", String::from_utf8_lossy(&stderr));
        String::from_utf8(stdout).unwrap()
    }

    /// The whole standard output of a command, with `--json`.
    pub fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.text(&format!("{arguments} --json"))).unwrap()
    }

    /// The standard error of a command that must fail in an orderly way.
    pub fn error(&self, arguments: &str) -> String {
        let Output { status, stdout, stderr } = self.command(arguments).output().unwrap();
        assert!(matches!(status.code(), Some(1 | 2)), "`{arguments}` ended with {status}");
        assert!(stdout.is_empty(), "`{arguments}` failed, yet printed a result");
        String::from_utf8(stderr).unwrap()
    }
}

#[track_caller]
pub fn assert_mentions(text: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(text.contains(phrase), "`{phrase}` is not in: {text}");
    }
}

#[track_caller]
pub fn assert_near(value: &Value, expected: f64, tolerance: f64) {
    let error = (value.as_f64().unwrap() - expected).abs();
    assert!(error <= tolerance, "{value} is not within {tolerance} of {expected}");
}

/// Waits for something that must come to pass. The deadline only turns a hang into a failure.
pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(300);
    while !holds().await {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}
