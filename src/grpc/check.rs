//! CheckModel: runs the check that training begins with, and reports all of it.

use costate_sdk::Definition;

use super::{Service, decode, proto, source};
use crate::{
    Result,
    check::{Extent, Jump, Report, Timing, check},
};

pub(super) async fn answer(
    service: &Service,
    request: proto::CheckModelRequest,
) -> Result<proto::CheckModelResponse> {
    let proto::CheckModelRequest { source, parameters, seed, tables } = request;
    let parameters = decode::parameters(&parameters, tables)?;
    let model = source::model(service, source.map(Into::into), parameters).await?;
    let ticket = service.checkers.admit()?;
    ticket
        .run(move |workers| {
            Ok(reply(
                &model,
                check(&model, seed, None, &|| {
                    workers.carry_on().continue_value().ok_or(crate::Error::Cancelled)
                })?,
            ))
        })
        .await
}

fn reply(model: &Definition, report: Report) -> proto::CheckModelResponse {
    let faults = |(first, count)| proto::Faults { count, first };
    proto::CheckModelResponse {
        model: Some(model.into()),
        obstacle: report.obstacle.map(|error| error.to_string()).unwrap_or_default(),
        steps: report.steps,
        ranges: report.extents.into_iter().map(range).collect(),
        not_finite: report.not_finite.map(faults),
        infeasible: report.infeasible.map(faults),
        unused: report.unused,
        jumps: report.jumps.into_iter().map(|found| jump(model, found)).collect(),
        float32_error: report.float32_error,
        precision: report.precision.to_string(),
    }
}

fn range(Extent { name, low, high, moments }: Extent) -> proto::Range {
    let [mean, std_dev] = match moments.count() {
        0 => [f64::NAN; 2],
        _ => [moments.mean(), moments.std_dev()],
    };
    proto::Range { name, low, high, mean, std_dev }
}

fn jump(model: &Definition, jump: Jump) -> proto::Jump {
    let timing = match jump.timing {
        Timing::Immediate => "immediate",
        Timing::Later => "later",
        Timing::Terminal => "terminal",
    };
    proto::Jump {
        timing: timing.to_owned(),
        actions: jump.actions.iter().map(|&action| model.actions[action].name.clone()).collect(),
        message: jump.message,
    }
}
