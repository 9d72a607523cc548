#!/usr/bin/env python3
"""Times Evaluate beside the JAX peer, with hidden layers of equal widths.

It takes the path of `costate`. `make bench-evaluate` runs it. Speed does not depend on the weights,
so both sides train for a few steps only. Costate's time is that of the whole command, with its
start and all its statistics. The peer's leaves out its start and its compilation.
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from harness import CommandError, Costate, confined_to, machine, peer
from outcome import Outcome, conclude, failed, race

REPEATS = 3


class Race(NamedTuple):
    case: str
    width: int
    paths: int
    target: float


RACES = [Race("gas_storage", 32, 16_000_000, 3), Race("hjb dim=100", 128, 400_000, 2)]


def main() -> None:
    with TemporaryDirectory() as store:
        costate = Costate(Path(sys.argv[1]), "cpu", (f"--store={store}",))
        outcomes = [outcome(costate, each) for each in RACES]
    print(f"Measured on {machine('cpu')}.")
    conclude("Evaluate, in seconds per million paths", outcomes)


def outcome(costate: Costate, each: Race) -> Outcome:
    name = f"`{each.case}`, width {each.width}"
    flags = f"--width {each.width} --paths {each.paths} --steps 2 --passes 1"
    try:
        ours = paths_per_second(costate, each)
        theirs = peer("solve_jax.py", f"{each.case} {flags}", confined_to("cpu"))
    except CommandError as error:
        return failed(name, error)
    return race(name, 1e6 / ours, {"JAX": 1e6 / theirs["paths_per_second"]}, "s", each.target)


def paths_per_second(costate: Costate, each: Race) -> float:
    """The median of a few runs."""
    options = f"--widths={each.width},{each.width}", "--max-steps=200", "--passes=1"
    solution = costate.solve(each.case, 0, *options, paths=2)
    if solution.algorithm.split("+")[-1].startswith(("idle", "constant", "rule:")):
        raise CommandError("training stored a baseline, which has no network to time")

    def seconds() -> float:
        began = time.perf_counter()
        costate.evaluate(solution, each.paths)
        return time.perf_counter() - began

    return each.paths / sorted(seconds() for _ in range(REPEATS))[REPEATS // 2]


if __name__ == "__main__":
    main()
