"""`costate.ray` on a real cluster of two one-core nodes. `make test-ray` installs Ray, runs these.

Ray is imported by the fixtures, so that this file can be collected without it.
"""

import os
import re
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import pytest
from google.protobuf.json_format import MessageToDict
from support import BUILD, QUICK, ROOT, Server, run

import costate

if TYPE_CHECKING:
    from ray.cluster_utils import Cluster

    from costate.ray import Workers

pytestmark = pytest.mark.ray
SHORT = {"parameters": {"horizon": 2}, "paths": 100, **QUICK}
# A training that is still running when a test ends it.
ENDLESS = {"model": "lq", "table": [{"dim": 20, "horizon": 500}], "passes": 20}
Hire = Callable[..., "Workers"]


@pytest.fixture(scope="module")
def bucket(tmp_path_factory: pytest.TempPathFactory) -> Iterator[str]:
    """A real S3 server, whose variables every process that starts from now on has."""
    command, pipe = [ROOT / "scripts/s3.sh", tmp_path_factory.mktemp("s3")], subprocess.PIPE
    with (
        subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as s3,
        pytest.MonkeyPatch.context() as variables,
    ):
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            variables.delenv(name)
        while (line := s3.stdout.readline()) != "ready\n":
            assert line, "the S3 server did not start"
            variables.setenv(*line.strip().split("=", 1))
        variables.setenv("NO_PROXY", "127.0.0.1")
        yield "s3://costate"


@pytest.fixture(scope="module")
def cluster(bucket: str) -> Iterator["Cluster"]:
    import local_ray

    with pytest.MonkeyPatch.context() as variables:
        # A node may be set up for a server that others reach, which a task's must not become.
        variables.setenv("COSTATE_QUEUE", "0")
        with local_ray.cluster(2) as started:
            del os.environ["COSTATE_QUEUE"]
            yield started


@pytest.fixture
def hire(cluster: "Cluster") -> Hire:
    from costate.ray import Workers

    return partial(Workers, binary=BUILD / "costate")


def stored(store: str | Path) -> list[str]:
    listing = run(BUILD / "costate", "policies", f"--store={store}")
    return sorted(re.findall(r"^\S+:\d+", listing, re.M))


def servers(store: str | Path) -> dict[int, int]:
    """The process of each task's server on this store, with its worker's."""
    found = {}
    for process in Path("/proc").glob("[0-9]*"):
        try:
            words = (process / "cmdline").read_bytes().split(b"\0")
            if b"serve" in words and f"--store={store}".encode() in words:
                status = (process / "status").read_text()
                found[int(process.name)] = int(re.search(r"PPid:\s*(\d+)", status)[1])
        except OSError:
            continue
    return {server: worker for server, worker in found.items() if worker not in found}


def eventually(condition: Callable[[], object]) -> object:
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)
    return found


def is_computing(server: int) -> bool:
    try:
        return any(
            "train" in name.read_text() for name in Path(f"/proc/{server}").glob("task/*/comm")
        )
    except OSError:  # A thread has just ended.
        return False


def test_a_table_gives_what_a_server_would(
    hire: Hire, server: Server, client: costate.Client
) -> None:
    table = pd.DataFrame(
        {"name": [1001, "pears"], "lead_time": [1.0, 2.0], "settings.seed": [7, None]}, ["a", "b"]
    )
    results = hire(server.store).train("lost_sales", table, **SHORT)
    assert results.policy.to_dict() == {"a": "1001:1", "b": "pears:1"}
    assert results.error.isna().all() and client.policy("pears").settings.seed == 0
    own = client.train("lost_sales", {"horizon": 2, "lead_time": 1}, seed=7, **QUICK)
    estimate = client.evaluate(own.id, paths=100)
    row = results.loc["a"]
    assert (row["mean"], row.high, row.steps) == (estimate.mean, estimate.high, own.steps)


def test_a_failing_row_loses_no_other(hire: Hire, tmp_path: Path) -> None:
    table = [
        {"penalty": 9},
        {"lead_time": 0},
        {"penalty": np.nan},
        {"name": "../a; b"},
        {"settings.sede": 1},
        {"horizon": pd.NA, "profile": np.array([3.0, 4.0])},
    ]
    with pytest.warns(UserWarning, match="4 of 6 rows failed"):
        results = hire(tmp_path).train("lost_sales", table, name="sku", **SHORT)
    causes = ["at least 1", "no value for `penalty`", "not a name", "sede"]
    assert all(cause in error for cause, error in zip(causes, results.error[1:5], strict=True))
    assert list(results.policy.dropna()) == stored(tmp_path) == ["sku-0:1", "sku-5:1"]


