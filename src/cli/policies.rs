//! `costate policies`

use anyhow::{Context, Result};
use bytesize::ByteSize;
use costate::grpc::{Client, proto};
use serde_json::json;

use super::{
    models,
    output::{Format, Report, assignments, number, timestamp},
    service::Target,
};

#[derive(clap::Args)]
pub struct Policies {
    /// The policy to describe: NAME:VERSION, NAME:LABEL, or NAME for its newest version
    policy: Option<String>,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    target: Target,
}

impl Policies {
    pub async fn run(self) -> Result<()> {
        let mut client = self.target.client().await?;
        self.format.print(match self.policy {
            Some(policy) => report(describe(&mut client, policy).await?),
            None => list(&mut client).await?,
        })
    }
}

/// Calls DescribePolicy.
pub async fn describe(client: &mut Client, policy: String) -> Result<proto::Policy> {
    let reply = client.describe_policy(proto::DescribePolicyRequest { policy }).await?;
    reply.into_inner().policy.context("the server described no policy")
}

/// Why a policy's training ended, and how it compared with each baseline.
pub fn outcome(policy: &proto::Policy) -> Report {
    let method = policy.method.as_ref().map(|method| &method.algorithm);
    let line = |proto::Baseline { name, mean, lead, lead_std_error, verdict }: &proto::Baseline| {
        let standing = match &**verdict {
            _ if method == Some(name) => "no trained policy did as well, so this was stored".into(),
            "better" => {
                format!("the policy is better by {} ± {}", number(*lead), number(*lead_std_error))
            }
            _ => "the policy is no better".into(),
        };
        format!("{name} gets {}: {standing}", number(*mean))
    };
    Report::new()
        .line("stop", policy.stop_in_words())
        .key("stop", &policy.stop)
        .lines("baseline", policy.baselines.iter().map(line))
        .key("baselines", &policy.baselines)
}

/// What a policy that minimises a risk asks of its caller.
pub fn risk(policy: &proto::Policy) -> Report {
    let Some(risk) = &policy.risk else { return Report::new() };
    Report::new()
        .line("threshold", number(risk.threshold))
        .lines("to act", Some(&risk.duty).filter(|duty| !duty.is_empty()))
        .key("objective", risk)
}

pub fn report(policy: proto::Policy) -> Report {
    let (settings, outcome, risk) = (json!(policy.settings), outcome(&policy), risk(&policy));
    Report::new()
        .field("policy", policy.id)
        .and(models::report(&policy.model.unwrap_or_default()))
        .method(policy.method.as_ref())
        .line("settings", assignments(&settings))
        .key("settings", settings)
        .and(risk)
        .and(policy.warm_start.map_or(Report::new(), |start| {
            Report::new().field("from", start.policy).field("shift", start.shift)
        }))
        .field("steps", policy.steps)
        .and(outcome)
        .field("weights", policy.weight_count)
        .field("costate", policy.costate_version)
}

async fn list(client: &mut Client) -> Result<Report> {
    let reply = client.list_policies(proto::ListPoliciesRequest::default()).await?.into_inner();
    let (mut listing, mut objects) = (Report::new(), Vec::new());
    if reply.policies.is_empty() && reply.damaged.is_empty() {
        listing = listing.row(["no policies yet: `costate solve MODEL` trains one".to_owned()]);
    }
    for proto::PolicyEntry { id, size_bytes, store_time, labels } in reply.policies {
        let stored = timestamp(store_time);
        objects
            .push(json!({ "policy": id, "bytes": size_bytes, "stored": stored, "labels": labels }));
        listing = listing.row([id, stored, ByteSize(size_bytes).to_string(), labels.join(", ")]);
    }
    Ok(listing
        .key("policies", objects)
        .lines("damaged", &reply.damaged)
        .key("damaged", reply.damaged))
}
