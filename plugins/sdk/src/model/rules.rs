//! Declaring what must hold, what should hold, and when an episode ends.

use super::{Constraint, Model, Requirement};
use crate::{Condition, Expr, symbolic::fail};

impl Model {
    /// Rules out the options for which `condition` fails, to within
    /// [`TOLERANCE`](crate::symbolic::TOLERANCE). It may use time, state and actions, of which the
    /// last declared must be a choice. A state that leaves no option is an error.
    #[track_caller]
    pub fn require(&self, name: &str, condition: Condition) {
        let met = condition.lenient().all().indicator().id();
        let requirement = Requirement { name: name.to_owned(), met, of_bounds: false };
        self.0.borrow_mut().requirements.push(requirement);
    }

    /// Asks for `value` ≥ `limit`. Training pays `weight` per unit of shortfall.
    #[track_caller]
    pub fn at_least(
        &self,
        name: &str,
        value: impl Into<Expr>,
        limit: impl Into<Expr>,
        weight: f64,
    ) {
        let (value, limit) = (value.into(), limit.into());
        let shortfall = (limit - value).max(0.0);
        let breach = value.ge(limit).lenient().select(0.0, shortfall);
        self.constrain(name, breach, weight, shortfall.sum());
    }

    /// Asks for `value` ≤ `limit`. Training pays `weight` per unit of excess.
    #[track_caller]
    pub fn at_most(&self, name: &str, value: impl Into<Expr>, limit: impl Into<Expr>, weight: f64) {
        self.at_least(name, limit, value, weight);
    }

    /// Asks for `gap` = 0. Training pays `weight` times its square, and a gap counts as a breach
    /// beyond `tolerance`.
    #[track_caller]
    pub fn balance(&self, name: &str, gap: Expr, tolerance: f64, weight: f64) {
        let breach = gap.abs().le(tolerance).select(0.0, gap.abs());
        self.constrain(name, breach, weight, gap.norm_squared());
    }

    /// Ends the episode after any step in which `condition` holds. That step's cost is paid, and
    /// nothing after it, not even the terminal cost.
    #[track_caller]
    pub fn stop_when(&self, condition: Condition) {
        let (condition, stop) = (condition.any(), &mut self.0.borrow_mut().stop);
        *stop = Some(stop.map_or(condition, |earlier| earlier | condition));
    }

    #[track_caller]
    fn constrain(&self, name: &str, breach: Expr, weight: f64, size: Expr) {
        if !(0.0..f64::INFINITY).contains(&weight) {
            fail(format_args!("the weight of `{name}` must be finite and not negative"));
        }
        let (name, breach, penalty) =
            (name.to_owned(), breach.largest().id(), (weight * size).id());
        self.0.borrow_mut().constraints.push(Constraint { name, breach, penalty });
    }
}
