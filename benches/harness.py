"""Runs Costate and its peers, each in a process of its own, and prints Markdown."""

import argparse
import json
import math
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parent.parent
PEERS = ROOT / "benches" / "peers"
OUT_OF_TIME = "out of time"

Json = dict[str, Any]
Cells = list[str]

_deadline: float | None = None  # for every thread's commands


class CommandError(Exception):
    """A command failed. The message is the last line of its standard error."""

    def __init__(self, message: str, output: str = "") -> None:
        super().__init__(message)
        self.output = output  # all that it printed


class Usage(NamedTuple):
    """What a command took, with the children that it waited for."""

    cpu_seconds: float  # user and system
    megabytes: float  # the peak of resident memory


@dataclass(frozen=True)
class Solution:
    """A stored policy, what its training took, and the estimate of its value."""

    policy: str
    algorithm: str
    seed: int
    sign: int  # 1 for a cost and -1 for a reward, so that a lower `sign * mean` is better
    mean: float
    std_error: float
    paths: int
    seconds: float
    cpu_seconds: float  # of the whole `solve` command, with its evaluation
    megabytes: float

    def __str__(self) -> str:
        return estimate(self.mean, self.std_error)


@dataclass(frozen=True)
class Costate:
    """The command line, on one device. A case is a model and its parameters: `lq dim=2`."""

    binary: Path
    device: str
    service: tuple[str, ...]  # the options that name a store or a server
    environment: tuple[str, ...] = ()  # NAME=VALUE
    sampling: Sequence[str] = ()  # options for every `evaluate`

    def solve(self, case: str, seed: int, *options: str, paths: int = 100_000) -> Solution:
        model, *parameters = shlex.split(case)
        settings = [f"--set={parameter}" for parameter in parameters]
        sampling = f"--seed={seed}", f"--paths={paths}", f"--device={self.device}"
        reply, usage = self.call("solve", model, *settings, *sampling, *options)
        return Solution(
            policy=reply["policy"],
            algorithm=reply["algorithm"],
            seed=seed,
            sign=1 if reply["sense"] == "cost" else -1,
            mean=reply["mean"],
            std_error=reply["std_error"],
            paths=reply["paths"],
            seconds=reply["train_seconds"],
            cpu_seconds=usage.cpu_seconds,
            megabytes=usage.megabytes,
        )

    def refine(self, solution: Solution, std_error: float, most_paths: int) -> Solution:
        """Evaluates on more paths, until the standard error is under the one given."""
        while solution.std_error >= std_error and solution.paths < most_paths:
            needed = math.ceil(1.2 * solution.paths * (solution.std_error / std_error) ** 2)
            solution = self.evaluate(solution, min(needed, most_paths))
        return solution

    def evaluate(self, solution: Solution, paths: int) -> Solution:
        options = f"--paths={paths}", f"--seed={solution.seed}", f"--device={self.device}"
        reply, _ = self.call("evaluate", solution.policy, *options, *self.sampling)
        return replace(solution, mean=reply["mean"], std_error=reply["std_error"], paths=paths)

    def mean_costs(self, solution: Solution, paths: int, seed: int) -> list[float]:
        """Each date's mean cost or reward, undiscounted, over the paths that reach it."""
        shown = "--bands", f"--show={'cost' if solution.sign > 0 else 'reward'}", "--quantiles=0.5"
        sampling = f"--paths={paths}", f"--seed={seed}", f"--device={self.device}"
        reply, _ = self.call("simulate", solution.policy, *shown, *sampling)
        [means] = (each["mean"] for each in reply["quantities"] if each["kind"] == "cost")
        return list(means)

    def first_action(self, solution: Solution) -> float:
        """What the policy of a model with no state does at the first date."""
        reply, _ = self.call("act", solution.policy, "--step=0")
        return float(reply["action"][0])

    def call(self, *arguments: str) -> tuple[Json, Usage]:
        output, usage = run(
            [str(self.binary), *arguments, *self.service, "--json"], self.environment
        )
        return json.loads(output), usage


