//! The options that say how to train.

use clap::builder::PossibleValuesParser;
use costate::{
    grpc::proto,
    solver::{Activation, Algorithm, Optimizer, StepRule, ValueLoss},
};
use strum::VariantNames;

#[derive(clap::Args)]
#[command(next_help_heading = "Training (what is not given is chosen from the model)")]
pub struct Settings {
    /// Minimise a risk of the total in place of its mean: cvar:LEVEL, such as cvar:0.95 for the
    /// worst 5%, mean-cvar:LEVEL:WEIGHT for a blend with the mean, or entropic:GAMMA
    #[arg(long, value_name = "MEASURE")]
    risk: Option<String>,
    /// The method
    #[arg(long, value_parser = PossibleValuesParser::new(Algorithm::VARIANTS))]
    algorithm: Option<String>,
    /// The widths of the hidden layers
    #[arg(long, value_name = "N,N,..", value_delimiter = ',')]
    widths: Vec<u32>,
    /// The hidden layers' activation
    #[arg(long, value_parser = PossibleValuesParser::new(Activation::VARIANTS))]
    activation: Option<String>,
    /// The rule that turns gradients into steps
    #[arg(long, value_parser = PossibleValuesParser::new(Optimizer::VARIANTS))]
    optimizer: Option<String>,
    /// How the rate changes over a round of steps
    #[arg(long, value_parser = PossibleValuesParser::new(StepRule::VARIANTS))]
    step_rule: Option<String>,
    /// The peak learning rate
    #[arg(long, allow_negative_numbers = true)]
    rate: Option<f64>,
    /// The states in one gradient step
    #[arg(long, value_name = "N")]
    batch: Option<u32>,
    /// The most gradient steps for one network at one date in one pass
    #[arg(long, value_name = "N")]
    max_steps: Option<u32>,
    /// The passes of a backward method. One network for all dates takes at most two more
    #[arg(long, value_name = "N")]
    passes: Option<u32>,
    /// The most time to train for. With it, the seed no longer fixes the result
    #[arg(long, value_name = "SECONDS", allow_negative_numbers = true)]
    time_budget: Option<f64>,
    /// The error that hybrid-laterq fits its value networks by
    #[arg(long, value_parser = PossibleValuesParser::new(ValueLoss::VARIANTS))]
    value_loss: Option<String>,
    /// A cap on the Euclidean norm of each hidden unit's weights [default: none]
    #[arg(long, value_name = "X", allow_negative_numbers = true)]
    inner_norm: Option<f64>,
    /// A cap on the sum of the absolute weights into each output [default: none]
    #[arg(long, value_name = "X", allow_negative_numbers = true)]
    outer_norm: Option<f64>,
    /// Fixes every random number of training and evaluation
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
}

impl Settings {
    pub fn message(&self) -> proto::Settings {
        proto::Settings {
            risk: self.risk.clone().unwrap_or_default(),
            algorithm: self.algorithm.clone().unwrap_or_default(),
            widths: self.widths.clone(),
            activation: self.activation.clone().unwrap_or_default(),
            optimizer: self.optimizer.clone().unwrap_or_default(),
            rate: self.rate,
            batch: self.batch,
            max_steps: self.max_steps,
            passes: self.passes,
            seed: self.seed,
            step_rule: self.step_rule.clone().unwrap_or_default(),
            time_budget: self.time_budget,
            value_loss: self.value_loss.clone().unwrap_or_default(),
            inner_norm: self.inner_norm,
            outer_norm: self.outer_norm,
        }
    }
}
