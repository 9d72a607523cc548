//! One player's paths: plain ones, and tilted ones as well where rare outcomes matter.
//!
//! The plain paths give the quantiles, the histogram and the account of steps, which no rare outcome
//! moves. The tilted ones then give everything that is a mean: of the total, of a tail, of a difference.

use std::ops::Range;

use super::{Query, terms::Terms};
use crate::{
    Error, Result,
    engine::{Engine, Precision},
    paths::{Outcome, Outcomes, Player, Simulation},
    policy::Policy,
    risk::Risk,
    statistics::Weighted,
};

/// The steps of the tilted pilot, within limits on its paths. About a fifth of those have a rare outcome.
const PILOT_STEPS: usize = 1 << 20;
const PILOT_PATHS: [usize; 2] = [128, 2048];
/// Without a tilt, a threshold is placed on enough paths to put about this many in the tail, within
/// these limits.
const THRESHOLD_TAIL: f64 = 200.0;
const THRESHOLD_PATHS: [u64; 2] = [1 << 13, 1 << 16];

pub(super) struct Contender<'a> {
    title: &'static str,
    pub plain: Simulation<'a>,
    tilted: Option<Tilted<'a>>,
}

struct Tilted<'a> {
    simulation: Simulation<'a>,
    /// Paths that the seed alone fixes, so that all parts of a split evaluation agree. They are
    /// independent of those that are counted.
    pilot: Outcomes,
}

/// Consecutive paths of one player.
pub(super) struct Played<'c> {
    pub plain: Outcomes,
    /// As many tilted paths, and the pilot.
    pub tilted: Option<(Outcomes, &'c Outcomes)>,
}

/// The policy, and its baseline if there is one. Both are weighted, or neither. An interval that is a
/// guarantee is honest as it is, and rests on bounds that weighted draws do not keep.
pub(super) fn seat<'a>(
    engine: &'a dyn Engine,
    policy: &'a Policy,
    baseline: Option<Player<'a>>,
    query: &'a Query,
) -> Result<(Contender<'a>, Option<Contender<'a>>)> {
    let seat = |title, player| -> Result<Contender> {
        let (scenario, is_paired) = (&query.scenario, query.is_paired());
        let plain = Simulation::new(engine, policy, player, scenario, is_paired)?;
        if Terms::new(query, &plain, [None; 2])?.error_bound.is_guarantee() {
            return Ok(Contender { title, plain, tilted: None });
        }
        let tilted = Simulation::tilted(engine, policy, player, scenario, is_paired)?;
        let tilted = tilted.map(|it| Tilted::try_out(it, query.seed)).transpose()?.flatten();
        Ok(Contender { title, plain, tilted })
    };
    let mut own = seat("the policy", Player::Policy(policy))?;
    let mut rival = baseline.map(|player| seat("the baseline", player)).transpose()?;
    let pilots = [Some(&own), rival.as_ref()].into_iter().flatten().map(|it| it.totals_of_pilot());
    if !pilots.collect::<Option<Vec<_>>>().is_some_and(|pilots| is_worthwhile(&pilots)) {
        own.tilted = None;
        rival.iter_mut().for_each(|rival| rival.tilted = None);
    }
    Ok((own, rival))
}

/// Whether weights sharpen any player's total, or their difference.
fn is_worthwhile(pilots: &[Weighted]) -> bool {
    let gaps = pilots.windows(2).map(|pair| {
        let values = pair[0].values.iter().zip(&pair[1].values).map(|(own, other)| own - other);
        Weighted { values: values.collect(), weights: pair[0].weights.clone() }
    });
    pilots.iter().cloned().chain(gaps).any(|totals| totals.is_worthwhile())
}

impl<'a> Tilted<'a> {
    /// There is none if a path fails. That may be on an outcome too rare for the model's author to
    /// have provided for, and the plain paths will tell if it is not.
    fn try_out(mut simulation: Simulation<'a>, seed: u64) -> Result<Option<Self>> {
        let paths = (PILOT_STEPS / simulation.dates()).clamp(PILOT_PATHS[0], PILOT_PATHS[1]);
        match simulation.run(0..paths as u64, !seed) {
            Ok(pilot) => Ok(Some(Self { simulation, pilot })),
            Err(Error::Diverged { .. } | Error::Infeasible(_)) => Ok(None),
            Err(error) => Err(error),
        }
    }
}

impl Contender<'_> {
    pub fn is_weighted(&self) -> bool {
        self.tilted.is_some()
    }

    /// Simulates these paths, and checks their totals against the terms.
    pub fn play(
        &mut self,
        range: Range<u64>,
        (seed, precision): (u64, Precision),
        terms: &Terms,
    ) -> Result<Played<'_>> {
        let run = |simulation: &mut Simulation| {
            let paths = simulation.run(range.clone(), seed)?;
            terms.check(self.title, &paths, range.start, precision).map(|()| paths)
        };
        let plain = run(&mut self.plain)?;
        let tilted = match &mut self.tilted {
            Some(Tilted { simulation, pilot }) => Some((run(simulation)?, &*pilot)),
            None => None,
        };
        Ok(Played { plain, tilted })
    }

    /// The best threshold for a risk, as a cost. It is placed on paths that the seed alone fixes, and
    /// bears only on an interval's width.
    pub fn threshold(&mut self, risk: Risk, seed: u64) -> Result<f64> {
        let sense = self.plain.model().sense;
        if let Some(Tilted { pilot, .. }) = &self.tilted {
            return Ok(risk.threshold(&pilot.weighted(|path| sense.report(path.total))));
        }
        let tail = risk.tail().map_or(1.0, |(level, _)| 1.0 - level);
        let paths = ((THRESHOLD_TAIL / tail) as u64).clamp(THRESHOLD_PATHS[0], THRESHOLD_PATHS[1]);
        let (batch, mut costs) = (self.plain.batch(), Vec::new());
        for first in (0..paths).step_by(batch as usize) {
            let outcomes = self.plain.run(first..paths.min(first + batch), seed)?;
            costs.extend(outcomes.iter().map(|path| sense.report(path.total)));
        }
        Ok(risk.threshold(&Weighted::equally(&costs)))
    }

    fn totals_of_pilot(&self) -> Option<Weighted> {
        Some(self.tilted.as_ref()?.pilot.weighted(|path| path.total))
    }
}

impl Played<'_> {
    /// A number for each path, whose expectation is that of `quantity`.
    pub fn draws(&self, quantity: impl Fn(Outcome) -> f64) -> Vec<f64> {
        match &self.tilted {
            None => self.plain.iter().map(quantity).collect(),
            Some((paths, pilot)) => {
                paths.weighted(&quantity).draws_around(pilot.weighted(&quantity).mean())
            }
        }
    }
}
