#!/usr/bin/env python3
"""The usual controller for `site`: a linear program over 24 hours, solved every quarter-hour.

    rolling_lp.py 60

It plans on the expected prices and load. Prints JSON: over so many months, the mean cost of an idle
battery, what the controller saves on that, and what perfect foresight would.
"""

import argparse
import json

import highspy
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Floats = NDArray[np.float64]

MEMORY = np.array([0.997, 0.993, 0.993, 0.85, 0.99, 0.8, 0.995, 0.8])  # of the eight factors
DAY = 96
STEPS = 30 * DAY
HOURS = 0.25  # in a step
CAPACITY = 800.0
FIRST_CHARGE = 400.0
POWER = 250.0
EFFICIENCY = 0.94
WEAR = 0.015
PEAK_PRICE = 15.0
SALVAGE = 0.08
GRID_LIMIT = 1e4  # never reached

# The controller's margin on the load, and the peak that it takes as already paid. Both are tuned.
MARGIN = 30
LEAST_PEAK = 370.0


class Plan:
    """The columns are each step's charging, discharging, import, export and charge, then the peak.

    The rows are each step's balance of power, its balance of charge, and its import under the peak.
    """

    def __init__(self, steps: int) -> None:
        eye = sparse.eye(steps)
        stored = eye - sparse.eye(steps, k=-1)
        rows = [
            [-eye, eye, eye, -eye, None, None],
            [-HOURS * EFFICIENCY * eye, HOURS / EFFICIENCY * eye, None, None, stored, None],
            [None, None, eye, None, None, sparse.csr_matrix(-np.ones((steps, 1)))],
        ]
        matrix, lp = sparse.bmat(rows).tocsc(), highspy.HighsLp()
        lp.num_row_, lp.num_col_ = matrix.shape
        lp.col_cost_ = lp.col_lower_ = np.zeros(5 * steps + 1)
        limits = np.repeat([POWER, POWER, GRID_LIMIT, GRID_LIMIT, CAPACITY], steps)
        lp.col_upper_ = np.r_[limits, GRID_LIMIT]
        lp.row_lower_, lp.row_upper_ = np.repeat([0, 0, -1e30], steps), np.zeros(3 * steps)
        lp.a_matrix_.start_ = matrix.indptr
        lp.a_matrix_.index_ = matrix.indices
        lp.a_matrix_.value_ = matrix.data
        self.steps, self.solver = steps, highspy.Highs()
        self.solver.silent()
        self.solver.setOptionValue("threads", 1)
        self.solver.passModel(lp)

    def solve(self, price: Floats, load: Floats, charge: float, peak: float) -> tuple[float, float]:
        """The first step's power, and the plan's cost."""
        n, solver = self.steps, self.solver
        wear, trade = np.full(2 * n, HOURS * WEAR), np.r_[HOURS * price, -0.5 * HOURS * price]
        costs = np.r_[wear, trade, np.zeros(n - 1), -SALVAGE, PEAK_PRICE]
        solver.changeColsCost(len(costs), np.arange(len(costs), dtype=np.int32), costs)
        for row, value in enumerate(np.r_[load, charge]):
            solver.changeRowBounds(row, value, value)
        solver.changeColBounds(5 * n, peak, GRID_LIMIT)
        solver.run()
        columns = solver.getSolution().col_value
        return columns[0] - columns[n], solver.getObjectiveValue()


def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("months", type=int)
    count = cli.parse_args().months
    rng, plan = np.random.default_rng(7), Plan(DAY)
    months = np.array([month(rng, plan) for _ in range(count)])
    names = "idle", "saved", "saved_with_foresight"
    figures = zip(names, months.mean(0), months.std(0) / count**0.5, strict=True)
    print(json.dumps({name: {"mean": mean, "std_error": error} for name, mean, error in figures}))


def month(rng: np.random.Generator, plan: Plan) -> tuple[float, float, float]:
    """A random month's cost when idle, and the savings of the controller and of foresight."""
    factors = rng.standard_normal((STEPS, 8))
    for t in range(1, STEPS):
        factors[t] = MEMORY * factors[t - 1] + np.sqrt(1 - MEMORY**2) * factors[t]
    price, load = price_and_load(np.arange(STEPS), factors)

    def cost(powers: Floats, last_charge: float) -> float:
        grid = load + powers
        running = HOURS * (price * np.maximum(grid, grid / 2) + WEAR * abs(powers)).sum()
        return float(running + PEAK_PRICE * grid.max() - SALVAGE * last_charge)

    idle = cost(np.zeros(STEPS), FIRST_CHARGE)
    controlled = cost(*control(plan, factors, load))
    _, with_foresight = Plan(STEPS).solve(price, load, FIRST_CHARGE, 0.0)
    return idle, idle - controlled, idle - with_foresight


def control(plan: Plan, factors: Floats, load: Floats) -> tuple[Floats, float]:
    """The controller's power at each step, and the charge that it ends with."""
    powers, charge, peak, ahead = np.zeros(STEPS), FIRST_CHARGE, LEAST_PEAK, np.arange(DAY)
    for t in range(STEPS):
        prices, loads = price_and_load(t + ahead, MEMORY ** ahead[:, None] * factors[t])
        power, _ = plan.solve(prices, loads + MARGIN * (1 - 0.8**ahead), charge, peak)
        stored = HOURS * (EFFICIENCY * max(power, 0) + min(power, 0) / EFFICIENCY)
        powers[t], charge = power, np.clip(charge + stored, 0, CAPACITY)
        peak = max(peak, load[t] + power)
    return powers, charge


def price_and_load(steps: NDArray[np.int64], factors: Floats) -> tuple[Floats, Floats]:
    """The load is net of the solar power. `factors` has a row for each step."""
    hour, f = steps % DAY / 4, factors.T

    def bump(centre: float, width: float) -> Floats:
        return np.exp(-0.5 * ((hour - centre) / width) ** 2)

    evening, morning = bump(18.5, 1.8) * (0.12 + 0.06 * f[1]), bump(8, 1.3) * (0.04 + 0.03 * f[2])
    price = 0.1 + 0.02 * f[0] + evening + morning
    price += 0.015 * f[3] - 0.04 * bump(13, 2.2)
    sun = np.maximum(np.sin(np.pi * (hour - 6) / 13), 0) ** 1.5 * (hour > 6) * (hour < 19)
    load = (200 + 220 * bump(10, 2.5) + 260 * bump(16.5, 2.5)) * (1 + 0.06 * f[6] + 0.05 * f[7])
    solar = 300 * sun * np.clip(0.65 + 0.22 * f[4] + 0.12 * f[5], 0, 1)
    return np.maximum(price, 0), load - solar


if __name__ == "__main__":
    main()
