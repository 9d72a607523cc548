//! The training methods, each a loss and a schedule.

mod backward;
mod choices;
mod hybrid;
mod hybrid_now;
mod joint;
mod later_q;
mod nncontpi;
mod quantizer;
mod value;

use std::ops::Range;

pub use backward::Backward;
pub use hybrid::{Later, policy_gradient};
pub use joint::Joint;
pub use value::ValueNetwork;

use super::{explore::Explorer, fit::Objective};
use crate::Result;

/// A way to price one date's decisions, once all the later dates are trained.
trait Method<'a> {
    /// Gets ready for `date`, whose policy will start from about `weights`.
    fn prepare(&mut self, _date: usize, _explorer: &mut Explorer, _weights: &[f64]) -> Result<()> {
        Ok(())
    }

    /// The cost from `date` on, as a loss on [`choices::Steering`] inputs, and the dates it spans.
    fn objective(&mut self, date: usize) -> Result<(&mut Objective<'a>, Range<usize>)>;

    /// Learns what earlier dates need to know of the policy that `date` has ended with.
    fn conclude(&mut self, date: usize, explorer: &Explorer, weights: &[f64]) -> Result<()>;
}
