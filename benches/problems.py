#!/usr/bin/env python3
"""Solves the cases of benches/problems with default settings, on one thread, against their limits.

Prints Markdown, and exits with code 1 if a row fails. The options choose the parts to run; with
none, it runs the table. `make bench-problems ARGS="--rows cake --seeds 0"` does the set-up first.

A value passes if it is within two standard errors of its limit, on enough paths to make those less
than the distance from the limit to the reference.
"""

import argparse
import math
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean, geometric_mean, stdev
from tempfile import TemporaryDirectory

from harness import (
    ROOT,
    Cells,
    CommandError,
    Costate,
    Solution,
    Tables,
    confined_to,
    estimate,
    machine,
    one_core,
    peer,
)
from problem_cases import DISCRETE, DISCRETE_HELD_OUT, HELD_OUT, NAMED, OTHER, ROWS, Row

ALGORITHMS = ["nncontpi", "hybrid-now", "hybrid-laterq"]
MOST_MEGABYTES = 2000
MOST_SHARE = 2 / 3  # of the peer's CPU time, compiling included
MOST_PATHS = 20_000_000

# `solve` always evaluates. On so few paths, its CPU time is that of training.
TOKEN_PATHS = 2

# A window's standard error comes from the spread of batches, which takes a few dozen to be sure.
BATCH_PATHS = 2000
LEAST_BATCHES = 30
MOST_BATCHES = 1000

# A value that misses by so many standard errors needs no more paths.
PLAIN_MISS = 10

SDDP_ITERATIONS = 400
ROLLING_MONTHS = 60


def main() -> None:
    cli = command_line()
    args = cli.parse_args()
    for path in args.binary, args.library:
        if not path.is_file():
            cli.error(f"there is no {path}: run `make bench-problems`")
    options = [] if args.time_budget is None else [f"--time-budget={args.time_budget}"]

    print(f"Measured on {machine('cpu')}. Values are means ± standard errors.")
    print("CPU seconds and peak MB are those of training on one thread, for the worst seed.")
    if options:
        print(f"These are not the default settings: each training has {args.time_budget:g} s.")
    with TemporaryDirectory() as store:
        service = (f"--store={store}",)
        costate = Costate(args.binary.resolve(), "cpu", service, sampling=["--antithetic"])
        bench = Bench(costate, args.library.resolve(), args.seeds, options, pattern=args.rows)
        if args.table or not (args.named or args.held_out or args.discrete or args.other):
            bench.table("Default settings", ROWS)
        if args.discrete:
            bench.table("Whole numbers, choices, jumps and rare events", DISCRETE)
        if args.other:
            bench.table("The same with other parameters", OTHER)
        if args.held_out:
            bench.table("Held-out cases, with default settings", HELD_OUT + DISCRETE_HELD_OUT)
        if args.named:
            bench.named()
        if not args.no_peer:
            bench.beside_peer()
        if args.slow_peers:
            bench.slow_peers()
    if not bench.cases_run:
        cli.error("no case matches --rows")
    bench.exit_if_failed()


def command_line() -> argparse.ArgumentParser:
    cli = argparse.ArgumentParser(description=__doc__)
    for part, meaning in {
        "table": "every row, and the time beside one network in JAX",
        "discrete": "the cases with whole numbers, choices, jumps or rare events",
        "other": "some of those with other parameters",
        "held-out": "the cases that are kept out of tuning",
        "named": f"each named algorithm on {' and '.join(NAMED)}",
        "no-peer": "leave JAX out",
        "slow-peers": "also run SDDP and the rolling LP, which take minutes",
    }.items():
        cli.add_argument(f"--{part}", action="store_true", help=meaning)
    cli.add_argument(
        "--rows", type=re.compile, default="", metavar="PATTERN", help="only cases that match it"
    )
    cli.add_argument(
        "--seeds", type=seed_list, default="0,1,2", metavar="N,N", help="default: %(default)s"
    )
    cli.add_argument(
        "--time-budget", type=float, metavar="SECONDS", help="cut training short, for a quick look"
    )
    cli.add_argument("--binary", type=Path, default=ROOT / "target/release/costate")
    cli.add_argument("--library", type=Path, default=ROOT / "target/release/libcostate_problems.so")
    return cli


