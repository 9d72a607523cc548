//! Estimates on the wire, and MergeEstimates.

use super::{Service, proto};
use crate::{
    Error, Result,
    evaluate::{Breaches, Comparison, Estimate, Summary, Tail},
    statistics::{Figure, Histogram},
};

const MAX_PARTS: usize = 1024;
/// The summary of a model with thousands of constraints is still smaller.
const MAX_SUMMARY_BYTES: usize = 8 << 20;

pub(super) async fn merge(
    service: &Service,
    request: proto::MergeEstimatesRequest,
) -> Result<proto::MergeEstimatesResponse> {
    if request.parts.len() > MAX_PARTS {
        let count = request.parts.len();
        let message = format!("there are {count}; the limit is {MAX_PARTS}. Merge them in stages");
        return Err(Error::invalid("parts", message));
    }
    let estimate = service.checkers.admit()?.run(move |_| merged(&request.parts)).await?;
    Ok(proto::MergeEstimatesResponse { estimate: Some(estimate) })
}

fn merged(parts: &[proto::Estimate]) -> Result<proto::Estimate> {
    let baseline = |part: &proto::Estimate| Some(part.comparison.as_ref()?.baseline.clone());
    let (first, rest) = parts.split_first().ok_or(Error::invalid("parts", "there are none"))?;
    let summary = rest.iter().try_fold(unpack(first)?, |summary, part| {
        if (&part.policy, baseline(part)) != (&first.policy, baseline(first)) {
            return Err(Error::invalid("parts", "they are of different policies or baselines"));
        }
        summary.merge(&unpack(part)?)
    })?;
    let device = first.method.as_ref().and_then(|method| method.device.parse().ok());
    let labels = proto::Estimate { summary: pack(&summary)?, ..first.clone() };
    Ok(encode(&summary.estimate(device.unwrap_or_default()), labels, baseline(first)))
}

pub(super) fn pack(summary: &Summary) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    ciborium::into_writer(summary, &mut bytes).map_err(Error::internal)?;
    Ok(bytes)
}

fn unpack(part: &proto::Estimate) -> Result<Summary> {
    if part.summary.len() > MAX_SUMMARY_BYTES {
        let len = part.summary.len();
        let message = format!("a summary has {len} bytes; the limit is {MAX_SUMMARY_BYTES}");
        return Err(Error::invalid("parts", message));
    }
    ciborium::from_reader(&part.summary[..]).ok().filter(Summary::is_sound).ok_or_else(|| {
        Error::invalid("parts", "one has no summary, or a damaged one: ask for `with_summary`")
    })
}

/// The figures, with whatever else `labels` says of them.
pub(super) fn encode(
    figures: &Estimate,
    labels: proto::Estimate,
    baseline: Option<String>,
) -> proto::Estimate {
    let Histogram { edges, shares } = figures.histogram.clone();
    let Tail { level, var, cvar } = figures.tail;
    let quantile = |&(probability, total): &(f64, Figure)| proto::Quantile {
        probability,
        total: Some(total.into()),
    };
    proto::Estimate {
        mean: figures.mean,
        std_error: figures.std_error,
        low: figures.low,
        high: figures.high,
        level: figures.level,
        interval: figures.interval.to_string(),
        assumption: figures.assumption.clone(),
        guaranteed: figures.guaranteed,
        paths: figures.paths,
        histories: figures.histories.unwrap_or_default(),
        planned_paths: figures.planned_paths,
        stop: figures.stop.map(|stop| stop.to_string()).unwrap_or_default(),
        antithetic: figures.antithetic,
        std_dev: figures.std_dev,
        quantiles: figures.quantiles.iter().map(quantile).collect(),
        tail: Some(proto::Tail { level, var: Some(var.into()), cvar: Some(cvar.into()) }),
        histogram: figures.stop.map(|_| proto::Histogram { edges, shares }),
        risk: figures.risk.map(|(measure, total)| proto::Risk {
            measure: measure.to_string(),
            total: Some(total.into()),
        }),
        outside_share: figures.outside_share,
        breaches: figures.breaches.iter().map(Into::into).collect(),
        comparison: figures.comparison.zip(baseline).map(comparison),
        ..labels
    }
}

fn comparison((comparison, baseline): (Comparison, String)) -> proto::Comparison {
    proto::Comparison {
        baseline,
        measure: comparison.measure.map_or("mean".into(), |risk| risk.to_string()),
        own: Some(comparison.own.into()),
        total: Some(comparison.total.into()),
        difference: Some(comparison.difference.into()),
        std_error: comparison.std_error,
        verdict: comparison.verdict.to_string(),
        mean_difference: Some(comparison.mean_difference.into()),
        extra_breaches: Some(comparison.extra_breaches.into()),
        win_share: comparison.win_share,
    }
}

impl From<Figure> for proto::Figure {
    fn from(Figure { value, low, high }: Figure) -> Self {
        Self { value, low, high }
    }
}

impl From<&Breaches> for proto::Breaches {
    fn from(breaches: &Breaches) -> Self {
        let &Breaches { ref name, path_share, step_share, mean, worst } = breaches;
        Self { constraint: name.clone(), path_share, step_share, mean, worst }
    }
}
