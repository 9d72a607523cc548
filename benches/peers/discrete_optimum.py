#!/usr/bin/env python3
"""The optima of cases with whole numbers, choices, jumps or rare events, found without Costate.

    discrete_optimum.py [CASE ...]

Prints a line of JSON for each case, in the model's own sense. The fields, and the rule for the
limit, are those of held_out_optimum.py.
"""

import argparse
import json

from discrete_models import PROGRAMS


def report(case: str) -> dict[str, object]:
    rough, fine = PROGRAMS[case](1), PROGRAMS[case](2)
    optimum, constant = fine.optimum(), rough.best_constant()
    error = abs(optimum - rough.optimum())
    slack = max(min(0.01 * abs(optimum), 0.02 * (constant - optimum)), 3 * error)
    # Where a constant is the optimum, the distance to it is no measure.
    slack = slack if constant > optimum + 0.01 * abs(optimum) else 0.01 * abs(optimum)
    sign = -1 if fine.is_reward else 1
    return {
        "case": case,
        "sense": "reward" if fine.is_reward else "cost",
        "optimum": sign * optimum,
        "grid_error": error,
        "limit": sign * (optimum + slack),
        "constant": sign * constant,
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(PROGRAMS))
    cases = parser.parse_args().cases
    for case in cases:
        if case not in PROGRAMS:
            parser.error(f"there is no case `{case}`")
    for case in cases or PROGRAMS:
        print(json.dumps(report(case)), flush=True)


if __name__ == "__main__":
    main()
