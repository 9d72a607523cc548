//! `costate export`

use std::path::PathBuf;

use anyhow::Result;
use costate::grpc::proto;

use super::{
    output::{Format, Report, save},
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
        let file = save(&self.onnx, &reply.onnx)?;
        self.format.print(Report::new().field("policy", reply.policy).and(file))
    }
}
