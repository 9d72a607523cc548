#!/usr/bin/env python3
"""The optimum of each held-out problem, found without Costate, and the limit that follows from it.

    held_out_optimum.py [CASE ...] [--fine 2] [--paths 5000]

Prints a line of JSON for each case, in the model's own sense. `grid_error` is how far the optimum
moved when the grids' spacing was halved. `constant` is the value of the best action to repeat, cut
to the bounds. `--paths` also runs the optimal policy on the whole model, which tests the reduction.

The limit is worse than the optimum by the lesser of 1% of its size and 2% of its distance from
`constant`, but by at least three times the grid error.
"""

import argparse
import json

from held_out_models import PROBLEMS
from held_out_models.problem import Floats, Problem, repeat

CONSTANT_PATHS = 100_000


def report(problem: Problem, fine: int, paths: int) -> dict[str, object]:
    sign = -1 if problem.is_reward else 1

    def estimate(name: str, totals: Floats) -> dict[str, float]:
        return {name: sign * totals.mean(), f"{name}_error": totals.std() / len(totals) ** 0.5}

    rough, _ = problem.solve(fine)
    optimum, policy = problem.solve(2 * fine)
    error = abs(optimum - rough)
    action = problem.best_constant()
    constant = problem.simulate(repeat(action), CONSTANT_PATHS)
    slack = max(min(0.01 * abs(optimum), 0.02 * (constant.mean() - optimum)), 3 * error)
    return {
        "sense": "reward" if problem.is_reward else "cost",
        "optimum": sign * optimum,
        "grid_error": error,
        "limit": sign * (optimum + slack),
        **estimate("constant", constant),
        "constant_action": action.tolist(),
        **(estimate("simulated", problem.simulate(policy, paths)) if paths else {}),
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(PROBLEMS))
    parser.add_argument("--fine", type=int, default=1, help="divides the grids' spacing")
    parser.add_argument("--paths", type=int, default=0, help="of the optimal policy")
    args = parser.parse_args()
    for case in args.cases:
        if case not in PROBLEMS:
            parser.error(f"there is no case `{case}`")
    for case in args.cases or PROBLEMS:
        print(json.dumps({"case": case, **report(PROBLEMS[case], args.fine, args.paths)}))


if __name__ == "__main__":
    main()
