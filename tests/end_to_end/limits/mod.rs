//! The limits that the docs state, tried at them, just past them and far past them, on a server that
//! has little memory.

mod models;
mod requests;

use std::{fs, process::Stdio, time::Duration};

use costate::grpc::{Client, proto};
use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};
use serde_json::json;
use tonic::{Code, Status};

use crate::support::*;

/// Eight times the largest message. An allocation past it ends the process.
const MEMORY_CAP: u64 = 2 << 30;
/// It only turns a hang into a failure.
const TIME_CAP: Duration = Duration::from_secs(60);

/// A server under the cap, which has the policy `lq`.
struct Capped {
    client: Client,
    _running: (Server, Site),
}

impl Capped {
    async fn start() -> Self {
        let site = Site::new();
        stock(&site, "lq", 1).await;
        let server = Server::start(&site, "");
        cap_memory(server.pid());
        Self { client: server.client().await, _running: (server, site) }
    }

    async fn call<T>(
        &self,
        call: impl AsyncFnOnce(&mut Client) -> Result<T, Status>,
    ) -> Result<(), Status> {
        let outcome = tokio::time::timeout(TIME_CAP, call(&mut self.client.clone())).await;
        outcome.expect("the call hangs").map(drop)
    }

    async fn accepts<T>(&self, call: impl AsyncFnOnce(&mut Client) -> Result<T, Status>) {
        self.call(call).await.unwrap();
    }

    /// Asserts that the call is refused with words that name the `limit`, and that the server lives.
    async fn refuses<T>(
        &self,
        limit: &str,
        call: impl AsyncFnOnce(&mut Client) -> Result<T, Status>,
    ) {
        let Err(status) = self.call(call).await else { panic!("`{limit}` did not hold") };
        assert!(matches!(status.code(), Code::InvalidArgument | Code::OutOfRange), "{status}");
        assert_mentions(status.message(), &[limit]);
        self.accepts(async |client| describe_model(client, "lq", json!({})).await).await;
    }
}

fn cap_memory(process: Pid) {
    let cap = Rlimit { current: Some(MEMORY_CAP), ..getrlimit(Resource::Data) };
    prlimit(Some(process), Resource::Data, cap).unwrap();
}

fn series(len: usize) -> proto::Table {
    proto::Table { values: vec![1.0; len], ..Default::default() }
}

#[test]
fn csv_files_have_limited_columns_and_numbers() {
    let site = Site::new();
    let refusal = |columns: usize, rows: usize| {
        let row = format!("{}\n", vec!["1"; columns].join(";"));
        fs::write(site.path("wide.csv"), row.repeat(rows)).unwrap();
        let mut command = site.command("check lost_sales --set profile=@wide.csv");
        let process = command.stderr(Stdio::piped()).spawn().unwrap();
        cap_memory(Pid::from_child(&process));
        let output = process.wait_with_output().unwrap();
        assert_eq!(output.status.code(), Some(1));
        String::from_utf8(output.stderr).unwrap()
    };
    assert_mentions(&refusal(16_384, 2), &["it takes one column, not 16384"]);
    for columns in [16_385, 20_000_000] {
        assert_mentions(&refusal(columns, 2), &["too many columns; the limit is 16384"]);
    }
    assert_mentions(&refusal(1024, 16_385), &["row 16385", "the limit is 16777216"]);
}
