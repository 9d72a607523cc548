"""A fed-batch fermenter.

The enzyme only accumulates, and the balance of sugar gives the volume, so the grid holds the
logarithms of the cells' mass and of the sugar's concentration. There is no noise, so the grid's
schedule of feeds is then refined by a local search, which removes the error of interpolation.
"""

import numpy as np
from scipy import optimize

from .grid import ActionValue, Grid, Gridded, Surface
from .problem import Floats, Policy

TANK, PUMP, SYRUP, YIELD = 10.0, 0.4, 200.0, 0.5
ENZYME_PRICE, FEED_PRICE = 60.0, 120.0


def hour(volume: Floats, cells: Floats, sugar: Floats, feed: Floats) -> tuple[Floats, ...]:
    """The volume, the cells and the sugar an hour later, and the enzyme made."""
    made = np.zeros(())
    for _ in range(2):
        volume, sugar = volume + 0.5 * feed, sugar + 0.5 * feed * SYRUP
        level = sugar / volume
        uptake = 0.5 * 0.25 / (2 + level + level**2 / 30) * cells / volume / YIELD
        left = sugar / (1 + uptake)
        cells, sugar, level = cells + YIELD * (sugar - left), left, left / volume
        made = made + 0.5 * 0.02 * cells * level / (0.2 + level + level**2 / 0.8)
    return volume, cells, sugar, made


class Fermenter(Gridded):
    horizon = 60
    is_reward = True
    first = (5.0, 5.0, 10.0, 0.0)
    constants = tuple((feed / 200,) for feed in range(1, 25))

    def step(self, t: int, state: Floats, action: Floats, noise: Floats) -> tuple[Floats, Floats]:
        *broth, made = hour(state[0], state[1], state[2], action[0])
        return np.array([*broth, state[3] + made]), FEED_PRICE * action[0]

    def terminal(self, state: Floats) -> Floats:
        return np.asarray(-ENZYME_PRICE * state[3])

    def grid(self, fine: int) -> Grid:
        return Grid((1.5, 6.3, 48 * fine), (-5.0, 4.0, 24 * fine))

    def coordinates(self, state: Floats) -> tuple[Floats, Floats]:
        return np.log(state[1]), np.log(state[2] / state[0])

    def volume(self, x: Floats, y: Floats) -> Floats:
        volume, cells, sugar, _ = self.first
        return ((np.exp(x) - cells) / YIELD + SYRUP * volume - sugar) / (SYRUP - np.exp(y))

    def most(self, x: Floats, y: Floats) -> Floats:
        return np.clip(TANK - self.volume(x, y), 0, PUMP)

    def action_value(self, t: int, grid: Grid, later: Surface, fine: int) -> ActionValue:
        def value(x: Floats, y: Floats, feed: Floats) -> Floats:
            volume = self.volume(x, y)
            volume, cells, sugar, made = hour(volume, np.exp(x), np.exp(y) * volume, feed)
            cost = FEED_PRICE * feed - ENZYME_PRICE * made
            return cost + later(np.log(cells), np.log(sugar / volume))

        return value

    def solve(self, fine: int) -> tuple[float, Policy]:
        _, policy = super().solve(fine)
        state, feeds = np.array(self.first)[:, None], np.zeros(self.horizon)
        for t in range(self.horizon):
            feeds[t] = policy(t, state).item()
            state, _ = self.step(t, state, feeds[t, None, None], np.empty(0))
        feeds = self.refine(feeds)

        def schedule(t: int, state: Floats) -> Floats:
            return np.full_like(state[:1], feeds[t])

        return self.simulate(schedule, 1).item(), schedule

    def refine(self, feeds: Floats) -> Floats:
        """The locally best schedule near `feeds`."""
        nudge, scale = 1e-8, 1e4
        nudges = nudge * np.eye(self.horizon, self.horizon + 1)

        def cost_and_slope(feeds: Floats) -> tuple[float, Floats]:
            state, total = np.array(self.first)[:, None], np.zeros(self.horizon + 1)
            for t, trials in enumerate(feeds[:, None] + nudges):
                state, cost = self.step(t, state, trials[None], np.empty(0))
                total += cost
            total = (total + self.terminal(state)) / scale
            return total[-1], (total[:-1] - total[-1]) / nudge

        found = optimize.minimize(
            cost_and_slope,
            feeds,
            jac=True,
            method="SLSQP",
            bounds=[(0, PUMP)] * self.horizon,
            constraints=optimize.LinearConstraint(np.ones(self.horizon), ub=TANK - self.first[0]),
            options={"ftol": 1e-10, "maxiter": 300},
        )
        return np.asarray(found.x)
