"""What runs on Ray's workers. Each task may run more than once."""

import time
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any

from .. import _requests, proto
from .._client import Client
from .._errors import CostateError, FailedPrecondition, InvalidArgument, Unavailable
from ._server import Setup, serving
from ._table import Result, Row

_RETRY_PAUSE = 10
"""Seconds. Ray retries at once, and a short outage of the bucket would use every attempt."""


@dataclass(frozen=True)
class Plan:
    """What the rows of a table share."""

    model: str
    parameters: dict[str, Any]
    options: dict[str, Any]
    paths: int
    run: bytes
    """A hash of the run's name and of any plugin."""
    witness: Path | None
    """A file that the driver has put in the store, if that is a folder."""


def train(setup: Setup, plan: Plan, row: Row) -> Result:
    """Raises only what another attempt might escape. Any other failure is the result."""
    try:
        request = _request(setup, plan, row)
    except (TypeError, ValueError, OverflowError) as error:
        return Result(error=str(error))
    if plan.witness and not plan.witness.exists():
        raise FailedPrecondition(
            f"this node's {setup.store} is not the driver's folder: mount it on every node, or use "
            "s3://BUCKET/PREFIX"
        )
    result = Result()
    with serving(setup) as client:
        try:
            _solve(client, request, plan.paths, result)
        except Unavailable:
            time.sleep(_RETRY_PAUSE)
            raise
        except CostateError as error:
            result.error = str(error)
    return result


def resolve(setup: Setup, policies: list[str]) -> list[str]:
    """The version that each reference has now."""
    with serving(setup) as client:
        return [client.policy(policy).id for policy in policies]


def evaluate(
    setup: Setup, policy: str, paths: range, options: dict[str, Any]
) -> proto.Estimate | None:
    """Gives nothing for a range that a backtest's histories leave empty."""
    options = options | {"device": setup.device, "threads": setup.threads, "with_summary": True}
    with serving(setup) as client:
        try:
            return client.evaluate(
                policy, first_path=paths.start, paths=len(paths), progress=False, **options
            )
        except InvalidArgument as error:
            if not str(error).startswith("first_path: the range holds no round"):
                raise
    return None


def merge(setup: Setup, *parts: proto.Estimate | None) -> proto.Estimate | None:
    found = [part for part in parts if part is not None]
    if not found:
        return None
    with serving(setup) as client:
        return client.merge(found)


def _request(setup: Setup, plan: Plan, row: Row) -> proto.TrainRequest:
    # A gap in the data must not quietly become the model's default.
    if gaps := [key for key in row.empty if key not in plan.parameters]:
        raise ValueError(f"the row has no value for `{gaps[0]}`")
    parameters, options = plan.parameters | row.parameters, plan.options | row.options
    request = _requests.train(plan.model, parameters, **options)
    request.request_id = _request_id(plan.run, request)
    request.device, request.threads = setup.device, setup.threads
    return request


def _request_id(run: bytes, request: proto.TrainRequest) -> str:
    """The same in every attempt and rerun, unless what is asked has changed."""
    rest = proto.TrainRequest()
    rest.CopyFrom(request)
    rest.ClearField("tables")  # A map is encoded in no fixed order.
    parts = [run, rest.SerializeToString()]
    for name in sorted(request.tables):
        parts += [name.encode(), request.tables[name].SerializeToString()]
    return "ray-" + sha256(b"".join(sha256(part).digest() for part in parts)).hexdigest()[:32]


def _solve(client: Client, request: proto.TrainRequest, paths: int, result: Result) -> None:
    """Fills the result as it goes, so that a failed evaluation does not hide a stored policy."""
    started = time.monotonic()
    for event in client.events(request, proto.TrainResponse):
        policy = event.policy
    result.policy, result.steps, result.stop = policy.id, policy.steps, policy.stop
    result.seconds = time.monotonic() - started
    if paths:
        estimate = client.evaluate(
            policy.id, paths=paths, progress=False, device=request.device, threads=request.threads
        )
        result.mean, result.std_error = estimate.mean, estimate.std_error
        result.low, result.high = estimate.low, estimate.high
