"""Distancing in an epidemic. The grid holds the susceptible and the logarithm of the cases."""

import numpy as np
from numpy.random import Generator

from .grid import ActionValue, Grid, Gridded, Surface, normal_nodes
from .problem import Floats

PEOPLE, IMPORTED, SPREAD = 1e6, 50.0, 0.12


def exposure(week: int, cases: Floats, distancing: Floats) -> Floats:
    """The infectious contacts of a week, before its luck."""
    reproduction = 1.7 + 0.35 * float(np.cos(2 * np.pi * (week - 18) / 52))
    return reproduction * (1 - distancing) * (cases + IMPORTED)


def infect(susceptible: Floats, contacts: Floats) -> tuple[Floats, Floats, Floats]:
    """Who is then susceptible, the new cases, and what they cost."""
    cases = susceptible * (1 - np.exp(-contacts / PEOPLE))
    cost = 0.0008 * cases + 0.25 * np.maximum(0.02 * cases - 500, 0)
    return susceptible - cases + 0.004 * (PEOPLE - susceptible), cases, cost


class Epidemic(Gridded):
    horizon = 78
    first = (950_000.0, 400.0)
    constants = tuple((share / 20,) for share in range(15))

    def noise(self, rng: Generator, paths: int) -> Floats:
        return rng.lognormal(0, SPREAD, (1, paths))

    def step(self, t: int, state: Floats, action: Floats, noise: Floats) -> tuple[Floats, Floats]:
        susceptible, cases, cost = infect(state[0], exposure(t, state[1], action[0]) * noise[0])
        return np.array([susceptible, cases]), cost + 120 * action[0] ** 2

    def grid(self, fine: int) -> Grid:
        return Grid((250_000, PEOPLE, 15 * fine), (2.5, 12.5, 70 * fine))

    def coordinates(self, state: Floats) -> tuple[Floats, Floats]:
        return state[0], np.log(state[1] + IMPORTED)

    def most(self, x: Floats, y: Floats) -> Floats:
        return np.full_like(x, 0.7)

    def action_value(self, t: int, grid: Grid, later: Surface, fine: int) -> ActionValue:
        # Once the action is taken, the second axis stands for the logarithm of the exposure.
        z, weights = normal_nodes(fine)
        susceptible, cases, cost = infect(grid.x, np.exp(grid.y + SPREAD * z[:, None]))
        after = grid.spline(weights @ (cost + later(susceptible, np.log(cases + IMPORTED))))
        return lambda x, y, a: 120 * a**2 + after(x, np.log(exposure(t, np.exp(y) - IMPORTED, a)))
