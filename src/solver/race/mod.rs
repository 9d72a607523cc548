//! Trains the learners in turns, judges them on the validation paths, and keeps the best.

mod allowance;
mod entrant;
mod rule;

pub use entrant::Entrant;
use rule::{Standing, Yardstick};

use super::{
    Algorithm, Stop,
    baselines::Baselines,
    controller::Weights,
    fit::Candidate,
    job::Job,
    methods,
    plan::Recipe,
    tuning::{FINISHER_SHARE, PASS_TIME, PREPARATION_TIME},
    validation::{Scorer, Validation},
};
use crate::{Error, Result};

/// How a race ended.
pub struct Outcome<'a> {
    /// The learner with the best policy, if any had time to make one.
    pub leader: Option<Entrant<'a>>,
    pub stop: Stop,
    /// Whether a policy that met dead ends would, but for those, have beaten all that met none.
    pub is_tempted: bool,
}

/// Trains from the baselines, or from `warm` weights.
pub fn run<'a>(
    job: &'a Job<'a>,
    validation: &Validation<'a>,
    baselines: &Baselines,
    warm: Option<Weights>,
) -> Result<Outcome<'a>> {
    let mut scorer = job.budget.regardless_of_time(|| validation.scorer(job.controller))?;
    let warm = warm.map(|weights| job.budget.regardless_of_time(|| scorer.score(weights)));
    let mut race = Race { job, scorer, baselines, entrants: Vec::new(), failure: None };
    let stop = match race.enter(warm.transpose()?).and_then(|()| race.train()) {
        Err(Error::OutOfTime) => Stop::TimeBudget,
        outcome => outcome?,
    };
    let has_trained = race.entrants.iter().any(Entrant::has_trained);
    let is_alone = job.plan.settings.algorithm != Algorithm::Auto;
    if let Some(failure) = race.failure.take().filter(|_| is_alone || !has_trained) {
        return Err(failure);
    }
    let is_tempted = race.is_tempted();
    let leader = race.leader().map(|leader| race.entrants.swap_remove(leader));
    Ok(Outcome { leader, stop, is_tempted })
}

struct Race<'a, 'b> {
    job: &'a Job<'a>,
    scorer: Scorer<'a>,
    baselines: &'b Baselines,
    entrants: Vec<Entrant<'a>>,
    /// Why the first learner to fail did. They fail in different ways, so another may succeed.
    failure: Option<Error>,
}

impl Race<'_, '_> {
    fn enter(&mut self, warm: Option<Candidate<Weights>>) -> Result<()> {
        let (job, Baselines { constant, .. }) = (self.job, self.baselines);
        for &method in &job.plan.learners {
            // A value network learns only where it explores, so it takes the check's wider view.
            let actions =
                if method == Recipe::Shared { constant } else { &job.plan.survey.actions };
            self.entrants.push(Entrant::new(job, method, actions)?);
        }
        if let Some(warm) = warm {
            self.entrants.iter_mut().for_each(|entrant| entrant.resume(warm.clone()));
            return Ok(());
        }
        let best = self.baselines.best();
        if best.decider.is_rule() && job.plan.learners[0].is_shared() {
            job.begin_pass(format!("imitating {}", best.name), PREPARATION_TIME, 0.01)?;
            let (weights, first) = (methods::imitate(job, best, constant)?, &mut self.entrants[0]);
            match first.method() {
                Recipe::Shared => first.start_from(self.scorer.score(weights)?, &best.name),
                _ => first.seed(weights, vec![best.name.clone()]),
            }
        }
        Ok(())
    }

    /// Runs the race, and then any last pass on its winner.
    fn train(&mut self) -> Result<Stop> {
        self.take_turns()?;
        let Some(leader) = self.leader() else { return Ok(Stop::Converged) };
        self.entrants = vec![self.entrants.swap_remove(leader)];
        let (winner, yardstick) = (&self.entrants[0], self.yardstick());
        let is_cut = winner.method().is_shared()
            && winner.standing.is_gaining(yardstick)
            && !self.job.leaves_precision_to_joint();
        let stop = winner.stop.max(if is_cut { Stop::StepBudget } else { Stop::Converged });
        for method in self.refiner().into_iter().chain(self.finisher()) {
            self.entrants[0].switch_to(method);
            self.take_turns()?;
        }
        Ok(stop.max(self.entrants[0].stop))
    }

