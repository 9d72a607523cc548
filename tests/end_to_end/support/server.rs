//! `costate serve` in a process of its own.

use std::{
    fs,
    io::{BufRead, BufReader, Lines},
    process::{Child, ChildStdout, Command, ExitStatus, Stdio},
};

use costate::grpc::{self, Client};
use rustix::process::{Pid, Signal, kill_process};

use super::{Site, eventually};

/// A server on a free loopback port. It is killed when dropped.
pub struct Server {
    process: Child,
    output: Lines<BufReader<ChildStdout>>,
    pub address: String,
}

impl Server {
    /// Serves the site's plugin folder and default store, with these further options.
    pub fn start(site: &Site, options: &str) -> Self {
        Self::launch(Self::command(site, options).env("RUST_LOG", "error"))
    }

    /// The command of such a server, to give an environment or a log.
    pub fn command(site: &Site, options: &str) -> Command {
        site.command(&format!("serve --listen 127.0.0.1:0 --plugins plugins {options}"))
    }

    pub fn launch(command: &mut Command) -> Self {
        let mut process = command.stdout(Stdio::piped()).spawn().unwrap();
        let output = BufReader::new(process.stdout.take().unwrap()).lines();
        let mut server = Self { process, output, address: String::new() };
        server.address = server.announced("listening on ");
        server
    }

    /// The rest of the next line that it prints with this start.
    pub fn announced(&mut self, start: &str) -> String {
        let rest = self.output.find_map(|line| Some(line.unwrap().strip_prefix(start)?.to_owned()));
        rest.expect("the server did not start")
    }

    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.process)
    }

    pub async fn client(&self) -> Client {
        grpc::connect(&self.address).await.unwrap()
    }

    pub async fn stop(mut self, signal: Signal) -> ExitStatus {
        kill_process(self.pid(), signal).unwrap();
        eventually("the server exits", async || self.process.try_wait().unwrap().is_some()).await;
        self.process.wait().unwrap()
    }

    /// The most memory that has been resident so far, in megabytes.
    pub fn peak_megabytes(&self) -> f64 {
        self.megabytes("VmHWM:")
    }

    pub fn resident_megabytes(&self) -> f64 {
        self.megabytes("VmRSS:")
    }

    fn megabytes(&self, field: &str) -> f64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.process.id())).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix(field)).unwrap();
        line.trim_end_matches("kB").trim().parse::<f64>().unwrap() * 1024.0 / 1e6
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}
