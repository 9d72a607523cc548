//! `costate act`

use anyhow::Result;
use costate::grpc::proto;

use super::{
    options::Target,
    policies,
    report::{Format, Report, named_values},
};

#[derive(clap::Args)]
pub struct Act {
    /// NAME:VERSION, or NAME for its newest version
    policy: String,
    /// The date, from 0
    #[arg(long, value_name = "N")]
    step: u32,
    /// The state, in the order that the model declares it
    #[arg(long, value_name = "X,X,..", value_delimiter = ',', allow_hyphen_values = true)]
    state: Vec<f64>,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    target: Target,
}

impl Act {
    pub async fn run(self) -> Result<()> {
        let mut client = self.target.client().await?;
        let policy = policies::describe(&mut client, self.policy).await?;
        let request =
            proto::ActRequest { policy: policy.id, step: self.step, states: self.state, count: 1 };
        let reply = client.act(request).await?.into_inner();
        let variables = policy.model.unwrap_or_default().actions;
        let report = Report::new()
            .field("policy", &reply.policy)
            .method(reply.method.as_ref())
            .line("action", named_values(&variables, &reply.actions))
            .key("action", &reply.actions);
        self.format.print(report)
    }
}
