//! The loss that moves the policy towards actions with lower prices.
//!
//! Each sample prices two actions on the same noise, for the choices and again for the levels. So the
//! work does not grow with the number of either.

use costate_sdk::Expr;

use super::critic::Critic;
use crate::{
    Result,
    dynamics::{Decided, Expectation, Form, Mode, Situation, state_width},
    program::{Builder, Program, Scope, Storage, Variate},
    solver::{
        Decider,
        job::Job,
        methods::{shared::network::SharedNetwork, staggered::finite},
        tuning::{RETURN_PULL, UNDER_RIVALS},
    },
    stepwise::Nudge,
};

/// The bank with the width of each level's perturbation.
pub const WIDTHS: usize = 2;
/// The first stream of random numbers that no draw of the noise uses.
const STREAM: u32 = 1 << 10;

/// The gradient, on rows of a state, its date and the next date's offset.
pub fn program(job: &Job, actor: &SharedNetwork, critic: &Critic) -> Result<Program> {
    let (model, map) = (job.model, &job.plan.survey.map);
    let policy = Storage::shared(actor.controller.weight_count());
    let banks = [policy, critic.bank(), Storage::shared(model.action_len())];
    Builder::new(&banks, state_width(model) + 2).gradient(|scope| {
        let now = Situation::of_dated_input(model, scope);
        let noise = Expectation::new(model, scope, 2, job.step_tilt());
        let sample = Sample { job, actor, critic, scope, now, noise };
        let (mut loss, mut base) = (Expr::from(0.0), Nudge::none());
        if map.option_count() > 0 {
            let scores = sample.towards_a_rival();
            loss += sample.choice_loss(Nudge { scores, ..base });
            let is_forced = scope.random(Variate::Uniform, STREAM + 2, 1).lt(UNDER_RIVALS);
            base.scores = is_forced.select(scores, 0.0);
        }
        if map.has_levels() { loss + sample.level_loss(base) } else { loss }
    })
}

/// One training state.
struct Sample<'a> {
    job: &'a Job<'a>,
    actor: &'a SharedNetwork<'a>,
    critic: &'a Critic,
    scope: &'a Scope<'a>,
    now: Situation<'a>,
    noise: Expectation<'a>,
}

impl Sample<'_> {
    fn decide(&self, nudge: Nudge) -> Decided {
        self.actor.decide(self.now, nudge, Mode::Exact)
    }

    /// How much more the first decision costs than the second, or zero if either fails.
    fn excess(&self, decisions: [&Decided; 2]) -> Expr {
        let [first, second] =
            decisions.map(|it| self.critic.price(self.actor, self.now, it.action, &self.noise));
        let offset = self.scope.input().at(self.now.state.len() + 1);
        let excess = first.cost - second.cost + (first.continuation - second.continuation) * offset;
        finite(excess).stop_gradient()
    }

    /// What to add to the scores so that one choice, taken at random, goes to another option. Half of
    /// the time that is any other, and otherwise most likely the runner-up.
    fn towards_a_rival(&self) -> Expr {
        let (map, picked) = (&self.job.plan.survey.map, self.decide(Nudge::none()).picked);
        let dice = self.scope.random(Variate::Uniform, STREAM, 2);
        let chosen = (dice.at(0) * picked.len() as f64).floor();
        let uniform = self.scope.random(Variate::Uniform, STREAM + 1, map.option_count());
        let gumbel = -(-uniform.ln()).ln() * dice.at(1).lt(0.5).select(1e4, 1.0);
        let each =
            map.choices().into_iter().zip(picked).zip(0..).map(|((options, picked), index)| {
                chosen
                    .eq(f64::from(index))
                    .select(gumbel.slice(options) - Nudge::FORCE * picked, 0.0)
            });
        Expr::concat(each)
    }

    /// A logistic loss on which of two decisions is better, weighted by what is at stake. However
    /// noisy the prices, it is least where the one with the lower mean has the higher score.
    fn choice_loss(&self, towards_rival: Nudge) -> Expr {
        let (own, rival) = (self.decide(Nudge::none()), self.decide(towards_rival));
        let regret = self.excess([&own, &rival]);
        let changes = (Expr::concat(own.picked) - Expr::concat(rival.picked)).stop_gradient();
        let margin = self.actor.controller.scores(self.actor.inputs(self.now)).dot(changes);
        regret.abs() * (regret.sign() * margin).softplus()
    }

    /// The slope of the price, from a mirrored pair of perturbations. That is the gradient of the
    /// price when it is smoothed over their width, and so it takes in any jump or rounding there.
    ///
    /// A proposal further than that beyond a bound would see no slope. It is given the one at the
    /// bound, if that leads back in.
    fn level_loss(&self, base: Nudge) -> Expr {
        let (model, len) = (self.now.model, self.now.model.action_len());
        let forms = self.job.plan.survey.map.by_element(model);
        let is_direct: Vec<f64> = forms.iter().map(|&it| f64::from(it == Form::DIRECT)).collect();
        let Decided { action, proposed, .. } = self.actor.decide(self.now, base, Mode::Relaxed);
        let (cut, widths) = ((proposed - action) * is_direct, Expr::weights(WIDTHS, 0, len));
        let beyond = cut - cut.clamp(-widths, widths);

        let direction = self.scope.random(Variate::Normal, STREAM + 3, len);
        let [up, down] = [direction, -direction]
            .map(|side| self.decide(Nudge { levels: side * widths - beyond, ..base }));
        let slopes = self.excess([&up, &down]) * direction / (2.0 * widths);
        let share = beyond.eq(0.0).select(1.0, (slopes * beyond).gt(0.0).select(RETURN_PULL, 0.0));
        proposed.dot((share * slopes).stop_gradient())
    }
}