    fn take_turns(&mut self) -> Result<()> {
        let (job, baseline) = (self.job, &self.baselines.best().result);
        while let Some(index) = rule::next(&self.standings(), self.yardstick()) {
            let is_leading = self.leader().is_none_or(|leader| leader == index);
            let has_found_nothing = !self.yardstick().beats_baseline();
            let (earlier, [entrant, ..]) = self.entrants.split_at_mut(index) else {
                unreachable!()
            };
            // Policy iteration from a poor policy meets values of a vast range, and may never recover.
            if let (Recipe::ActorCritic, [Entrant { best: Some(best), lineage, .. }]) =
                (entrant.method(), earlier)
                && entrant.best.is_none()
            {
                entrant.seed(best.weights.clone(), lineage.clone());
            }
            let is_trial = !is_leading && !entrant.method().is_shared() && !entrant.has_trained();
            entrant.round.is_stuck = has_found_nothing && entrant.has_trained();
            // A trial must leave the leader most of the time.
            let time = if is_trial { PREPARATION_TIME } else { PASS_TIME };
            job.begin_pass(entrant.phase(is_trial), time, entrant.share_of_progress(is_trial))?;
            match entrant.train(&mut self.scorer, baseline, is_trial) {
                Err(error @ (Error::Diverged { .. } | Error::Infeasible(_))) => {
                    tracing::debug!(%error, method = %entrant.method(), "a learner failed");
                    entrant.standing.is_spent = true;
                    self.failure.get_or_insert(error);
                }
                outcome => outcome?,
            }
            if entrant.stop == Stop::TimeBudget {
                return Err(Error::OutOfTime);
            }
        }
        Ok(())
    }

    fn is_tempted(&self) -> bool {
        let Some(through) = self.scorer.least_through_dead_ends else { return false };
        let results = self.leading_policy().into_iter().chain([&self.baselines.best().result]);
        let mut sound = results.filter(|result| result.is_sound());
        sound.all(|result| through < result.finite().mean() - self.yardstick().tolerance())
    }

    fn leader(&self) -> Option<usize> {
        let results = self.entrants.iter().map(|entrant| entrant.best.as_ref()).enumerate();
        let results = results.filter_map(|(index, best)| Some((index, best?)));
        let best = results.reduce(|a, b| if a.1.lead_of(b.1).mean() > 0.0 { b } else { a });
        best.map(|(index, _)| index)
    }

    fn leading_policy(&self) -> Option<&Candidate<Weights>> {
        self.entrants[self.leader()?].best.as_ref()
    }

    fn standings(&self) -> Vec<Standing> {
        let leading = self.leading_policy();
        let standing = |Entrant { best, standing, .. }: &Entrant| {
            let behind = best.as_ref().zip(leading).map(|(own, best)| own.lead_of(best).mean());
            Standing { behind: behind.unwrap_or(0.0), ..standing.clone() }
        };
        self.entrants.iter().map(standing).collect()
    }

    fn yardstick(&self) -> Yardstick {
        let [leader, baseline] = [self.leading_policy(), Some(&self.baselines.best().result)]
            .map(|result| result.map(Candidate::finite).unwrap_or_default());
        Yardstick { leader: leader.mean(), baseline: baseline.mean(), spread: leader.std_dev() }
    }

    /// The gradient that shows the winner what its own method could not: the fine shape of a cost,
    /// which a critic blurs, or the paths that rounding leads to.
    fn refiner(&self) -> Option<Recipe> {
        let (model, survey) = (self.job.model, &self.job.plan.survey);
        match self.entrants[0].method() {
            Recipe::ActorCritic if survey.has_true_gradient() => Some(Recipe::SharedDiscounted),
            Recipe::Shared if survey.map.rounds(model) => Some(Recipe::SharedRounded),
            _ => None,
        }
    }

    /// The method on whole paths that gives each date's own weights a last pass, if one can be
    /// afforded. It sheds the bias of value networks, or of sharing one network.
    fn finisher(&self) -> Option<Recipe> {
        let Job { model, plan, budget, .. } = *self.job;
        if plan.settings.algorithm != Algorithm::Auto || model.horizon == 1 {
            return None;
        }
        // On paths to the end, NNContPI prices each option in each state of each date, and descends
        // on any levels, which is as much again for each.
        let (map, options) = (&plan.survey.map, plan.survey.map.option_count());
        let pricings = plan.states * options * model.horizon * if map.has_levels() { 4 } else { 1 };
        if options > 0
            && pricings as f64 * self.scorer.pair_work() <= FINISHER_SHARE * budget.work()
        {
            return Some(Recipe::Nncontpi);
        }
        self.job.affords_joint().then_some(Recipe::Joint)
    }
}
