//! `costate plugin`

use std::{fs, path::PathBuf};

use anyhow::{Context, Result, ensure};
use costate::{
    grpc::{MAX_MESSAGE_BYTES, proto},
    plugin::{model_name, scaffold},
};

use super::{
    models,
    output::{Format, Report},
    service::Remote,
};

#[derive(clap::Subcommand)]
pub enum Plugin {
    /// Write a crate with a small model to start from, its test, and a copy of the SDK
    New {
        /// The crate's folder, whose name becomes the model's
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        #[command(flatten)]
        format: Format,
    },
    /// Put a library in a server's plugin folder. It needs an admin's credential
    Upload {
        /// The dynamic library
        library: PathBuf,
        /// The name to offer it under [default: NAME, for libNAME.so]
        #[arg(long)]
        name: Option<String>,
        #[command(flatten)]
        format: Format,
        #[command(flatten)]
        remote: Remote,
    },
}

impl Plugin {
    pub async fn run(self) -> Result<()> {
        match self {
            Self::New { folder, format } => {
                let name = scaffold(&folder)?;
                let library = format!("target/release/lib{name}.so");
                let steps = [
                    "cargo test".into(),
                    "cargo build --release".into(),
                    format!("costate solve {library}"),
                ];
                let report = Report::new()
                    .field("model", name)
                    .field("folder", folder.display().to_string())
                    .lines("then, there", steps);
                format.print(report.key("library", folder.join(library).display().to_string()))
            }
            Self::Upload { library: path, name, format, remote } => {
                let name = name.or(model_name(&path).map(str::to_owned));
                let name = name.context("the file is not named like libNAME.so: give --name")?;
                let unreadable = || format!("cannot read {}", path.display());
                let is_small =
                    fs::metadata(&path).with_context(unreadable)?.len() < MAX_MESSAGE_BYTES as u64;
                ensure!(is_small, "a plugin must be under {} MiB", MAX_MESSAGE_BYTES >> 20);
                let library = fs::read(&path).with_context(unreadable)?;
                let request = proto::UploadPluginRequest { name, library };
                let reply = remote.client().await?.upload_plugin(request).await?.into_inner();
                format.print(models::list(reply.model.as_slice()))
            }
        }
    }
}
