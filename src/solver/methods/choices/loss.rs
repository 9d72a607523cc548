//! The losses of one choice's scores, given its options' regrets in units of a typical regret.

use costate_sdk::Expr;

use crate::stepwise::Nudge;

/// The difference of scores that stands for one typical regret.
const SCORE_PER_REGRET: f64 = 8.0;
/// Options whose regrets seem to differ by less than this are equally close calls.
const CLOSE_CALL: f64 = 0.1;

/// The softmax's expected regret, Σ pᵢ·rᵢ, plus shares of its [`overconfidence`] and [`misfit`].
pub fn soft_regret(scores: Expr, regrets: Expr) -> Expr {
    regrets.dot((scores - scores.log_sum_exp()).exp())
        + 0.2 * overconfidence(scores, regrets)
        + 0.5 * misfit(scores, regrets)
}

/// The regret of the option picked, plus enough [`overconfidence`] to show progress that has not
/// yet changed a pick.
pub fn hard_regret(scores: Expr, regrets: Expr) -> Expr {
    regrets.pick(scores.argmax()) + 0.05 * overconfidence(scores, regrets)
}

/// Σ -rᵢ·ln(1 - pᵢ). Like the expected regret it favours the best option, but it keeps its gradient
/// where the softmax is sure and wrong, as a warm start from another date often is.
fn overconfidence(scores: Expr, regrets: Expr) -> Expr {
    let (is_first, all) = (Expr::positions(scores.len()).eq(scores.argmax()), scores.log_sum_exp());
    let without_first = is_first.select(-2.0 * Nudge::FORCE, scores).log_sum_exp() - all;
    -regrets.dot(is_first.select(without_first, (1.0 - (scores - all).exp()).ln()))
}

/// The squared error of each option's score, below the first, as an estimate of its extra regret.
/// Every state then says something of where a boundary lies, not only those on its wrong side. The
/// weights favour close calls, and depend on the scores alone, so noise in a regret brings no bias.
fn misfit(scores: Expr, regrets: Expr) -> Expr {
    let gaps = (scores.largest() - scores) / SCORE_PER_REGRET;
    let errors = gaps - (regrets - regrets.pick(scores.argmax()));
    scores
        .gt(-Nudge::FORCE)
        .select(errors.square() / (gaps.stop_gradient() + CLOSE_CALL), 0.0)
        .sum()
}
