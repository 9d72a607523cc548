//! What is done to a network's weights on the host: starting, rescaling and capping them.
//!
//! Each function takes the whole of a bank's weights, and touches only the network's own.

use super::{Network, Skip, layer::Substitution, table::Table};
use crate::{
    engine::Draw,
    program::Variate,
    solver::tuning::STATE_BESIDE_FEATURES,
    statistics::{Samples, Scaling},
};

impl Network {
    /// Random hidden layers, and outputs that start at their center. Where the model gives
    /// features, the first layer starts by heeding them more than the state.
    pub fn initialise(&self, weights: &mut [f64], draw: Draw) {
        let mut normals =
            Samples::random(draw, Variate::Normal, self.span.len(), 1).values.into_iter();
        for (depth, layer) in self.layers[..self.layers.len() - 1].iter().enumerate() {
            let features = if depth == 0 { self.shape.features } else { 0 };
            let gain = |input: usize| match features {
                0 => 1.0 / (layer.inputs as f64).sqrt(),
                _ if input + features >= layer.inputs => 1.0 / (features as f64).sqrt(),
                _ => STATE_BESIDE_FEATURES / (layer.inputs as f64).sqrt(),
            };
            for output in 0..layer.outputs {
                let places = layer.row(output).chain([layer.bias() + output]).enumerate();
                places
                    .zip(&mut normals)
                    .for_each(|((input, at), normal)| weights[at] = gain(input) * normal);
            }
        }
    }

    /// Sets the scaling, and leaves the function of standardised inputs as it is.
    pub fn set_scaling(&self, weights: &mut [f64], inputs: &Scaling, outputs: &Scaling) {
        let inverse: Vec<f64> = inputs.scale.iter().map(|scale| 1.0 / scale).collect();
        let header = [&inputs.center[..], &inverse].concat();
        weights[self.span.start..][..header.len()].copy_from_slice(&header);
        self.set_output_scaling(weights, outputs);
    }

    /// The same for the outputs alone.
    pub fn set_output_scaling(&self, weights: &mut [f64], outputs: &Scaling) {
        let header = [&outputs.center[..], &outputs.scale].concat();
        weights[self.span.start + 2 * self.shape.inputs..][..header.len()].copy_from_slice(&header);
    }

    /// Sets the scaling, and leaves the function of the model's own units as it is.
    pub fn rescale(&self, weights: &mut [f64], inputs: &Scaling, outputs: &Scaling) {
        let (n, m, last) = (self.shape.inputs, self.outputs, self.last());
        let old = weights[self.span.start..][..2 * (n + m)].to_vec();
        let change = Substitution {
            stretch: (0..n).map(|i| inputs.scale[i] * old[n + i]).collect(),
            shift: (0..n).map(|i| (inputs.center[i] - old[i]) * old[n + i]).collect(),
        };
        let ratios: Vec<f64> = (0..m).map(|o| old[2 * n + m + o] / outputs.scale[o]).collect();
        self.layers[0].substitute(weights, &change, self.layers[0].bias());
        if let Some(skip) = self.skip {
            match self.shape.skip {
                Skip::Quadratic => {
                    let constant = skip.substitute_in_form(weights, &change);
                    weights[last.bias()] += constant * self.quadratic_gain();
                }
                _ => skip.substitute(weights, &change, last.bias()),
            }
            (0..skip.outputs).for_each(|o| skip.scale_output(weights, o, ratios[o % m]));
        }
        self.tables.iter().for_each(|table| table.rescale(weights, &change, &ratios));
        for o in 0..m {
            last.scale_output(weights, o, ratios[o]);
            weights[last.bias() + o] += (old[2 * n + o] - outputs.center[o]) / outputs.scale[o];
        }
        self.set_scaling(weights, inputs, outputs);
    }

    /// Adds to its first output, in the model's units.
    pub fn shift_output(&self, weights: &mut [f64], by: f64) {
        weights[self.span.start + 2 * self.shape.inputs] += by;
    }

    /// This network's own span of weights, from those of one that differs at most in its grids.
    pub fn adopt(&self, old: &Self, weights: &[f64]) -> Vec<f64> {
        let tables: usize = self.tables.iter().map(Table::len).sum();
        let layers = &weights[old.span.start..][..self.span.len() - tables];
        let tables = self.tables.iter().flat_map(|table| table.adopt(&old.tables, weights));
        layers.iter().copied().chain(tables).collect()
    }

    /// Shrinks each hidden unit's weights to a Euclidean norm of at most `inner`, and each output's
    /// to a sum of absolute values of at most `outer`: the class of networks in the paper's (4.1).
    pub fn cap(&self, weights: &mut [f64], inner: Option<f64>, outer: Option<f64>) {
        for (depth, layer) in self.layers.iter().enumerate() {
            let (cap, power) =
                if depth + 1 < self.layers.len() { (inner, 2.0) } else { (outer, 1.0) };
            let Some(cap) = cap else { continue };
            for row in (0..layer.outputs).map(|output| layer.row(output)) {
                let norm = row
                    .clone()
                    .map(|at| weights[at].abs().powf(power))
                    .sum::<f64>()
                    .powf(1.0 / power);
                row.for_each(|at| weights[at] *= (cap / norm).min(1.0));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use costate_sdk::{Expr, symbolic::trace};

    use super::*;
    use crate::{
        check::Grid,
        engine::Purpose,
        solver::{Activation, Shape},
    };

    fn network(skip: Skip, outputs: usize) -> (Network, Vec<f64>) {
        let grids = vec![Grid { element: 1, low: 0.0, step: 1.0, cells: 4, lot: None }];
        let shape = Shape {
            inputs: 3,
            features: 0,
            widths: vec![5],
            activation: Activation::Silu,
            skip,
            grids,
        };
        let network = Network::new(&shape, outputs, 7);
        let draw = Draw { seed: 0, purpose: Purpose::Training, iteration: 0 };
        let weights = Samples::random(draw, Variate::Normal, network.end(), 1).values;
        (network, weights)
    }

    #[test]
    fn rescaling_keeps_the_function() {
        for (skip, outputs) in [(Skip::Linear, 2), (Skip::Quadratic, 1)] {
            let (network, mut weights) = network(skip, outputs);
            let (graph, y) = trace(|| {
                let [center, scale] = network.output_scaling(0);
                (center + scale * network.raw(0, Expr::from([0.3, 2.0, -1.2]))).id()
            })
            .unwrap();
            let before = graph.interpret(&[], &[&weights]).swap_remove(y.index());
            let inputs = Scaling { center: vec![1.0, -2.0, 0.5], scale: vec![3.0, 0.2, 7.0] };
            let outputs = Scaling { center: vec![4.0; outputs], scale: vec![0.1; outputs] };
            network.rescale(&mut weights, &inputs, &outputs);
            let after = graph.interpret(&[], &[&weights]).swap_remove(y.index());
            assert!(
                before.iter().zip(&after).all(|(a, b)| (a - b).abs() < 1e-10),
                "{before:?} {after:?}"
            );
        }
    }

    #[test]
    fn caps_bound_the_norms() {
        let (network, mut weights) = network(Skip::None, 1);
        network.cap(&mut weights, Some(0.1), Some(0.2));
        let inner: f64 = network.layers[0].row(2).map(|at| weights[at].powi(2)).sum();
        let outer: f64 = network.last().row(0).map(|at| weights[at].abs()).sum();
        assert!((inner - 0.01).abs() < 1e-12 && (outer - 0.2).abs() < 1e-12);
    }
}
