//! Users' data: tables on the wire, and EstimateDemand.

use costate_sdk::{Data, Definition};

use super::proto;
use crate::{Error, Result, demand, paths::Recorded};

pub(super) async fn estimate_demand(
    request: proto::EstimateDemandRequest,
) -> Result<proto::EstimateDemandResponse> {
    let estimating = move || demand::estimate(&request.sales, &request.stock);
    let demand::Demand { values, probabilities, unidentified, sold_out } =
        tokio::task::spawn_blocking(estimating).await??;
    let sold_out_days = sold_out as u64;
    Ok(proto::EstimateDemandResponse { values, probabilities, unidentified, sold_out_days })
}

/// Refuses a stray column, such as of hours, which would pass for more dates.
pub(super) fn recorded(model: &Definition, wire: proto::Recorded) -> Result<Recorded> {
    let proto::Recorded { name, values, columns } = wire;
    let noises = model.noises.iter().map(|noise| (&noise.name, noise.len));
    let mut variables = noises.chain(model.states.iter().map(|state| (&state.name, state.len)));
    match variables.find(|variable| *variable.0 == name) {
        Some((_, len)) if columns > 1 && columns as usize != len => {
            let message = format!("`{name}` has {columns} columns, but its size is {len}");
            Err(Error::invalid("scenario.recorded", message))
        }
        _ => Ok(Recorded { name, values }),
    }
}

impl From<proto::Table> for Data {
    fn from(proto::Table { columns, values, origin }: proto::Table) -> Self {
        Self { columns, values: values.into(), origin }
    }
}

impl From<Data> for proto::Table {
    fn from(Data { columns, values, origin }: Data) -> Self {
        Self { columns, values: values.to_vec(), origin }
    }
}
