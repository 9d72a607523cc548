//! A player's paths in a scenario, compiled.

use std::ops::Range;

use costate_sdk::Definition;

use super::{Outcomes, Player, Scenario, audit::Audit, stage::Stage, walk::Walk};
use crate::{
    Error, Result,
    dynamics::Tilt,
    engine::{Engine, Runner},
    policy::Policy,
};

/// About how many multiply-adds a batch takes.
const WORK_PER_BATCH: usize = 1 << 33;

/// Simulates any range of paths, as often as it is asked.
pub struct Simulation<'a> {
    stage: Stage<'a>,
    runner: Box<dyn Runner>,
}

impl<'a> Simulation<'a> {
    /// For `player` in the model of `policy`, as `scenario` changes it. If `antithetic`, path 2k + 1
    /// has the mirror image of every random number of path 2k.
    pub fn new(
        engine: &'a dyn Engine,
        policy: &'a Policy,
        player: Player<'a>,
        scenario: &'a Scenario,
        antithetic: bool,
    ) -> Result<Self> {
        Self::on(Stage::new(engine, policy, player, scenario, antithetic)?)
    }

    /// The same, with rare outcomes drawn more often and each path weighted, if any outcome may be rare.
    pub fn tilted(
        engine: &'a dyn Engine,
        policy: &'a Policy,
        player: Player<'a>,
        scenario: &'a Scenario,
        antithetic: bool,
    ) -> Result<Option<Self>> {
        let mut stage = Stage::new(engine, policy, player, scenario, antithetic)?;
        stage.tilt = Tilt::over(&stage.world, stage.dates.len());
        stage.tilt.is_some().then(|| Self::on(stage)).transpose()
    }

    fn on(stage: Stage<'a>) -> Result<Self> {
        let runner = stage.load(|builder| builder.total(&Audit(&stage)))?;
        Ok(Self { stage, runner })
    }

    /// The model that the paths follow, whose constraints and bounds on the total apply.
    pub fn model(&self) -> &Definition {
        &self.stage.world
    }

    /// The number of dates of a path.
    pub fn dates(&self) -> usize {
        self.stage.dates.len()
    }

    /// In a backtest, the number of recorded histories. Paths go round them.
    pub fn histories(&self) -> Option<u64> {
        (!self.stage.replay.is_empty()).then_some(self.stage.replay.histories as u64)
    }

    /// Whether anything is drawn. If not, paths beyond one for each history only repeat the others.
    pub fn is_random(&self) -> bool {
        self.stage.is_random()
    }

    /// A number of paths to run at once: a power of two that fills the engine, and ends soon.
    pub fn batch(&self) -> u64 {
        let step = self.stage.player.policy().map_or(1, |policy| policy.weights.bank().len);
        let paths = WORK_PER_BATCH / (self.stage.dates.len() * step);
        paths.clamp(1 << 10, 1 << 16).next_power_of_two() as u64
    }

    /// Simulates one or more paths, all numbered below 2³². A total that is not finite, or an action
    /// that the model forbids, is an error that says where it arose.
    pub fn run(&mut self, paths: Range<u64>, seed: u64) -> Result<Outcomes> {
        let Self { stage, runner } = self;
        let (dates, input) = (stage.dates.clone(), stage.outset.input());
        let rows = stage.run(&mut **runner, dates, (paths.clone(), seed), &input)?;
        let failed = rows.rows().position(|row| !row[0].is_finite());
        match failed {
            Some(position) => Err(self.retrace(paths.start + position as u64, seed)),
            None => Ok(Outcomes { sense: stage.world.sense, rows }),
        }
    }

    /// Follows a path whose total is not finite, to find where it went wrong.
    fn retrace(&self, path: u64, seed: u64) -> Error {
        let walked = Walk::begin(&self.stage, path..path + 1, seed).and_then(|mut walk| {
            self.stage.dates.clone().try_for_each(|date| walk.step(date, |_, _, _| {}))
        });
        walked.err().unwrap_or_else(|| Error::Diverged {
            date: self.stage.dates.end,
            quantity: "the total cost".into(),
            advice: "it overflows; rescale the costs".into(),
        })
    }
}
