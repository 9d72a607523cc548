//! `costate token`

use std::path::PathBuf;

use anyhow::Result;
use costate::access::{Role, issue_token};

use super::output::{Format, Report};

#[derive(clap::Args)]
pub struct Token {
    /// Whom it is for, as a note beside its hash
    name: String,
    /// What it allows
    #[arg(long, default_value = "act", ignore_case = true)]
    role: Role,
    /// The server's file of tokens, which is created if need be
    #[arg(long, env = "COSTATE_TOKENS", value_name = "FILE")]
    tokens: PathBuf,
    #[command(flatten)]
    format: Format,
}

impl Token {
    pub fn run(self) -> Result<()> {
        let token = issue_token(&self.tokens, self.role, &self.name)?;
        self.format.print(Report::new().row([token.clone()]).key("token", token))
    }
}
