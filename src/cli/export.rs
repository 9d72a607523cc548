//! `costate export`

use std::{fs, path::PathBuf};

use anyhow::{Context, Result};
use costate::grpc::proto;
use indicatif::HumanBytes;

use super::{
    report::{Format, Report},
    service::Target,
};

#[derive(clap::Args)]
pub struct Export {
    /// NAME:VERSION, NAME:LABEL, or NAME for its newest version
    policy: String,
    /// The ONNX file to write
    #[arg(long, value_name = "FILE")]
    onnx: PathBuf,
    /// Take states and give actions in float64, and not float32
    #[arg(long)]
    float64: bool,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    target: Target,
}

impl Export {
    pub async fn run(self) -> Result<()> {
        let request = proto::ExportPolicyRequest { policy: self.policy, float64: self.float64 };
        let reply = self.target.client().await?.export_policy(request).await?.into_inner();
        let (file, bytes) = (self.onnx.display().to_string(), reply.onnx.len() as u64);
        fs::write(&self.onnx, reply.onnx).with_context(|| format!("cannot write {file}"))?;
        let report = Report::new().field("policy", reply.policy).field("file", file);
        self.format.print(report.line("size", HumanBytes(bytes)).key("bytes", bytes))
    }
}
