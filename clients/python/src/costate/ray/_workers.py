"""The driver's side: it makes tasks, and gathers what they give. Ray places and retries them."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from hashlib import sha256
from itertools import pairwise
from math import ceil
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any
from uuid import uuid4

import pandas as pd
import ray
from ray.exceptions import RayError, RayTaskError

from .. import _requests, proto
from .._endpoint import File
from .._errors import Unavailable
from .._progress import Progress
from . import _table, _tasks
from ._server import Setup

_PATHS = 100_000
# So many summaries, of at most 2 MB each, fit one message.
_MERGED_AT_ONCE = 64
_REPORT_SECONDS = 0.5


class Workers:
    """Ray's workers, with a store that all of them reach: a folder or `s3://BUCKET/PREFIX`.

    Each task takes `cpus` cores and has as many threads. With `gpus` it computes on its GPU. It is
    tried `retries` more times if its worker, its node or the store goes away. `binary` is the
    `costate` on the nodes, and `ray_options` are more options of the tasks, such as `memory`.
    """

    def __init__(
        self,
        store: File,
        *,
        cpus: float = 1,
        gpus: float = 0,
        retries: int = 3,
        binary: File = "costate",
        ray_options: Mapping[str, object] | None = None,
    ) -> None:
        if cpus <= 0 or not 0 <= gpus <= 1:
            raise ValueError("a task needs `cpus` above 0, and `gpus` from 0 to 1")
        # Workers have a current folder of their own.
        self._folder = None if "://" in os.fspath(store) else Path(store).expanduser().absolute()
        self._store = os.fspath(self._folder or store)
        self._binary = os.path.abspath(binary) if "/" in os.fspath(binary) else os.fspath(binary)
        self._cpus, self._gpus = cpus, gpus
        self._options = {
            "num_cpus": cpus,
            "num_gpus": gpus,
            "max_retries": retries,
            "retry_exceptions": [Unavailable],
            **(ray_options or {}),
        }

    def train(
        self,
        model: File,
        table: _table.Table,
        *,
        parameters: Mapping[str, object] | None = None,
        name: str = "",
        run: str | None = None,
        paths: int = _PATHS,
        progress: bool | None = None,
        **options: Any,  # noqa: ANN401
    ) -> pd.DataFrame:
        """Trains a policy for each row, evaluates it on `paths`, and gives a row of results.

        `model` is a name or the path of a plugin. The columns are its parameters, apart from
        `name`, `warm_start` and those like `settings.seed`. They replace what all rows share:
        `parameters`, and `options` as for `Client.train`. A row with no name is `NAME-N`.

        A call that repeats the name of a `run` trains only the rows that are not stored yet.
        """
        is_path = not isinstance(model, str) or "/" in model or model.endswith(".so")
        setup = self._setup(model if is_path else None)
        model = next(iter(setup.plugins), os.fspath(model))
        _check_shared(options, paths)
        rows, index = _table.read(table, name or model)
        run_hash = sha256(b"\0".join([(run or uuid4().hex).encode(), *setup.plugins.values()]))
        with self._witness() as witness:
            shared = dict(parameters or {})
            plan = _tasks.Plan(model, shared, options, paths, run_hash.digest(), witness)
            task, sent = self._task(_tasks.train), (ray.put(setup), ray.put(plan))
            tasks = [task(*sent, row) for row in rows]
            _wait(tasks, f"training {len(rows)} of {model}", progress)
        return _table.results([_result(task) for task in tasks], index)

    def sweep(
        self,
        model: File,
        settings: Mapping[str, Iterable[object]],
        **arguments: Any,  # noqa: ANN401
    ) -> pd.DataFrame:
        """Trains with each combination of the settings' values, which index the results.

        The other arguments are those of `train`.
        """
        return self.train(model, _table.grid(settings), **arguments)

    def evaluate(
        self,
        policy: str,
        *,
        paths: int = _PATHS,
        parts: int | None = None,
        plugin: File | None = None,
        progress: bool | None = None,
        **options: Any,  # noqa: ANN401
    ) -> proto.Estimate:
        """Gives what `Client.evaluate` would, from `parts` tasks: by default, as many as fit.

        A stress test of a plugin's policy needs that `plugin`.
        """
        _check_split(options, paths, parts)
        first, with_summary = options.pop("first_path", 0), options.pop("with_summary", False)
        setup = ray.put(self._setup(plugin))
        policy, options = self._pinned(setup, policy, options)
        # A range has at least two paths.
        parts = min(parts or self._slots(), paths // 2)
        ends = (first + paths * part // parts for part in range(parts + 1))
        evaluate, merge = self._task(_tasks.evaluate), self._task(_tasks.merge)
        sent = ray.put(options)
        tasks = [evaluate(setup, policy, range(*span), sent) for span in pairwise(ends)]
        _wait(tasks, f"evaluating {policy}", progress, on_end=_get)
        while len(tasks) > 1:
            starts = range(0, len(tasks), _MERGED_AT_ONCE)
            tasks = [merge(setup, *tasks[at : at + _MERGED_AT_ONCE]) for at in starts]
        estimate: proto.Estimate | None = _get(tasks[0])
        if estimate is None:
            raise ValueError("`first_path` lies past the recorded histories")
        if not with_summary:
            estimate.ClearField("summary")
        return estimate

    def _pinned(
        self, setup: ray.ObjectRef, policy: str, options: dict[str, Any]
    ) -> tuple[str, dict[str, Any]]:
        """Fixes the versions, so that all parts agree even if a label moves meanwhile."""
        baseline = proto.EvaluateRequest(baseline=options.get("baseline")).baseline
        named = [policy, baseline.policy] if baseline.policy else [policy]
        policy, *rival = _get(self._task(_tasks.resolve)(setup, named))
        return policy, options | {"baseline": proto.Player(policy=rival[0])} if rival else options

    def _setup(self, plugin: File | None) -> Setup:
        uploads = [_requests.upload(plugin)] if plugin else []
        plugins = {upload.name: upload.library for upload in uploads}
        # Ray shows a task only its own GPU.
        device = "cuda" if self._gpus else "cpu"
        return Setup(self._binary, self._store, device, ceil(self._cpus), plugins)

    def _task(self, function: Callable[..., object]) -> Callable[..., ray.ObjectRef]:
        submit: Callable[..., ray.ObjectRef] = ray.remote(**self._options)(function).remote
        return submit

    def _slots(self) -> int:
        """How many tasks the cluster can run at once."""
        has, needs = ray.cluster_resources(), {"CPU": self._cpus, "GPU": self._gpus}
        return max(1, min(int(has.get(kind, 0) / need) for kind, need in needs.items() if need))

    @contextmanager
    def _witness(self) -> Iterator[Path | None]:
        """A file by which a node can tell the store from a folder of its own at the same path."""
        if self._folder is None:
            yield None
            return
        self._folder.mkdir(parents=True, exist_ok=True)
        with NamedTemporaryFile(prefix=".ray-", dir=self._folder) as file:
            yield Path(file.name)


def _check_shared(options: dict[str, Any], paths: int) -> None:
    """Raises now what every row would fail by."""
    _refuse(options, ("device", "threads"), "follows the `cpus` and `gpus` of `Workers`")
    _refuse(options, ("request_id",), "is made for each row: give `run`")
    _requests.train("", None, **options)
    if paths < 2 and paths != 0:
        raise ValueError("`paths` is at least 2, or 0 for no evaluation")


def _check_split(options: dict[str, Any], paths: int, parts: int | None) -> None:
    _refuse(options, ("device", "threads"), "follows the `cpus` and `gpus` of `Workers`")
    _refuse(options, ("tolerance", "time_budget"), "cannot be split: give `paths`")
    if paths < 2 or (parts is not None and parts < 1):
        raise ValueError("`paths` is at least 2, and `parts` at least 1")


def _refuse(options: dict[str, Any], names: Iterable[str], reason: str) -> None:
    for name in names:
        if name in options:
            raise ValueError(f"`{name}` {reason}")


def _wait(
    tasks: list[ray.ObjectRef],
    title: str,
    shown: bool | None,
    on_end: Callable[[ray.ObjectRef], object] = id,
) -> None:
    """Waits for all the tasks. An interrupt, or an exception from `on_end`, cancels the rest."""
    pending = tasks
    try:
        with Progress(title, shown) as bar:
            while pending:
                ended, pending = ray.wait(
                    pending, num_returns=len(pending), timeout=_REPORT_SECONDS
                )
                for task in ended:
                    on_end(task)
                bar.show(1 - len(pending) / len(tasks), f"{len(pending)} to go")
    finally:
        # From the last, or each one that stops would make room for the next to start.
        for task in reversed(pending):
            ray.cancel(task)


def _get(task: ray.ObjectRef) -> Any:  # noqa: ANN401
    """A task's result, or its exception as it was raised."""
    try:
        return ray.get(task)
    except RayTaskError as error:
        raise error.cause from None


def _result(task: ray.ObjectRef) -> _table.Result:
    try:
        result: _table.Result = ray.get(task)
    except RayError as error:
        cause = error.cause if isinstance(error, RayTaskError) else error
        return _table.Result(error=str(cause) or repr(cause))
    return result
