//! The training states that a model itself offers, by training laws and typical ranges.

use crate::{
    Result,
    dynamics::{Situation, state_width},
    engine::{Launch, Runner},
    program::{Builder, Variate},
    solver::{budget::Metered, job::Job, tuning::TYPICAL_EVERY},
    statistics::Samples,
};

pub struct Offers<'a> {
    /// Draws states from the model's training laws, if it has any.
    redraw: Option<Metered<'a>>,
    /// The typical range of each state element.
    typical: Vec<Option<[f64; 2]>>,
}

impl<'a> Offers<'a> {
    pub fn new(job: &Job<'a>) -> Result<Self> {
        let model = job.model;
        let redraw = model.states.iter().any(|state| state.training.is_some()).then(|| {
            let builder = Builder::new(&[], state_width(model));
            job.load(&builder.function(|scope| Situation::of_input(model, scope).redrawn(scope))?)
        });
        let constants = model.constants();
        let typical = model.states.iter().flat_map(|state| {
            let ends = state.typical.map(|ends| ends.map(|end| &constants[end.index()]));
            (0..state.len).map(move |i| ends.map(|ends| ends.map(|end| end[i % end.len()])))
        });
        Ok(Self { redraw: redraw.transpose()?, typical: typical.collect() })
    }

    /// Applies training laws to all of `states`, and typical ranges to some. The rows spread over
    /// typical ranges change with the date, so that they are followed for a while.
    pub fn apply(&mut self, job: &Job, date: usize, states: &mut Samples) -> Result<()> {
        if let Some(redraw) = &mut self.redraw {
            redraw.set_inputs(&states.values)?;
            states.values = redraw.run(&Launch::new(date..date + 1, states.count(), job.draw()))?;
        }
        if self.typical.iter().any(Option::is_some) {
            let count = states.count() / TYPICAL_EVERY;
            let shares = Samples::random(job.draw(), Variate::Uniform, count, states.width);
            let rows = states.rows_mut().skip(2 + date % 2).step_by(TYPICAL_EVERY);
            for (row, shares) in rows.zip(shares.rows()) {
                for ((value, range), share) in row.iter_mut().zip(&self.typical).zip(shares) {
                    *value = range.map_or(*value, |[low, high]| low + (high - low) * share);
                }
            }
        }
        Ok(())
    }
}
