//! The simulation that the shared network descends on.
//!
//! Levels take the derivative of the path's cost. A choice has none, so it is drawn from the softmax
//! of its scores, and takes a likelihood-ratio gradient from the costs that follow it.

use costate_sdk::Expr;

use super::network::SharedNetwork;
use crate::{
    dynamics::{Decided, Mode, Shocks, Situation, Walker, split, state_width},
    program::{Rollout, Scope, Variate},
    solver::{
        job::Job,
        methods::staggered::finite,
        tuning::{CREDIT_DECAY, GRADIENT_DISCOUNT, TEMPERATURE},
    },
    stepwise::Nudge,
};

/// The bank that describes each date.
pub const CALENDAR: usize = 2;
/// The bank with the deviation of each level's noise.
pub const NOISE: usize = 3;

/// A sample is one path or, if the model has choices, two on the same noise. Each of those then
/// carries an eligibility trace after its walker.
pub struct TrainingPaths<'a> {
    pub job: &'a Job<'a>,
    pub network: &'a SharedNetwork<'a>,
    pub gradient: Gradient,
}

/// The gradient that levels take. The last two are biased, and so only refine a policy.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Gradient {
    /// That of paths on which no whole number is rounded.
    Relaxed,
    /// The same, discounted for each date that it goes back. Where a small change of action changes
    /// the whole later path, as in a swinging pendulum, the full gradient is mostly noise.
    Discounted,
    /// That of paths on which whole numbers are rounded, as if the rounding had a slope of one.
    StraightThrough,
}

/// What one path's step adds to the loss.
struct Charge {
    cost: Expr,
    /// Zero, with the gradient of the log-likelihood of recent choices, the older ones fading.
    eligibility: Expr,
}

impl TrainingPaths<'_> {
    fn options(&self) -> usize {
        self.job.plan.survey.map.option_count()
    }

    fn copies(&self) -> usize {
        if self.options() > 0 { 2 } else { 1 }
    }

    fn path_len(&self) -> usize {
        Walker::width(self.job.model) + usize::from(self.options() > 0)
    }

    /// Each path's walker and eligibility trace.
    fn resume(&self, scope: &Scope, carried: Expr) -> Vec<(Walker<'_>, Expr)> {
        let parts = split(carried, vec![self.path_len(); self.copies()]).into_iter();
        let walker = |part| Walker::resume(self.job.model, scope, part, self.job.path_tilt());
        parts.map(|part| (walker(part), part.at(part.len() - 1))).collect()
    }

    /// What one copy adds to the policy's proposals and scores.
    fn nudge(&self, scope: &Scope, copy: usize) -> Nudge {
        let len = self.job.model.action_len();
        let noise = scope.random(Variate::Normal, Shocks::FREE_STREAM, len);
        let mut nudge = Nudge { levels: noise * Expr::weights(NOISE, 0, len), ..Nudge::none() };
        if self.options() > 0 {
            // Adding Gumbel noise makes the best score a draw from the softmax.
            let stream = Shocks::FREE_STREAM + 1 + copy as u32;
            let uniform = scope.random(Variate::Uniform, stream, self.options());
            nudge.scores = -(-uniform.ln()).ln() * TEMPERATURE;
        }
        nudge
    }

    fn log_likelihood(&self, inputs: Expr, Decided { allowed, picked, .. }: Decided) -> Expr {
        let scores = self.network.controller.scores(inputs) / TEMPERATURE;
        let choices = self.job.plan.survey.map.choices().into_iter().zip(allowed).zip(picked);
        let each = choices.map(|((options, allowed), picked)| {
            let open = allowed.gt(0.0).select(scores.slice(options), -Nudge::FORCE);
            open.dot(picked) - open.log_sum_exp()
        });
        each.sum()
    }

    /// One step of one copy, and what it carries on.
    fn advance(
        &self,
        scope: &Scope,
        (copy, (walker, trace)): (usize, (Walker, Expr)),
        trained: bool,
    ) -> (Expr, Charge) {
        let (now, model) = (walker.now, self.job.model);
        let (seen, mode) = match trained {
            true => (Situation { state: finite(now.state), ..now }, Mode::TrainedLoosely),
            false => (now, Mode::Relaxed),
        };
        let date = Expr::weights(CALENDAR, 0, self.network.calendar.ncols());
        let inputs = Expr::concat([seen.observed(), date]);
        let nudge = self.nudge(scope, copy);
        let decided = self.network.controller.decide_on(inputs, seen, nudge, mode);
        let mut action = decided.action;
        if self.gradient == Gradient::StraightThrough {
            let exact = self.network.controller.decide_on(inputs, seen, nudge, Mode::Exact).action;
            action += (exact - action).stop_gradient();
        }
        let step = now.step(action, &Shocks::draw(model, scope, self.job.path_tilt()));
        let (mut next, mut eligibility) = (walker.after(&step), CREDIT_DECAY * trace);
        if trained && self.gradient == Gradient::Discounted {
            next = next.stop_gradient() + GRADIENT_DISCOUNT * (next - next.stop_gradient());
        }
        if self.options() > 0 {
            if trained {
                let likelihood = self.log_likelihood(inputs, decided);
                eligibility += likelihood - likelihood.stop_gradient();
            }
            next = Expr::concat([next, eligibility]);
        }
        (next, Charge { cost: walker.charge(&step), eligibility })
    }
}

/// The paths' mean cost. Of two, each one's cost is the baseline of the other's likelihood ratio.
fn loss(charges: &[Charge]) -> Expr {
    let [first, second] = charges else { return charges[0].cost };
    let excess = finite(first.cost - second.cost).stop_gradient();
    (first.cost + second.cost + excess * (first.eligibility - second.eligibility)) / 2.0
}

impl Rollout for TrainingPaths<'_> {
    fn carried_len(&self) -> usize {
        self.copies() * self.path_len()
    }

    fn start(&self, scope: &Scope) -> Expr {
        let walker = Walker::begin(scope.input().slice(0..state_width(self.job.model)));
        let path = Expr::concat([walker, 0.0.into()]).slice(0..self.path_len());
        Expr::concat(vec![path; self.copies()])
    }

    fn step(&self, scope: &Scope, carried: Expr, trained: bool) -> (Expr, Expr) {
        let paths = self.resume(scope, carried).into_iter().enumerate();
        let (nexts, charges): (Vec<_>, Vec<_>) =
            paths.map(|path| self.advance(scope, path, trained)).unzip();
        (Expr::concat(nexts), loss(&charges))
    }

    fn end(&self, scope: &Scope, carried: Expr) -> Expr {
        let charge = |(walker, eligibility): (Walker, Expr)| Charge {
            cost: walker.count(walker.now.terminal_cost()),
            eligibility,
        };
        loss(&self.resume(scope, carried).into_iter().map(charge).collect::<Vec<_>>())
    }
}
