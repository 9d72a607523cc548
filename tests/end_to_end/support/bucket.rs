//! A real S3 server, behind a link that a test can cut.

use std::{
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
};

use tempfile::TempDir;
use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
    sync::watch,
};

#[derive(Clone, Copy, PartialEq)]
pub enum Link {
    Up,
    /// Connections are closed.
    Down,
    /// They stay open, and nothing comes back.
    Frozen,
}

pub struct Bucket {
    script: Child,
    variables: Vec<(String, String)>,
    state: watch::Sender<Link>,
    _folder: TempDir,
}

impl Bucket {
    /// The link runs on the caller's runtime, which must have threads to spare.
    pub async fn start() -> Self {
        let folder = TempDir::new().unwrap();
        let mut script = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/s3.sh"));
        let script = script.arg(folder.path()).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut script = script.spawn().unwrap();
        let lines = BufReader::new(script.stdout.take().unwrap()).lines().map(Result::unwrap);
        let mut variables: Vec<_> = lines
            .map_while(|line| line.split_once('=').map(|(key, value)| (key.into(), value.into())))
            .collect();
        let (_, endpoint): &mut (String, String) =
            variables.last_mut().expect("no S3 server started");

        let (listener, state) =
            (TcpListener::bind("127.0.0.1:0").await.unwrap(), watch::Sender::new(Link::Up));
        let server = endpoint.replace("http://", "");
        *endpoint = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(link(listener, server, state.subscribe()));
        Self { script, variables, state, _folder: folder }
    }

    /// Points a command at a store in the bucket.
    pub fn store<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.envs(self.variables.clone()).env("COSTATE_STORE", "s3://costate/some/prefix")
    }

    pub fn set_link(&self, state: Link) {
        self.state.send_replace(state);
    }
}

impl Drop for Bucket {
    fn drop(&mut self) {
        drop(self.script.stdin.take());
        _ = self.script.wait();
    }
}

async fn link(listener: TcpListener, server: String, state: watch::Receiver<Link>) {
    while let Ok((mut near, _)) = listener.accept().await {
        let (mut far, mut state) = (TcpStream::connect(&server).await.unwrap(), state.clone());
        tokio::spawn(async move {
            _ = (near.set_nodelay(true), far.set_nodelay(true));
            tokio::select! {
                biased;
                _ = state.wait_for(|state| *state != Link::Up) => {}
                _ = copy_bidirectional(&mut near, &mut far) => return,
            }
            _ = state.wait_for(|state| *state != Link::Frozen).await;
        });
    }
}
