//! `costate promote`, `rollback`, `unlabel`, `delete` and `history`

use anyhow::Result;
use costate::grpc::{given, proto};
use serde_json::json;

use super::{
    estimate,
    output::{Format, Report, timestamp},
    sampling::Sampling,
    service::Target,
};

#[derive(clap::Args)]
#[command(mut_group("Sampling", |options| options.requires("if_better")))]
pub struct Promote {
    /// NAME:VERSION, NAME:LABEL, or NAME for its newest version
    policy: String,
    #[command(flatten)]
    movement: Movement,
    #[command(flatten)]
    format: Format,
    /// Move the label only if the policy clearly beats the one that it is at, on common paths
    #[arg(long)]
    if_better: bool,
    #[command(flatten)]
    sampling: Sampling,
    #[command(flatten)]
    target: Target,
}

#[derive(clap::Args)]
pub struct Rollback {
    /// The policy's name, without a version
    name: String,
    #[command(flatten)]
    movement: Movement,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    target: Target,
}

#[derive(clap::Args)]
pub struct Unlabel {
    /// The policy's name, without a version
    name: String,
    /// The label to remove. Clients that ask for it are refused from then on
    #[arg(long)]
    label: String,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    target: Target,
}

#[derive(clap::Args)]
pub struct Delete {
    /// NAME:VERSION
    policy: String,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    target: Target,
}

#[derive(clap::Args)]
pub struct History {
    /// The policy's name, without a version
    name: String,
    /// Show only the changes to this label
    #[arg(long)]
    label: Option<String>,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    target: Target,
}

#[derive(clap::Args)]
struct Movement {
    /// The label to move
    #[arg(long, default_value = "live")]
    label: String,
    /// Move it only if it is at this version. 0 means only if it does not exist
    #[arg(long, value_name = "VERSION")]
    expect: Option<u64>,
    /// Move it even if that changes the states, context or actions that its clients see
    #[arg(long)]
    force: bool,
}

impl Promote {
    pub async fn run(self) -> Result<()> {
        let Movement { label, expect: expected_version, force } = self.movement;
        let (policy, if_better) = (self.policy, self.if_better.then(|| self.sampling.request()));
        let request = proto::PromoteRequest { policy, label, expected_version, force, if_better };
        let reply = self.target.client().await?.promote(request).await?.into_inner();
        let contest = reply.estimate.as_ref().map(estimate::comparison).unwrap_or_default();
        self.format.print(moved(&reply.label, &reply.policy, &reply.previous).and(contest))
    }
}

impl Rollback {
    pub async fn run(self) -> Result<()> {
        let Movement { label, expect: expected_version, force } = self.movement;
        let request = proto::RollBackRequest { name: self.name, label, expected_version, force };
        let reply = self.target.client().await?.roll_back(request).await?.into_inner();
        self.format.print(moved(&reply.label, &reply.policy, &reply.previous))
    }
}

impl Unlabel {
    pub async fn run(self) -> Result<()> {
        let request = proto::RemoveLabelRequest { name: self.name, label: self.label.clone() };
        let reply = self.target.client().await?.remove_label(request).await?.into_inner();
        self.format.print(moved(&self.label, "", &reply.previous))
    }
}

impl Delete {
    pub async fn run(self) -> Result<()> {
        let request = proto::DeletePolicyRequest { policy: self.policy };
        let reply = self.target.client().await?.delete_policy(request).await?.into_inner();
        self.format.print(Report::new().line("deleted", &reply.policy).key("policy", reply.policy))
    }
}

impl History {
    pub async fn run(self) -> Result<()> {
        let label = self.label.unwrap_or_default();
        let request = proto::ListChangesRequest { name: self.name, label };
        let reply = self.target.client().await?.list_changes(request).await?.into_inner();
        let (mut listing, mut objects) = (Report::new(), Vec::new());
        for proto::Change { time, kind, policy, label } in reply.changes {
            let time = timestamp(time);
            objects.push(
                json!({ "time": time, "kind": kind, "policy": policy, "label": given(&label) }),
            );
            listing = listing.row([time, kind, policy, label]);
        }
        self.format.print(listing.key("changes", objects))
    }
}

fn moved(label: &str, policy: &str, previous: &str) -> Report {
    let end = |key, id| Report::new().line(key, given(id).unwrap_or("none")).key(key, given(id));
    Report::new().field("label", label).and(end("policy", policy)).and(end("previous", previous))
}
