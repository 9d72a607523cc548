//! Between a network whose last inputs describe the date, and one network for each date.
//!
//! At any one date those inputs are constants, so they only add to the biases. Both forms then
//! compute the same function, and everything else in the solver needs to know only the second.

use super::Network;

impl Network {
    /// For each layer, the places of the weights into each output, with its bias. Those of a linear
    /// skip count with the last layer's.
    pub fn blocks(&self) -> impl Iterator<Item = Vec<Vec<usize>>> {
        self.layers.iter().enumerate().map(|(depth, layer)| {
            let skip = self.skip.filter(|_| depth + 1 == self.layers.len());
            let row = |output| {
                let skipped = skip.into_iter().flat_map(move |skip| skip.row(output));
                layer.row(output).chain([layer.bias() + output]).chain(skipped).collect()
            };
            (0..layer.outputs).map(row).collect()
        })
    }

    /// How this network's weights correspond to those of a `wide` one, which has more inputs after
    /// these and no tables.
    pub fn correspondence(&self, wide: &Self) -> Correspondence {
        let (inputs, mut found) = (self.shape.inputs, Correspondence::default());
        let header = |of: &Self| {
            let (start, all) = (of.span.start, of.shape.inputs);
            let outputs = start + 2 * all..start + 2 * (all + of.outputs);
            (start..start + inputs).chain(start + all..start + all + inputs).chain(outputs)
        };
        found.same.extend(header(self).zip(header(wide)));
        let layers = self.layers.iter().zip(&wide.layers).map(|(&own, &wide)| (own, wide, own));
        let skip = self.skip.zip(wide.skip).map(|(own, wide)| (own, wide, self.last()));
        for (own, wide, biased) in layers.chain(skip) {
            for output in 0..own.outputs {
                found.same.extend(own.row(output).zip(wide.row(output)));
                found.same.push((own.bias() + output, wide.bias() + output));
                let extra: Vec<usize> = wide.row(output).skip(own.inputs).collect();
                found.dated.extend((!extra.is_empty()).then(|| (biased.bias() + output, extra)));
            }
        }
        found
    }
}

/// Pairs of places, the first in one date's weights and the second in the wide network's.
#[derive(Default)]
pub struct Correspondence {
    /// Weights that are equal.
    pub same: Vec<(usize, usize)>,
    /// A bias, and the weights of the extra inputs that add to it.
    pub dated: Vec<(usize, Vec<usize>)>,
}
