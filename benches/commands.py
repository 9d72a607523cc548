#!/usr/bin/env python3
"""Times every command, and through them every RPC, on a usual input and on one ten times its size.

A time is that of the whole command from a warm server, at the best of three unless it is long or
changes something. `make bench-commands` runs it.
"""

import argparse
import os
import random
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import ProxyHandler, build_opener

import numpy as np

import costate
from harness import machine, print_table

TINY = {"dim": 2, "horizon": 2}
#: What is timed, what grows, that size, and the seconds.
Row = tuple[str, str, int, float]


def timed(work: Callable[[], object], repeats: int = 3) -> float:
    times: list[float] = []
    while len(times) < repeats and sum(times) < 2:
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


class Site:
    """A folder with a store and plugins, and the inputs of one scale."""

    def __init__(self, binary: Path, folder: Path, scale: int) -> None:
        self.binary, self.folder, self.scale = binary, folder, scale
        self.environment = os.environ | {"RUST_LOG": "error", "COSTATE_TOKENS": "tokens"}
        (folder / "plugins").mkdir()
        self.token = self.run("token bench --role admin").strip()
        self.environment["COSTATE_TOKEN"] = self.token

    def run(self, command: str) -> str:
        arguments = [str(self.binary), *command.split()]
        return subprocess.check_output(arguments, cwd=self.folder, env=self.environment, text=True)

    def row(self, name: str, unit: str, usual: int, command: str, repeats: int = 3) -> Row:
        """Times a command, in which `{}` stands for the size."""
        size = usual * self.scale
        return name, unit, size, timed(partial(self.run, command.format(size)), repeats)

    @contextmanager
    def server(self) -> Iterator[costate.Client]:
        """A server that is ready, which commands then use."""
        options = ["--listen=127.0.0.1:0", "--metrics=127.0.0.1:0", "--plugins=plugins"]
        with subprocess.Popen(
            [self.binary, "serve", *options],
            cwd=self.folder,
            env=self.environment,
            stdout=subprocess.PIPE,
            text=True,
        ) as process:
            try:
                assert process.stdout
                address, metrics = (process.stdout.readline().split()[-1] for _ in range(2))
                await_readiness(metrics)
                self.environment["COSTATE_SERVER"] = address
                with costate.Client(address, token=self.token) as client:
                    yield client
            finally:
                process.kill()


def await_readiness(address: str) -> None:
    opener = build_opener(ProxyHandler({}))
    while True:
        try:
            return opener.open(f"http://{address}/ready").close()  # type: ignore[no-any-return]
        except OSError:
            time.sleep(0.005)


def models(site: Site, _: costate.Client) -> Iterator[Row]:
    library = site.binary.parent / "plugins" / "liblq.so"
    yield site.row("models lq", "states", 100, "models lq --set dim={}")
    yield site.row("check hjb", "states", 10, "check hjb --set dim={}")
    yield site.row("check gas_storage", "dates", 30, "check gas_storage --set horizon={}")
    padded = library.read_bytes().ljust(5_000_000 * site.scale, b"\0")
    (site.folder / "libup.so").write_bytes(padded)
    yield site.row("plugin upload", "MB", 5, "plugin upload libup.so")
    for number in range(1, 5 * site.scale):
        shutil.copy(library, site.folder / "plugins" / f"libcopy{number}.so")
    yield site.row("models", "plugins", 5, "models")
    days = (f"{min(random.randrange(80), 60)},60\n" for _ in range(100_000 * site.scale))
    (site.folder / "sales.csv").write_text("sold,stock\n" + "".join(days))
    yield site.row("demand", "rows", 100_000, "demand sales.csv --sales sold --stock stock")


