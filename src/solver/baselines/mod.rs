//! The simple policies that every training must match: doing nothing, the best constant action,
//! and each rule of the model.

mod comparison;
mod constant;

pub use comparison::{Comparison, Verdict};
use costate_sdk::{Definition, Expr, graph::NodeId};

use super::{
    Decider, controller::Weights, fit::Candidate, job::Job, tuning::PREPARATION_TIME,
    validation::Validation,
};
use crate::{
    Error, Result,
    dynamics::{ActionMap, Decided, Form, Given, Mode, Situation, split_actions},
    program::TRAINED,
    statistics::{Moments, Scaling},
    stepwise::Nudge,
};

/// A simple way to decide. Its action is moved to the nearest one that the model allows.
#[derive(Clone)]
pub struct Simple {
    map: ActionMap,
    /// The rule that it follows. With none, its weights are a proposal for each action element, and
    /// then a score for each option.
    rule: Option<NodeId>,
    /// The scale of each proposal, or zero where exploration is in other units than it is.
    scales: Vec<f64>,
}

/// A simple policy, with its costs on the validation paths.
#[derive(Clone)]
pub struct Baseline {
    /// `idle`, `constant` or `rule:NAME`.
    pub name: String,
    pub decider: Simple,
    pub result: Candidate<Weights>,
}

pub struct Baselines {
    pub all: Vec<Baseline>,
    /// The best constant action, and the scale of each element around it.
    pub constant: Scaling,
}

impl Baselines {
    /// Measures them all, however late it is. Only the search for the constant gives way to time.
    pub fn measure(job: &Job, validation: &Validation) -> Result<Self> {
        let (model, survey) = (job.model, &job.plan.survey);
        job.budget.report(|progress| progress.phase = "measuring the baselines".into())?;
        let measure = |name: String, decider: Simple, weights: Vec<f64>| {
            let score = || validation.scorer(&decider)?.score(vec![weights; model.horizon]);
            let result = job.budget.regardless_of_time(score)?;
            Ok::<_, Error>(Baseline { name, decider, result })
        };
        let idle = idle_weights(model, &survey.map);
        let mut all = vec![measure("idle".into(), Simple::in_own_units(job, None), idle.clone())?];
        for rule in &model.rules {
            let decider = Simple::in_own_units(job, Some(rule.value));
            all.push(measure(format!("rule:{}", rule.name), decider, vec![0.0])?);
        }
        let decider =
            Simple { map: survey.map.clone(), rule: None, scales: survey.actions.scale.clone() };
        let search = || constant::search(job, validation, &decider, idle);
        let Some((weights, constant)) = job.budget.within_share(PREPARATION_TIME, search)? else {
            return Ok(Self { all, constant: survey.actions.clone() });
        };
        let mut found = measure("constant".into(), decider, weights)?;
        // Doing nothing is a constant too, which a search from elsewhere may miss.
        if found.result.lead_of(&all[0].result).mean() > 0.0 {
            found = Baseline { name: found.name, ..all[0].clone() };
        }
        tracing::debug!(cost = found.result.finite().mean(), ?constant, "the best constant");
        all.insert(1, found);
        Ok(Self { all, constant })
    }

    /// Those that fail on no path.
    pub fn sound(&self) -> impl Iterator<Item = &Baseline> {
        self.all.iter().filter(|baseline| baseline.result.is_sound())
    }

    /// The mean total of each sound one in the model's sense, without penalties.
    pub fn means(&self, job: &Job, validation: &Validation) -> Result<Vec<f64>> {
        let mean = |Baseline { decider, result, .. }: &Baseline| {
            let costs = match job.model.constraints.is_empty() {
                true => result.losses.clone(),
                false => validation.unpenalised(decider)?.score(result.weights.clone())?.losses,
            };
            Ok(job.model.sense.report(Moments::of(costs.into_iter()).mean()))
        };
        self.sound().map(mean).collect()
    }

    /// How `result` compares with each sound one, given their [`means`](Self::means).
    pub fn compare(
        &self,
        job: &Job,
        means: &[f64],
        result: &Candidate<Weights>,
    ) -> Vec<Comparison> {
        let compare = |(baseline, &mean): (&Baseline, &f64)| {
            let (lead, scale) = (baseline.result.lead_of(result), job.plan.survey.cost_scale);
            Comparison::new(&baseline.name, mean, (lead.mean(), lead.std_error()), scale)
        };
        self.sound().zip(means).map(compare).collect()
    }

    /// The best sound one. If all fail it is doing nothing, to follow which shows why.
    pub fn best(&self) -> &Baseline {
        let cost = |baseline: &&Baseline| baseline.result.finite().mean();
        self.sound().min_by(|a, b| cost(a).total_cmp(&cost(b))).unwrap_or(&self.all[0])
    }
}

impl Simple {
    fn in_own_units(job: &Job, rule: Option<NodeId>) -> Self {
        let (model, survey) = (job.model, &job.plan.survey);
        let (map, scales) = (survey.map.closed(), survey.actions.scale.iter());
        let forms = survey.map.by_element(model).into_iter().zip(map.by_element(model));
        let scales = forms.zip(scales).map(|((a, b), &scale)| if a == b { scale } else { 0.0 });
        Self { rule, scales: scales.collect(), map }
    }

    pub fn is_rule(&self) -> bool {
        self.rule.is_some()
    }

    /// The proposal for each action element, and the score of each option.
    fn wishes(&self, now: Situation) -> [Expr; 2] {
        let (len, options) = (now.model.action_len(), self.map.option_count().max(1));
        let Some(rule) = self.rule else {
            return [Expr::weights(TRAINED, 0, len), Expr::weights(TRAINED, len, options)];
        };
        let action = now.call(&[rule], &[], &[])[0];
        let forms = self.map.0.iter().zip(split_actions(now.model, action));
        // Far above the noise of exploration, but for its random picks.
        let nearness = forms.filter_map(|(form, value)| match *form {
            Form::Options { first, count } => {
                Some(-10.0 * (Expr::positions(count) + first - value).abs())
            }
            Form::Level { .. } => None,
        });
        [action, Expr::concat(nearness.chain([0.0.into()])).slice(0..options)]
    }
}

impl Decider for Simple {
    fn weight_count(&self) -> usize {
        if self.is_rule() { 1 } else { self.scales.len() + self.map.option_count().max(1) }
    }

    fn decide(&self, now: Situation, nudge: Nudge, mode: Mode) -> Decided {
        let ([levels, scores], scales) = (self.wishes(now), Expr::from(&self.scales[..]));
        let levels = levels + scales.gt(0.0).select(nudge.levels, 0.0);
        let [levels, scales] = [levels, scales].map(|all| split_actions(now.model, all));
        let levels = levels.into_iter().zip(scales).map(Into::into).collect();
        self.map.decide(now, &Given { scores: scores + nudge.scores, levels }, mode)
    }
}

/// Proposals of zero, and the scores of doing nothing.
fn idle_weights(model: &Definition, map: &ActionMap) -> Vec<f64> {
    let mut weights = [vec![0.0; model.action_len()], map.idle_scores(model)].concat();
    weights.resize(weights.len().max(model.action_len() + 1), 0.0);
    weights
}
