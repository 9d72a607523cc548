//! The settings, with every automatic choice made.

use costate_sdk::Definition;

use super::{Activation, Algorithm, Network, Optimizer, Settings, Skip};
use crate::engine::Precision;

/// The numbers that all dates' training states may take together: 160 MB.
const STATE_BUDGET: usize = 20_000_000;

pub struct Plan {
    pub algorithm: Algorithm,
    pub widths: Vec<usize>,
    pub activation: Activation,
    pub optimizer: Optimizer,
    pub rate: f64,
    pub batch: usize,
    pub max_steps: usize,
    pub passes: usize,
    pub seed: u64,
    pub precision: Precision,
    /// The training states per date.
    pub states: usize,
}

impl Plan {
    pub fn new(model: &Definition, settings: &Settings) -> Self {
        let algorithm = match settings.algorithm {
            Algorithm::Auto => Algorithm::HybridNow,
            named => named,
        };
        let width = if model.state_len() <= 16 { 32 } else { 64 };
        let widths = settings.widths.clone().unwrap_or(vec![width; 2]);
        // A step of Adam moves every weight by about the rate, so wide layers need a lower one.
        let fan_in = widths.iter().copied().chain([32, model.state_len()]).max().unwrap_or(32);
        let rate = settings.optimizer.rate() * 32.0 / fan_in as f64;
        let affordable = STATE_BUDGET / (model.horizon * model.state_len());
        Self {
            algorithm,
            widths,
            activation: settings.activation,
            optimizer: settings.optimizer,
            rate: settings.rate.unwrap_or(rate),
            batch: settings.batch.unwrap_or(256),
            max_steps: settings.max_steps.unwrap_or(4000),
            passes: settings.passes.unwrap_or(3),
            seed: settings.seed,
            precision: Precision::Float32,
            states: (affordable / 256 * 256).clamp(256, 8192),
        }
    }

    /// A network of the planned shape.
    pub fn network(&self, inputs: usize, outputs: usize, skip: Skip) -> Network {
        Network::new(inputs, &self.widths, outputs, self.activation, skip)
    }

    /// The user's settings, with the choices filled in.
    pub fn settings(&self, given: &Settings) -> Settings {
        Settings {
            widths: Some(self.widths.clone()),
            rate: Some(self.rate),
            batch: Some(self.batch),
            max_steps: Some(self.max_steps),
            passes: Some(self.passes),
            ..given.clone()
        }
    }
}