def one_policy(site: Site, client: costate.Client) -> Iterator[Row]:
    yield site.row("solve gas_storage", "dates", 30, "solve gas_storage --set horizon={}", 1)
    yield site.row("policies POLICY", "dates", 30, "policies gas_storage")
    act = "act gas_storage --step 3 --state 4,2"
    yield site.row("act", "dates", 30, act)
    yield site.row("act, with no server", "dates", 30, f"{act} --store costate-store")
    yield site.row("export", "dates", 30, "export gas_storage --onnx policy.onnx")
    yield site.row("report", "dates", 30, "report gas_storage --output report.html")
    yield site.row("evaluate", "dates", 30, "evaluate gas_storage")
    for seed in (0, 1):
        site.run(f"solve hjb --set dim=5 --max-steps 50 --passes {1 + 2 * seed} --seed {seed}")
    yield site.row("evaluate", "paths", 100_000, "evaluate hjb --paths {}")
    yield site.row(
        "evaluate --against", "paths", 100_000, "evaluate hjb --against hjb:1 --paths {}"
    )
    yield site.row("simulate", "paths", 100, "simulate hjb --paths {}")
    yield site.row("simulate --bands", "paths", 10_000, "simulate hjb --bands --paths {}")
    states = np.zeros((10_000 * site.scale, 5))
    yield "Act, from Python", "states", len(states), timed(lambda: client.act("hjb", 0, states))
    starts = range(0, 10_000 * site.scale, 1000)
    parts = [client.evaluate("hjb", paths=1000, first_path=at, with_summary=True) for at in starts]
    yield "MergeEstimates, from Python", "parts", len(parts), timed(lambda: client.merge(parts))


def histories(site: Site, client: costate.Client) -> Iterator[Row]:
    count = 100 * site.scale
    submit = partial(client.submit, "lq", TINY, max_steps=1, passes=1, threads=1)
    for job in [submit() for _ in range(count)]:
        client.watch(job.id, progress=False)
    yield site.row("jobs", "jobs", 100, "jobs")
    yield site.row("jobs watch", "jobs", 100, f"jobs watch {job.id}")
    yield site.row("solve --detach", "jobs", 100, "solve hjb --request-id long --detach", 1)
    yield site.row("jobs cancel", "jobs", 100, "jobs cancel long", 1)
    yield site.row("history", "versions", 100, "history lq")
    site.run("promote lq:1")
    for command in ("promote lq:2", "rollback lq", "unlabel lq --label live", "delete lq:1"):
        yield site.row(command.split()[0], "versions", 100, command, 1)


def many_names(site: Site) -> Iterator[Row]:
    store = site.folder / "costate-store"
    site.run(f"promote hjb --store {store}")
    for number in range(100 * site.scale):
        shutil.copytree(store / "hjb", store / f"asset{number}", copy_function=os.link)
    started = time.perf_counter()
    with site.server():
        yield (
            "serve, until ready",
            "labelled names",
            100 * site.scale,
            time.perf_counter() - started,
        )
        yield site.row("policies", "names", 100, "policies")


def measure(binary: Path, scale: int) -> list[Row]:
    with TemporaryDirectory() as folder:
        site = Site(binary, Path(folder), scale)
        with site.server() as client:
            rows = [row for part in (models, one_policy, histories) for row in part(site, client)]
        return [*rows, *many_names(site)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="the path of `costate`, beside its `plugins`")
    binary = parser.parse_args().binary.resolve()
    print(f"Measured on {machine('cpu')}.")
    pairs = zip(measure(binary, 1), measure(binary, 10), strict=True)
    rows = [
        [name, f"{size:,} {unit}", milliseconds(usual), milliseconds(large), f"{large / usual:.1f}"]
        for (name, unit, size, usual), (*_, large) in pairs
    ]
    with TemporaryDirectory() as folder:
        site = Site(binary, Path(folder), 1)
        for command in ("plugin new mine", "token next", "completions bash", "doctor"):
            rows.append([command, "", milliseconds(timed(partial(site.run, command), 1)), "", ""])
    print_table("Commands", ["Command", "Usual size", "ms", "At ten times", "Ratio"], rows)


def milliseconds(seconds: float) -> str:
    return f"{1000 * seconds:,.0f}"


if __name__ == "__main__":
    main()
