//! What a user may set. Nothing has to be.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};

use crate::{Error, Result, risk::Risk};

const MAX_LAYERS: usize = 8;
const MAX_WIDTH: usize = 1024;
const MAX_BATCH: usize = 1 << 16;
const MAX_PASSES: usize = 100;
const MAX_SECONDS: f64 = 1e7;

/// How to train. Whatever is `None` is chosen from the model.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Settings {
    /// What to minimise in place of the total's mean.
    pub risk: Option<Risk>,
    /// The method.
    pub algorithm: Algorithm,
    /// The widths of the hidden layers of every network.
    pub widths: Option<Vec<usize>>,
    /// The hidden layers' activation.
    pub activation: Activation,
    /// The rule that turns gradients into steps.
    pub optimizer: Optimizer,
    /// How the rate changes over a round of steps.
    pub step_rule: StepRule,
    /// The peak learning rate.
    pub rate: Option<f64>,
    /// The states in one gradient step.
    pub batch: Option<usize>,
    /// The budget: the most gradient steps for one network at one date in one pass.
    pub max_steps: Option<usize>,
    /// The passes of a backward method. One network for all dates takes at most two more.
    pub passes: Option<usize>,
    /// The most seconds to train for. With it, a seed no longer fixes the result.
    pub time_budget: Option<f64>,
    /// The error that Hybrid-LaterQ fits its value networks by.
    pub value_loss: ValueLoss,
    /// A cap on the Euclidean norm of each hidden unit's weights.
    pub inner_norm: Option<f64>,
    /// A cap on the sum of the absolute weights into each output.
    pub outer_norm: Option<f64>,
    /// Fixes every random number of the run.
    pub seed: u64,
}

/// Declares enums whose variants users give by name.
macro_rules! named {
    ($($declaration:item)*) => {$(
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        #[derive(Deserialize, Serialize, Display, EnumString, VariantNames)]
        #[serde(rename_all = "kebab-case")]
        #[strum(serialize_all = "kebab-case")]
        $declaration
    )*};
}

named! {
    /// A training method, from Huré, Pham, Bachouch and Langrené.
    pub enum Algorithm {
        /// A race between one network for all dates and Hybrid-Now, on common validation paths.
        #[default]
        Auto,
        /// Each policy minimises the simulated cost of following the later policies.
        Nncontpi,
        /// Each policy minimises one step plus a value network, fitted to sampled costs.
        HybridNow,
        /// Like Hybrid-Now, with the expectation in the value taken over quantized noise.
        HybridLaterq,
        /// All dates at once, on the simulated total.
        Joint,
    }

    /// The non-linearity of hidden layers.
    pub enum Activation {
        /// x times its sigmoid.
        #[default]
        Silu,
        /// max(x, 0).
        Relu,
        /// x above zero, and exp(x) - 1 below.
        Elu,
        /// 1 / (1 + exp(-x)).
        Sigmoid,
    }

    /// A rule that turns gradients into steps.
    pub enum Optimizer {
        /// Momentum, over the root of a running mean of squared gradients.
        #[default]
        Adam,
        /// The gradient, over the root of a running mean of its squares.
        Rmsprop,
        /// The gradient, over the root of the sum of its squares.
        Adagrad,
        /// Plain gradient descent.
        Sgd,
    }

    /// How the rate changes over a round of steps.
    pub enum StepRule {
        /// It falls to zero along a cosine.
        #[default]
        Cosine,
        /// It stays at its peak.
        Constant,
        /// It is the peak over √t at step t: the rule R/(L·√t), with the peak as R/L.
        InverseSqrt,
    }

    /// How a value network's errors are measured.
    pub enum ValueLoss {
        /// By their squares. Only this one suits a noisy target.
        #[default]
        Squared,
        /// By their absolute values.
        Absolute,
        /// By their squares, relative to the target.
        Relative,
    }
}

impl Settings {
    /// Whether any norm of the weights has a cap.
    pub(super) fn is_capped(&self) -> bool {
        self.inner_norm.or(self.outer_norm).is_some()
    }

    /// Checks each setting against its limits.
    pub fn validate(&self) -> Result<()> {
        self.risk.map_or(Ok(()), Risk::validate)?;
        let widths = self.widths.as_deref().unwrap_or_default();
        if widths.len() > MAX_LAYERS {
            return Err(Error::invalid("settings.widths", format!("at most {MAX_LAYERS} layers")));
        }
        widths.iter().try_for_each(|&width| within("settings.widths", Some(width), MAX_WIDTH))?;
        within("settings.batch", self.batch, MAX_BATCH)?;
        within("settings.max_steps", self.max_steps, u32::MAX as usize)?;
        within("settings.passes", self.passes, MAX_PASSES)?;
        positive("settings.rate", self.rate, f64::MAX)?;
        positive("settings.time_budget", self.time_budget, MAX_SECONDS)?;
        positive("settings.inner_norm", self.inner_norm, f64::MAX)?;
        positive("settings.outer_norm", self.outer_norm, f64::MAX)?;
        if self.value_loss != ValueLoss::Squared && self.algorithm != Algorithm::HybridLaterq {
            let message = "only hybrid-laterq, whose targets have no noise, can use this loss";
            return Err(Error::invalid("settings.value_loss", message));
        }
        Ok(())
    }
}

fn positive(field: &'static str, value: Option<f64>, most: f64) -> Result<()> {
    match value {
        Some(value) if value > most => {
            Err(Error::invalid(field, format!("must be at most {most:e}")))
        }
        Some(value) if value.is_nan() || value <= 0.0 => {
            Err(Error::invalid(field, format!("must be above 0, not {value}")))
        }
        _ => Ok(()),
    }
}

fn within(field: &'static str, value: Option<usize>, most: usize) -> Result<()> {
    match value {
        Some(value) if !(1..=most).contains(&value) => {
            Err(Error::invalid(field, format!("must be from 1 to {most}, not {value}")))
        }
        _ => Ok(()),
    }
}
