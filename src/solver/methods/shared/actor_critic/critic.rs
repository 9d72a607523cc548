//! The value of a state at any date: one network, plus an offset for each date.
//!
//! Most of a value's range is what the dates still to come cost on average, which no action changes.
//! The offsets take that, and leave the network's precision to the differences between states.

use costate_sdk::{Definition, Expr};

use super::experience::Experience;
use crate::{
    Result,
    dynamics::{Expectation, Situation, state_width},
    engine::Precision,
    program::{Builder, Program, Storage, TRAINED},
    solver::{
        Network, Shape, Skip, fit::Trainee, job::Job, methods::shared::network::SharedNetwork,
        tuning::VALUE_REACH,
    },
    statistics::{Samples, Scaling},
};

/// The bank of the critic's network, in programs that train or run the policy.
pub const CRITIC: usize = 1;

/// Its weights are the network's, and then the offset of each date and of the end.
pub struct Critic {
    network: Network,
}

/// What an action is expected to lead to.
pub struct Price {
    /// The step's cost, plus the later value without its offset.
    pub cost: Expr,
    /// How much that offset counts: the discount, times the chance that the episode goes on.
    pub continuation: Expr,
}

impl Critic {
    /// It has one more layer than the policy, as it must show the policy where to go. A quadratic
    /// term would make it diverge, by what it extrapolates.
    pub fn new(job: &Job, actor: &SharedNetwork) -> Self {
        let mut dated = job.plan.shape(job.model, Skip::Linear);
        dated.widths.extend(dated.widths.last().copied());
        let inputs = dated.inputs + actor.calendar.ncols();
        let shape = Shape { inputs, features: 0, grids: Vec::new(), ..dated };
        Self { network: Network::new(&shape, 1, 0) }
    }

    pub fn bank(&self) -> Storage {
        Storage::shared(self.network.end())
    }

    pub fn trainee(&self) -> Trainee<'_> {
        Trainee(vec![(&self.network, Scaling::identity(1))])
    }

    /// The `earlier` weights, or else those of a value of zero on inputs of this scaling.
    pub fn start(&self, job: &Job, earlier: Option<Vec<f64>>, inputs: &Scaling) -> Vec<f64> {
        let mut weights = earlier.unwrap_or_else(|| self.trainee().initial(job.draw(), inputs));
        weights.resize(self.network.end() + job.model.horizon + 1, 0.0);
        weights
    }

    /// The value of a situation, without its date's offset.
    pub fn at(&self, actor: &SharedNetwork, now: Situation) -> Expr {
        let [center, scale] = self.network.output_scaling(CRITIC);
        center
            + scale * self.network.raw(CRITIC, actor.inputs(now)).clamp(-VALUE_REACH, VALUE_REACH)
    }

    pub fn price(
        &self,
        actor: &SharedNetwork,
        now: Situation,
        action: Expr,
        noise: &Expectation,
    ) -> Price {
        let mean = noise.mean(now, action, |step| {
            let (next, weight) = (now.then(step.next), step.goes_on * now.model.discount);
            let is_last = next.date.ge(now.model.horizon as f64);
            let later = is_last.select(next.terminal_cost(), self.at(actor, next));
            let cost = step.cost + step.penalty + weight.gt(0.0).select(weight * later, 0.0);
            Expr::concat([cost, weight - now.model.discount])
        });
        Price { cost: mean.at(0), continuation: mean.at(1) + now.model.discount }
    }

    /// The gradient of its squared error, on rows of a state, a date and a target.
    pub fn regression(&self, model: &Definition, actor: &SharedNetwork) -> Result<Program> {
        let len = state_width(model);
        Builder::new(&[self.bank()], len + 2).gradient(|scope| {
            let [center, scale] = self.network.output_scaling(TRAINED);
            let raw =
                self.network.raw(TRAINED, actor.inputs(Situation::of_dated_input(model, scope)));
            (raw - (scope.input().at(len + 1) - center) / scale).square()
        })
    }

    /// Moves the offsets so that no date has a mean error, and returns the rows to fit the network
    /// to. It also scales the network to them, which leaves its function as it is.
    pub fn absorb(
        &self,
        weights: &mut [f64],
        inputs: &Scaling,
        experience: &Experience,
    ) -> Samples {
        let offsets = &mut weights[self.network.end()..];
        experience.center(offsets);
        let examples = experience.returns(offsets);
        let targets = examples.column(examples.width - 1);
        let scale = vec![targets.scale(Precision::Float64)];
        self.network.rescale(weights, inputs, &Scaling { center: vec![targets.mean()], scale });
        examples
    }

    /// The same rows, with the next date's offset in place of each target.
    pub fn situations(&self, weights: &[f64], mut examples: Samples) -> Samples {
        for row in examples.rows_mut() {
            let [.., date, last] = row else { unreachable!() };
            *last = weights[self.network.end() + *date as usize + 1];
        }
        examples
    }
}
