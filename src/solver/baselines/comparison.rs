//! What a policy remembers of how it compared with a baseline.

use serde::{Deserialize, Serialize};

use crate::solver::tuning::NEGLIGIBLE;

/// A policy beside one baseline, on the same validation paths.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Comparison {
    /// `idle`, `constant` or `rule:NAME`.
    pub name: String,
    /// The baseline's mean total in the model's sense, without penalties.
    pub mean: f64,
    /// By how much the policy does better in what training minimises, penalties included.
    pub lead: f64,
    /// The standard error of that lead.
    pub std_error: f64,
    /// What the lead amounts to.
    pub verdict: Verdict,
}

/// How a policy stands to a baseline.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Verdict {
    /// It is clearly better.
    Better,
    /// The difference is within the noise, or negligible.
    Tied,
    /// It is clearly worse, so training returns the baseline in its place.
    Worse,
}

impl Comparison {
    /// From the policy's `lead` and its standard error, in a model whose total an ordinary action moves by `cost_scale`.
    pub(in crate::solver) fn new(name: &str, mean: f64, lead: (f64, f64), cost_scale: f64) -> Self {
        let (lead, std_error) = lead;
        let verdict = match lead.abs() > (2.0 * std_error).max(NEGLIGIBLE * cost_scale) {
            true if lead > 0.0 => Verdict::Better,
            true => Verdict::Worse,
            false => Verdict::Tied,
        };
        Self { name: name.to_owned(), mean, lead, std_error, verdict }
    }
}
