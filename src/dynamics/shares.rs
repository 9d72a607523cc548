//! From proposals to amounts that share a budget.

use costate_sdk::{Expr, model::whole_limits};

/// Michelot's projection needs at most one round per element, and seldom more than this.
const PROJECTION_ROUNDS: usize = 10;

/// The nearest amounts that are not negative and sum to `total`, or to at most that.
pub fn nearest(proposal: Expr, total: Expr, exact: bool, tether: impl Fn(Expr) -> Expr) -> Expr {
    let mut cut = (proposal.sum() - total) / proposal.len() as f64;
    for _ in 1..proposal.len().min(PROJECTION_ROUNDS) {
        let above = proposal.gt(cut);
        let next = (above.select(proposal, 0.0).sum() - total) / above.indicator().sum().max(1.0);
        cut = next.max(cut);
    }
    let binds = if exact { Expr::from(1.0) } else { cut.gt(0.0).indicator() };
    let amounts = (proposal - binds * cut).max(0.0);
    // What is given to an empty share comes from those in use.
    let (pull, used) =
        (tether((proposal - (binds * cut).stop_gradient()).min(0.0)), amounts.gt(0.0).indicator());
    let sum = amounts.sum();
    let rescale = (sum.gt(total) | (binds * sum).gt(0.0)).select(total / sum, 1.0);
    let each = used / used.sum().max(1.0);
    let shares = amounts * rescale + pull - binds * each * pull.sum();
    if exact {
        return shares;
    }
    // A budget that need not be used up is a bound too, so what is cut off is tethered to it.
    shares + used * tether(binds * each.dot(proposal - amounts.stop_gradient()))
}

/// The same in whole numbers, for `total` rounded down. The amounts with the largest remainders are
/// rounded up, and the first of those that tie.
pub fn whole(proposal: Expr, total: Expr, exact: bool) -> Expr {
    let [_, total] = whole_limits([0.0.into(), total]);
    let amounts = nearest(proposal, total, exact, |_| 0.0.into());
    let (floors, positions) = (amounts.floor(), Expr::positions(amounts.len()));
    let remainders = amounts - floors;
    let ahead = |(other, place): (Expr, u32)| {
        (other.gt(remainders) | (other.eq(remainders) & positions.gt(f64::from(place)))).indicator()
    };
    let ranks: Expr = remainders.elements().zip(0..).map(ahead).sum();
    let fits = ranks.lt(total - floors.sum());
    floors + if exact { fits } else { fits & remainders.ge(0.5) }.indicator()
}
