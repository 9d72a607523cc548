//! The settings, with every automatic choice made.

use costate_sdk::Definition;

use super::{
    Algorithm, Settings, Shape, Skip,
    tuning::{BATCH, FEW_INPUTS, PASSES, PRICED_STATES, SHARED_STATES, STATE_BUDGET},
};
use crate::{
    Error, Result,
    check::{Jump, Report, Survey, Timing},
    dynamics::{ActionMap, observed_width, state_width},
    engine::Precision,
};

pub struct Plan {
    pub settings: Settings,
    pub survey: Survey,
    /// The methods that race.
    pub learners: Vec<Recipe>,
    pub widths: Vec<usize>,
    pub rate: f64,
    pub batch: usize,
    pub max_steps: usize,
    pub precision: Precision,
    /// The training states per date.
    pub states: usize,
    /// Whether any level meets a jump, to which a path's gradient is blind.
    pub has_jumps: bool,
    /// Whether the terminal cost has a jump that only a network fitted to it can show.
    pub fits_terminal_cost: bool,
    /// Whether rare outcomes are drawn more often, and weighted.
    pub is_tilted: bool,
    /// How hard training steers away from dead ends, from 0 for not at all.
    pub caution: u32,
}

/// The methods that users can name, and those that only `auto` uses.
#[derive(Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Recipe {
    Nncontpi,
    HybridNow,
    HybridLaterq,
    Joint,
    Shared,
    SharedDiscounted,
    SharedRounded,
    ActorCritic,
}

impl Recipe {
    /// Whether it trains one network for all dates.
    pub fn is_shared(self) -> bool {
        matches!(
            self,
            Self::Shared | Self::SharedRounded | Self::SharedDiscounted | Self::ActorCritic
        )
    }
}

impl Plan {
    /// Fails if the check found that the model cannot be trained this way.
    pub fn new(model: &Definition, settings: &Settings, report: Report) -> Result<Self> {
        let Report { obstacle, jumps, survey, precision, infeasible, .. } = report;
        obstacle.map_or(Ok(()), Err)?;
        let is_unseen = |jump: &&Jump| match settings.algorithm {
            Algorithm::Auto => false,
            Algorithm::HybridNow | Algorithm::HybridLaterq => jump.timing == Timing::Immediate,
            Algorithm::Nncontpi | Algorithm::Joint => true,
        };
        if let Some(jump) = jumps.iter().find(is_unseen) {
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
        Ok(Self {
            learners: learners(settings, &survey.map, survey.is_convex),
            settings: settings.clone(),
            states: states_per_date(model, &survey.map),
            survey,
            widths,
            rate: settings.rate.unwrap_or(rate),
            batch: settings.batch.unwrap_or(BATCH),
            max_steps: settings.max_steps.unwrap_or(4000),
            precision,
            has_jumps: !jumps.is_empty(),
            fits_terminal_cost: jumps.iter().any(|jump| jump.timing == Timing::Terminal),
            is_tilted: false,
            caution: infeasible.is_some().into(),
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

    /// The training states per date of the shared network, which learns from all dates at once.
    pub fn shared_states(&self, model: &Definition) -> usize {
        (SHARED_STATES / model.horizon).clamp(256, 4096).min(self.states)
    }

    /// The user's settings, with the automatic sizes filled in.
    pub fn filled_in(&self) -> Settings {
        Settings {
            widths: Some(self.widths.clone()),
            rate: Some(self.rate),
            batch: Some(self.batch),
            max_steps: Some(self.max_steps),
            passes: self.settings.passes.or((self.learners.len() == 1).then_some(PASSES)),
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

/// A named algorithm runs alone. `auto` races Hybrid-Now with the shared network, if there is a level
/// for a path's gradient to move, and with the actor-critic, unless that gradient sees everything.
pub fn learners(settings: &Settings, map: &ActionMap, is_convex: bool) -> Vec<Recipe> {
    match settings.algorithm {
        Algorithm::Auto => {
            let shared = map.has_levels().then_some(Recipe::Shared);
            let actor_critic = (!is_convex).then_some(Recipe::ActorCritic);
            [shared, actor_critic, Some(Recipe::HybridNow)].into_iter().flatten().collect()
        }
        Algorithm::HybridNow => vec![Recipe::HybridNow],
        Algorithm::Nncontpi => vec![Recipe::Nncontpi],
        Algorithm::HybridLaterq => vec![Recipe::HybridLaterq],
        Algorithm::Joint => vec![Recipe::Joint],
    }
}
