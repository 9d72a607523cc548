//! Bands and sample paths. Only one date is ever in memory, so the quantiles are exact.

use super::{Player, Quantity, Scenario, Snapshot, sheet::Sheet, stage::Stage, walk::Walk};
use crate::{Error, Result, engine::Engine, policy::Policy, stepwise::Records};

const DEFAULT_PATHS: usize = 10_000;
const DEFAULT_SAMPLES: usize = 5;
const MAX_PROBABILITIES: usize = 101;
/// The most numbers that all paths together may have in one step.
const MAX_NUMBERS: usize = 1 << 24;

/// What to show of a simulation.
#[derive(Clone, Debug)]
pub struct View {
    /// The number of paths. By default 10,000, or as many as fit, or as many as can differ in a
    /// backtest.
    pub paths: Option<usize>,
    /// Fixes the paths.
    pub seed: u64,
    /// Whether they come in antithetic pairs, which those of a backtest never do.
    pub antithetic: bool,
    /// How many of the first paths to give whole. By default 5, or all if there are fewer.
    pub samples: Option<usize>,
    /// The probabilities of the bands' quantiles.
    pub probabilities: Vec<f64>,
    /// The names of the quantities to show, or none for all.
    pub quantities: Vec<String>,
}

/// The layout of a simulation's snapshots.
#[derive(Clone, Debug)]
pub struct Legend {
    /// The number of paths.
    pub paths: usize,
    /// How many of them are given whole.
    pub samples: usize,
    /// The probabilities of the quantiles.
    pub probabilities: Vec<f64>,
    /// The quantities.
    pub quantities: Vec<Quantity>,
}

/// A simulation that is watched date by date.
pub struct Watch<'a> {
    stage: Stage<'a>,
    seed: u64,
    legend: Legend,
}

impl Default for View {
    fn default() -> Self {
        Self {
            paths: None,
            seed: 0,
            antithetic: false,
            samples: None,
            probabilities: vec![0.05, 0.25, 0.5, 0.75, 0.95],
            quantities: Vec::new(),
        }
    }
}

impl View {
    fn path_count(&self, stage: &Stage) -> Result<usize> {
        let most = MAX_NUMBERS / (Records::width(&stage.world) + stage.world.output_names().len());
        let histories = stage.replay.histories;
        let paths = self.paths.unwrap_or(match stage.replay.is_empty() {
            false if !stage.is_random() => histories,
            // Each history counts alike.
            _ => (DEFAULT_PATHS.min(most) / histories).max(1) * histories,
        });
        if (1..=most).contains(&paths) {
            return Ok(paths);
        }
        Err(Error::invalid(
            "paths",
            format!("must be from 1 to {most} for this model, not {paths}"),
        ))
    }
}

impl<'a> Watch<'a> {
    /// For the first paths of an evaluation with the same scenario and seed.
    pub fn new(
        engine: &'a dyn Engine,
        policy: &'a Policy,
        player: Player<'a>,
        scenario: &'a Scenario,
        view: &View,
    ) -> Result<Self> {
        let antithetic = view.antithetic && scenario.recorded.is_empty();
        let stage = Stage::new(engine, policy, player, scenario, antithetic)?;
        let declared = scenario.model.as_ref().unwrap_or(&policy.model).noises.len();
        let quantities = Quantity::select(&stage.world, declared, &view.quantities)?;
        let paths = view.path_count(&stage)?;
        let samples = view.samples.unwrap_or(DEFAULT_SAMPLES.min(paths));
        if samples > paths {
            return Err(Error::invalid("samples", format!("{samples} exceeds the {paths} paths")));
        }
        let probabilities = view.probabilities.clone();
        let is_sound = probabilities.iter().all(|probability| (0.0..=1.0).contains(probability));
        if !is_sound || probabilities.len() > MAX_PROBABILITIES {
            let message = format!("must be at most {MAX_PROBABILITIES} numbers from 0 to 1");
            return Err(Error::invalid("probabilities", message));
        }
        let legend = Legend { paths, samples, probabilities, quantities };
        Ok(Self { stage, seed: view.seed, legend })
    }

    /// What the snapshots will hold.
    pub fn legend(&self) -> &Legend {
        &self.legend
    }

    /// Simulates, and gives `show` each date's snapshot in order.
    pub fn run(&self, mut show: impl FnMut(Snapshot) -> Result<()>) -> Result<()> {
        let Self { stage, seed, legend } = self;
        let (world, last) = (&*stage.world, stage.dates.end - 1);
        let mut walk = Walk::begin(stage, 0..legend.paths as u64, *seed)?;
        let (mut totals, mut weight) = (vec![0.0; legend.paths], 1.0);
        let (mut ending, mut terminal_costs) = (Sheet::new(legend), Vec::new());
        for date in stage.dates.clone() {
            let mut sheet = Sheet::new(legend);
            walk.step(date, |path, record, outputs| {
                let cost = world.sense.report(record.cost);
                totals[path] += weight * cost;
                sheet.add(path, |quantity| quantity.in_step(&record, outputs, cost));
                if date == last && record.goes_on {
                    let cost = world.sense.report(record.terminal_cost);
                    ending.add(path, |quantity| quantity.in_state(record.next, cost));
                    terminal_costs.push((path, cost));
                }
            })?;
            weight *= world.discount;
            show(sheet.snapshot(date, &totals))?;
        }
        terminal_costs.into_iter().for_each(|(path, cost)| totals[path] += weight * cost);
        show(ending.snapshot(world.horizon, &totals))
    }
}