def test_a_rerun_trains_only_what_is_new(hire: Hire, tmp_path: Path) -> None:
    def train(table: dict[str, int], **options: str) -> list[str]:
        rows = [{"name": name, "penalty": penalty} for name, penalty in table.items()]
        return list(hire(tmp_path).train("lost_sales", rows, **SHORT, **options).policy)

    assert train({"a": 4, "b": 9}, run="night of 2/1") == ["a:1", "b:1"]
    assert train({"c": 4, "b": 9, "a": 5}, run="night of 2/1") == ["c:1", "b:1", "a:2"]
    assert train({"b": 9}) + train({"b": 9}) == ["b:2", "b:3"]


def test_a_sweep(hire: Hire, server: Server, client: costate.Client) -> None:
    settings = {"seed": range(2), "widths": [[4], [8, 8]]}
    results = hire(server.store).sweep("lq", settings, name="swept", **SHORT)
    assert results.index.names == ["seed", "widths"] and results["mean"].nunique() == 4
    for (seed, widths), policy in results.policy.items():
        used = client.policy(policy).settings
        assert (used.seed, tuple(used.widths)) == (seed, widths)


def test_a_plugin_travels_with_its_tasks(hire: Hire, tmp_path: Path) -> None:
    library = shutil.copy(BUILD / "plugins/libbakery.so", tmp_path / "libshop.so")
    workers = hire(tmp_path / "a store; $x", retries=0)
    options = {"run": "same", "name": "own", "paths": 0, **QUICK}

    def rows() -> Iterator[dict]:
        library.unlink()  # No node can read it from here on.
        yield from [{}] * 3

    def train() -> list[str]:
        return list(workers.train(library, rows(), **options).policy)

    assert train() == ["own-0:1", "own-1:1", "own-2:1"]
    shutil.copy(BUILD / "plugins/liblq.so", library)
    assert train() == ["own-0:2", "own-1:2", "own-2:2"]


