//! The parent's side of tracing a library: start the child, bound it, and explain how it ended.

use std::{
    env, io,
    os::unix::process::ExitStatusExt,
    path::{Path, PathBuf},
    process::{Output, Stdio},
    time::Duration,
};

use costate_sdk::{Definition, Request, abi};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt},
    process::{Child, Command},
    sync::Semaphore,
    time::timeout,
};

use super::{child, stamp::Stamp};
use crate::{Error, Result};

const MAX_CHILDREN: usize = 4;
const MAX_REPLY_BYTES: usize = 256 << 20;
/// How much of the end of a plugin's output is kept, to explain a failure.
const KEPT_OUTPUT_BYTES: usize = 1024;

/// Traces libraries, each in a short-lived process.
///
/// It contains accidents, not attacks: a plugin runs with the rights of the server's user.
pub struct Sandbox {
    program: PathBuf,
    time_limit: Duration,
    children: Semaphore,
}

impl Sandbox {
    /// `program` is an executable whose [`child::COMMAND`] calls [`child::run`].
    pub fn new(program: PathBuf, time_limit: Duration) -> Self {
        Self { program, time_limit, children: Semaphore::new(MAX_CHILDREN) }
    }

    /// Traces the plugin at this path. If the future is dropped, the child is killed.
    pub async fn trace(&self, library: &Path, request: &Request) -> Result<Definition> {
        let unreadable = |error| Error::NotFound {
            field: "model",
            message: format!("cannot open the library {}: {error}", library.display()),
        };
        let path = library.canonicalize().map_err(unreadable)?;
        let mut message = Vec::new();
        ciborium::into_writer(request, &mut message).map_err(Error::internal)?;
        let _turn = self.children.acquire().await.map_err(Error::internal)?;

        let file = library.file_name().unwrap_or_default().display();
        let faulty = |fault: &str| Error::Unsupported(format!("`{file}` {fault}"));
        let before = Stamp::of(&path).map_err(unreadable)?;
        if before.is_cut_short {
            return Err(faulty("is cut short: if it is still being copied, try again"));
        }
        let reply = match timeout(self.time_limit, self.run_child(&path, &message)).await {
            Ok(Ok(output)) => reply_of(output),
            Ok(Err(error)) => {
                let message = format!("Costate's own process for loading plugins failed: {error}");
                return Err(Error::Internal(message));
            }
            Err(_) => Err(format!(
                "did not finish within {:?}: look for an endless loop, or raise --plugin-timeout",
                self.time_limit
            )),
        };
        if !Stamp::of(&path).is_ok_and(|after| after == before) {
            return Err(faulty("changed while it was in use: try again"));
        }
        let reply = reply.map_err(|fault| faulty(&fault))?;
        let decoding = tokio::task::spawn_blocking(move || abi::decode_reply(&reply));
        Ok(decoding.await??)
    }

    async fn run_child(&self, library: &Path, request: &[u8]) -> io::Result<Output> {
        let mut child = self.spawn(library)?;
        let group = ProcessGroup::of(&child);
        let pipes = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let (Some(mut stdin), Some(stdout), Some(stderr)) = pipes else {
            unreachable!("all three are piped")
        };
        let send = async move {
            // This fails only if the child has died, and then its status says more.
            _ = stdin.write_all(request).await;
            Ok(())
        };
        let wait = async move {
            // Whatever the plugin has started dies with it, and so lets go of the pipes.
            let _group = group;
            child.wait().await
        };
        let ((), status, reply, stderr) =
            tokio::try_join!(send, wait, read_reply(stdout), read_tail(stderr))?;
        let early_end =
            || io::Error::other(with_output(format!("it ended early ({status})"), &stderr));
        let stdout = reply.ok_or_else(early_end)?;
        Ok(Output { status, stdout, stderr })
    }

    fn spawn(&self, library: &Path) -> io::Result<Child> {
        // The environment may hold secrets. The child needs only to find libtorch as we did.
        let loader_path = env::vars_os().filter(|(name, _)| name == "LD_LIBRARY_PATH");
        Command::new(&self.program)
            .arg(child::COMMAND)
            .arg(library)
            .arg((self.time_limit.as_secs() + 1).to_string())
            .env_clear()
            .envs(loader_path)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .process_group(0)
            .spawn()
    }
}

/// Kills a child's process group when dropped.
struct ProcessGroup(Option<Pid>);

impl ProcessGroup {
    fn of(leader: &Child) -> Self {
        Self(leader.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)))
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        if let Some(leader) = self.0 {
            _ = kill_process_group(leader, Signal::KILL);
        }
    }
}

/// Reads one byte past the limit at most, and then closes the pipe. A child that was never ready
/// gives `None`.
async fn read_reply(mut pipe: impl AsyncRead + Unpin) -> io::Result<Option<Vec<u8>>> {
    if pipe.read(&mut [0]).await? == 0 {
        return Ok(None);
    }
    let mut reply = Vec::new();
    pipe.take(MAX_REPLY_BYTES as u64 + 1).read_to_end(&mut reply).await?;
    Ok(Some(reply))
}

/// Reads everything, so that the writer never blocks, and keeps the end.
async fn read_tail(mut pipe: impl AsyncRead + Unpin) -> io::Result<Vec<u8>> {
    let mut tail = Vec::with_capacity(16 * KEPT_OUTPUT_BYTES);
    while pipe.read_buf(&mut tail).await? > 0 {
        tail.drain(..tail.len().saturating_sub(KEPT_OUTPUT_BYTES));
    }
    Ok(tail)
}

/// The child's reply, or the rest of a sentence that starts with the library's name.
fn reply_of(output: Output) -> std::result::Result<Vec<u8>, String> {
    let Output { status, stdout: reply, stderr: printed } = output;
    let fault = match status.code() {
        _ if reply.len() > MAX_REPLY_BYTES => {
            format!("defines a model of more than {} MiB", MAX_REPLY_BYTES >> 20)
        }
        Some(0) if !reply.is_empty() => return Ok(reply),
        Some(code) if code == i32::from(child::REFUSED) && !reply.is_empty() => {
            String::from_utf8_lossy(&reply).into_owned()
        }
        _ if status.signal().is_some() => format!("crashed ({status})"),
        _ => format!("exited without defining a model ({status})"),
    };
    Err(with_output(fault, &printed))
}

fn with_output(fault: String, printed: &[u8]) -> String {
    match String::from_utf8_lossy(printed).trim() {
        "" => fault,
        printed => format!("{fault}; its last output was: {printed}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_child_that_fails_by_itself_is_no_fault_of_the_plugin() {
        let library = tempfile::NamedTempFile::new().unwrap();
        let sandbox = Sandbox::new("/usr/bin/false".into(), Duration::from_secs(60));
        let error = sandbox.trace(library.path(), &Request::default()).await.unwrap_err();
        assert!(matches!(&error, Error::Internal(why) if why.contains("ended early")), "{error}");
    }
}
