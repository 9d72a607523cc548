"""Phosphorus in a shallow lake. The grid holds the logarithm of the water's, and the mud's."""

import numpy as np
from numpy.random import Generator

from .grid import ActionValue, Grid, Gridded, Surface, normal_nodes
from .problem import Floats

RUNOFF = (1.2, 0.6)


def year(water: Floats, mud: Floats, load: Floats) -> tuple[Floats, Floats, Floats]:
    """The water before the runoff, the mud, and the cost."""
    turbid = water**4 / (water**4 + 60.0**4)
    released = 0.04 * mud * turbid
    reward = 6 * np.log(1 + load / 4) + 12 * (1 - turbid)
    return 0.5 * water + released + load, 0.985 * mud + 0.35 * water - released, -reward


class Lake(Gridded):
    horizon = 200
    discount = 0.98
    is_reward = True
    first = (110.0, 1000.0)
    constants = tuple((float(load),) for load in range(0, 31, 3))

    def noise(self, rng: Generator, paths: int) -> Floats:
        return rng.lognormal(*RUNOFF, (1, paths))

    def step(self, t: int, state: Floats, action: Floats, noise: Floats) -> tuple[Floats, Floats]:
        water, mud, cost = year(state[0], state[1], action[0])
        return np.array([water + noise[0], mud]), cost

    def grid(self, fine: int) -> Grid:
        return Grid((2.0, 5.5, 35 * fine), (300, 1300, 15 * fine))

    def coordinates(self, state: Floats) -> tuple[Floats, Floats]:
        return np.log(state[0]), state[1]

    def most(self, x: Floats, y: Floats) -> Floats:
        return np.full_like(x, 30)

    def action_value(self, t: int, grid: Grid, later: Surface, fine: int) -> ActionValue:
        z, weights = normal_nodes(fine)
        runoff = np.exp(RUNOFF[0] + RUNOFF[1] * z[:, None])
        after = grid.spline(weights @ later(np.log(np.exp(grid.x) + runoff), grid.y))

        def value(x: Floats, y: Floats, load: Floats) -> Floats:
            water, mud, cost = year(np.exp(x), y, load)
            return cost + self.discount * after(np.log(water), mud)

        return value
