//! An estimate, in words and as JSON.

use costate::grpc::proto;

use super::output::{Report, number, percent, rounded};

/// The mean, and what qualifies it.
pub fn report(estimate: &proto::Estimate) -> Report {
    let &proto::Estimate { low, high, level, paths, outside_share, .. } = estimate;
    let interval = format!("{} at {}%", span(low, high), number(100.0 * level));
    let pairs = if estimate.antithetic { " in antithetic pairs" } else { "" };
    let plural = if paths == 1 { "" } else { "s" };
    let source = match estimate.histories {
        0 => format!("{paths} path{plural}{pairs}"),
        1 => format!("1 recorded history, on {paths} path{plural}"),
        histories => format!("{histories} recorded histories, on {paths} paths"),
    };
    let legend = if estimate.std_error.is_finite() { " (standard error)" } else { "" };
    let standing = if estimate.guaranteed { "a guarantee" } else { "approximate" };
    let outside = format!("{} of steps lay outside what training covered", percent(outside_share));
    Report::new()
        .field("policy", &estimate.policy)
        .method(estimate.method.as_ref())
        .line(estimate.sense().word(), format_args!("{}{legend}", mean(estimate)))
        .line("interval", format_args!("{interval}, from {source}"))
        .line(
            "assumes",
            format_args!("{} ({}, {standing})", estimate.assumption, estimate.interval),
        )
        .and(estimate.risk.as_ref().map_or(Report::new(), risk))
        .line("coverage", outside)
        .lines("constraint", estimate.breaches.iter().map(breaches))
        .key("sense", estimate.sense().word())
        .key("mean", estimate.mean)
        .key("std_error", estimate.std_error)
        .key("low", low)
        .key("high", high)
        .key("level", level)
        .key("interval", &estimate.interval)
        .key("assumption", &estimate.assumption)
        .key("guaranteed", estimate.guaranteed)
        .key("paths", paths)
        .key("antithetic", estimate.antithetic)
        .key("outside_share", outside_share)
        .key("breaches", &estimate.breaches)
}

/// The law of the total. The text has the quantiles only if they were asked for.
pub fn spread(estimate: &proto::Estimate, with_quantiles: bool) -> Report {
    let quantiles = estimate.quantiles.iter().filter(|_| with_quantiles).map(|quantile| {
        format!("{}%: {}", number(100.0 * quantile.probability), figure(quantile.total))
    });
    let tail = estimate.tail.map(|proto::Tail { level, var, cvar }| {
        format!("{}: VaR {}, CVaR {}", percent(1.0 - level), figure(var), figure(cvar))
    });
    Report::new()
        .lines("quantile", quantiles)
        .lines("worst", tail)
        .key("std_dev", estimate.std_dev)
        .key("quantiles", &estimate.quantiles)
        .key("tail", estimate.tail)
        .key("histories", estimate.histories)
}

/// How the policy fares against its baseline, if it has one.
pub fn comparison(estimate: &proto::Estimate) -> Report {
    let report = Report::new().key("comparison", &estimate.comparison);
    let Some(comparison) = &estimate.comparison else { return report };
    let verdict = match &*comparison.verdict {
        "undecided" => "neither is clearly better".to_owned(),
        verdict => format!("the policy is {verdict}"),
    };
    let (wins, measure) = (percent(comparison.win_share), &comparison.measure);
    let extra = comparison.extra_breaches.filter(|extra| extra.low > 0.0).map(|extra| {
        format!("the policy breaks a constraint on {} more of the paths", percent(extra.value))
    });
    let by_risk = |text: String| (measure != "mean").then_some(text);
    report
        .lines("judged by", by_risk(format!("{measure}: {}", figure(comparison.own))))
        .line("baseline", format_args!("{}: {}", comparison.baseline, figure(comparison.total)))
        .line("difference", format_args!("{}: {verdict}", figure(comparison.difference)))
        .lines("in the mean", by_risk(figure(comparison.mean_difference)))
        .lines("but", extra)
        .line("wins", format_args!("on {wins} of paths"))
}

/// What the figures do not show.
pub fn caveats(estimate: &proto::Estimate, tolerance: Option<f64>) -> Report {
    let unmet = tolerance.filter(|_| estimate.stop != "tolerance").map(|tolerance| {
        let spent = if estimate.stop == "paths" { "paths" } else { "time" };
        format!("the {spent} ran out before the tolerance of {tolerance} was met")
    });
    Report::new()
        .lines("note", unmet)
        .and(in_sample(estimate))
        .line("note", "this is the value of this policy, and the optimum may be better")
        .key("stop", &estimate.stop)
}

pub fn in_sample(estimate: &proto::Estimate) -> Report {
    let note = estimate.in_sample.then_some("in-sample: training used this data");
    Report::new().lines("note", note).key("in_sample", estimate.in_sample)
}

pub fn mean(estimate: &proto::Estimate) -> String {
    match estimate.std_error {
        error if error.is_finite() => format!("{} ± {}", number(estimate.mean), rounded(error, 2)),
        _ => number(estimate.mean),
    }
}

fn risk(risk: &proto::Risk) -> Report {
    let is_bounded = risk.total.is_some_and(|total| (total.high - total.low).is_finite());
    let doubt = if is_bounded { "" } else { ": too few draws bear on it, and it may be far worse" };
    let line = format!("{} is {}{doubt}", risk.measure, figure(risk.total));
    Report::new().line("risk", line).key("risk", risk)
}

fn figure(figure: Option<proto::Figure>) -> String {
    let proto::Figure { value, low, high } = figure.unwrap_or_default();
    format!("{} ({})", number(value), span(low, high))
}

fn span(low: f64, high: f64) -> String {
    match (low.is_finite(), high.is_finite()) {
        (true, true) => format!("{} to {}", number(low), number(high)),
        (true, false) => format!("{} or more", number(low)),
        (false, true) => format!("{} or less", number(high)),
        (false, false) => "unknown".to_owned(),
    }
}

fn breaches(breaches: &proto::Breaches) -> String {
    let &proto::Breaches { ref constraint, path_share, step_share, mean, worst } = breaches;
    if path_share == 0.0 {
        return format!("`{constraint}` always holds");
    }
    let [paths, steps] = [path_share, step_share].map(percent);
    let [mean, worst] = [mean, worst].map(|size| rounded(size, 3));
    format!(
        "`{constraint}` is broken on {paths} of paths and {steps} of steps, \
         by {mean} on average and {worst} at worst"
    )
}
