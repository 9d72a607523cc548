//! Hybrid-LaterQ (section 3.2.2 of Huré, Pham, Bachouch and Langrené).
//!
//! Vₙ(x) = Σ pₗ·[f + W(X')] over the quantizer's points is a formula, and has no noise. The network
//! W interpolates Vₙ₊₁ at the next states that date n reaches.
//!
//! The levels of date n descend on that sum for Vₙ₊₁, of which each sample draws terms by their
//! weights. Its gradient is blind to a jump in the next step, so in a model that has one they
//! descend on W. Options are priced on W too, which has summed all the terms.

use std::ops::Range;

use costate_sdk::{Expr, Table};

use super::{
    Method,
    bellman::Bellman,
    choices::Steering,
    hybrid::{ByLater, Hybrid, LATER, Later},
    quantizer::{Point, quantize},
};
use crate::{
    Result,
    dynamics::{Mode, Shocks, Situation},
    program::{Builder, Scope, Storage, Variate},
    solver::{
        Decider,
        explore::Explorer,
        fit::{Objective, Subject, banks},
        job::Job,
    },
};

/// The bank that holds the next date's policy.
const NEXT_POLICY: usize = LATER + 1;

pub struct LaterQ<'a> {
    job: &'a Job<'a>,
    hybrid: Hybrid<'a>,
    bellman: Bellman<'a>,
    /// The cost of a step plus the quantized sum, if levels descend on that.
    sums: Option<ByLater<Objective<'a>>>,
    /// The policy of the date trained last.
    next_policy: Vec<f64>,
}

impl<'a> LaterQ<'a> {
    pub fn new(job: &'a Job<'a>) -> Result<Self> {
        let (points, survey) = (quantize(job.model)?, &job.plan.survey);
        let hybrid = Hybrid::new(job, survey.is_smooth)?;
        let bellman = Bellman::new(job, &hybrid.values, &|model, _| {
            let shocks = |point: &Point| Shocks::quantized(model, || Expr::from(&point.at[..]));
            points.iter().map(|point| (shocks(point), point.weight)).collect()
        })?;
        let sums = (survey.is_smooth && survey.map.has_levels())
            .then(|| ByLater::new(&hybrid.values, |later| summed_objective(job, &points, later)));
        Ok(Self { job, hybrid, bellman, sums: sums.transpose()?, next_policy: Vec::new() })
    }
}

impl<'a> Method<'a> for LaterQ<'a> {
    fn prepare(&mut self, date: usize, explorer: &mut Explorer, weights: &[f64]) -> Result<()> {
        if date + 1 == self.job.model.horizon {
            return self.hybrid.prepare_end(date, explorer, weights);
        }
        if let Some(sums) = &mut self.sums {
            let latest = &self.hybrid.values.latest;
            let sum = sums.at(self.job, date + 1, |sum| sum.freeze(LATER, date, latest))?;
            sum.freeze(NEXT_POLICY, date, &self.next_policy)?;
        }
        let states = explorer.reached(date, weights)?;
        self.bellman.fit(&mut self.hybrid.values, date + 1, &states, &self.next_policy)
    }

    fn objective(&mut self, date: usize) -> Result<(&mut Objective<'a>, Range<usize>)> {
        self.hybrid.objective(date)
    }

    fn level_objective(&mut self, date: usize) -> Result<(&mut Objective<'a>, Range<usize>)> {
        match &mut self.sums {
            Some(sums) if date + 1 < self.job.model.horizon => {
                Ok((sums.at(self.job, date + 1, |_| Ok(()))?, date..date + 1))
            }
            _ => self.hybrid.objective(date),
        }
    }

    fn conclude(&mut self, _: usize, _: &Explorer, weights: &[f64]) -> Result<()> {
        self.next_policy = weights.to_vec();
        Ok(())
    }
}

/// One step's cost plus the next date's quantized sum, in which `later` stands for the date after.
fn summed_objective<'a>(job: &'a Job<'a>, points: &[Point], later: Later) -> Result<Objective<'a>> {
    let (steering, policy) = (Steering::new(job), Storage::shared(job.controller.weight_count()));
    let value =
        if let Later::Network(network) = later { network.bank() } else { Storage::shared(1) };
    let builder = || Builder::new(&banks(policy, &[value, policy]), steering.width());
    let loss = |scope: &Scope, trained| {
        let now = Situation::of_input(job.model, scope);
        let action = steering.decide(scope, now, trained).action;
        let draws = Shocks::pairs(now.model, scope, 2, job.step_tilt());
        let luck = scope.random(Variate::Uniform, Shocks::FREE_STREAM, 1);
        let costs = draws.iter().zip([luck, 1.0 - luck]).map(|(shocks, luck)| {
            let sum = |next: Situation| next.truncate(drawn_term(job, points, later, next, luck));
            Later::step_then(now, action, shocks, sum)
        });
        costs.sum::<Expr>() / draws.len() as f64
    };
    let measured = builder().function(|scope| loss(scope, false))?;
    Objective::new(job, Subject::Levels, &measured, &builder().gradient(|scope| loss(scope, true))?)
}

/// An unbiased estimate of the quantized sum at `now`, from the point at the quantile `luck`.
fn drawn_term(job: &Job, points: &[Point], later: Later, now: Situation, luck: Expr) -> Expr {
    let weights: Vec<f64> = points.iter().map(|point| point.weight).collect();
    let (index, ratio) = job.step_tilt().index(&weights, luck);
    let shocks = Shocks::quantized(now.model, || {
        Table::from_rows(points.iter().map(|point| &point.at)).at(index)
    });
    let action = job.controller.in_bank(NEXT_POLICY).action(now, Mode::Relaxed);
    later.cost(now, action, &shocks)
        * (now.likelihood(action, &shocks) * ratio * weights.iter().sum::<f64>())
}
