//! The networks that share one list of weights, and the weights that they start from.

use crate::{
    engine::Draw,
    solver::{Network, Settings},
    statistics::Scaling,
};

/// Networks on the same inputs, each with the scaling that its outputs should have.
pub struct Trainee<'a>(pub Vec<(&'a Network, Scaling)>);

impl Trainee<'_> {
    /// Random weights, with outputs that start at their center.
    pub fn initial(&self, draw: Draw, inputs: &Scaling) -> Vec<f64> {
        let mut weights = vec![0.0; self.weight_count()];
        self.0.iter().for_each(|(network, _)| network.initialise(&mut weights, draw));
        self.changed(&weights, inputs, Network::set_scaling)
    }

    /// The weights that a date may start from, under new scalings: its `own` from the pass before,
    /// and the `neighbour` date's. The neighbour counts twice: as the same function of the model's
    /// units, and of standardised ones, which suits a spread that changes quickly. With neither,
    /// the start is random.
    pub fn starts(
        &self,
        own: Option<&Vec<f64>>,
        neighbour: Option<&Vec<f64>>,
        inputs: &Scaling,
        draw: Draw,
    ) -> Vec<Vec<f64>> {
        let same = own.into_iter().chain(neighbour).map(|old| self.rescaled(old, inputs));
        let starts: Vec<_> = same
            .chain(neighbour.map(|old| self.changed(old, inputs, Network::set_scaling)))
            .collect();
        if starts.is_empty() { vec![self.initial(draw, inputs)] } else { starts }
    }

    /// Weights that compute the same function as `old`, under new scalings.
    pub fn rescaled(&self, old: &[f64], inputs: &Scaling) -> Vec<f64> {
        self.changed(old, inputs, Network::rescale)
    }

    /// The number of weights at one date.
    pub fn weight_count(&self) -> usize {
        self.0.iter().map(|(network, _)| network.end()).max().unwrap_or(0)
    }

    /// Applies any caps to the weights of one date or more.
    pub fn cap(&self, weights: &mut [f64], settings: &Settings) {
        for weights in weights.chunks_mut(self.weight_count()) {
            self.0.iter().for_each(|(network, _)| {
                network.cap(weights, settings.inner_norm, settings.outer_norm)
            });
        }
    }

    fn changed(
        &self,
        old: &[f64],
        inputs: &Scaling,
        change: fn(&Network, &mut [f64], &Scaling, &Scaling),
    ) -> Vec<f64> {
        let mut weights = old.to_vec();
        self.0.iter().for_each(|(network, outputs)| change(network, &mut weights, inputs, outputs));
        weights
    }
}
