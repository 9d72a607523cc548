//! The settings, with every automatic choice made.

use costate_sdk::Definition;

use super::{Algorithm, Layout, Settings, Shape, Skip};
use crate::{
    Error, Result,
    check::{Report, Survey, Timing},
    dynamics::{ActionMap, observed_width, state_width},
    engine::Precision,
};

/// The numbers that all dates' training states may take together: 720 MB.
const STATE_BUDGET: usize = 90_000_000;
/// The training states that all dates and choices share, within limits per date.
const PRICED_STATES: usize = 400_000;
/// Networks with more inputs than this are made wider.
const FEW_INPUTS: usize = 16;
/// Beyond these horizons, whole paths cost `auto` more than they gain.
const LONGEST_JOINT: usize = 400;
const LONGEST_NNCONTPI: usize = 16;
/// The states in one gradient step, unless the user says otherwise.
pub const BATCH: usize = 256;
/// A rescue spends its first passes on finding where the good paths lie.
const RESCUE_PASSES: usize = 6;

pub struct Plan {
    pub settings: Settings,
    pub survey: Survey,
    pub stages: Vec<Stage>,
    /// What `auto` starts afresh with, if its first stage turns out to have been misled.
    pub rescue: Option<Stage>,
    /// The first passes, which a warm start does without.
    pub spared_passes: usize,
    pub widths: Vec<usize>,
    pub rate: f64,
    pub batch: usize,
    pub max_steps: usize,
    pub precision: Precision,
    /// The training states per date.
    pub states: usize,
    /// Whether the terminal cost has a jump that only a network fitted to it can show.
    pub fits_terminal_cost: bool,
}

/// Some passes of one method.
#[derive(Clone, Copy)]
pub struct Stage {
    pub method: Recipe,
    pub passes: usize,
}

/// The methods that users can name, and one that only `auto` uses.
#[derive(Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Recipe {
    Nncontpi,
    HybridNow,
    HybridLaterq,
    Joint,
    Rollouts,
}

impl Plan {
    /// Fails if the check found that the model cannot be trained this way.
    pub fn new(
        model: &Definition,
        settings: &Settings,
        report: Report,
        is_warm: bool,
    ) -> Result<Self> {
        let Report { obstacle, jumps, survey, precision, .. } = report;
        obstacle.map_or(Ok(()), Err)?;
        if let (Algorithm::Nncontpi | Algorithm::Joint, Some(jump)) =
            (settings.algorithm, jumps.first())
        {
            return Err(Error::Unsupported(jump.message.clone()));
        }
        let has_choices = survey.map.option_count() > 0;
        if settings.algorithm == Algorithm::Joint && has_choices {
            let message =
                "joint training follows gradients, which choices lack: use another algorithm";
            return Err(Error::Unsupported(message.into()));
        }
        let widths = widths(model, settings);
        // A step of Adam moves every weight by about the rate, so wide layers need a lower one.
        let fan_in = widths.iter().copied().fold(observed_width(model).max(32), usize::max);
        let rate = settings.optimizer.rate() * 32.0 / fan_in as f64;
        let usual =
            stages(model, &Settings { passes: None, ..settings.clone() }, &survey.map)[0].passes;
        let passes = settings.passes.or(is_warm.then_some(1));
        let stages = stages(model, &Settings { passes, ..settings.clone() }, &survey.map);
        Ok(Self {
            spared_passes: if is_warm { usual.saturating_sub(stages[0].passes) } else { 0 },
            rescue: rescue(&stages, settings),
            stages,
            settings: settings.clone(),
            states: states_per_date(model, &survey.map),
            survey,
            widths,
            rate: settings.rate.unwrap_or(rate),
            batch: settings.batch.unwrap_or(BATCH),
            max_steps: settings.max_steps.unwrap_or(4000),
            precision,
            fits_terminal_cost: jumps.iter().any(|jump| jump.timing == Timing::Terminal),
        })
    }

