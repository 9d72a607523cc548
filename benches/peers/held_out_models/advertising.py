"""Advertising that is booked ahead, and a weekly price.

The price affects its own week alone, and has a closed form. Goodwill is linear in its past, so a
booking needs only the budget and the goodwill expected when those already made have aired. Each
date is credited with the expected profit of that later week.
"""

import numpy as np
from numpy.random import Generator

from .grid import ActionValue, Grid, Gridded, Surface, normal_nodes
from .problem import Floats, Policy

LEAD, MEMORY, BUZZ, UNIT_COST = 6, 0.9, 3.0, 2.0


def lift(spend: Floats) -> Floats:
    return 22 * spend**2 / (spend**2 + 110.0**2)


def reach(goodwill: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-(goodwill - 45) / 15)))


def best_price(goodwill: Floats) -> Floats:
    return UNIT_COST + 1.5 + reach(goodwill)


def profit(week: int, goodwill: Floats, price: Floats) -> Floats:
    peaks = 2 * np.exp(-(((week - 24) / 4) ** 2)) + 6 * np.exp(-(((week - 48) / 3) ** 2))
    buyers = 350 * (1 + peaks) * reach(goodwill)
    return np.asarray((price - UNIT_COST) * buyers * np.exp(-price / (1.5 + reach(goodwill))))


def expected_profit(week: int, mean: Floats, ahead: int) -> Floats:
    """At the best price, if `mean` is the forecast of goodwill made `ahead` weeks before."""
    z, weights = normal_nodes(1)
    goodwill = mean + BUZZ * np.sqrt((1 - MEMORY ** (2 * ahead)) / (1 - MEMORY**2)) * z[:, None]
    return weights @ profit(week, goodwill, best_price(goodwill))


class Advertising(Gridded):
    horizon = 52
    is_reward = True
    first = (30.0, *[0.0] * LEAD, 2000.0)
    constants = tuple((float(spend), 4.1) for spend in range(0, 301, 20))

    def noise(self, rng: Generator, paths: int) -> Floats:
        return rng.normal(0, BUZZ, (1, paths))

    def clip(self, state: Floats, action: Floats) -> Floats:
        return np.array([np.clip(action[0], 0, np.minimum(state[-1], 300)), action[1].clip(2, 8)])

    def step(self, t: int, state: Floats, action: Floats, noise: Floats) -> tuple[Floats, Floats]:
        goodwill, airing, *booked, budget = state
        spend, price = action
        after = [MEMORY * goodwill + lift(airing) + noise[0], *booked, spend, budget - spend]
        return np.array(after), spend - profit(t, goodwill, price)

    def grid(self, fine: int) -> Grid:
        return Grid((-40, 140, 36 * fine), (0, self.first[-1], 100 * fine))

    def coordinates(self, state: Floats) -> tuple[Floats, Floats]:
        forecast = state[0]
        for spend in state[1:-1]:
            forecast = MEMORY * forecast + lift(spend)
        return forecast, state[-1]

    def most(self, x: Floats, y: Floats) -> Floats:
        return np.clip(y, 0, 300)

    def action_value(self, t: int, grid: Grid, later: Surface, fine: int) -> ActionValue:
        z, weights = normal_nodes(fine)
        values = weights @ later(grid.x + MEMORY**LEAD * BUZZ * z[:, None], grid.y)
        if t + LEAD + 1 < self.horizon:
            values -= expected_profit(t + LEAD + 1, grid.x, LEAD + 1)
        after = grid.spline(values)
        return lambda x, y, spend: spend + after(MEMORY * x + lift(spend), y - spend)

    def solve(self, fine: int) -> tuple[float, Policy]:
        cost, book = super().solve(fine)
        for week in range(LEAD + 1):
            cost -= expected_profit(week, np.array([MEMORY**week * self.first[0]]), week).item()
        return cost, lambda t, state: np.array([book(t, state)[0], best_price(state[0])])
