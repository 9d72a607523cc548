//! The memory that a training takes, told before it begins.
//!
//! Each part is a size that the plan fixes, times the copies of it that are alive at once. What only
//! the model check can tell is taken at its largest: float64, full grids, and every learner. Sizes are
//! floats, so that no product overflows.

use std::num::NonZeroUsize;

use costate_sdk::{Definition, model::Law};

use super::{
    Algorithm, Controller, Decider, Network, Settings, Shape, Skip, averse, features,
    plan::{self, Recipe},
    tuning::{
        BATCH, FEWEST_JOINT_STEPS, ITERATION_PASSES, ITERATION_STEPS, JOINT_WORK, MOST_PAIRS,
        MOST_WORK, PASSES, SHARED_STATES, WINDOW,
    },
};
use crate::{
    check::{Grid, possible_surveys},
    dynamics::{ActionMap, observed_width, state_width},
    engine::{Device, Hardware, cpu},
    risk,
    stepwise::Records,
};

/// What any training takes, however small.
const LEAST_BYTES: f64 = 32e6;
/// A node of a program, with its instruction and its share of tracing.
const NODE_BYTES: f64 = 200.0;
/// The samples that a thread of the `cpu` engine works on, and the most shards of a batch.
const TILE: f64 = cpu::TILE as f64;
const MOST_SHARDS: f64 = cpu::MAX_SHARDS as f64;

/// The bytes of host memory that training `model` and storing its policy take at their peak.
///
/// It errs high, by up to about 2.5 times where memory is large. It runs no simulation, so its time
/// is linear in the size of the model's graph. The settings must be [valid](Settings::validate).
pub fn footprint(model: &Definition, settings: &Settings, hardware: Hardware) -> u64 {
    // Training for a risk adds a state. If the model has no room for one, it will not train.
    let wider = settings.risk.and_then(|_| risk::with_excess(model, [0.0; 2]).ok());
    let model = &features::with_angles(wider.as_ref().unwrap_or(model));
    let model = &features::with_intermediates(model);
    let bytes = |(map, grids)| Sizes::new(model, settings, map, grids).bytes(hardware);
    possible_surveys(model).into_iter().map(bytes).fold(0.0, f64::max) as u64
}

/// The sizes of one way to train.
struct Sizes<'a> {
    model: &'a Definition,
    settings: &'a Settings,
    map: ActionMap,
    methods: Vec<Recipe>,
    passes: f64,
    dates: f64,
    /// The training states of one date, and the elements of each.
    states: f64,
    width: f64,
    batch: f64,
    /// The weights of one date's policy, and of its value.
    policy: f64,
    value: f64,
    /// A network's inputs and hidden units.
    units: f64,
}

impl<'a> Sizes<'a> {
    fn new(
        model: &'a Definition,
        settings: &'a Settings,
        map: ActionMap,
        grids: Vec<Grid>,
    ) -> Self {
        let (inputs, widths) = (observed_width(model), plan::widths(model, settings));
        let units = (inputs + widths.iter().sum::<usize>()) as f64;
        let activation = settings.activation;
        let shape = Shape { inputs, features: 0, widths, activation, skip: Skip::Linear, grids };
        let policy = Controller::new(model, map.clone(), &shape).weight_count();
        let mut methods = plan::learners(settings, &map, false);
        if settings.algorithm == Algorithm::Auto {
            let is_small = JOINT_WORK / policy / model.horizon >= FEWEST_JOINT_STEPS;
            methods.extend(is_small.then_some(Recipe::Joint));
        }
        Self {
            model,
            settings,
            methods,
            passes: (settings.passes.unwrap_or(PASSES) + 1) as f64,
            dates: model.horizon as f64,
            states: plan::states_per_date(model, &map) as f64,
            width: state_width(model) as f64,
            batch: settings.batch.unwrap_or(BATCH) as f64,
            policy: policy as f64,
            value: Network::new(&Shape { skip: Skip::Quadratic, ..shape }, 1, 0).end() as f64,
            units,
            map,
        }
    }

    fn bytes(&self, hardware: Hardware) -> f64 {
        let numbers = self.samples() + self.weights() + self.tables() + self.scratch(hardware);
        LEAST_BYTES + size_of::<f64>() as f64 * numbers + NODE_BYTES * self.nodes()
    }

    /// `size` if the method is used, and else nothing.
    fn with(&self, method: Recipe, size: f64) -> f64 {
        if self.methods.contains(&method) { size } else { 0.0 }
    }

    /// Every date's training states, and what each program is given and gives back at one date.
    fn samples(&self) -> f64 {
        let kept = self.dates * self.states * self.width;
        let (records, options) = (Records::width(self.model), self.map.option_count());
        let row = 11.0 * self.width + (2 * records + 2 * observed_width(self.model)) as f64;
        let at_one_date = self.states * (row + 12.0 * options as f64);
        let paths = self.settings.risk.map_or(MOST_PAIRS, averse::path_count) as f64;
        // The two learners of one network keep their own states, and a rule's are copied to be imitated.
        let shared = (256.0 * self.dates).max(SHARED_STATES as f64).min(self.dates * self.states);
        let examples = SHARED_STATES as f64 * (self.width + 1.0);
        let walked = WINDOW as f64 * self.walkers() * (8.0 + 5.0 * self.width);
        kept + self.with(Recipe::Shared, shared * self.width + 2.0 * examples)
            + self.with(Recipe::ActorCritic, shared * self.width + walked)
            + at_one_date
            + 4.0 * paths * self.width
    }

