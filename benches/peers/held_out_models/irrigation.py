"""Irrigation from a fixed allocation.

The value is proportional to the crop, so the grid holds only the soil's water and the allocation,
for a crop of its first size.
"""

import numpy as np
from numpy.random import Generator
from scipy import special

from .grid import ActionValue, Grid, Gridded, Surface
from .problem import Floats

CAPACITY, WET, STORM, PRICE = 140.0, 0.15, 11.0, 190.0


def day(t: int, soil: Floats, applied: Floats) -> tuple[Floats, Floats]:
    """The soil's water before any rain, and the share of the crop that is kept."""
    demand = 2 + 5 * np.exp(-(((t - 68) / 35) ** 2))
    sensitivity = 0.006 + 0.05 * np.exp(-(((t - 65) / 12) ** 2))
    moist = np.minimum(soil + 0.85 * applied, CAPACITY)
    supply = np.minimum(moist / 75, 1)
    return moist - demand * supply, 1 - sensitivity * (1 - supply) ** 1.5


class Irrigation(Gridded):
    horizon = 120
    is_reward = True
    first = (90.0, 180.0, 13.0)
    constants = tuple((depth / 2,) for depth in range(1, 10))

    def noise(self, rng: Generator, paths: int) -> Floats:
        return np.array([rng.random(paths) < WET, rng.exponential(STORM, paths)])

    def step(self, t: int, state: Floats, action: Floats, noise: Floats) -> tuple[Floats, Floats]:
        soil, kept = day(t, state[0], action[0])
        soil = np.minimum(soil + noise[0] * noise[1], CAPACITY)
        return np.array([soil, state[1] - action[0], state[2] * kept]), np.zeros_like(soil)

    def terminal(self, state: Floats) -> Floats:
        return np.asarray(-PRICE * state[2])

    def grid(self, fine: int) -> Grid:
        return Grid((0, CAPACITY, 28 * fine), (0, self.first[1], 18 * fine))

    def coordinates(self, state: Floats) -> tuple[Floats, Floats]:
        return state[0], state[1]

    def most(self, x: Floats, y: Floats) -> Floats:
        return np.clip(y, 0, 12)

    def last(self, x: Floats, y: Floats) -> Floats:
        return np.full_like(x, -PRICE * self.first[2])

    def action_value(self, t: int, grid: Grid, later: Surface, fine: int) -> ActionValue:
        sizes, weights = special.roots_laguerre(8 * fine)
        wet = weights @ later(np.minimum(grid.x + STORM * sizes[:, None], CAPACITY), grid.y)
        after = grid.spline(WET * wet + (1 - WET) * later(grid.x, grid.y))

        def value(x: Floats, y: Floats, applied: Floats) -> Floats:
            soil, kept = day(t, x, applied)
            return kept * after(soil, y - applied)

        return value
