//! The model check: takes a model, and gives what can be learnt of it before there is a policy.
//!
//! It simulates the model under random actions. That needs no networks, so it runs on the CPU in
//! float64, whatever the job will run on.

mod convexity;
mod forecast;
mod grids;
mod jumps;
mod pilot;
mod scales;
mod trial;

use std::num::NonZeroUsize;

use costate_sdk::{Definition, model::Role};
pub use forecast::possible_surveys;
pub use grids::Grid;
pub use jumps::{Jump, Timing};
use pilot::Pilot;
pub use pilot::{Extent, Step};
use trial::Trial;

use crate::{
    Error, Result,
    dynamics::{ActionMap, Form},
    engine::{Precision, cpu::CpuEngine},
    statistics::Scaling,
};

/// A whole number with so few values is a switch, and is scored like one.
const TWO_VALUES: usize = 2;
/// The named algorithms train a level without its rounding, so they score one with up to this many.
const FEW_VALUES: usize = 8;
/// One that meets a jump is scored too, if it has no more values than this. It may be an index.
const MOST_VALUES: usize = 128;
/// Float64 is used if float32 errs by more than this share of the spread that matters.
const FLOAT32_LIMIT: f64 = 1e-3;

/// Which whole numbers are scored like choices, beside those that meet a jump.
#[derive(Clone, Copy)]
pub enum Scoring<'a> {
    /// Those with two values. `auto` trains the others as levels, whatever their bounds.
    Switches,
    /// Those with a few.
    Few,
    /// Those that an earlier policy scored.
    Like(&'a ActionMap),
}

/// What the check found.
#[derive(Debug)]
pub struct Report {
    /// The range of each state and action element, and of the cost, on the pilot simulation.
    pub extents: Vec<Extent>,
    /// The steps that the pilot simulated.
    pub steps: u64,
    /// The first step that gave NaN or infinity, and how many did.
    pub not_finite: Option<(String, u64)>,
    /// The first state that had no feasible action, and how many had none.
    pub infeasible: Option<(String, u64)>,
    /// The declared inputs that neither costs nor dynamics use.
    pub unused: Vec<String>,
    /// The step functions that a continuous action reaches.
    pub jumps: Vec<Jump>,
    /// Float32's error, as a share of the spread of the total cost or of a state.
    pub float32_error: f64,
    /// The precision that training uses.
    pub precision: Precision,
    /// Why the model cannot be trained, if it cannot.
    pub obstacle: Option<Error>,
    /// What training starts from.
    pub survey: Survey,
}

/// The facts about a model that shape its networks.
#[derive(Debug)]
pub struct Survey {
    /// How each action is decided.
    pub map: ActionMap,
    /// Where each action element's proposal starts, and how far it moves.
    pub actions: Scaling,
    /// The state elements that take values on a grid.
    pub grids: Vec<Grid>,
    /// Whether the cost to go has no jump in any state.
    pub is_smooth: bool,
    /// Whether no level is rounded, or meets a jump in the step that takes it.
    pub is_differentiable: bool,
    /// Whether a path's gradient is all that training needs: every action is continuous, and the
    /// total seems convex in them.
    pub is_convex: bool,
    /// How much a small but ordinary change of action moves a path's total.
    pub cost_scale: f64,
    /// A positive number: the deviation of the total under random actions.
    pub cost_spread: f64,
    /// Some of the pilot's steps, spread over the dates.
    pub steps: Vec<Step>,
}

impl Survey {
    /// Whether there are levels, and the derivative of a path's total in them misses nothing.
    pub fn has_true_gradient(&self) -> bool {
        self.map.has_levels() && self.is_smooth && self.is_differentiable
    }
}

impl Report {
    /// What stands in for a check that there was no time for. It serves simple policies alone.
    pub fn unchecked(model: &Definition) -> Self {
        let survey = Survey {
            map: ActionMap::new(model, |_| TWO_VALUES),
            actions: Scaling::identity(model.action_len()),
            grids: Vec::new(),
            is_smooth: false,
            is_differentiable: false,
            is_convex: false,
            cost_scale: 0.0,
            cost_spread: 1.0,
            steps: Vec::new(),
        };
        Self {
            extents: Vec::new(),
            steps: 0,
            not_finite: None,
            infeasible: None,
            unused: Vec::new(),
            jumps: Vec::new(),
            float32_error: f64::NAN,
            precision: Precision::Float64,
            obstacle: None,
            survey,
        }
    }
}

/// Checks a model. Only a fault of the machine is an error: the model's faults are in the report.
///
/// It calls `carry_on` often, and ends with any error that it gives.
pub fn check(
    model: &Definition,
    seed: u64,
    threads: Option<NonZeroUsize>,
    carry_on: &dyn Fn() -> Result<()>,
) -> Result<Report> {
    check_with(model, Scoring::Switches, seed, threads, carry_on)
}

