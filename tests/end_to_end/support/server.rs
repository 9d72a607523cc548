//! `costate serve` in a process of its own.

use std::{
    fs,
    io::{BufRead, BufReader},
    process::{Child, ExitStatus, Stdio},
};

use costate::grpc::{self, Client};
use rustix::process::{Pid, Signal, kill_process};

use super::{Site, eventually};

/// A server on a free loopback port. It is killed when dropped.
pub struct Server {
    process: Child,
    pub address: String,
}

impl Server {
    /// Serves the site's plugin folder and default store, with these further options.
    pub fn start(site: &Site, options: &str) -> Self {
        let mut command =
            site.command(&format!("serve --listen 127.0.0.1:0 --plugins plugins {options}"));
        let process = command.env("RUST_LOG", "error").stdout(Stdio::piped()).spawn().unwrap();
        let mut server = Self { process, address: String::new() };
        let mut line = String::new();
        BufReader::new(server.process.stdout.take().unwrap()).read_line(&mut line).unwrap();
        let address = line.trim().strip_prefix("listening on ").expect("the server did not start");
        server.address = address.to_owned();
        server
    }

    pub async fn client(&self) -> Client {
        grpc::connect(&self.address).await.unwrap()
    }

    pub async fn stop(mut self, signal: Signal) -> ExitStatus {
        kill_process(Pid::from_child(&self.process), signal).unwrap();
        eventually("the server exits", async || self.process.try_wait().unwrap().is_some()).await;
        self.process.wait().unwrap()
    }

    /// The most memory that has been resident so far, in megabytes.
    pub fn peak_megabytes(&self) -> f64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.process.id())).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        line.trim_end_matches("kB").trim().parse::<f64>().unwrap() * 1024.0 / 1e6
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}
