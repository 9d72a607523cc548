//! Paths one date at a time, with every number of each step in view on the host.

use std::ops::Range;

use costate_sdk::{Expr, graph::NodeId};

use super::{
    referee,
    stage::{Stage, Turn},
};
use crate::{
    Result,
    dynamics::{Situation, split_actions},
    engine::Runner,
    statistics::Samples,
    stepwise::{Record, Records},
};

/// Paths that have come as far as one date.
pub struct Walk<'s, 'a> {
    stage: &'s Stage<'a>,
    runner: Box<dyn Runner>,
    paths: (Range<u64>, u64),
    /// Each path's state. An ended path stands still.
    states: Samples,
    /// Whether each path's episode goes on.
    live: Vec<bool>,
}

impl<'s, 'a> Walk<'s, 'a> {
    pub fn begin(stage: &'s Stage<'a>, paths: Range<u64>, seed: u64) -> Result<Self> {
        let (world, paths) = (&*stage.world, (paths, seed));
        let mut start = stage.load(|builder| builder.function(|scope| stage.start(scope)))?;
        let states =
            stage.run(&mut *start, stage.dates.clone(), paths.clone(), &stage.outset.input())?;
        drop(start);
        let outputs: Vec<NodeId> = world.outputs.iter().map(|output| output.value).collect();
        let runner = stage.load(|builder| {
            builder.function(|scope| {
                let now = Situation::of_input(world, scope);
                let Turn { action, step, out_of_bounds, .. } = stage.turn(scope, now);
                let actions = split_actions(world, action);
                let outputs = now.call(&outputs, &actions, &step.noises);
                let record = Records::row(now, action, step);
                Expr::concat([record, out_of_bounds].into_iter().chain(outputs))
            })
        })?;
        Ok(Self { stage, runner, paths, live: vec![true; states.count()], states })
    }

    /// Takes the step of `date`, and shows `visit` each live path's position, record and outputs.
    /// The first step that is forbidden or not finite is an error.
    pub fn step(
        &mut self,
        date: usize,
        mut visit: impl FnMut(usize, Record, &[f64]),
    ) -> Result<()> {
        let Self { stage, runner, paths, states, live } = self;
        let rows = stage.run(&mut **runner, date..date + 1, paths.clone(), states)?;
        let all = rows.rows().zip(states.rows_mut()).zip(live).enumerate();
        for (position, ((row, state), live)) in all.filter(|(_, (_, live))| **live) {
            let (record, rest) = row.split_at(Records::width(&stage.world));
            let record = Record::read(&stage.world, record);
            check(stage, date, record, (rest[0] as usize).checked_sub(1))?;
            visit(position, record, &rest[1..]);
            *live = record.goes_on;
            if record.goes_on {
                state.copy_from_slice(record.next);
            }
        }
        Ok(())
    }
}

fn check(stage: &Stage, date: usize, record: Record, out_of_bounds: Option<usize>) -> Result<()> {
    if record.is_sound() && out_of_bounds.is_none() {
        return Ok(());
    }
    let is_judged = !stage.is_at_home && record.action.iter().all(|value| value.is_finite());
    let foul = referee::foul(&stage.world, &stage.player.title(), date, record, out_of_bounds);
    Err(foul.filter(|_| is_judged).unwrap_or_else(|| record.fault(&stage.world, date)))
}
