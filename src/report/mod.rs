//! Reports: takes a client of the service and an estimate, and gives one page of HTML.
//!
//! It knows policies only through the RPCs. This side gathers a bounded amount of data, and the
//! scripts in `page/` draw it.

mod about;
mod fans;
mod guide;
mod html;
mod map;
mod selection;
mod slice;

use guide::Guide;
pub use selection::Choices;
use selection::Selection;
use serde_json::{Value, json};
use slice::{Axis, Slice};
use tonic::Status;

use crate::grpc::{Client, proto};

/// A report whose choices have been checked, and that lacks its estimate.
pub struct Draft {
    policy: proto::Policy,
    paths: proto::SimulateRequest,
    guide: Guide,
    selection: Selection,
}

impl Draft {
    /// Plans a report on the paths that `evaluation` will follow. It simulates only one of them.
    pub async fn new(
        client: &mut Client,
        policy: proto::Policy,
        evaluation: &proto::EvaluateRequest,
        choices: &Choices,
    ) -> Result<Self, Status> {
        let paths = proto::SimulateRequest {
            policy: policy.id.clone(),
            scenario: evaluation.scenario.clone(),
            seed: evaluation.seed,
            device: evaluation.device.clone(),
            threads: evaluation.threads,
            ..Default::default()
        };
        let guide = Guide::follow(client, paths.clone()).await?;
        let selection = Selection::new(&guide.quantities, choices)?;
        Ok(Self { policy, paths, guide, selection })
    }

    /// Simulates the bands, maps the policy, and gives the page.
    pub async fn finish(
        self,
        client: &mut Client,
        estimate: &proto::Estimate,
    ) -> Result<String, Status> {
        let model = self.policy.model.clone().unwrap_or_default();
        let options = options(&model, &self.guide.quantities);
        let request = proto::SimulateRequest {
            paths: fans::paths(estimate.paths, model.horizon, self.guide.quantities.len()),
            antithetic: estimate.antithetic,
            ..self.paths.clone()
        };
        let watched = self.selection.watched();
        let bands = fans::Bands::gather(client, request, &self.guide.quantities, watched).await?;
        let chart =
            |&index: &usize| bands.chart(index, &self.guide.quantities[index], options[index]);
        Ok(html::page(&json!({
            "policy": self.policy.id,
            "subtitle": about::subtitle(&model, &self.paths),
            "sense": model.sense().word(),
            "estimate": estimate,
            "fans": {
                "dates": bands.dates,
                "paths": bands.paths,
                "charts": self.selection.charts.iter().map(chart).collect::<Vec<_>>(),
                "omitted": self.selection.omitted,
            },
            "map": self.map(client, &bands, &options).await?,
            "history": self.policy.history,
            "about": about::tables(&self.policy, &model, self.paths.seed),
        })))
    }

    async fn map(
        &self,
        client: &mut Client,
        bands: &fans::Bands,
        options: &[&[String]],
    ) -> Result<Value, Status> {
        let Self { guide, selection, policy, .. } = self;
        let axes: Vec<_> = (selection.axes(|index| bands.extent(index).varies()).into_iter())
            .map(|index| Axis::new(guide, index, bands.extent(index)))
            .collect();
        let elements: Vec<_> = selection.actions.iter().map(|&index| guide.rank(index)).collect();
        let mut frames = Vec::new();
        for held in &guide.situations {
            let slice = Slice { held: held.clone(), axes: axes.clone() };
            frames.push(map::frame(client, &policy.id, slice, &elements).await?);
        }
        let action = |&index: &usize| json!({ "name": guide.quantities[index].name, "options": options[index] });
        let actions: Vec<_> = selection.actions.iter().map(action).collect();
        let holds_others = guide.situations.iter().any(|held| held.vector.len() > axes.len());
        Ok(json!({ "axes": axes, "actions": actions, "frames": frames, "holds": holds_others }))
    }
}

/// The names of each quantity's options, of which only a choice has any.
fn options<'a>(model: &'a proto::Model, quantities: &[proto::Quantity]) -> Vec<&'a [String]> {
    let mut of_elements = (model.actions.iter())
        .flat_map(|action| std::iter::repeat_n(&action.options[..], action.size as usize));
    let of =
        |quantity: &proto::Quantity| (quantity.kind == "action").then(|| of_elements.next())?;
    quantities.iter().map(of).map(Option::unwrap_or_default).collect()
}

/// Up to `most` evenly spaced dates from `first` to `last`, with both ends.
fn spaced(first: u32, last: u32, most: u32) -> Vec<u32> {
    let (span, gaps) = (u64::from(last - first), u64::from((last - first).min(most - 1)));
    (0..=gaps).map(|gap| first + (gap * span / gaps.max(1)) as u32).collect()
}

/// A number to six digits, which is more than a picture shows and a third of the text.
fn compact(value: f64) -> f64 {
    format!("{value:.5e}").parse().unwrap_or(value)
}

#[cfg(test)]
mod tests {
    use super::spaced;

    #[test]
    fn spaced_dates_keep_both_ends_and_repeat_none() {
        assert_eq!(spaced(3, 3, 40), [3]);
        assert_eq!(spaced(1, 4, 40), [1, 2, 3, 4]);
        assert_eq!(spaced(0, 8759, 3), [0, 4379, 8759]);
    }
}
