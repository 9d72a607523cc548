//! The RPCs. Those that compute have files of their own, and `act` routes its two itself.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;
use tonic::{Request, Response, Status};

use super::{
    MAX_MESSAGE_BYTES,
    act::Route,
    check, contest, data, deadline, decode, encode, estimate, evaluate,
    events::EventStream,
    export,
    jobs::{JobEvents, JobOptions, Jobs},
    proto::{
        self,
        costate_service_server::{CostateService, CostateServiceServer},
    },
    rollouts, simulate, train,
    workers::Workers,
};
use crate::{Result, plugin::Catalog, store::Store};

type Reply<T> = Result<Response<T>, Status>;

/// The implementation of `costate.v1.CostateService`. Clones share everything.
#[derive(Clone)]
pub struct Service {
    pub(super) catalog: Arc<Catalog>,
    pub(super) store: Arc<Store>,
    pub(super) jobs: Arc<Jobs>,
    /// Each kind of job has its own workers, so that a short one never waits for a long training.
    pub(super) evaluators: Workers,
    pub(super) checkers: Workers,
    stopping: Arc<CancellationToken>,
}

impl Service {
    /// A service that knows the jobs in their folder. It resumes them once it is served.
    pub fn new(catalog: Catalog, store: Store, jobs: JobOptions) -> Result<Self> {
        let store = Arc::new(store);
        Ok(Self {
            catalog: Arc::new(catalog),
            evaluators: Workers::new("evaluate", jobs.at_once),
            checkers: Workers::new("check", jobs.at_once),
            jobs: Jobs::open(jobs, store.clone())?,
            store,
            stopping: Arc::default(),
        })
    }

    pub(super) fn into_server(self) -> Route {
        let (store, stopping) = (self.store.clone(), self.stopping.clone());
        let others = CostateServiceServer::new(self)
            .max_decoding_message_size(MAX_MESSAGE_BYTES)
            .max_encoding_message_size(MAX_MESSAGE_BYTES);
        Route { store, stopping, others }
    }

    /// Ends the streams of decisions and the jobs, and waits for the latter.
    pub(super) async fn stop(&self) {
        self.stopping.cancel();
        tokio::join!(self.jobs.stop(), self.evaluators.stop(), self.checkers.stop());
    }
}

#[tonic::async_trait]
impl CostateService for Service {
    type TrainStream = JobEvents;
    type WatchJobStream = JobEvents;
    type EvaluateStream = EventStream<proto::EvaluateResponse>;
    type SimulateStream = EventStream<proto::SimulateResponse>;

    async fn train(&self, request: Request<proto::TrainRequest>) -> Reply<Self::TrainStream> {
        Ok(train::start(self, request.into_inner()).await?.events().into())
    }

    async fn watch_job(&self, request: Request<proto::WatchJobRequest>) -> Reply<JobEvents> {
        Ok(self.jobs.watch(&request.get_ref().job)?.events().into())
    }

    async fn list_jobs(
        &self,
        _: Request<proto::ListJobsRequest>,
    ) -> Reply<proto::ListJobsResponse> {
        Ok(proto::ListJobsResponse { jobs: self.jobs.list() }.into())
    }

    async fn cancel_job(
        &self,
        request: Request<proto::CancelJobRequest>,
    ) -> Reply<proto::CancelJobResponse> {
        let job = self.jobs.cancel(&request.get_ref().job).await?;
        Ok(proto::CancelJobResponse { job: Some(job) }.into())
    }

    async fn evaluate(
        &self,
        request: Request<proto::EvaluateRequest>,
    ) -> Reply<Self::EvaluateStream> {
        let timeout = deadline::timeout(request.metadata());
        Ok(evaluate::start(self, request.into_inner(), timeout).await?.into())
    }

    async fn merge_estimates(
        &self,
        request: Request<proto::MergeEstimatesRequest>,
    ) -> Reply<proto::MergeEstimatesResponse> {
        Ok(estimate::merge(self, request.into_inner()).await?.into())
    }

