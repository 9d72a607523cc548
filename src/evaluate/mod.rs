//! Evaluation: takes a policy, and gives the law of its total with error bars, in constant memory.
//!
//! The paths are independent of every path that training saw. The value is that of this policy, so it
//! bounds the optimum from the worse side.

mod contender;
mod draws;
mod estimate;
mod law;
mod ledger;
mod query;
mod rare;
mod rivalry;
mod schedule;
mod summary;
mod terms;

use std::ops::{ControlFlow, Range};

pub use estimate::Estimate;
pub use law::Tail;
pub use ledger::Breaches;
use ledger::Ledger;
pub use query::{Interval, MAX_PATHS, Query};
use rivalry::Thresholds;
pub use rivalry::{Comparison, Verdict};
use schedule::Schedule;
pub use schedule::Stop;
use summary::Batch;
pub use summary::Summary;
use terms::Terms;

use crate::{
    Error, Result,
    engine::{self, Engine, Hardware},
    paths::Player,
    policy::Policy,
};

/// Is shown the estimate as it sharpens, and may cancel the work.
pub type Observer<'a> = &'a mut dyn FnMut(&Estimate) -> ControlFlow<()>;

/// Simulates the policy, and shows `observe` the estimate as it sharpens.
pub fn evaluate(
    policy: &Policy,
    query: &Query,
    hardware: Hardware,
    observe: Observer,
) -> Result<Estimate> {
    evaluate_on(&*engine::open(hardware)?, policy, query, observe)
}

/// Like [`evaluate`], on an engine that is open.
pub fn evaluate_on(
    engine: &dyn Engine,
    policy: &Policy,
    query: &Query,
    observe: Observer,
) -> Result<Estimate> {
    Ok(compare_on(engine, policy, None, query, observe)?.0)
}

/// Like [`evaluate_on`], beside a baseline if there is one, and with the estimate's summary.
pub fn compare_on(
    engine: &dyn Engine,
    policy: &Policy,
    baseline: Option<Player>,
    query: &Query,
    observe: Observer,
) -> Result<(Estimate, Summary)> {
    query.validate_sampling()?;
    let (mut own, mut rival) = contender::seat(engine, policy, baseline, query)?;
    let risks = [Some(Player::Policy(policy)), baseline].map(|player| player?.risk());
    let terms = Terms { is_weighted: own.is_weighted(), ..Terms::new(query, &own.plain, risks)? };
    let mut schedule = Schedule::new(query, &terms, &own.plain, rival.is_some())?;
    let thresholds = (terms.yardstick.zip(rival.as_mut()))
        .map(|(risk, rival)| Thresholds::place(risk, [&mut own, rival], query.seed))
        .transpose()?;
    let (ledger, source) = (Ledger::new(own.plain.model()), (query.seed, policy.precision));
    let mut summarise = |range: Range<u64>| -> Result<Summary> {
        let batch = Batch {
            own: own.play(range.clone(), source, &terms)?,
            baseline: rival
                .as_mut()
                .map(|it| it.play(range.clone(), source, &terms))
                .transpose()?,
            range,
            thresholds,
        };
        Ok(Summary::of(&batch, &terms, ledger.clone()))
    };

    let mut summary = summarise(schedule.next_batch())?;
    loop {
        let estimate = summary.estimate(engine.device());
        let is_bounded = estimate.comparison.is_none_or(|found| found.difference.is_bounded());
        let stop = match schedule.stop(&summary)? {
            Some(Stop::Tolerance) if !is_bounded => Some(Stop::Paths),
            stop => stop,
        };
        let estimate = Estimate { stop, ..estimate };
        if stop.is_some() {
            return Ok((estimate, summary));
        }
        if observe(&Estimate { planned_paths: schedule.planned_paths(), ..estimate }).is_break() {
            return Err(Error::Cancelled);
        }
        summary = summary.merge(&summarise(schedule.next_batch())?)?;
    }
}
