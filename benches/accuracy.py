#!/usr/bin/env python3
"""Solves the bundled models with default settings, and compares with their optima and with JAX.

Prints Markdown, and exits with code 1 if a row fails. The options choose the parts to run; with
none, it runs the table. `make accuracy ARGS="--named --rows hjb"` does the set-up first.
"""

import argparse
import re
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, geometric_mean
from tempfile import TemporaryDirectory

from cases import ON_A_GRID, ROWS, UNTUNED, Row
from harness import (
    ROOT,
    Cells,
    CommandError,
    Costate,
    Solution,
    Tables,
    confined_to,
    device_name,
    estimate,
    machine,
    peer,
)

SEEDS = [0, 1, 2]
ALGORITHMS = ["nncontpi", "hybrid-now", "hybrid-laterq", "joint"]
MOST_PATHS = 200_000_000
MOST_NAMED_PATHS = 1_000_000
MOST_UNTUNED_PATHS = 10_000_000
LONG_PATHS = 10_000  # for long horizons, where each path is dear

# What ten times the horizon may cost in time, and what the longest horizon must keep to.
MOST_SLOWDOWN = 12
MOST_MEGABYTES = 2000
LEAST_SHARE = 0.95

BEATS = "beats the optimum"


def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__)
    for part, meaning in {
        "table": "every row on three seeds, and the time beside the peer's",
        "named": "each named algorithm on every row, on one seed",
        "untuned": "parameters that are not in the table",
        "horizons": "time, memory and accuracy as the horizon grows",
        "no-peer": "leave the peer out of the table",
    }.items():
        cli.add_argument(f"--{part}", action="store_true", help=meaning)
    cli.add_argument(
        "--rows", type=re.compile, default="", metavar="PATTERN", help="only cases that match it"
    )
    cli.add_argument("--binary", type=Path, default=ROOT / "target/release/costate")
    cli.add_argument("--device", type=device_name, default="cpu", help="for the peer too")
    args = cli.parse_args()
    if not args.binary.is_file():
        cli.error(f"there is no {args.binary}: run `make build`")

    print(f"Measured on {machine(args.device)}. Values are means ± standard errors.")
    with TemporaryDirectory() as store:
        costate = Costate(args.binary.resolve(), args.device, (f"--store={store}",))
        bench = Bench(costate, pattern=args.rows)
        if args.table or not (args.named or args.untuned or args.horizons):
            bench.table(with_peer=not args.no_peer)
        if args.named:
            bench.named()
        if args.untuned:
            bench.untuned()
        if args.horizons:
            bench.horizons()
    if not bench.cases_run:
        cli.error("no case matches --rows")
    bench.exit_if_failed()


