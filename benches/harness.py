"""Runs Costate and its peers, each in a process of its own, and prints Markdown."""

import json
import math
import os
import subprocess
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
PEERS = ROOT / "benches" / "peers"

Json = dict[str, Any]


class CommandError(Exception):
    """A command failed. The message is the last line of its standard error."""


@dataclass(frozen=True)
class Solution:
    """A stored policy, what its training took, and the estimate of its value."""

    policy: str
    seed: int
    sign: int  # 1 for a cost and -1 for a reward, so that a lower `sign * mean` is better
    mean: float
    std_error: float
    paths: int
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return estimate(self.mean, self.std_error)


@dataclass(frozen=True)
class Costate:
    """The command line, on one store. A case is a model and its parameters: `lq dim=2`."""

    binary: Path
    store: Path

    def solve(self, case: str, seed: int, *options: str, paths: int = 100_000) -> Solution:
        model, *parameters = case.split()
        settings = [f"--set={parameter}" for parameter in parameters]
        reply, megabytes = self.call(
            "solve", model, *settings, f"--seed={seed}", f"--paths={paths}", *options
        )
        return Solution(
            policy=reply["policy"],
            seed=seed,
            sign=1 if reply["sense"] == "cost" else -1,
            mean=reply["mean"],
            std_error=reply["std_error"],
            paths=reply["paths"],
            seconds=reply["train_seconds"],
            megabytes=megabytes,
        )

    def refine(self, solution: Solution, std_error: float, most_paths: int) -> Solution:
        """Evaluates on more paths, until the standard error is under the one given."""
        while solution.std_error >= std_error and solution.paths < most_paths:
            needed = math.ceil(1.2 * solution.paths * (solution.std_error / std_error) ** 2)
            options = f"--paths={min(needed, most_paths)}", f"--seed={solution.seed}"
            reply, _ = self.call("evaluate", solution.policy, *options)
            solution = replace(
                solution, mean=reply["mean"], std_error=reply["std_error"], paths=reply["paths"]
            )
        return solution

    def first_action(self, solution: Solution) -> float:
        """What the policy of a model with no state does at the first date."""
        reply, _ = self.call("act", solution.policy, "--step=0")
        return float(reply["action"][0])

    def call(self, *arguments: str) -> tuple[Json, float]:
        output, megabytes = run([str(self.binary), *arguments, f"--store={self.store}", "--json"])
        return json.loads(output), megabytes


@cache
def peer(script: str, arguments: str) -> Json:
    """What a script in `peers` prints."""
    reply: Json = json.loads(run([sys.executable, str(PEERS / script), *arguments.split()])[0])
    return reply


def run(command: Sequence[str]) -> tuple[str, float]:
    """A command's standard output, and its peak resident memory in megabytes."""
    shown = [Path(word).name if os.path.isabs(word) else word for word in command]
    print("$", *(word for word in shown if not word.startswith("--store")), file=sys.stderr)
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
            lines = errors.read().strip().splitlines() or [f"exit code {process.returncode}"]
            raise CommandError(lines[-1].removeprefix("error: "))
    return output, usage.ru_maxrss * 1024 / 1e6


def estimate(mean: float, std_error: float) -> str:
    """A mean and its standard error, to two digits of the latter."""
    if not std_error > 0:
        return f"{mean:.6g}"
    digits = max(0, 1 - math.floor(math.log10(std_error)))
    return f"{mean:.{digits}f} ± {std_error:.{digits}f}"


def machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return f"{len(os.sched_getaffinity(0))} cores of {next(names, os.uname().machine)}"


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Prints each row as it comes. Short rows are padded."""
    print(f"\n## {title}\n\n| {' | '.join(header)} |\n{'|---' * len(header)}|", flush=True)
    for row in rows:
        cells = [*row, *[""] * (len(header) - len(row))]
        print(f"| {' | '.join(cells)} |", flush=True)
