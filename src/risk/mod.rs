//! Risk as the objective: takes a model, and gives one whose expected cost stands for its risk.
//!
//! Each measure is the least, over a threshold η, of η + E ℓ(total - η) for a convex loss ℓ
//! (Rockafellar and Uryasev; Ben-Tal and Teboulle). With the running total as one more state, that
//! expectation is an ordinary terminal cost, so no method or engine knows of risk.

mod measure;
mod rewrite;
mod seam;
mod tally;

use costate_sdk::Definition;
pub use measure::Risk;
pub use rewrite::{Loss, carrying, is_paid_on_the_way, with_excess, with_loss};
pub use seam::Seam;
use serde::{Deserialize, Serialize};
pub use tally::Exponentials;

/// What a policy that was trained for a risk records of it.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Aversion {
    /// The measure.
    pub risk: Risk,
    /// The total, in the model's sense, that is the best threshold for its validation paths.
    pub threshold: f64,
    /// The name of the state that holds the running total. A model that pays only at its end has
    /// none.
    pub carried: Option<String>,
    /// Whether it is the policy for the mean, kept as no round of training was safer.
    #[serde(default)]
    pub is_plain: bool,
}

impl Aversion {
    /// What the caller of Act must do, in words, if it must carry anything for this `model`.
    pub fn duty(&self, model: &Definition) -> Option<String> {
        let name = self.carried.as_ref()?;
        let paid = model.sense.word();
        let discounted = match model.discount {
            1.0 => String::new(),
            factor => format!(" times {factor}^step"),
        };
        Some(format!(
            "carry `{name}` as the last state: 0 at step 0, plus each step's {paid}{discounted} \
             once that step is over"
        ))
    }
}
