//! Finds each training state's best options, and the regret of every other.

use std::ops::Range;

use crate::{
    Result,
    engine::{Draw, Launch, Runner},
    program::Variate,
    solver::{
        fit::{Objective, Task},
        job::Job,
        tuning::SWAPS_PER_CHOICE,
    },
    statistics::{Moments, Samples},
    stepwise::Nudge,
};

/// The search for each state's best options.
pub struct Sweep<'s, 'a> {
    pub pricing: &'s mut Objective<'a>,
    pub task: &'s Task<'s>,
    /// The noise that every option is priced on.
    pub draws: Vec<Draw>,
    /// Steering inputs that force the best options so far.
    pub inputs: Samples,
    pub regrets: Samples,
}

impl Sweep<'_, '_> {
    /// Prices each choice in turn, and returns the mean cost of the best options.
    pub fn price_each(
        &mut self,
        choices: &[Range<usize>],
        allowed: &mut dyn Runner,
    ) -> Result<f64> {
        let (date, mut cost) = (self.task.dates.start, 0.0);
        for options in choices {
            allowed.set_inputs(&self.inputs.values)?;
            let values =
                allowed.run(&Launch::new(date..date + 1, self.inputs.count(), self.draws[0]))?;
            cost = self.price(options, &Samples { width: self.regrets.width, values })?;
        }
        Ok(cost)
    }

    /// Changing one choice at a time stalls where two must change together. So each state also
    /// tries two changes at random, and the options that another state has settled on, by turns.
    pub fn try_swaps(&mut self, choices: &[Range<usize>], job: &Job) -> Result<()> {
        let (first_bonus, count) = (self.task.inputs.width, self.inputs.count());
        let mut least = self.mean_losses()?;
        for turn in 0..SWAPS_PER_CHOICE * choices.len() {
            let (best, dice) =
                (self.inputs.clone(), Samples::random(job.draw(), Variate::Uniform, count, 4));
            for (input, dice) in self.inputs.rows_mut().zip(dice.rows()) {
                let (bonuses, roll) = (&mut input[first_bonus..], |die: usize, sides: usize| {
                    (dice[die] * sides as f64) as usize
                });
                if turn % 2 == 1 {
                    bonuses.copy_from_slice(
                        &best.values[roll(0, count) * best.width..][first_bonus..best.width],
                    );
                    continue;
                }
                for die in [0, 2] {
                    let options = &mut bonuses[choices[roll(die, choices.len())].clone()];
                    options.rotate_right(1 + roll(die + 1, options.len() - 1));
                }
            }
            let losses = self.mean_losses()?;
            for ((input, best), (least, loss)) in
                self.inputs.rows_mut().zip(best.rows()).zip(least.iter_mut().zip(losses))
            {
                if loss < *least { *least = loss } else { input.copy_from_slice(best) }
            }
        }
        Ok(())
    }

    /// Prices the options of one choice, notes their regrets, forces the best from now on, and
    /// returns its mean cost.
    fn price(&mut self, options: &Range<usize>, allowed: &Samples) -> Result<f64> {
        let first_bonus = self.task.inputs.width;
        let force = |row: &mut [f64], chosen: usize| {
            options.clone().for_each(|option| {
                row[first_bonus + option] = if option == chosen { Nudge::FORCE } else { 0.0 }
            });
        };
        let mut costs = Vec::new();
        for option in options.clone() {
            self.inputs.rows_mut().for_each(|row| force(row, option));
            costs.push(self.mean_losses()?);
        }
        let mut least = Vec::new();
        for (index, ((input, regrets), allowed)) in
            self.inputs.rows_mut().zip(self.regrets.rows_mut()).zip(allowed.rows()).enumerate()
        {
            let cost = |option: usize| {
                Some(costs[option - options.start][index])
                    .filter(|cost| allowed[option] > 0.0 && cost.is_finite())
            };
            let priced = options.clone().filter_map(|option| Some((option, cost(option)?)));
            let Some((best, lowest)) = priced.min_by(|a, b| a.1.total_cmp(&b.1)) else { continue };
            options.clone().for_each(|option| {
                regrets[option] = cost(option).map_or(-1.0, |cost| cost - lowest)
            });
            force(input, best);
            least.push(lowest);
        }
        Ok(Moments::of(least.into_iter()).mean())
    }

    fn mean_losses(&mut self) -> Result<Vec<f64>> {
        let (Task { dates, starts, .. }, mut means) = (self.task, vec![0.0; self.inputs.count()]);
        for &draw in &self.draws {
            let losses = self.pricing.losses(dates.clone(), &starts[0], &self.inputs, draw)?;
            means
                .iter_mut()
                .zip(losses)
                .for_each(|(mean, loss)| *mean += loss / self.draws.len() as f64);
        }
        Ok(means)
    }
}
