//! From the state that training sees, which holds the excess, to the one that callers give.

use costate_sdk::Definition;

use crate::{
    Result,
    dynamics::Situation,
    policy::{Coverage, Decision, Policy, Value, Weights},
    risk::{self, Aversion, Risk, Seam},
};

/// From a `trained` policy that sees the excess, the one that is served for `model`. It takes the
/// running total, if there can be one, and subtracts the `offset` itself. `threshold` is a cost.
pub fn served(
    trained: Policy,
    model: &Definition,
    risk: Risk,
    offset: f64,
    threshold: f64,
) -> Result<Policy> {
    let (seam, sense, carries) = (Seam::of(model), model.sense, risk::is_paid_on_the_way(model));
    let model = if carries { risk::carrying(model)? } else { model.clone() };
    let seen = |state| {
        let paid = if carries { sense.report(1.0) * seam.total(state) } else { 0.0.into() };
        seam.with(state, Some(paid - offset))
    };
    let decide =
        |now: Situation| trained.decision.action(Situation { state: seen(now.state), ..now });
    let value = trained.value.as_ref().map(|value| {
        let estimate = |now: Situation| value.at(Situation { state: seen(now.state), ..now });
        Value::trace(&model, value.weights.clone(), estimate)
    });
    let ranges = (0..model.horizon).map(|date| {
        let ends = trained.coverage.at(date);
        let mut totals = ends.map(|end| sense.report(end[seam.position] + offset));
        totals.sort_by(f64::total_cmp);
        let served = ends.into_iter().zip(totals).flat_map(|(end, total)| {
            let mut end = end.to_vec();
            end.splice(seam.position..=seam.position, carries.then_some(total));
            if end.is_empty() { vec![0.0] } else { end }
        });
        served.collect()
    });
    let mut lattices = trained.coverage.lattices.clone();
    lattices.retain(|lattice| lattice.element < seam.position);
    let carried = model.true_states().last().filter(|_| carries).map(|state| state.name.clone());
    Ok(Policy {
        decision: Decision::trace(&model, decide)?,
        value: value.transpose()?,
        coverage: Coverage {
            ranges: Weights::by_date(ranges.collect(), trained.precision),
            lattices,
        },
        aversion: Some(Aversion {
            risk,
            threshold: sense.report(threshold),
            carried,
            is_plain: false,
        }),
        model,
        ..trained
    })
}

/// Like [`served`], from a policy for the mean. It ignores the running total, and so covers any.
pub fn served_plain(plain: Policy, risk: Risk, threshold: f64) -> Result<Policy> {
    let (model, seam) = (plain.model.clone(), Seam::of(&plain.model));
    let wider = risk::with_excess(&model, [0.0; 2])?;
    let decide = |now: Situation| {
        plain.decision.action(Situation { state: seam.with(now.state, None), ..now })
    };
    let value = plain.value.as_ref().map(|value| {
        let estimate =
            |now: Situation| value.at(Situation { state: seam.with(now.state, None), ..now });
        Value::trace(&wider, value.weights.clone(), estimate)
    });
    let ranges = (0..model.horizon).map(|date| {
        let ends = plain.coverage.at(date).into_iter().zip([f32::MIN, f32::MAX]);
        let widened = ends.flat_map(|(end, excess)| {
            let mut end = end[..model.state_len()].to_vec();
            end.insert(seam.position, f64::from(excess));
            end
        });
        widened.collect()
    });
    let blind = Policy {
        decision: Decision::trace(&wider, decide)?,
        value: value.transpose()?,
        coverage: Coverage {
            ranges: Weights::by_date(ranges.collect(), plain.precision),
            lattices: plain.coverage.lattices.clone(),
        },
        model: wider,
        ..plain
    };
    let policy = served(blind, &model, risk, 0.0, threshold)?;
    let aversion = policy.aversion.map(|aversion| Aversion { is_plain: true, ..aversion });
    Ok(Policy { aversion, ..policy })
}
