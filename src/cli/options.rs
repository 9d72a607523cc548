//! The options that several commands share.

use std::{
    collections::{BTreeMap, HashMap},
    env::consts::DLL_SUFFIX,
    path::Path,
    time::Duration,
};

use anyhow::{Context, Result};
use clap::Args;
use costate::grpc::proto;
use costate_sdk::Request;
use serde_json::Value;

use super::{csv, service::Local};

type Tables = HashMap<String, proto::Table>;

/// Where a computation runs.
#[derive(Args)]
pub struct Hardware {
    /// auto, cpu, torch-cpu, cuda or cuda:N
    #[arg(long, default_value = "auto")]
    pub device: String,
    /// The cpu engine's threads [default: one per core]
    #[arg(long, value_name = "N")]
    pub threads: Option<u32>,
}

/// A model to work on.
#[derive(Args)]
pub struct Model {
    /// A model's name, or the path of a plugin
    model: String,
    #[command(flatten)]
    parameters: Parameters,
}

/// A model's parameters.
#[derive(Args)]
pub struct Parameters {
    /// Set a parameter of the model. VALUE is JSON, @FILE[:COLUMN,..] for numbers from CSV, or else
    /// a string
    #[arg(long, value_name = "KEY=VALUE", value_parser = assignment)]
    set: Vec<(String, String)>,
}

impl Model {
    /// See [`Parameters::source`].
    pub async fn source<S>(
        &self,
        local: &Local,
        by_name: fn(String) -> S,
        by_definition: fn(Vec<u8>) -> S,
    ) -> Result<(S, String, Tables)> {
        self.parameters.source(&self.model, local, by_name, by_definition).await
    }
}

impl Parameters {
    /// The source, the parameters and the tables of a request for `model`. A library is traced here
    /// and sent as a definition, because RPCs take no paths.
    pub async fn source<S>(
        &self,
        model: &str,
        local: &Local,
        by_name: fn(String) -> S,
        by_definition: fn(Vec<u8>) -> S,
    ) -> Result<(S, String, Tables)> {
        if !model.contains('/') && !model.ends_with(DLL_SUFFIX) {
            let (json, tables) = self.fields()?;
            return Ok((by_name(model.into()), json, tables));
        }
        let model = local.sandbox()?.trace(Path::new(model), &self.request()?).await?;
        Ok((by_definition(model.to_bytes()), String::new(), Tables::new()))
    }

    /// Reads the files that they refer to. A key's last value counts.
    fn request(&self) -> Result<Request> {
        let mut request = Request::default();
        for (key, text) in self.set.iter().cloned().collect::<BTreeMap<_, _>>() {
            if let Some(table) = csv::referred(&text) {
                request.tables.insert(key, table?.into());
            } else {
                request.parameters.insert(key, serde_json::from_str(&text).unwrap_or(text.into()));
            }
        }
        Ok(request)
    }

    /// The `parameters` and `tables` of a request.
    pub fn fields(&self) -> Result<(String, Tables)> {
        let Request { parameters, tables } = self.request()?;
        let tables = tables.into_iter().map(|(name, table)| (name, table.into())).collect();
        Ok((Value::from(parameters).to_string(), tables))
    }
}

fn assignment(text: &str) -> Result<(String, String)> {
    let (key, value) = text.split_once('=').context("expected KEY=VALUE")?;
    Ok((key.to_owned(), value.to_owned()))
}

pub fn seconds(text: &str) -> Result<Duration> {
    let seconds = text.parse().ok().filter(|seconds| (0.001..=86_400.0).contains(seconds));
    seconds.map(Duration::from_secs_f64).context("expected from 0.001 to 86400 seconds")
}
