#!/usr/bin/env python3
"""Times a table of `lost_sales` variants on one Ray node and on two, each of one core.

Training has its default settings, and each policy is evaluated. The time runs from the call to the
table of results, on a cluster that has just started. `make bench-ray` runs it.
"""

import argparse
import time
from itertools import product
from tempfile import TemporaryDirectory

import local_ray
from costate.ray import Workers
from harness import machine
from outcome import conclude, judged

TARGET = 1.7
SHARED = {"horizon": 7}
VARIANTS = [
    {"demand_mean": mean, "penalty": penalty, "lead_time": lead_time}
    for mean, penalty, lead_time in product(range(3, 13), (2, 4, 9, 19, 39), (1, 2))
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", help="the path of `costate`")
    parser.add_argument("--variants", type=int, default=len(VARIANTS), help="train only so many")
    arguments = parser.parse_args()
    table = VARIANTS[: arguments.variants]
    print(f"Measured on {machine('cpu')}.")
    (one, alone), (two, together) = (timed(arguments.binary, table, nodes) for nodes in (1, 2))
    detail = f"ratio {one / two:.2f}, target {TARGET}; {one:.1f} s on one node, {two:.1f} s on two"
    faults = ["too slow" if one / two < TARGET else "", "" if alone == together else "they differ"]
    conclude("Targets", [judged(f"{len(table)} variants of `lost_sales`", detail, faults)])


def timed(binary: str, table: list[dict[str, int]], nodes: int) -> tuple[float, list[float]]:
    """The seconds, and each policy's mean cost."""
    with local_ray.cluster(nodes), TemporaryDirectory() as store:
        started = time.perf_counter()
        results = Workers(store, binary=binary).train("lost_sales", table, parameters=SHARED)
        seconds = time.perf_counter() - started
    if results.error.notna().any():
        raise SystemExit(results.error.dropna().iloc[0])
    return seconds, list(results["mean"])


if __name__ == "__main__":
    main()
