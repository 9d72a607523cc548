#!/usr/bin/env python3
"""Plain stochastic dual dynamic programming on `hydro_24`, with HiGHS.

    sddp.py 400

Prints JSON: the lower bound, the policy's mean cost and its standard error, and the CPU seconds of
training. Its linear programs keep the tiny costs of exchange and spill, which the case leaves out.
"""

import argparse
import json
import time
from pathlib import Path
from typing import Any, NamedTuple

import highspy
import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float64]

DATA = json.loads((Path(__file__).resolve().parents[1] / "problems/data/hydro.json").read_text())
HISTORY = np.array(DATA["history"])  # [month, year, region]
START = np.add(DATA["storage_start"], DATA["inflow_start_iid"])
DATES = 24
DISCOUNT = 0.9906
UNIT = 1e3  # of cost in the linear programs
PATHS = 4000
REGIONS = range(4)
NODES = range(5)  # the regions, and a junction with no demand


class Optimum(NamedTuple):
    cost: float  # of this date and all later ones
    kept: Vector
    later_cost: float
    slope: Vector  # of the cost, in the water at hand


class Stage:
    """A date's linear program.

    Columns 0 to 3 are the water kept, and 4 is the later cost. Rows 0 to 3 are the water at hand.
    """

    def __init__(self, date: int) -> None:
        self.lp = lp = highspy.Highs()
        lp.silent()
        lp.setOptionValue("threads", 1)
        demand, unbounded = DATA["demand"][date % 12], highspy.kHighsInf

        kept = [self.amount(0, most) for most in DATA["storage_max"]]
        lp.addVariable(0, unbounded, DISCOUNT)
        turbined = [self.amount(0, most) for most in DATA["turbine_max"]]
        for i in REGIONS:
            spilled = self.amount(0, unbounded, 0.001)
            lp.addConstr(kept[i] + turbined[i] + spilled == 0)

        limits, prices = DATA["exchange_max"], DATA["exchange_cost"]
        flow = [[self.amount(0, limits[i][j], prices[i][j]) for j in NODES] for i in NODES]
        imports = [sum(flow[j][i] - flow[i][j] for j in NODES if j != i) for i in NODES]
        tiers = DATA["deficit_cost_depth"]
        for i in REGIONS:
            thermal = sum(self.amount(*plant) for plant in DATA["thermal_min_max_cost"][i])
            deficit = sum(self.amount(0, demand[i] * depth, price) for price, depth in tiers)
            lp.addConstr(turbined[i] + thermal + deficit + imports[i] == demand[i])
        lp.addConstr(imports[4] == 0)

    def amount(self, low: float, high: float, price: float = 0) -> Any:  # noqa: ANN401
        """A new variable of HiGHS."""
        return self.lp.addVariable(low, high, price / UNIT)

    def solve(self, water: Vector) -> Optimum:
        lp = self.lp
        for i in REGIONS:
            lp.changeRowBounds(i, water[i], water[i])
        lp.run()
        if lp.getModelStatus() != highspy.HighsModelStatus.kOptimal:
            # The last basis can be too ill-conditioned to start from.
            lp.clearSolver()
            lp.run()
        assert lp.getModelStatus() == highspy.HighsModelStatus.kOptimal
        solution = lp.getSolution()
        columns, slope = np.array(solution.col_value[:5]), np.array(solution.row_dual[:4])
        return Optimum(lp.getObjectiveValue(), columns[:4], columns[4], slope)

    def cut(self, kept: Vector, outcomes: list[Optimum]) -> None:
        """Bounds the later cost by its tangent at `kept`, given the next date's optima there."""
        cost = np.mean([outcome.cost for outcome in outcomes])
        slope = np.mean([outcome.slope for outcome in outcomes], 0)
        columns = np.arange(5, dtype=np.int32)
        self.lp.addRow(cost - slope @ kept, highspy.kHighsInf, 5, columns, np.r_[-slope, 1])


def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("iterations", type=int)
    iterations = cli.parse_args().iterations
    stages, rng = [Stage(date) for date in range(DATES)], np.random.default_rng(0)

    began = time.process_time()
    for _ in range(iterations):
        kept, _ = forward(stages, rng)
        backward(stages, kept)
    seconds = time.process_time() - began

    bound = stages[0].solve(START).cost * UNIT
    totals = np.array([forward(stages, rng)[1] for _ in range(PATHS)])
    value = {"mean": totals.mean(), "std_error": totals.std() / PATHS**0.5}
    print(json.dumps({"bound": bound, **value, "cpu_seconds": seconds}))


def forward(stages: list[Stage], rng: np.random.Generator) -> tuple[list[Vector], float]:
    """The water kept at each date of a random path, and the path's cost."""
    kept: list[Vector] = []
    total = 0.0
    for date, stage in enumerate(stages):
        optimum = stage.solve(kept[-1] + rng.choice(HISTORY[date % 12]) if date else START)
        kept.append(optimum.kept)
        total += DISCOUNT**date * (optimum.cost - DISCOUNT * optimum.later_cost)
    return kept, total * UNIT


def backward(stages: list[Stage], kept: list[Vector]) -> None:
    for date in range(DATES - 1, 0, -1):
        outcomes = [stages[date].solve(kept[date - 1] + inflow) for inflow in HISTORY[date % 12]]
        stages[date - 1].cut(kept[date - 1], outcomes)


if __name__ == "__main__":
    main()
