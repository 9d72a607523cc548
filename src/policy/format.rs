//! A policy as bytes, which `docs/format.md` describes: in an envelope, the [`Policy`] in CBOR and
//! then the raw values of its weights.

use costate_sdk::graph::{Graph, NodeId};

use super::{Lattice, Policy, Weights};
use crate::{Error, Result, dynamics::state_width, engine::Precision, envelope::Envelope};

const ENVELOPE: Envelope = Envelope { kind: "policy", magic: b"COSTATE\0", version: 1 };
/// A decision inlines its model's requirements for each option, so it may be this many times the size
/// of the largest model. That is as many operations as can be traced.
const GRAPH_FACTOR: usize = 40;

impl Policy {
    /// The policy in the current format.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut body = Vec::new();
        ciborium::into_writer(self, &mut body).expect("writing to memory cannot fail");
        let value = self.value.iter().map(|value| &value.weights);
        let parts = [&self.weights, &self.coverage.ranges].into_iter().chain(value);
        let values = parts.flat_map(|part| &part.values);
        match self.precision {
            Precision::Float32 => body.extend(values.flat_map(|&v| (v as f32).to_le_bytes())),
            Precision::Float64 => body.extend(values.flat_map(|v| v.to_le_bytes())),
        }
        ENVELOPE.seal(&body)
    }

    /// Reads and checks a policy.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let mut body = ENVELOPE.open(bytes)?;
        let mut policy: Self = ciborium::from_reader(&mut body).map_err(malformed)?;
        policy.model = policy.model.validated().map_err(malformed)?;
        let value = policy.value.iter_mut().map(|value| &mut value.weights);
        for part in [&mut policy.weights, &mut policy.coverage.ranges].into_iter().chain(value) {
            part.read(&mut body, policy.model.horizon, policy.precision)
                .ok_or_else(|| malformed("it lacks weights for some dates"))?;
        }
        let Self { model, decision, weights, value, .. } = &policy;
        policy.check_graph(
            "decision",
            &decision.graph,
            (decision.action, model.action_len()),
            weights,
        )?;
        if let Some(value) = value {
            policy.check_graph("value", &value.graph, (value.cost, 1), &value.weights)?;
        }
        policy.check_coverage()?;
        Ok(policy)
    }

    /// Checks that `graph` makes a `result` of its length from a date, a state and `weights`.
    fn check_graph(
        &self,
        name: &str,
        graph: &Graph,
        (result, len): (NodeId, usize),
        weights: &Weights,
    ) -> Result<()> {
        graph.validate_times(GRAPH_FACTOR).map_err(malformed)?;
        let fits = graph.nodes.get(result.index()).is_some_and(|result| result.len == len)
            && graph.reads_within(&[1, state_width(&self.model)], &[weights.len]);
        fits.then_some(())
            .ok_or_else(|| malformed(format!("its model, {name} and weights do not fit together")))
    }

    fn check_coverage(&self) -> Result<()> {
        let (ranges, width) = (&self.coverage.ranges, state_width(&self.model));
        let is_ordered = |set: &[f64]| set.iter().zip(&set[width..]).all(|(low, high)| low <= high);
        let is_state = |it: &Lattice| it.element < self.model.true_state_len() && it.step > 0.0;
        let fits = ranges.len == 2 * width
            && self.coverage.lattices.iter().all(is_state)
            && ranges.values.chunks(ranges.len).all(is_ordered);
        fits.then_some(()).ok_or_else(|| malformed("its coverage is not a range for each state"))
    }
}

impl Weights {
    /// Takes the values off the front of `bytes`, if there are enough for every date.
    fn read(&mut self, bytes: &mut &[u8], horizon: usize, precision: Precision) -> Option<()> {
        let count = self.len.checked_mul(*self.set_of_date.iter().max()? as usize + 1)?;
        self.values = match precision {
            Precision::Float32 => take(bytes, count, |v| f32::from_le_bytes(v).into())?,
            Precision::Float64 => take(bytes, count, f64::from_le_bytes)?,
        };
        (count > 0 && self.set_of_date.len() == horizon).then_some(())
    }
}

fn take<const SIZE: usize>(
    bytes: &mut &[u8],
    count: usize,
    decode: impl Fn([u8; SIZE]) -> f64,
) -> Option<Vec<f64>> {
    let taken = bytes.split_off(..count.checked_mul(SIZE)?)?;
    Some(taken.as_chunks().0.iter().copied().map(decode).collect())
}

fn malformed(fault: impl std::fmt::Display) -> Error {
    Error::Corrupt(format!("it is malformed: {fault}"))
}