@dataclass
class Bench(Tables):
    costate: Costate

    def table(self, with_peer: bool) -> None:
        rows = {row.case: row for row in ROWS}
        seconds: dict[str, float] = {}

        def cells(case: str) -> Cells:
            row = rows[case]
            solutions, texts, faults = zip(
                *(attempt(self.costate, row, seed) for seed in SEEDS), strict=True
            )
            seconds[case] = fmean(solution.seconds for solution in solutions)
            limit = f"{'≤' if solutions[0].sign > 0 else '≥'} {row.limit}"
            goal = limit if row.order is None else f"orders {row.order}"
            verdict = self.verdict(case, faults)
            return [optimum_text(row), goal, *texts, f"{seconds[case]:.2f}", verdict]

        header = ["Optimum", "Must reach", *(f"Seed {seed}" for seed in SEEDS), "Seconds", "Result"]
        self.report("Default settings", header, rows, cells)
        if with_peer:
            timed = [case for case in seconds if rows[case].peer_flags is not None]
            self.beside_peer({case: (rows[case], seconds[case]) for case in timed})

    def beside_peer(self, timed: dict[str, tuple[Row, float]]) -> None:
        ratios: list[list[float]] = []

        def cells(case: str) -> Cells:
            row, ours = timed[case]
            reply = peer(
                "solve_jax.py", f"{case} {row.peer_flags}", confined_to(self.costate.device)
            )
            theirs = [reply["train_seconds"], reply["without_compile"]]
            ratios.append([seconds / ours for seconds in theirs])
            value = estimate(reply["mean"], reply["std_error"])
            return [f"{ours:.2f}", value, *map(str, theirs), *(f"{x:.2f}" for x in ratios[-1])]

        header = [
            "Seconds",
            "JAX's value",
            "JAX's seconds",
            "Less compiling",
            "Ratio",
            "Less compiling",
        ]
        self.report("Training time beside JAX", header, timed, cells)
        if ratios:
            whole, net = map(geometric_mean, zip(*ratios, strict=True))
            print(f"| Geometric mean | | | | | {whole:.2f} | {net:.2f} |")

    def named(self) -> None:
        """A named algorithm may miss the limit or refuse the model, but must not break."""
        rows = {row.case: row for row in ROWS}
        refusals: list[str] = []

        def cell(row: Row, algorithm: str) -> str:
            try:
                solution, text, fault = attempt(
                    self.costate,
                    row,
                    SEEDS[0],
                    f"--algorithm={algorithm}",
                    most_paths=MOST_NAMED_PATHS,
                )
            except CommandError as error:
                if not is_refusal(error):
                    return self.verdict(f"{row.case}, {algorithm}", [str(error)])
                refusals.append(f"- `{row.case}`: {error}")
                return "refused"
            flag = (
                f", {self.verdict(f'{row.case}, {algorithm}', [fault])}" if fault == BEATS else ""
            )
            return f"{text}, {solution.seconds:.2f} s{flag}"

        def cells(case: str) -> Cells:
            return [optimum_text(rows[case]), *(cell(rows[case], name) for name in ALGORITHMS)]

        self.report("Named algorithms", ["Optimum", *(f"`{a}`" for a in ALGORITHMS)], rows, cells)
        if refusals:
            print("", *refusals, sep="\n")

    def untuned(self) -> None:
        """These have no limits: a case fails only by an error, or by beating its optimum."""

        def cells(case: str) -> Cells:
            solution = self.costate.solve(case, SEEDS[0])
            known = peer("optimum.py", case)
            optimum, idle = known["optimum"], known.get("naive")
            scale = min(abs(optimum), abs(optimum - (idle or 0)))
            solution = self.costate.refine(solution, scale / 1000, MOST_UNTUNED_PATHS)
            gap = solution.sign * (solution.mean - optimum) / abs(optimum)
            closed = "" if idle is None else f"{share_closed(case, solution):.2%}"
            flag = self.verdict(case, [BEATS]) if beats(case, solution, optimum) else ""
            return [
                f"{optimum:.6g}",
                f"{solution} {flag}".strip(),
                closed,
                f"{gap:.2%}",
                f"{solution.seconds:.2f}",
            ]

        header = ["Optimum", "Value", "Distance closed", "Relative gap", "Seconds"]
        self.report("Other parameters", header, UNTUNED, cells)

    def horizons(self) -> None:
        def solve(model: str, horizon: int, *options: str) -> Solution:
            return self.costate.solve(
                f"{model} horizon={horizon}", SEEDS[0], *options, paths=LONG_PATHS
            )

        def scaling(model: str) -> Cells:
            short, long = (solve(model, n, "--algorithm=hybrid-now").seconds for n in (30, 300))
            verdict = self.verdict(f"{model} horizon=300", [slowdown_fault(long / short)])
            return [f"{short:.2f}", f"{long:.2f}", f"{long / short:.1f}", verdict]

        header = ["Seconds at 30", "Seconds at 300", "Ratio", "Result"]
        self.report("Hybrid-Now's time by horizon", header, ["gas_storage", "lq"], scaling)

        horizons = {f"gas_storage horizon={horizon}": horizon for horizon in (876, 8760)}
        times: list[float] = []

        def cells(case: str) -> Cells:
            solution = solve("gas_storage", horizons[case])
            times.append(solution.seconds)
            closed, optimum = share_closed(case, solution), peer("optimum.py", case)["optimum"]
            faults = [
                slowdown_fault(times[-1] / times[0]),
                "" if closed >= LEAST_SHARE else f"closes under {LEAST_SHARE:.0%}",
                "" if solution.megabytes <= MOST_MEGABYTES else f"over {MOST_MEGABYTES} MB",
                BEATS if beats(case, solution, optimum) else "",
            ]
            usage = [f"{solution.seconds:.1f}", f"{solution.megabytes:.0f}"]
            return [
                f"{optimum:.6g}",
                str(solution),
                f"{closed:.2%}",
                *usage,
                self.verdict(case, faults),
            ]

        header = ["Optimum", "Value", "Distance closed", "Seconds", "Peak MB", "Result"]
        self.report("Long horizons, with default settings", header, horizons, cells)


def attempt(
    costate: Costate, row: Row, seed: int, *options: str, most_paths: int = MOST_PATHS
) -> tuple[Solution, str, str]:
    """A row's solution, its text, and what is wrong with it, if anything."""
    solution = costate.solve(row.case, seed, *options)
    if row.limit is None:
        order = costate.first_action(solution)
        return solution, f"orders {order:g}", "" if order == row.order else "wrong order"

    # A policy that plainly misses needs no more paths, and may have too wide a spread for them.
    precision = abs(row.limit - row.optimum) / 5
    if solution.sign * (solution.mean - row.limit) < 10 * solution.std_error:
        solution = costate.refine(solution, precision, most_paths)
    if solution.sign * (solution.mean - row.limit) > 0:
        fault = "misses the limit"
    elif beats(row.case, solution, row.optimum - solution.sign * row.doubt):
        fault = BEATS
    else:
        fault = "" if solution.std_error < precision else "too noisy to tell"
    return solution, str(solution), fault


def is_refusal(error: CommandError) -> bool:
    """Every failure has the same exit code. Only a refusal speaks of algorithms."""
    return any(name in str(error).lower() for name in ALGORITHMS)


def beats(case: str, solution: Solution, optimum: float) -> bool:
    """Whether the mean is too good to be true, given its error and that of the optimum's grid."""
    least_plausible = solution.sign * solution.mean + 4 * solution.std_error
    if least_plausible >= solution.sign * optimum:
        return False
    if case.split()[0] not in ON_A_GRID:
        return True
    coarse, fine = (float(peer("optimum.py", c)["optimum"]) for c in (case, f"{case} fine=2"))
    return least_plausible < solution.sign * fine - abs(fine - coarse)


def share_closed(case: str, solution: Solution) -> float:
    """How much of the way from doing nothing to the optimum the policy goes."""
    known = peer("optimum.py", case)
    return float((solution.mean - known["naive"]) / (known["optimum"] - known["naive"]))


def slowdown_fault(ratio: float) -> str:
    return "" if ratio <= MOST_SLOWDOWN else f"{ratio:.1f} times as slow as a tenth of the horizon"


def optimum_text(row: Row) -> str:
    if row.doubt:
        return f"{row.optimum - row.doubt:g} to {row.optimum + row.doubt:g}"
    return f"{row.optimum:g}"


if __name__ == "__main__":
    main()