    /// The walkers of the actor-critic's last pass, which the settings or its work may bring forward.
    fn walkers(&self) -> f64 {
        let Settings { batch, passes, time_budget, .. } = *self.settings;
        let last = passes.map_or(ITERATION_PASSES, |asked| ITERATION_PASSES.min(asked + 2));
        let mut most = (BATCH * (ITERATION_STEPS[0] << (last - 1)) / ITERATION_STEPS[1]) as f64;
        if passes.is_none() && time_budget.is_none() {
            // Each sample of a step goes through the policy at least this often.
            most = most.min(MOST_WORK / (4.0 * self.policy * ITERATION_STEPS[1] as f64));
        }
        batch.map_or(most.max(BATCH as f64), |batch| batch as f64)
    }

    /// The best policy, its challenger, a warm start and their validation. At the end, the same room
    /// holds the policy, the values that it was trained with, and the bytes to store.
    fn weights(&self) -> f64 {
        let shards = (self.batch / TILE).ceil().min(MOST_SHARDS);
        let policies = 4.0
            + self.with(Recipe::Shared, 2.0)
            + self.with(Recipe::ActorCritic, 2.0)
            + self.with(Recipe::Nncontpi, 2.0)
            + self.with(Recipe::Joint, 8.0 + shards)
            // The policy for the mean, the best round, and the start that is made of it.
            + self.settings.risk.map_or(0.0, |_| 3.0);
        // A resumed training begins with every fit that it had made, and lets each go once used.
        let fits = if self.map.has_levels() && self.map.option_count() > 0 { 2.0 } else { 1.0 };
        let resumed =
            3.0 * self.policy + self.value + self.passes * (fits * self.policy + self.value);
        let by_date = (policies * self.policy + 4.0 * self.value).max(resumed) + 8.0 * self.width;
        // Fits wait in memory for the next checkpoint, and are copied to be written.
        let unsaved = 2.0 * (self.policy + self.value);
        self.dates * (by_date + unsaved) + (8.0 + 2.0 * shards) * (self.policy + self.value)
    }

    /// The user's data, of which each program that steps the model has a copy.
    fn tables(&self) -> f64 {
        let laws = self.model.noises.iter().chain(&self.model.draws);
        let in_laws = laws.map(|noise| match &noise.law {
            Law::Resampled { pool, .. } => pool.values.len(),
            Law::Finite { outcomes, .. } => outcomes.len() * (3 + 3 * outcomes[0].len()),
            Law::CorrelatedNormal { factor, .. } => 2 * factor.len().pow(2),
            Law::Categorical { weights } => 2 * self.model.graph[*weights].len.pow(2),
            _ => 0,
        });
        let in_graph = self.model.graph.tables.iter().map(|table| table.values.len());
        let given = self.model.tables.values().map(|table| table.values.len());
        20.0 * in_graph.chain(in_laws).sum::<usize>() as f64 + 4.0 * given.sum::<usize>() as f64
    }

    /// The values that programs compute on the way, and the states that whole paths keep for
    /// their way back.
    fn scratch(&self, Hardware { device, threads }: Hardware) -> f64 {
        let elements: usize = self.model.graph.nodes.iter().map(|node| node.len).sum();
        let step = elements as f64 + 4.0 * self.units;
        let path = self.dates * (2.0 * self.width + 4.0);
        let path = self.with(Recipe::Joint, path) + self.with(Recipe::Shared, 2.0 * path);
        if device == Device::TorchCpu {
            // It holds every value of a program, for all samples at once.
            let samples = self.states.max(MOST_PAIRS as f64);
            return (6.0 * step * samples).max((5.0 * step + path) * self.batch);
        }
        let threads = threads.or_else(|| std::thread::available_parallelism().ok());
        threads.map_or(1, NonZeroUsize::get) as f64 * TILE * (8.0 * step + path)
    }

    /// The nodes of all programs. Each draw or quantizer point inlines a step, and each option
    /// inlines the requirements, once for each way to complete the later choices.
    fn nodes(&self) -> f64 {
        let graph = &self.model.graph;
        let inlined =
            64.0 + self.with(Recipe::ActorCritic, 64.0) + self.with(Recipe::HybridLaterq, 4096.0);
        let needed = graph.needed_by(self.model.requirements.iter().map(|rule| rule.met));
        let in_requirements = needed.into_iter().filter(|&is_needed| is_needed).count();
        let tries = self.map.option_count() * self.map.choices().len().min(32);
        inlined * graph.nodes.len() as f64 + 2.0 * tries as f64 * in_requirements as f64
    }
}
