//! The pilot simulation: paths under random actions, watched step by step.

use costate_sdk::{Definition, Expr};

use super::Inspection;
use crate::{
    Error, Result,
    dynamics::{ActionMap, Given, Mode, Spread, Tilt, split_actions, state_width},
    engine::{Draw, Precision, Purpose},
    statistics::{Moments, Samples, Scaling},
    stepwise::{Reach, Records, Starts, Stepper},
};

const PATHS: usize = 256;
/// About how many dates' states are kept, and how many steps are kept whole.
const KEPT_DATES: usize = 256;
const KEPT_STEPS: usize = 128;

/// The values that one quantity took.
#[derive(Clone, Debug)]
pub struct Extent {
    /// The quantity, in the model's names.
    pub name: String,
    /// Its least value.
    pub low: f64,
    /// Its greatest value.
    pub high: f64,
    /// Its mean and spread.
    pub moments: Moments,
}

/// One sound step of the pilot.
#[derive(Clone, Debug)]
#[allow(missing_docs, reason = "the names say it all")]
pub struct Step {
    pub date: usize,
    pub state: Vec<f64>,
    pub action: Vec<f64>,
    pub noise: Vec<f64>,
    pub next: Vec<f64>,
}

pub struct Pilot {
    /// Of each state element, each action element, and the cost.
    pub extents: Vec<Extent>,
    pub states: Samples,
    pub steps: Vec<Step>,
    pub step_count: u64,
    pub not_finite: Option<(String, u64)>,
    pub infeasible: Option<(String, u64)>,
    /// What ended the simulation early, if nearly every path failed.
    pub failure: Option<Error>,
}

impl Pilot {
    pub fn run(inspection: &Inspection, map: &ActionMap, actions: &Scaling) -> Result<Self> {
        let Inspection { model, ref engine, seed, .. } = *inspection;
        let len = model.action_len();
        let mut stepper = Stepper::new(
            (engine, Precision::Float64),
            (model, Tilt::NONE),
            map,
            len,
            |now, nudge| {
                let levels = split_actions(model, Expr::weights(0, 0, len) + nudge.levels);
                map.decide(now, &Given::unscaled(nudge.scores, levels), Mode::Exact).action
            },
        )?;
        let draw = Draw { seed, purpose: Purpose::Pilot, iteration: 1 };
        let offsets = stepper.offsets(draw, PATHS);
        // It is to find faults, so it goes further towards an open bound than training does.
        let forms = map.by_element(model).into_iter().zip(map.closed().by_element(model));
        let widened = |((form, closed), &scale)| if form == closed { scale } else { 1.0 };
        let scales: Vec<f64> = forms.zip(&actions.scale).map(widened).collect();
        let reach = Reach { level: 1.0, scales: &scales, offsets: &offsets };
        let (mut pilot, mut states) =
            (Self::new(model), Starts::new(engine, model, Spread::Declared)?.draw(PATHS, draw)?);
        for date in 0..model.horizon {
            inspection.go_on()?;
            let records = stepper.step(date, &actions.center, &states, reach, draw)?;
            pilot.watch(model, date, &records);
            // Training may avoid a later dead end, even one that all these paths come to.
            let next = match records.survivors() {
                Err(Error::Infeasible(_)) if date > 0 => records.through_dead_ends().survivors(),
                next => next,
            };
            match next {
                Ok(next) => states = next,
                Err(failure) => return Ok(Self { failure: Some(failure), ..pilot }),
            }
        }
        Ok(pilot)
    }

    fn new(model: &Definition) -> Self {
        let cost = model.sense.word();
        let names =
            model.state_names().into_iter().chain(model.action_names()).chain([cost.into()]);
        let extent =
            |name| Extent { name, low: f64::NAN, high: f64::NAN, moments: Moments::default() };
        Self {
            extents: names.map(extent).collect(),
            states: Samples { width: state_width(model), values: Vec::new() },
            steps: Vec::new(),
            step_count: 0,
            not_finite: None,
            infeasible: None,
            failure: None,
        }
    }

    fn watch(&mut self, model: &Definition, date: usize, records: &Records) {
        self.step_count += PATHS as u64;
        for record in records.iter().filter(|record| !record.is_sound()) {
            let tally =
                if record.unmet.is_some() { &mut self.infeasible } else { &mut self.not_finite };
            tally.get_or_insert_with(|| (records.fault(record).to_string(), 0)).1 += 1;
        }
        let (sound, len) = (records.iter().filter(|record| record.is_sound()), model.state_len());
        let mut rows = Samples { width: self.extents.len(), values: Vec::new() };
        for record in sound.clone() {
            rows.values.extend(record.state[..len].iter().chain(record.action));
            rows.values.push(model.sense.report(record.cost));
        }
        for (index, extent) in self.extents.iter_mut().enumerate() {
            let column = rows.rows().map(|row| row[index]);
            extent.low = column.clone().fold(extent.low, f64::min);
            extent.high = column.fold(extent.high, f64::max);
            extent.moments = extent.moments.merge(rows.column(index));
        }
        if date.is_multiple_of(model.horizon.div_ceil(KEPT_DATES)) {
            self.states.values.extend(sound.clone().flat_map(|record| record.state));
        }
        let share = (date + 1) * KEPT_STEPS / model.horizon - date * KEPT_STEPS / model.horizon;
        self.steps.extend(sound.cycle().skip(date % PATHS).take(share).map(|record| Step {
            date,
            state: record.state[..len].to_vec(),
            action: record.action.to_vec(),
            noise: record.noise.to_vec(),
            next: record.next[..len].to_vec(),
        }));
    }
}

impl Extent {
    /// Float32's resolution here, as a share of the spread.
    pub(super) fn float32_error(&self) -> f64 {
        f64::from(f32::EPSILON) * self.moments.mean().abs() / self.moments.scale(Precision::Float64)
    }
}