    async fn simulate(
        &self,
        request: Request<proto::SimulateRequest>,
    ) -> Reply<Self::SimulateStream> {
        Ok(simulate::start(self, request.into_inner()).await?.into())
    }

    async fn export_policy(
        &self,
        request: Request<proto::ExportPolicyRequest>,
    ) -> Reply<proto::ExportPolicyResponse> {
        Ok(export::answer(self, request.into_inner()).await?.into())
    }

    async fn estimate_demand(
        &self,
        request: Request<proto::EstimateDemandRequest>,
    ) -> Reply<proto::EstimateDemandResponse> {
        Ok(data::estimate_demand(request.into_inner()).await?.into())
    }

    async fn list_models(
        &self,
        _: Request<proto::ListModelsRequest>,
    ) -> Reply<proto::ListModelsResponse> {
        let models = self.catalog.list().await?.into_iter().map(Into::into).collect();
        Ok(proto::ListModelsResponse { models }.into())
    }

    async fn upload_plugin(
        &self,
        request: Request<proto::UploadPluginRequest>,
    ) -> Reply<proto::UploadPluginResponse> {
        let proto::UploadPluginRequest { name, library } = request.into_inner();
        let entry = self.catalog.install(name, library).await?;
        tracing::info!(model = entry.name, "installed a plugin");
        Ok(proto::UploadPluginResponse { model: Some(entry.into()) }.into())
    }

    async fn describe_model(
        &self,
        request: Request<proto::DescribeModelRequest>,
    ) -> Reply<proto::DescribeModelResponse> {
        let proto::DescribeModelRequest { model, parameters, tables } = request.into_inner();
        let model = self.catalog.trace(&model, decode::parameters(&parameters, tables)?).await?;
        Ok(proto::DescribeModelResponse { model: Some((&model).into()) }.into())
    }

    async fn check_model(
        &self,
        request: Request<proto::CheckModelRequest>,
    ) -> Reply<proto::CheckModelResponse> {
        Ok(check::answer(self, request.into_inner()).await?.into())
    }

    async fn list_policies(
        &self,
        request: Request<proto::ListPoliciesRequest>,
    ) -> Reply<proto::ListPoliciesResponse> {
        let listing = self.store.list(decode::given(&request.get_ref().name)).await?;
        let policies = listing.entries.into_iter().map(Into::into).collect();
        Ok(proto::ListPoliciesResponse { policies, damaged: listing.damaged }.into())
    }

    async fn describe_policy(
        &self,
        request: Request<proto::DescribePolicyRequest>,
    ) -> Reply<proto::DescribePolicyResponse> {
        let policy = Some(encode::stored_policy(&self.store, &request.get_ref().policy).await?);
        Ok(proto::DescribePolicyResponse { policy }.into())
    }

    async fn promote(
        &self,
        request: Request<proto::PromoteRequest>,
    ) -> Reply<proto::PromoteResponse> {
        let mut request = request.into_inner();
        let estimate = contest::hold(self, &mut request).await?;
        let moved = rollouts::promote(&self.store, request).await?;
        Ok(proto::PromoteResponse { estimate, ..moved }.into())
    }

    async fn roll_back(
        &self,
        request: Request<proto::RollBackRequest>,
    ) -> Reply<proto::RollBackResponse> {
        Ok(rollouts::roll_back(&self.store, request.into_inner()).await?.into())
    }

    async fn remove_label(
        &self,
        request: Request<proto::RemoveLabelRequest>,
    ) -> Reply<proto::RemoveLabelResponse> {
        Ok(rollouts::remove_label(&self.store, request.into_inner()).await?.into())
    }

    async fn delete_policy(
        &self,
        request: Request<proto::DeletePolicyRequest>,
    ) -> Reply<proto::DeletePolicyResponse> {
        Ok(rollouts::delete(&self.store, request.into_inner()).await?.into())
    }

    async fn list_changes(
        &self,
        request: Request<proto::ListChangesRequest>,
    ) -> Reply<proto::ListChangesResponse> {
        Ok(rollouts::history(&self.store, request.into_inner()).await?.into())
    }
}