/// The same, with a say in which whole numbers are scored.
pub fn check_with(
    model: &Definition,
    scoring: Scoring,
    seed: u64,
    threads: Option<NonZeroUsize>,
    carry_on: &dyn Fn() -> Result<()>,
) -> Result<Report> {
    let inspection = Inspection { model, engine: CpuEngine::new(threads)?, seed, carry_on };
    let most_values = |action| match scoring {
        Scoring::Switches => TWO_VALUES,
        Scoring::Few => FEW_VALUES,
        Scoring::Like(earlier) if matches!(earlier.0.get(action), Some(Form::Options { .. })) => {
            MOST_VALUES
        }
        Scoring::Like(_) => 0,
    };
    let mut most_values: Vec<usize> = (0..model.actions.len()).map(most_values).collect();
    // The search reports one jump at a time, so scoring one whole number may uncover another's.
    loop {
        let map = ActionMap::new(model, |action| most_values[action]);
        let report = inspect(&inspection, map.clone())?;
        let jumping = report.jumps.iter().flat_map(|jump| &jump.actions);
        jumping.for_each(|&action| most_values[action] = MOST_VALUES);
        if ActionMap::new(model, |action| most_values[action]) == map {
            return Ok(report);
        }
    }
}

/// What every simulation of one check shares.
struct Inspection<'a> {
    model: &'a Definition,
    engine: CpuEngine,
    seed: u64,
    carry_on: &'a dyn Fn() -> Result<()>,
}

impl Inspection<'_> {
    /// Fails if the check has been cancelled.
    fn go_on(&self) -> Result<()> {
        (self.carry_on)()
    }
}

fn inspect(inspection: &Inspection, closed: ActionMap) -> Result<Report> {
    let model = inspection.model;
    let (map, actions) = scales::find(inspection, closed)?;
    let pilot = Pilot::run(inspection, &map, &actions)?;
    let (jumps, is_smooth) = jumps::find(inspection, &map, &pilot.steps)?;
    let grids = grids::find(model, &map, &pilot);
    let mut trial = Trial::new(inspection, &map)?;
    let cost_scale = trial.cost_scale(&actions)?;
    let (cost_spread, total_error) = trial.spread_and_error(&actions)?;
    let states = pilot.extents[..model.state_len()].iter();
    let float32_error = states.map(Extent::float32_error).fold(total_error, f64::max);
    let is_convex = jumps.is_empty()
        && model.actions.iter().all(|it| !it.is_whole() && it.options().is_empty())
        && convexity::is_convex(inspection, &map, &actions, cost_scale)?;
    let is_differentiable =
        !map.rounds(model) && jumps.iter().all(|jump| jump.timing != Timing::Immediate);
    Ok(Report {
        obstacle: pilot.failure,
        survey: Survey {
            grids,
            map,
            actions,
            is_smooth,
            is_differentiable,
            is_convex,
            cost_scale,
            cost_spread,
            steps: pilot.steps,
        },
        extents: pilot.extents,
        steps: pilot.step_count,
        not_finite: pilot.not_finite,
        infeasible: pilot.infeasible,
        unused: unused(model),
        jumps,
        float32_error,
        precision: if float32_error > FLOAT32_LIMIT {
            Precision::Float64
        } else {
            Precision::Float32
        },
    })
}

/// The inputs that reach no cost, penalty, stop or limit, whether directly or through a state.
fn unused(model: &Definition) -> Vec<String> {
    let mut roots = vec![model.cost, model.terminal_cost];
    roots.extend(model.stop);
    roots.extend(model.constraints.iter().map(|constraint| constraint.penalty));
    roots.extend(model.requirements.iter().map(|requirement| requirement.met));
    let mut used = Vec::new();
    while !roots.is_empty() {
        let new: Vec<Role> = model
            .inputs_of(roots.drain(..))
            .into_iter()
            .filter(|role| !used.contains(role))
            .collect();
        for &role in &new {
            match role {
                Role::Time => {}
                Role::State(i) => roots.extend(
                    [model.states[i].next, model.states[i].start]
                        .into_iter()
                        .chain(model.states[i].training),
                ),
                Role::Action(i) => roots.extend([model.actions[i].low, model.actions[i].high]),
                Role::Noise(i) => roots.extend(model.noises[i].law.parameters()),
                Role::Draw(i) => roots.extend(model.draws[i].law.parameters()),
            }
        }
        used.extend(new);
    }
    let idle = model.inputs.iter().filter(|&role| *role != Role::Time && !used.contains(role));
    idle.filter_map(|&role| Some(model.variable(role)?.0.to_owned())).collect()
}