def seed_list(text: str) -> list[int]:
    if not re.fullmatch(r"\d+(,\d+)*", text):
        raise argparse.ArgumentTypeError("expected whole numbers, such as 0,1,2")
    return [int(seed) for seed in text.split(",")]


@dataclass
class Bench(Tables):
    costate: Costate
    library: Path
    seeds: Sequence[int]
    options: Sequence[str]  # for every `solve`
    cpu_seconds: dict[Row, float] = field(default_factory=dict)  # means, with default settings

    def table(self, title: str, rows: Sequence[Row]) -> None:
        by_case = {row.case: row for row in rows}

        def cells(case: str) -> Cells:
            row = by_case[case]
            texts, solutions = self.judge(case, row)
            if len(solutions) == len(self.seeds):
                self.cpu_seconds[row] = fmean(solution.cpu_seconds for solution in solutions)
            return texts

        self.report(title, self.header(), by_case, cells)

    def named(self) -> None:
        rows = {row.case: row for row in ROWS if row.case in NAMED}
        for algorithm in ALGORITHMS:

            def cells(case: str, algorithm: str = algorithm) -> Cells:
                return self.judge(f"{case}, {algorithm}", rows[case], f"--algorithm={algorithm}")[0]

            self.report(f"`--algorithm {algorithm}`", self.header(), rows, cells)

    def beside_peer(self) -> None:
        """Races the rows that have been solved, by the mean of their seeds' times."""
        rows = {row.case: row for row in self.cpu_seconds if row.peer_flags is not None}
        shares: list[list[float]] = []

        def cells(case: str) -> Cells:
            row = rows[case]
            with one_core():
                reply = peer("one_network.py", f"{case} {row.peer_flags}", confined_to("cpu"))
            ours, theirs = self.cpu_seconds[row], [reply["cpu_seconds"], reply["without_compile"]]
            shares.append([ours / seconds for seconds in theirs])
            value = estimate(reply["mean"], reply["std_error"])
            return [f"{ours:.1f}", value, *map(str, theirs), *(f"{x:.2f}" for x in shares[-1])]

        header = ["Mean CPU seconds", "JAX's value", "JAX's CPU seconds", "Less compiling"]
        header += ["Ours / JAX's", "Less compiling"]
        self.report("Training time beside one network in JAX, on one core", header, rows, cells)
        if shares:
            whole, net = map(geometric_mean, zip(*shares, strict=True))
            print(f"| Geometric mean | | | | | {whole:.2f} | {net:.2f} |")
            fault = "" if whole <= MOST_SHARE else "over two thirds of JAX's CPU time"
            print(f"\nThe target is two thirds: {self.verdict('geometric mean', [fault])}")

    def slow_peers(self) -> None:
        """Measures the references of two rows again. These have no targets."""

        def sddp() -> Cells:
            reply = peer("sddp.py", str(SDDP_ITERATIONS))
            value = estimate(reply["mean"], reply["std_error"])
            detail = f"bound {reply['bound']:.0f}, after {reply['cpu_seconds']:.0f} CPU seconds"
            return [f"SDDP, {SDDP_ITERATIONS} iterations", value, detail]

        def rolling_lp() -> Cells:
            reply = peer("rolling_lp.py", str(ROLLING_MONTHS))
            idle, saved, foreseen = (
                estimate(**reply[name]) for name in ("idle", "saved", "saved_with_foresight")
            )
            detail = f"idle costs {idle}; foresight saves {foreseen}"
            return [f"Rolling LP, {ROLLING_MONTHS} months", f"saves {saved} on idle", detail]

        peers = {"hydro_24": sddp, "site": rolling_lp}
        with one_core():
            self.report("Other peers", ["Peer", "Value", "Detail"], peers, lambda c: peers[c]())

    def header(self) -> Cells:
        seeds = (f"Seed {seed}" for seed in self.seeds)
        return ["Reference", "Must reach", *seeds, "Method", "CPU seconds", "Peak MB", "Result"]

    def judge(self, name: str, row: Row, *options: str) -> tuple[Cells, list[Solution]]:
        """The cells under `header`, and the solutions. A failed command spoils only its seed."""
        solutions: list[Solution] = []
        values: Cells = []
        faults: list[str] = []
        for seed in self.seeds:
            try:
                solution = self.solve(row, seed, *options)
            except CommandError as error:
                values.append("error")
                faults.append(str(error))
                continue
            solutions.append(solution)
            values.append(str(solution))
            faults += faults_of(row, solution)

        usage = ["", "", ""]
        if solutions:
            usage = [
                ", ".join(dict.fromkeys(f"`{solution.algorithm}`" for solution in solutions)),
                f"{max(solution.cpu_seconds for solution in solutions):.1f}",
                f"{max(solution.megabytes for solution in solutions):.0f}",
            ]
        goal = goal_text(row, solutions[0].sign if solutions else None)
        return [row.references, goal, *values, *usage, self.verdict(name, faults)], solutions

    def solve(self, row: Row, seed: int, *options: str) -> Solution:
        """Trains, and then evaluates as precisely as the row needs."""
        case = shlex.join([str(self.library), f"case={row.case}"])
        options = "--threads=1", *self.options, *options
        solution = self.costate.solve(case, seed, *options, paths=TOKEN_PATHS)
        if row.window is not None:
            return self.in_window(row, row.window, solution)
        solution = self.costate.evaluate(solution, row.paths)
        if is_settled(row, solution):
            return solution
        return self.costate.refine(solution, row.precision, MOST_PATHS)

    def in_window(self, row: Row, window: range, solution: Solution) -> Solution:
        """Dates of one path are correlated, so the error is that of independent batches."""
        means: list[float] = []
        for batch in range(MOST_BATCHES):
            seed = solution.seed * MOST_BATCHES + batch
            by_date = self.costate.mean_costs(solution, BATCH_PATHS, seed)
            means.append(fmean(by_date[date] for date in window))
            if len(means) >= LEAST_BATCHES:
                solution = replace(
                    solution,
                    mean=fmean(means),
                    std_error=stdev(means) / math.sqrt(len(means)),
                    paths=len(means) * BATCH_PATHS,
                )
                if is_settled(row, solution):
                    break
        return solution


