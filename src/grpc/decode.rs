//! From the fields of requests to the library's values. Each error names its field.

use std::{collections::HashMap, num::NonZeroUsize, str::FromStr};

use strum::VariantNames;

use super::proto;
use crate::{Error, Result, engine::Hardware, solver::Settings};

const MAX_THREADS: u32 = 1024;
/// Parsed JSON takes up to a hundred times the room of its text.
const MAX_PARAMETER_BYTES: usize = 4 << 20;

/// The text of a field, unless it is unset.
pub fn given(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}

pub(super) fn parameters(
    json: &str,
    tables: HashMap<String, proto::Table>,
) -> Result<costate_sdk::Request> {
    if json.len() > MAX_PARAMETER_BYTES {
        let message = format!(
            "they have {} bytes; the limit is {MAX_PARAMETER_BYTES}. Send long series as tables",
            json.len()
        );
        return Err(Error::invalid("parameters", message));
    }
    let parameters = serde_json::from_str(given(json).unwrap_or("{}"))
        .map_err(|error| Error::invalid("parameters", format!("not a JSON object: {error}")))?;
    let tables = tables.into_iter().map(|(name, table)| (name, table.into())).collect();
    Ok(costate_sdk::Request { parameters, tables })
}

pub(super) fn hardware(device: &str, threads: Option<u32>) -> Result<Hardware> {
    if let Some(threads) = threads.filter(|threads| !(1..=MAX_THREADS).contains(threads)) {
        let message = format!("must be from 1 to {MAX_THREADS}, not {threads}");
        return Err(Error::invalid("threads", message));
    }
    let device = given(device).map(str::parse).transpose();
    Ok(Hardware {
        device: device.map_err(|error| Error::invalid("device", error))?.unwrap_or_default(),
        threads: threads.and_then(|threads| NonZeroUsize::new(threads as usize)),
    })
}

impl TryFrom<proto::Settings> for Settings {
    type Error = Error;

    fn try_from(wire: proto::Settings) -> Result<Self> {
        let widen = |number: u32| number as usize;
        let widths: Vec<_> = wire.widths.into_iter().map(widen).collect();
        let settings = Self {
            risk: given(&wire.risk).map(str::parse).transpose()?,
            algorithm: choice("settings.algorithm", &wire.algorithm)?,
            widths: Some(widths).filter(|widths| !widths.is_empty()),
            activation: choice("settings.activation", &wire.activation)?,
            optimizer: choice("settings.optimizer", &wire.optimizer)?,
            step_rule: choice("settings.step_rule", &wire.step_rule)?,
            rate: wire.rate,
            batch: wire.batch.map(widen),
            max_steps: wire.max_steps.map(widen),
            passes: wire.passes.map(widen),
            time_budget: wire.time_budget,
            value_loss: choice("settings.value_loss", &wire.value_loss)?,
            inner_norm: wire.inner_norm,
            outer_norm: wire.outer_norm,
            seed: wire.seed,
        };
        settings.validate()?;
        Ok(settings)
    }
}

pub(super) fn choice<T: Default + FromStr + VariantNames>(
    field: &'static str,
    text: &str,
) -> Result<T> {
    given(text).map_or_else(|| Ok(T::default()), str::parse).map_err(|_| {
        Error::invalid(field, format!("`{text:.100}` is not one of {}", T::VARIANTS.join(", ")))
    })
}
