#!/usr/bin/env python3
"""Exact or grid optimum of each bundled model but `max_call` and `battery`, for any parameters.

    optimum.py gas_storage inject=0.3 horizon=20

Prints JSON: `optimum` in the model's own sense (a cost, or a reward where it maximises) and,
where one is defined, `naive`, the value of doing nothing. `fine=2` doubles a grid.
"""

import argparse
import json
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy import stats
from scipy.interpolate import CubicSpline

Floats = NDArray[np.floating]
Result = dict[str, float]


def ar1_kernel(grid: Floats, mean: Floats, sd: float) -> Floats:
    """Row i: the law of mean[i] + sd * N(0,1) on `grid`, by the trapezoid rule."""
    density = stats.norm.pdf(grid[None, :], mean[:, None], sd)
    return np.asarray(density / density.sum(1, keepdims=True))


def bakery(gain: float = 2, loss: float = 1, demand_mean: float = 50, horizon: int = 1) -> Result:
    order = stats.poisson.ppf(gain / (gain + loss), demand_mean)
    demand = np.arange(order + 1)
    unsold = stats.poisson.pmf(demand, demand_mean) @ (order - demand)
    return {
        "optimum": horizon * (gain * order - (gain + loss) * unsold),
        "naive": 0,
        "order": order,
    }


def lq(dim: int = 10, start: float = 1, horizon: int = 20) -> Result:
    """Riccati recursion of the discrete problem."""
    h, one = 1 / horizon, np.ones(dim)
    k, idle = np.eye(dim), 1.0
    for _ in range(horizon):
        cross = (1 + h) * h * k @ one
        curvature = h + h * h * one @ k @ one + h * np.trace(k)
        k = h * np.eye(dim) + (1 + h) ** 2 * k - np.outer(cross, cross) / curvature
        idle = h + (1 + h) ** 2 * idle
    return {"optimum": float(start**2 * one @ k @ one), "naive": start**2 * dim * idle}


def hjb(dim: int = 10, start: float = 0, horizon: int = 20, fine: int = 1) -> Result:
    """The problem is radial: dynamic programming on |x|, whose next value is noncentral chi."""
    h = 1 / horizon
    radius = np.linspace(0, abs(start) * dim**0.5 + (2 * dim) ** 0.5 + 9, 800 * fine)
    mid = (radius[1:] + radius[:-1]) / 2
    squares = radius**2 / (2 * h)
    kernel = np.diff(stats.ncx2.cdf(squares[None], dim, np.maximum(squares[:, None], 1e-12)))
    kernel[:, -1] += 1 - kernel.sum(1)
    moves = np.linspace(0, 6 * h, 1200)
    value = idle = np.log((1 + radius**2) / 2)
    for _ in range(horizon):
        expected = CubicSpline(radius, kernel @ CubicSpline(radius, value)(mid))
        value = (moves**2 / (4 * h) + expected(np.abs(radius[:, None] - moves))).min(1)
        idle = kernel @ CubicSpline(radius, idle)(mid)
    at = abs(start) * dim**0.5
    return {"optimum": np.interp(at, radius, value), "naive": np.interp(at, radius, idle)}


def hedging(wealth: float = 4.6, strike: float = 100, horizon: int = 6) -> Result:
    """The value is k w^2 - 2 z(p) w + c(p) on the tree of prices."""
    ret, prob = np.array([0.05, 0, -0.05]), np.array([0.6, 0.1, 0.3])
    mean, square = prob @ ret, prob @ ret**2
    moves = np.arange(horizon + 1)
    z = np.maximum(100 * np.outer(1.05**moves, 0.95**moves) - strike, 0)
    k, c, idle = 1.0, z**2, (z - wealth) ** 2

    def expect(table: Floats, weight: Floats) -> Floats:
        up, flat, down = weight
        return np.asarray(up * table[1:, :-1] + flat * table[:-1, :-1] + down * table[:-1, 1:])

    for _ in range(horizon):
        zr = expect(z, prob * ret)
        z, c = expect(z, prob) - mean / square * zr, expect(c, prob) - zr**2 / (k * square)
        k, idle = k * (1 - mean**2 / square), expect(idle, prob)
    return {"optimum": k * wealth**2 - 2 * z[0, 0] * wealth + c[0, 0], "naive": idle[0, 0]}


