//! One controller for all dates, whose last inputs describe the date.

use costate_sdk::{Expr, Table, graph::TableData};
use nalgebra::DMatrix;

use super::calendar;
use crate::{
    Error, Result,
    dynamics::{Decided, Mode, Situation},
    solver::{
        Controller, Decider, Shape, Skip, explore::Explorer, job::Job, network::Correspondence,
    },
    statistics::{Samples, Scaling},
    stepwise::Nudge,
};

/// About how many training states the inputs are scaled by.
const SCALING_STATES: usize = 16_384;

pub struct SharedNetwork<'a> {
    job: &'a Job<'a>,
    pub controller: Controller,
    /// The description of each date.
    pub calendar: DMatrix<f64>,
    /// The true one, while all dates are made to look alike.
    hidden: Option<DMatrix<f64>>,
    /// The true one, for programs to look dates up in.
    table: TableData,
    places: Correspondence,
}

impl<'a> SharedNetwork<'a> {
    pub fn new(job: &'a Job<'a>) -> Result<Self> {
        let (calendar, dated) = (calendar::describe(job)?, job.plan.shape(job.model, Skip::Linear));
        let inputs = dated.inputs + calendar.ncols();
        let shape = Shape { inputs, features: 0, grids: Vec::new(), ..dated };
        let controller = Controller::new(job.model, job.plan.survey.map.clone(), &shape);
        let mut places = Correspondence::default();
        for (own, wide) in job.controller.networks().zip(controller.networks()) {
            let Correspondence { same, dated } = own.correspondence(wide);
            places.same.extend(same);
            places.dated.extend(dated);
        }
        let table =
            TableData { width: calendar.ncols(), values: calendar.transpose().as_slice().into() };
        Ok(Self { job, controller, calendar, hidden: None, table, places })
    }

    /// Describes every date by zeros from now on, or truly again.
    pub fn hide_dates(&mut self, hide: bool) {
        if let Some(calendar) = self.hidden.take() {
            self.calendar = calendar;
        }
        if hide {
            self.hidden = Some(self.calendar.clone());
            self.calendar.fill(0.0);
        }
    }

    pub fn describe(&self, date: usize) -> Vec<f64> {
        self.calendar.row(date).iter().copied().collect()
    }

    /// What its networks see of a situation at any date.
    pub fn inputs(&self, now: Situation) -> Expr {
        Expr::concat([now.observed(), Table::shared(self.table.clone()).at(now.date)])
    }

    /// Its decision there.
    pub fn decide(&self, now: Situation, nudge: Nudge, mode: Mode) -> Decided {
        self.controller.decide_on(self.inputs(now), now, nudge, mode)
    }

    /// Weights for the explorer's states: the nearest to each date's `trained` ones, or else random.
    /// They come with the scaling of their inputs.
    pub fn start(
        &self,
        explorer: &Explorer,
        trained: Option<&[Vec<f64>]>,
    ) -> Result<(Vec<f64>, Scaling)> {
        let (job, actions) = (self.job, explorer.action_scaling());
        let observed = self.input_scaling(explorer)?;
        let inputs = self.widen(&observed);
        let mut weights = self.controller.trainee(actions).initial(job.draw(), &inputs);
        if let Some(trained) = trained {
            let trainee = job.controller.trainee(actions);
            self.unfold(trained.iter().map(|old| trainee.rescaled(old, &observed)), &mut weights)?;
        }
        Ok((weights, inputs))
    }

    /// The scaling of all its inputs, from that of those which the model shows.
    pub fn widen(&self, observed: &Scaling) -> Scaling {
        let mut wide = observed.clone();
        wide.center.resize(observed.center.len() + self.calendar.ncols(), 0.0);
        wide.scale.resize(wide.center.len(), 1.0);
        wide
    }

    /// Sets each date's weights to compute what the `shared` ones do there.
    pub fn fold(&self, shared: &[f64], by_date: &mut [Vec<f64>]) {
        let mut common = vec![0.0; self.job.controller.weight_count()];
        self.places.same.iter().for_each(|&(own, wide)| common[own] = shared[wide]);
        for (weights, description) in by_date.iter_mut().zip(self.calendar.row_iter()) {
            weights.clone_from(&common);
            for (bias, extra) in &self.places.dated {
                let terms = extra.iter().zip(&description).map(|(&at, input)| shared[at] * input);
                weights[*bias] += terms.sum::<f64>();
            }
        }
    }

    /// The inverse of [`fold`](Self::fold). Of weights that differ by date in other ways it takes
    /// the mean, and it fits the biases by least squares.
    fn unfold(&self, by_date: impl Iterator<Item = Vec<f64>>, shared: &mut [f64]) -> Result<()> {
        let (dates, Correspondence { same, dated }) = (self.calendar.nrows(), &self.places);
        let mut means = vec![0.0; self.job.controller.weight_count()];
        let mut biases = DMatrix::zeros(dates, dated.len());
        for (date, weights) in by_date.enumerate() {
            means.iter_mut().zip(&weights).for_each(|(mean, own)| *mean += own / dates as f64);
            (0..dated.len()).for_each(|index| biases[(date, index)] = weights[dated[index].0]);
        }
        let usual = self.calendar.row_mean();
        let centered = self.calendar.map_with_location(|_, column, x| x - usual[column]);
        let slopes = centered.pseudo_inverse(1e-9).map_err(Error::internal)? * biases;
        let mut is_fitted = vec![false; means.len()];
        for ((bias, extra), slopes) in dated.iter().zip(slopes.column_iter()) {
            // With no hidden layer, two rows add to one bias, and the first takes it all.
            let share = f64::from(!std::mem::replace(&mut is_fitted[*bias], true));
            extra.iter().zip(&slopes).for_each(|(&at, slope)| shared[at] = share * slope);
            means[*bias] -= share * usual.tr_dot(&slopes);
        }
        same.iter().for_each(|&(own, wide)| shared[wide] = means[own]);
        Ok(())
    }

    /// The scaling of what networks see of the state, over all dates together.
    fn input_scaling(&self, explorer: &Explorer) -> Result<Scaling> {
        let (job, horizon) = (self.job, self.job.model.horizon);
        let mut seen = Samples { width: 0, values: Vec::new() };
        for date in 0..horizon {
            let states = explorer.states(date);
            let rows = states.rows().take(SCALING_STATES.div_ceil(horizon));
            let observed = job.observe(date, &Samples::from_rows(states.width, rows))?;
            seen.width = observed.width;
            seen.values.extend(observed.values);
        }
        Ok(seen.scaling(job.plan.precision))
    }
}
