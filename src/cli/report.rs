//! `costate report`

use std::path::PathBuf;

use anyhow::Result;
use costate::{
    grpc::proto::{self, player::Kind},
    report::{Choices, Draft},
};

use super::{
    evaluate::{self, Evaluate},
    output::save,
    policies,
    progress::Bar,
};

#[derive(clap::Args)]
pub struct Page {
    /// The HTML file to write
    #[arg(long, value_name = "FILE")]
    output: PathBuf,
    /// The one or two states or contexts to map the policy over [default: the first that vary]
    #[arg(long, value_name = "X,Y", value_delimiter = ',')]
    map: Vec<String>,
    /// The states, actions and outputs to chart [default: as many as there is room for]
    #[arg(long, value_name = "NAME,..", value_delimiter = ',')]
    show: Vec<String>,
    /// Leave out the comparison with the model's first rule
    #[arg(long)]
    alone: bool,
    #[command(flatten)]
    evaluation: Evaluate,
}

impl Page {
    pub async fn run(self) -> Result<()> {
        let mut request = self.evaluation.request().await?;
        let mut client = self.evaluation.target.client().await?;
        let policy = policies::describe(&mut client, request.policy).await?;
        // Every part is of this version, even if another is promoted meanwhile.
        request.policy = policy.id.clone();
        let rule = policy.model.as_ref().and_then(|model| model.rules.first().cloned());
        let rule = rule.map(|rule| proto::Player { kind: Some(Kind::Rule(rule)) });
        // With a baseline, a tolerance would be for the difference and not for the mean.
        let compares = !self.alone && request.tolerance.is_none();
        request.baseline = request.baseline.or(rule.filter(|_| compares));

        let choices = Choices { map: self.map, show: self.show };
        let draft = Draft::new(&mut client, policy, &request, &choices).await;
        let draft = draft.map_err(|status| self.evaluation.scenario.cite(status.into()))?;
        let estimate = evaluate::estimate(&mut client, request).await?;
        let bar = Bar::new("drawing");
        let page = draft.finish(&mut client, &estimate).await?;
        drop(bar);

        let file = save(&self.output, page.as_bytes())?;
        self.evaluation.format.print(self.evaluation.report(&estimate).and(file))
    }
}