@dataclass(kw_only=True)
class Tables:
    """Prints tables with a row for each case, and keeps their failures."""

    pattern: re.Pattern[str]
    cases_run: int = 0
    failures: list[str] = field(default_factory=list)

    def report(
        self, title: str, header: Sequence[str], cases: Iterable[str], cells: Callable[[str], Cells]
    ) -> None:
        """Prints a table of the cases that match. A command that fails spoils only its row."""
        chosen = [case for case in cases if self.pattern.search(case)]

        def rows() -> Iterator[Cells]:
            for case in chosen:
                try:
                    yield [f"`{case}`", *cells(case)]
                except CommandError as error:
                    yield [f"`{case}`", self.verdict(case, [str(error)])]

        self.cases_run += len(chosen)
        if chosen:
            print_table(title, ["Case", *header], rows())

    def verdict(self, case: str, faults: Iterable[str]) -> str:
        """Records a failure unless every fault is empty."""
        summary = "; ".join(dict.fromkeys(fault for fault in faults if fault))
        if not summary:
            return "pass"
        self.failures.append(f"  {case}: {summary}")
        return f"**fail**: {summary}"

    def exit_if_failed(self) -> None:
        if self.failures:
            sys.exit("\n".join(["Failed:", *self.failures]))


def device_name(text: str) -> str:
    """A command line's device, as Costate writes it. `auto` would leave the peers guessing."""
    if not re.fullmatch(r"cpu|torch-cpu|cuda(:\d+)?", text):
        raise argparse.ArgumentTypeError("expected cpu, torch-cpu, cuda or cuda:N")
    return "cuda:0" if text == "cuda" else text


def is_gpu(device: str) -> bool:
    return device.startswith("cuda")


def confined_to(device: str) -> tuple[str, ...]:
    """The variables that leave JAX and PyTorch this device alone."""
    if not is_gpu(device):
        return "JAX_PLATFORMS=cpu", "CUDA_VISIBLE_DEVICES="
    index, visible = int(device.removeprefix("cuda:")), os.environ.get("CUDA_VISIBLE_DEVICES")
    card = index if visible is None else "".join(visible.split(",")[index : index + 1])
    return "JAX_PLATFORMS=cuda", f"CUDA_VISIBLE_DEVICES={card}"


@cache
def peer(script: str, arguments: str, environment: tuple[str, ...] = ()) -> Json:
    """What a script in `peers` prints."""
    output, _ = run([sys.executable, str(PEERS / script), *arguments.split()], environment)
    reply: Json = json.loads(output)
    return reply


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Commands that outlast it are stopped, with their children, and fail."""
    global _deadline
    _deadline = time.monotonic() + seconds
    try:
        yield
    finally:
        _deadline = None


@contextmanager
def one_core() -> Iterator[None]:
    """Commands that this thread starts are pinned to one core."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def run(command: Sequence[str], environment: Sequence[str] = ()) -> tuple[str, Usage]:
    """A command's standard output, and what it took."""
    shown = [Path(word).name if os.path.isabs(word) else word for word in command]
    sys.stderr.write(f"$ {' '.join(word for word in shown if not word.startswith('--store'))}\n")
    command = ["env", *environment, *command]
    if _deadline is not None:
        if (left := _deadline - time.monotonic()) <= 0:
            raise CommandError(OUT_OF_TIME)
        command = ["timeout", "--signal=KILL", str(left), *command]
    with (
        TemporaryFile("w+") as errors,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, text=True) as process,
    ):
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode != 0:
            errors.seek(0)
            log = errors.read()
            lines = log.strip().splitlines() or [f"exit code {process.returncode}"]
            late = _deadline is not None and time.monotonic() >= _deadline
            message = OUT_OF_TIME if late else lines[-1].removeprefix("error: ")
            raise CommandError(message, output + log)
    return output, Usage(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)


def estimate(mean: float, std_error: float) -> str:
    """A mean and its standard error, to two digits of the latter."""
    if not std_error > 0:
        return f"{mean:.6g}"
    digits = max(0, 1 - math.floor(math.log10(std_error)))
    return f"{mean:.{digits}f} ± {std_error:.{digits}f}"


def machine(device: str) -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    cores = f"{len(os.sched_getaffinity(0))} cores of {next(names, os.uname().machine)}"
    cards = ""
    if is_gpu(device) and shutil.which("nvidia-smi"):
        cards = subprocess.getoutput("nvidia-smi --query-gpu=name --format=csv,noheader")
    return ", ".join([f"device {device}", *dict.fromkeys(cards.splitlines()), cores])


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Prints each row as it comes. Short rows are padded."""
    print(f"\n## {title}\n\n| {' | '.join(header)} |\n{'|---' * len(header)}|", flush=True)
    for row in rows:
        cells = [*row, *[""] * (len(header) - len(row))]
        print(f"| {' | '.join(cells)} |", flush=True)