def shortfall(row: Row, solution: Solution) -> float:
    """How much worse than the limit the mean is."""
    return solution.sign * (solution.mean - row.limit)


def is_settled(row: Row, solution: Solution) -> bool:
    """Whether more paths are needless."""
    is_plain_miss = shortfall(row, solution) > PLAIN_MISS * solution.std_error
    return is_plain_miss or solution.std_error < row.precision


def faults_of(row: Row, solution: Solution) -> list[str]:
    faults = []
    if shortfall(row, solution) > 2 * solution.std_error:
        faults.append("misses the limit")
    elif not solution.std_error < row.precision:
        faults.append("too noisy to tell")
    if solution.cpu_seconds > row.cpu_seconds:
        faults.append(f"over {row.cpu_seconds:g} CPU seconds")
    if solution.megabytes > MOST_MEGABYTES:
        faults.append(f"over {MOST_MEGABYTES} MB")
    return faults


def goal_text(row: Row, sign: int | None) -> str:
    """Only a solution tells whether the case has a cost or a reward."""
    relation = "" if sign is None else "≤ " if sign > 0 else "≥ "
    dates = "" if row.window is None else f" a date, from {row.window.start} to {row.window.stop}"
    return f"{relation}{row.limit:,.10g}{dates}"


if __name__ == "__main__":
    main()
