//! One player in one scenario: the start and the step that every program over its paths shares.

use std::{borrow::Cow, ops::Range};

use costate_sdk::{Definition, Expr, model::Role};

use super::{
    Player, Scenario, outset::Outset, player::Seated, referee, replay::Replay,
    scenario::check_signature,
};
use crate::{
    Result,
    dynamics::{Shocks, Situation, Tilt, Transition, state_width},
    engine::{Draw, Engine, Launch, Precision, Purpose, Runner},
    policy::Policy,
    program::{Builder, Program, Scope},
    risk,
    statistics::Samples,
};

/// A path's input is a state vector, whether its noise is mirrored, and the history that it replays.
pub struct Stage<'a> {
    /// The model that paths follow.
    pub world: Cow<'a, Definition>,
    pub player: Seated<'a>,
    pub dates: Range<usize>,
    pub replay: Replay<'a>,
    pub outset: Outset<'a>,
    /// Whether a policy plays in its own model, whose bounds it keeps by construction.
    pub is_at_home: bool,
    engine: &'a dyn Engine,
    precision: Precision,
    antithetic: bool,
    /// None, unless it is given one before any program is traced.
    pub tilt: Tilt,
}

/// What the player does in a situation, and what follows.
pub struct Turn {
    pub action: Expr,
    pub step: Transition,
    /// As [`referee::out_of_bounds`] gives it.
    pub out_of_bounds: Expr,
    /// The likelihood ratio of the noise.
    pub ratio: Expr,
}

impl<'a> Stage<'a> {
    pub fn new(
        engine: &'a dyn Engine,
        policy: &'a Policy,
        player: Player<'a>,
        scenario: &'a Scenario,
        antithetic: bool,
    ) -> Result<Self> {
        policy.check_step("scenario.step", scenario.step)?;
        let player = player.seat(&policy.model)?;
        let mut world = world(policy, player.policy(), scenario)?;
        let model = world.clone();
        let replay = Replay::new(&mut world, scenario)?;
        let is_wide = player.policy().is_some_and(|own| own.precision == Precision::Float64);
        Ok(Self {
            is_at_home: player.policy().is_some_and(|own| own.model == *model),
            dates: scenario.step..model.horizon,
            outset: Outset::new(model, policy.model.true_states().len(), scenario, &replay)?,
            precision: if is_wide { Precision::Float64 } else { policy.precision },
            world,
            player,
            replay,
            engine,
            antithetic,
            tilt: Tilt::NONE,
        })
    }

    /// A path's first state vector, from an input that begins with [`Outset::input`].
    pub fn start(&self, scope: &Scope) -> Expr {
        let history = self.enter(scope);
        self.outset.first_state(scope, |state| self.replay.start(state, history))
    }

    pub fn turn(&self, scope: &Scope, now: Situation) -> Turn {
        let (history, action) = (self.enter(scope), self.player.action(now));
        let drawn = now.draw(action, &Shocks::draw(now.model, scope, self.tilt));
        let (ratio, mut noises) = (drawn.ratio(), drawn.noises);
        self.replay.overwrite(&mut noises, history, now.date);
        let out_of_bounds =
            if self.is_at_home { 0.0.into() } else { referee::out_of_bounds(now, action) };
        Turn { action, step: now.step_with(action, noises), out_of_bounds, ratio }
    }

    /// Whether paths that replay one history can differ.
    pub fn is_random(&self) -> bool {
        let is_drawn = |&role: &Role| matches!(role, Role::Noise(_)) && !self.replay.has(role);
        self.outset.is_random(&self.replay)
            || self.world.inputs_of(self.world.consequences()).iter().any(is_drawn)
    }

    /// Compiles the program that `write` finishes.
    pub fn load(&self, write: impl FnOnce(Builder) -> Result<Program>) -> Result<Box<dyn Runner>> {
        let program = write(Builder::new(&self.player.banks(), state_width(&self.world) + 2))?;
        let mut runner = self.engine.load(&program, self.precision)?;
        self.player.equip(&mut *runner)?;
        Ok(runner)
    }

    /// The output of each of `paths`, which is not empty. `states` has a row for each, or one for all.
    pub fn run(
        &self,
        runner: &mut dyn Runner,
        dates: Range<usize>,
        (paths, seed): (Range<u64>, u64),
        states: &Samples,
    ) -> Result<Samples> {
        let (copies, count) = (1 + usize::from(self.antithetic), paths.clone().count());
        let draw = Draw { seed, purpose: Purpose::Evaluation, iteration: 0 };
        let are_alike = states.count() == 1 && self.replay.histories == 1;
        let mut halves = Vec::new();
        for offset in 0..copies.min(count) {
            let (first, rows) = (paths.start + offset as u64, (offset..count).step_by(copies));
            let mut inputs = Vec::new();
            for row in rows.clone().take(if are_alike { 1 } else { count }) {
                let history = (paths.start + row as u64) % self.replay.histories as u64;
                inputs
                    .extend(&states.values[row % states.count() * states.width..][..states.width]);
                inputs.extend([(first % copies as u64) as f64, history as f64]);
            }
            runner.set_inputs(&inputs)?;
            let launch = Launch::new(dates.clone(), rows.len(), draw);
            let values =
                runner.run(&Launch { first_sample: (first / copies as u64) as u32, ..launch })?;
            halves.push(Samples { width: values.len() / rows.len(), values });
        }
        Ok(interleave(halves))
    }

    /// Mirrors the random numbers of a path whose input says so, and returns its history.
    fn enter(&self, scope: &Scope) -> Expr {
        let tail = |index| scope.input().at(state_width(&self.world) + index);
        if self.antithetic {
            scope.mirror_where(tail(0).gt(0.0));
        }
        tail(1)
    }
}

/// The model that paths follow, with a running total if the policy or the `player` carries one.
fn world<'a>(
    policy: &'a Policy,
    player: Option<&'a Policy>,
    scenario: &'a Scenario,
) -> Result<Cow<'a, Definition>> {
    let carries = |policy: &Policy| policy.carried().is_some();
    let is_needed = carries(policy) || player.is_some_and(carries);
    let fitted = |model, has_total: bool| match is_needed && !has_total {
        true => risk::carrying(model).map(Cow::Owned),
        false => Ok(Cow::Borrowed(model)),
    };
    let own = fitted(&policy.model, carries(policy))?;
    if let Some(player) = player {
        check_signature("player.policy", &own, &*fitted(&player.model, carries(player))?)?;
    }
    let Some(other) = &scenario.model else { return Ok(own) };
    let other = fitted(other, false)?;
    check_signature("scenario.model", &own, &other).map(|()| other)
}

/// The rows of one or two parts, in turn.
fn interleave(mut parts: Vec<Samples>) -> Samples {
    let first = parts.remove(0);
    let Some(second) = parts.pop() else { return first };
    let mut both = first.beside(&second).values;
    both.extend(&first.values[second.values.len()..]);
    Samples { width: first.width, values: both }
}
