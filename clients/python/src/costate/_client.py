"""A method for each RPC."""

from collections.abc import Iterable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _bulk, _parameters, _requests, _schema, proto
from ._act import Decision, Inputs, fill
from ._connection import Connection
from ._endpoint import File
from ._paths import Paths, scenario
from ._progress import Progress
from ._stream import Stream

_ActRequest, _ActResponse = _schema.packed("ActRequest"), _schema.packed("ActResponse")


class Client(Connection):
    """A connection to a server. Threads may share it.

    A policy is `name:version`, `name:label`, or `name` for its newest version.
    """

    def train(
        self,
        model: str,
        parameters: Mapping[str, object] | None = None,
        *,
        name: str = "",
        warm_start: str | None = None,
        shift: int = 0,
        device: str = "",
        threads: int | None = None,
        request_id: str = "",
        progress: bool | None = None,
        **settings: Any,  # noqa: ANN401
    ) -> proto.Policy:
        """Trains and stores a policy. `settings` are fields of `proto.Settings`, such as `seed`.

        `warm_start` is a policy to begin from, `shift` steps into its horizon. A `request_id` makes
        the call safe to repeat: there is one job and one policy for it. `progress` shows or hides
        the bar, which by default shows on a terminal or in a notebook.
        """
        settings |= {"name": name, "warm_start": warm_start, "shift": shift}
        request = _requests.train(
            model, parameters, device=device, threads=threads, request_id=request_id, **settings
        )
        return self._follow(request, f"training {name or model}", progress)

    def submit(
        self,
        model: str,
        parameters: Mapping[str, object] | None = None,
        **options: Any,  # noqa: ANN401
    ) -> proto.Job:
        """As `train`, but returns the job as soon as the server has it on disk."""
        request = _requests.train(model, parameters, **options)
        with closing(self.events(request, proto.TrainResponse)) as events:
            return next(events).job

    def watch(self, job: str, *, progress: bool | None = None) -> proto.Policy:
        """Waits for the job of this id, and gives its policy or raises its failure."""
        return self._follow(proto.WatchJobRequest(job=job), f"job {job}", progress)

    def jobs(self) -> list[proto.Job]:
        """The server's jobs that wait, run or ended lately, oldest first."""
        return list(self.call(proto.ListJobsRequest(), proto.ListJobsResponse).jobs)

    def cancel(self, job: str) -> proto.Job:
        """Stops the job of this id, and gives it once it has ended, in whichever way came first."""
        return self.call(proto.CancelJobRequest(job=job), proto.CancelJobResponse).job

    def evaluate(
        self,
        policy: str,
        *,
        paths: int | None = None,
        step: int = 0,
        state: ArrayLike = (),
        context: ArrayLike = (),
        parameters: Mapping[str, object] | None = None,
        recorded: Mapping[str, ArrayLike] | None = None,
        progress: bool | None = None,
        **fields: Any,  # noqa: ANN401
    ) -> proto.Estimate:
        """Estimates the expected total. `fields` are the rest of `proto.EvaluateRequest`.

        `parameters` change the world for a stress test, and `recorded` has series to replay.
        """
        world = scenario(step, state, context, parameters, recorded)
        request = proto.EvaluateRequest(policy=policy, paths=paths, scenario=world, **fields)
        events = self.events(request, proto.EvaluateResponse)
        with closing(events), Progress(f"evaluating {policy}", progress) as bar:
            for event in events:
                so_far = event.progress
                bar.show(so_far.paths / max(so_far.planned_paths, 1), f"mean {so_far.mean:.6g}")
        return event.estimate

    def merge(self, parts: Iterable[proto.Estimate]) -> proto.Estimate:
        """Joins estimates of different ranges of paths, each asked for `with_summary`."""
        request = proto.MergeEstimatesRequest(parts=parts)
        return self.call(request, proto.MergeEstimatesResponse).estimate

    def simulate(
        self,
        policy: str,
        *,
        rule: str | None = None,
        action: ArrayLike | None = None,
        step: int = 0,
        state: ArrayLike = (),
        context: ArrayLike = (),
        parameters: Mapping[str, object] | None = None,
        recorded: Mapping[str, ArrayLike] | None = None,
        **fields: Any,  # noqa: ANN401
    ) -> Paths:
        """Gives bands and sample paths. `fields` are the rest of `proto.SimulateRequest`.

        A `rule` of the model or a constant `action` plays in the policy's place. The scenario is
        given as for `evaluate`.
        """
        if rule is not None and action is not None:
            raise ValueError("give a rule or an action, and not both")
        constant = None if action is None else proto.Values(values=np.ravel(action))
        world = scenario(step, state, context, parameters, recorded)
        player = proto.Player(rule=rule, action=constant)
        request = proto.SimulateRequest(policy=policy, scenario=world, player=player, **fields)
        return Paths(self.events(request, proto.SimulateResponse))

    def act(
        self,
        policy: str,
        step: int,
        state: Inputs | None = None,
        *,
        context: Inputs | None = None,
        count: int | None = None,
        with_value: bool = False,
    ) -> Decision:
        """Decides in one state, or in a batch: a matrix with a row for each state.

        `state` and `context` may be mappings from declared names. A context that is not a matrix
        holds for the whole batch. If no input is a matrix, `count` makes them a batch.
        """
        if _bulk.is_large(state):
            # grpcio would copy it several times, which costs more than a connection does.
            with self.stream(policy) as stream:
                return stream.act(step, state, context=context, count=count, with_value=with_value)
        request = _ActRequest(policy=policy, step=step, with_value=with_value)
        batch = fill(request, state, context, count)
        reply = self.call(request, _ActResponse)
        return Decision(reply, reply.actions, batch)

    def stream(self, policy: str) -> Stream:
        """Opens a stream, which is the fastest way to decide in a loop."""
        return Stream(self._endpoint, policy, self._timeout)

    def promote(
        self,
        policy: str,
        label: str = "live",
        *,
        expected: int | None = None,
        force: bool = False,
        if_better: bool | proto.EvaluateRequest = False,
    ) -> proto.PromoteResponse:
        """Points a label at a policy, but only if it is now at the version `expected`, if given.

        `force` allows a move that changes the states, context or actions that clients see. With
        `if_better` the policy must beat the label's own, by default or in the evaluation given.
        """
        contest = proto.EvaluateRequest() if if_better is True else if_better or None
        request = proto.PromoteRequest(
            policy=policy, label=label, expected_version=expected, force=force, if_better=contest
        )
        timeout = self._timeout if contest is None else None  # A contest is an evaluation.
        return self._call(request, proto.PromoteResponse, timeout)

    def roll_back(
        self, name: str, label: str = "live", *, expected: int | None = None, force: bool = False
    ) -> proto.RollBackResponse:
        """Undoes a label's last promotion. The options are those of `promote`."""
        request = proto.RollBackRequest(
            name=name, label=label, expected_version=expected, force=force
        )
        return self.call(request, proto.RollBackResponse)

    def remove_label(self, name: str, label: str) -> None:
        """Removes a label. Clients that ask for it are refused from then on."""
        self.call(proto.RemoveLabelRequest(name=name, label=label), proto.RemoveLabelResponse)

    def delete(self, policy: str) -> None:
        """Deletes a `name:version` that has no label."""
        self.call(proto.DeletePolicyRequest(policy=policy), proto.DeletePolicyResponse)

    def history(self, name: str, label: str = "") -> list[proto.Change]:
        """The changes to a name, or to one of its labels, oldest first."""
        request = proto.ListChangesRequest(name=name, label=label)
        return list(self.call(request, proto.ListChangesResponse).changes)

    def export_onnx(self, policy: str, file: File, *, float64: bool = False) -> str:
        """Writes a policy as an ONNX file, and returns its id."""
        request = proto.ExportPolicyRequest(policy=policy, float64=float64)
        reply = self.call(request, proto.ExportPolicyResponse)
        Path(file).write_bytes(reply.onnx)
        return reply.policy

    def models(self) -> list[proto.ModelEntry]:
        """The models that `train` accepts."""
        return list(self.call(proto.ListModelsRequest(), proto.ListModelsResponse).models)

    def upload_plugin(self, library: File, name: str | None = None) -> proto.ModelEntry:
        """Puts a plugin in the server's folder, by default as NAME for `libNAME.so`."""
        return self.call(_requests.upload(library, name), proto.UploadPluginResponse).model

    def model(self, name: str, parameters: Mapping[str, object] | None = None) -> proto.Model:
        """A model's horizon, states, contexts and actions under these parameters."""
        request = proto.DescribeModelRequest(model=name, **_parameters.fields(parameters))
        return self.call(request, proto.DescribeModelResponse).model

    def check(
        self, model: str, parameters: Mapping[str, object] | None = None, *, seed: int = 0
    ) -> proto.CheckModelResponse:
        """Simulates a model under random actions, and reports what would spoil its training."""
        request = proto.CheckModelRequest(model=model, seed=seed, **_parameters.fields(parameters))
        return self._call(request, proto.CheckModelResponse, timeout=None)

    def demand(self, sales: ArrayLike, stock: ArrayLike) -> proto.EstimateDemandResponse:
        """Estimates the law of demand from each day's sales and stock, by Kaplan-Meier."""
        request = _schema.packed("EstimateDemandRequest")(
            sales=_parameters.packed(sales), stock=_parameters.packed(stock)
        )
        return self.call(request, proto.EstimateDemandResponse)

    def policies(self, name: str = "") -> list[proto.PolicyEntry]:
        """The stored policies with their labels, or only the versions of one name."""
        request = proto.ListPoliciesRequest(name=name)
        return list(self.call(request, proto.ListPoliciesResponse).policies)

    def policy(self, policy: str) -> proto.Policy:
        """A policy's id, its model, and how it was made."""
        request = proto.DescribePolicyRequest(policy=policy)
        return self.call(request, proto.DescribePolicyResponse).policy

    def _follow(
        self, request: proto.TrainRequest | proto.WatchJobRequest, title: str, shown: bool | None
    ) -> proto.Policy:
        events = self.events(request, proto.TrainResponse)
        with closing(events), Progress(title, shown) as bar:
            for event in events:
                bar.show(event.progress.fraction, event.progress.phase)
        return event.policy