def figures(value: object, path: str = "") -> dict[str, object]:
    """Every leaf of an estimate, by its path."""
    if isinstance(value, costate.proto.Estimate):
        return figures(MessageToDict(value))
    if not isinstance(value, dict | list):
        return {path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {at: leaf for key, part in items for at, leaf in figures(part, f"{path}/{key}").items()}


DEMANDS = np.random.default_rng(0).poisson(5, (3, 4))


@pytest.mark.parametrize(
    ("parts", "options"),
    [
        (None, {"baseline": {"rule": "base-stock"}}),
        (70, {"antithetic": True, "baseline": {"policy": "split-1"}, "first_path": 10}),
        (3, {"parameters": {"demand_mean": 8}, "quantiles": [0.3], "tail_level": 0.9}),
        (3, {"recorded": {"demand": DEMANDS}}),
    ],
    ids=["rule", "pairs", "stress", "backtest"],
)
def test_a_split_evaluation_is_the_whole_one(
    hire: Hire, server: Server, client: costate.Client, parts: int | None, options: dict
) -> None:
    for seed in (0, 1):
        name = f"split-{seed}"
        client.train("lost_sales", {"horizon": 4}, name=name, request_id=name, seed=seed, **QUICK)
    whole = figures(client.evaluate("split-0", paths=20_001, seed=5, **options))
    split = hire(server.store).evaluate("split-0", paths=20_001, parts=parts, seed=5, **options)
    assert {"/mean", "/stdError", "/quantiles/0/total/value", "/tail/cvar/value"} < whole.keys()
    assert ("/comparison/difference/low" in whole) == ("baseline" in options)
    rounded = {at: pytest.approx(x, rel=1e-9) for at, x in whole.items() if isinstance(x, float)}
    assert figures(split) == whole | rounded


def test_mistakes_are_named(hire: Hire, server: Server, lq: str, tmp_path: Path) -> None:
    workers = hire(server.store)
    for call, error, words in [
        (lambda: workers.evaluate("nothing"), costate.NotFound, "nothing"),
        (lambda: workers.evaluate(lq, state=[1]), costate.InvalidArgument, "state"),
        (lambda: workers.evaluate(lq, tolerance=0.1), ValueError, "cannot be split"),
        (lambda: workers.train("lq", [{"name": "a"}] * 2), ValueError, "2 rows have the name `a`"),
        (lambda: workers.train("lq", {"dim": [1, 2]}), TypeError, "a dict for each row"),
        (lambda: workers.train("lq", [{}], max_stepz=1), ValueError, "max_stepz"),
        (lambda: workers.sweep("lq", {"algorithm": "joint"}), TypeError, "a list of values"),
        (lambda: hire(tmp_path, binary="/nowhere").evaluate(lq), costate.CostateError, "install"),
        (lambda: hire("ftp://a").evaluate(lq), costate.CostateError, "s3://BUCKET"),
    ]:
        with pytest.raises(error, match=words):
            call()
    assert workers.train("lq", []).empty


def test_a_folder_that_nodes_do_not_share_is_refused(hire: Hire, tmp_path: Path) -> None:
    # This path leads each process to a folder of its own, as a node's local disk would.
    with (
        pytest.MonkeyPatch.context() as driver,
        pytest.warns(UserWarning, match="not the driver's folder"),
    ):
        driver.chdir(tmp_path)
        results = hire("/proc/self/cwd/store").train("bakery", [{}], **QUICK)
    assert results.policy.isna().all()


def test_a_server_dies_with_its_worker(hire: Hire, tmp_path: Path) -> None:
    with ThreadPoolExecutor() as driver, pytest.warns(UserWarning, match="1 of 1 rows failed"):
        training = driver.submit(hire(tmp_path, retries=1).train, **ENDLESS)
        [first] = eventually(lambda: servers(tmp_path))
        eventually(lambda: is_computing(first))
        os.kill(first, signal.SIGKILL)
        [second] = eventually(lambda: servers(tmp_path).keys() - {first})
        eventually(lambda: is_computing(second))
        os.kill(servers(tmp_path)[second], signal.SIGKILL)
        eventually(lambda: not servers(tmp_path))
        assert "died" in training.result().error[0]


def test_an_interrupt_ends_the_work(hire: Hire, tmp_path: Path) -> None:
    def interrupt() -> None:
        eventually(lambda: any(map(is_computing, servers(tmp_path))))
        os.kill(os.getpid(), signal.SIGINT)

    with ThreadPoolExecutor() as user, pytest.raises(KeyboardInterrupt):
        user.submit(interrupt)
        hire(tmp_path).train(**ENDLESS | {"table": ENDLESS["table"] * 10})
    eventually(lambda: not servers(tmp_path))
    assert list(hire(tmp_path).train("bakery", [{}], **QUICK).policy) == stored(tmp_path)


def test_a_task_with_a_gpu_asks_for_cuda(hire: Hire, cluster: "Cluster", tmp_path: Path) -> None:
    import local_ray

    # Ray takes a node's word for its GPUs, and this one has none with such an id.
    with pytest.MonkeyPatch.context() as variables:
        variables.setenv("CUDA_VISIBLE_DEVICES", "99")
        node = local_ray.add_node(cluster, num_gpus=1)
    with pytest.warns(UserWarning, match="(?i)cuda"):
        hire(tmp_path, gpus=1).train("bakery", [{}], **QUICK)
    cluster.remove_node(node)


def test_a_killed_node_leaves_exactly_100_policies(
    hire: Hire, cluster: "Cluster", bucket: str
) -> None:
    import local_ray

    store, [doomed] = f"{bucket}/nightly", cluster.worker_nodes
    table = [{"demand_mean": 3 + place / 10} for place in range(100)]
    with ThreadPoolExecutor() as driver:
        training = driver.submit(hire(store).train, "lost_sales", table, **SHORT)
        eventually(lambda: len(servers(store)) == 2 and len(stored(store)) >= 30)
        cluster.remove_node(doomed, allow_graceful=False)
        assert len(stored(store)) < 100
        results = training.result()
    assert results.error.isna().all()
    assert (
        stored(store) == sorted(results.policy) == sorted(f"lost_sales-{n}:1" for n in range(100))
    )
    eventually(lambda: not servers(store))
    local_ray.add_node(cluster)


def test_the_manual(hire: Hire, bucket: str) -> None:
    manual = (ROOT / "docs/ray.md").read_text()
    code = "".join(re.findall(r"^```python\n(.*?)^```", manual, re.M | re.S))
    store = '"s3://policies/shops"'
    assert code.count("s3://") == code.count(store) == 1
    names = {"binary": BUILD / "costate"}
    exec(code.replace(store, f'"{bucket}/manual", binary=binary'), names)
    assert list(names["results"].policy) == ["apples:1", "pears:1"]
    assert len(names["swept"].policy.dropna()) == 4
    assert names["estimate"].mean == pytest.approx(names["results"]["mean"][0], rel=0.01)