    /// The shape of a network on what the model shows. Capped networks are plain perceptrons, as
    /// in the theorems that assume the caps.
    pub fn shape(&self, model: &Definition, skip: Skip) -> Shape {
        let is_capped = self.settings.is_capped();
        Shape {
            inputs: observed_width(model),
            features: observed_width(model) - state_width(model),
            widths: self.widths.clone(),
            activation: self.settings.activation,
            skip: if is_capped { Skip::None } else { skip },
            grids: if is_capped { Vec::new() } else { self.survey.grids.clone() },
        }
    }

    /// The passes of every stage but the first.
    pub fn follow_up_passes(&self) -> usize {
        self.stages[1..].iter().map(|stage| stage.passes).sum()
    }

    /// What the policy's weights mean.
    pub fn layout(&self, model: &Definition) -> Layout {
        Layout { shape: self.shape(model, Skip::Linear), map: self.survey.map.clone() }
    }

    /// The user's settings, with the automatic sizes filled in.
    pub fn filled_in(&self) -> Settings {
        Settings {
            widths: Some(self.widths.clone()),
            rate: Some(self.rate),
            batch: Some(self.batch),
            max_steps: Some(self.max_steps),
            passes: Some(self.stages[0].passes),
            ..self.settings.clone()
        }
    }
}

/// The widths of every network's hidden layers.
pub fn widths(model: &Definition, settings: &Settings) -> Vec<usize> {
    let usual = if observed_width(model) <= FEW_INPUTS { 32 } else { 48 };
    settings.widths.clone().unwrap_or(vec![usual; 2])
}

/// The training states of each date.
pub fn states_per_date(model: &Definition, map: &ActionMap) -> usize {
    // Only the few states near a boundary between options say where it lies.
    let pricings = model.horizon * map.choices().len();
    let wanted =
        PRICED_STATES.checked_div(pricings).map_or(8192, |share| share.clamp(8192, 1 << 16));
    let affordable = STATE_BUDGET / (model.horizon * state_width(model));
    (wanted.min(affordable) / 256).max(1) * 256
}

/// Like joint training, rollouts are for levels, and cost too much on a long horizon.
pub fn rescue(stages: &[Stage], settings: &Settings) -> Option<Stage> {
    let passes = settings.passes.unwrap_or(RESCUE_PASSES);
    let joint = stages.get(1).filter(|stage| stage.method == Recipe::Joint);
    joint.map(|_| Stage { method: Recipe::Rollouts, passes })
}

/// A named algorithm is one stage. `auto` starts with Hybrid-Now, which accepts every model, and
/// then sheds its value networks' bias on whole paths. Those paths' gradients miss any jump, but
/// their costs do not, so what they change is kept only if it truly gains.
pub fn stages(model: &Definition, settings: &Settings, map: &ActionMap) -> Vec<Stage> {
    let stage = |method, passes| Stage { method, passes };
    let alone = |method| vec![stage(method, settings.passes.unwrap_or(3))];
    match settings.algorithm {
        Algorithm::Nncontpi => return alone(Recipe::Nncontpi),
        Algorithm::HybridNow => return alone(Recipe::HybridNow),
        Algorithm::HybridLaterq => return alone(Recipe::HybridLaterq),
        Algorithm::Joint => return alone(Recipe::Joint),
        Algorithm::Auto => {}
    }
    let has_choices = map.option_count() > 0;
    let follow_up = match model.horizon {
        2..=LONGEST_NNCONTPI if has_choices => Some(Recipe::Nncontpi),
        2..=LONGEST_JOINT if map.has_levels() => Some(Recipe::Joint),
        _ => None,
    };
    // With many inputs a value network is dear and rough, and the follow-up does more for the time.
    let passes = match follow_up {
        Some(_) if observed_width(model) > FEW_INPUTS => 1,
        // Passes mostly refine the levels' scale, which a long run of pure choices can do without.
        None if model.horizon > LONGEST_JOINT && !map.has_levels() => 1,
        _ => 3,
    };
    let first = stage(Recipe::HybridNow, settings.passes.unwrap_or(passes));
    [first].into_iter().chain(follow_up.map(|method| stage(method, 1))).collect()
}
