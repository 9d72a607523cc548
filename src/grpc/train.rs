//! Train: checks a request, and turns it into a job that depends on neither its client nor a plugin.

use std::{collections::BTreeMap, mem, ops::ControlFlow};

use aws_lc_rs::digest::{Context, SHA256};
use costate_sdk::Definition;
use prost::Message;
use tokio::task::spawn_blocking;
use uuid::Uuid;

use super::{
    Service, decode,
    jobs::{Record, Watcher},
    proto::{self, train_request::Source},
    source,
};
use crate::{
    Error, Result,
    engine::Hardware,
    name,
    policy::{Origin, Policy},
    solver::{self, Checkpoint, Prior, Progress, Settings, WarmStart},
    store::{Receipt, Store},
};

/// What a job computes.
pub(super) struct Training {
    model: Definition,
    settings: Settings,
    hardware: Hardware,
}

pub(super) async fn start(service: &Service, mut request: proto::TrainRequest) -> Result<Watcher> {
    let (id, digest) = match mem::take(&mut request.request_id) {
        id if id.is_empty() => (Uuid::new_v4().to_string(), String::new()),
        id => {
            name::check("request_id", &id)?;
            let digest;
            (digest, request) = spawn_blocking(move || (digest_of(&mut request), request)).await?;
            (id, digest)
        }
    };
    if let Some(earlier) = service.jobs.find_or_check_room(&id, &digest)? {
        return Ok(earlier);
    }
    let receipt = Receipt { id: id.clone(), digest: digest.clone() };
    let (job, work) = match answered(&service.store, &request, &receipt).await {
        Some(job) => (job, proto::TrainRequest::default()),
        None => settle(service, request).await?,
    };
    let record = Record::new(proto::Job { id, ..job }, digest);
    // A bad name, a damaged log or a reused id is found now, and not after the training.
    service.store.published(&record.job.name, &receipt).await?;
    service.jobs.submit(record, work).await
}

/// The job for a repeat whose policy is stored. That needs neither the plugin nor the warm start
/// again, and they may be gone.
async fn answered(
    store: &Store,
    request: &proto::TrainRequest,
    receipt: &Receipt,
) -> Option<proto::Job> {
    let model = if let Some(Source::Model(model)) = &request.source { model } else { "" };
    let name = decode::given(&request.name).or(decode::given(model))?;
    let is_answered =
        !receipt.digest.is_empty() && matches!(store.published(name, receipt).await, Ok(Some(_)));
    is_answered.then(|| proto::Job { name: name.into(), model: model.into(), ..Default::default() })
}

/// Checks a request, and gives it with its model traced and the version of any warm start fixed.
async fn settle(
    service: &Service,
    mut work: proto::TrainRequest,
) -> Result<(proto::Job, proto::TrainRequest)> {
    let (settings, hardware) = Training::options(&work)?;
    let parameters =
        decode::parameters(&mem::take(&mut work.parameters), mem::take(&mut work.tables))?;
    let model = source::model(service, work.source.take(), parameters).await?;
    let start = Training::warm_start(&service.store, &work).await?;
    let settings =
        start.as_ref().map_or(Ok(settings.clone()), |it| it.settings(&model, &settings))?;
    if let Some((asked, start)) = work.warm_start.as_mut().zip(start) {
        asked.policy = start.origin.policy;
    }
    let settling = spawn_blocking(move || {
        let job = proto::Job {
            name: decode::given(&work.name).unwrap_or(&model.name).to_owned(),
            memory_bytes: solver::footprint(&model, &settings, hardware),
            model: model.name.clone(),
            ..Default::default()
        };
        (job, proto::TrainRequest { source: Some(Source::Definition(model.to_bytes())), ..work })
    });
    Ok(settling.await?)
}

/// A hash of all in a request but its hardware, in which a retry elsewhere may differ.
fn digest_of(request: &mut proto::TrainRequest) -> String {
    let hardware = (mem::take(&mut request.device), request.threads.take());
    // A map is encoded in no fixed order.
    let tables: BTreeMap<_, _> = mem::take(&mut request.tables).into_iter().collect();
    let mut hash = Context::new(&SHA256);
    hash.update(&request.encode_length_delimited_to_vec());
    for (name, table) in &tables {
        hash.update(&name.encode_length_delimited_to_vec());
        hash.update(&table.encode_length_delimited_to_vec());
    }
    (request.device, request.threads) = hardware;
    request.tables.extend(tables);
    hex::encode(hash.finish())
}

impl Training {
    pub async fn warm_start(
        store: &Store,
        work: &proto::TrainRequest,
    ) -> Result<Option<WarmStart>> {
        let Some(start) = &work.warm_start else { return Ok(None) };
        let (id, actor) = store.load(&start.policy).await?;
        let origin = Origin { policy: id.to_string(), shift: start.shift as usize };
        Ok(Some(WarmStart { policy: actor.policy().clone(), origin }))
    }

    pub fn run(
        self,
        start: Option<&WarmStart>,
        checkpoint: Option<&Checkpoint>,
        observe: &mut dyn FnMut(&Progress) -> ControlFlow<()>,
    ) -> Result<Policy> {
        let Self { model, settings, hardware } = self;
        solver::train_from(Prior { start, checkpoint }, &model, &settings, hardware, observe)
    }

    fn options(work: &proto::TrainRequest) -> Result<(Settings, Hardware)> {
        let settings = work.settings.clone().unwrap_or_default().try_into()?;
        Ok((settings, decode::hardware(&work.device, work.threads)?))
    }
}

impl TryFrom<proto::TrainRequest> for Training {
    type Error = Error;

    /// Takes a request that has been settled.
    fn try_from(work: proto::TrainRequest) -> Result<Self> {
        let (settings, hardware) = Self::options(&work)?;
        let Some(Source::Definition(bytes)) = work.source else {
            return Err(Error::Corrupt("the job has no model".into()));
        };
        Ok(Self { model: Definition::from_bytes(&bytes)?, settings, hardware })
    }
}