def gas_storage(
    inject: float = 0.2, withdraw: float = 0.25, horizon: int = 30, fine: int = 1
) -> Result:
    rates = [inject, withdraw]
    assert np.allclose(rates, np.round(rates, 2)), "rates must be multiples of 0.01"
    price, stock = np.linspace(3, 7, 200 * fine + 1), np.linspace(0, 8, 801)
    kernel = ar1_kernel(price, 2.5 + 0.5 * price, 0.05**0.5)
    up, down, p = round(inject * 100), round(withdraw * 100), price[:, None]
    value = -2 * p * np.maximum(4 - stock, 0)
    for _ in range(horizon):
        later = kernel @ value
        value = later.copy()
        value[:, :-up] = np.maximum(value[:, :-up], later[:, up:] - inject * p)
        value[:, down:] = np.maximum(value[:, down:], later[:, :-down] + withdraw * p)
        value -= 0.01 * stock
    return {"optimum": value[50 * fine, 400], "naive": -0.04 * horizon}


def microgrid(
    capacity: float = 1, switch_cost: float = 0.2, horizon: int = 30, fine: int = 1
) -> Result:
    """Charge, demand and power share one grid step, so the next charge is on the grid."""
    assert np.isclose(capacity * 40, round(capacity * 40)), "capacity must be a multiple of 0.025"
    step = 0.025 / fine
    demand = np.arange(-round(2.5 / step), round(3 / step) + 1) * step
    charge = np.arange(round(capacity / step) + 1) * step
    kernel = ar1_kernel(demand, 0.01 + 0.9 * demand, 0.2)
    rows = np.arange(len(demand))[:, None]

    def cost(power: float, later: Floats) -> Floats:
        level = charge + power - demand[:, None]
        total = 2 * power**2 + 10 * np.maximum(level - capacity, 0)
        total = total + later[rows, np.rint(np.clip(level, 0, capacity) / step).astype(int)]
        return np.where(level < -1e-9, np.inf, total)

    off = on = np.zeros((len(demand), len(charge)))
    for _ in range(horizon):
        stop, later = cost(0, kernel @ off), kernel @ on
        run = np.min([cost(power, later) for power in np.arange(0.05, 3.1, step)], 0)
        off, on = np.minimum(stop, run + switch_cost), np.minimum(stop + switch_cost, run)
    return {"optimum": off[round(2.6 / step), 0]}


def lost_sales(
    lead_time: int = 2, penalty: float = 4, demand_mean: float = 5, horizon: int = 30
) -> Result:
    """`per_period` is the long-run average, which Zipkin (2008) tabulates."""
    assert 2 <= lead_time <= 4, "lead times of 2 to 4 only"
    top, most = int(9 * demand_mean), int(3 * demand_mean) + 1
    stock, demand = np.arange(top + 1), np.arange(4 * top)
    pmf = stats.poisson.pmf(demand, demand_mean)
    gap = stock[:, None] - demand
    cost = (np.maximum(gap, 0) + penalty * np.maximum(-gap, 0)) @ pmf
    left = np.array([np.bincount(np.maximum(row, 0), pmf, top + 1) for row in gap])
    arrives = np.minimum(stock[:, None] + np.arange(most), top)
    value = np.zeros((top + 1,) + (most,) * (lead_time - 1))
    starts = []
    cost = cost.reshape((-1,) + (1,) * (lead_time - 1))
    for _ in range(horizon + 60):
        value = np.tensordot(left, value[arrives], 1).min(-1) + cost
        starts.append(value.flat[0])
    return {
        "optimum": starts[horizon - 1],
        "naive": horizon * penalty * demand_mean,
        "per_period": (starts[-1] - starts[-41]) / 40,
    }


MODELS: dict[str, Callable[..., Result]] = {
    model.__name__: model
    for model in (bakery, lq, hjb, hedging, gas_storage, microgrid, lost_sales)
}


def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("model", choices=MODELS)
    cli.add_argument("parameters", nargs="*", metavar="KEY=VALUE")
    args = cli.parse_args()
    words = (word.split("=") for word in args.parameters)
    result = MODELS[args.model](**{key: json.loads(text) for key, text in words})
    print(json.dumps({key: float(f"{x:.8g}") for key, x in result.items()}))


if __name__ == "__main__":
    main()
