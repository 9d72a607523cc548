"""Course corrections on the way to a comet.

The dynamics are linear, so only the miss expected without further burns matters. Costs and noise
are alike in all directions, so only its length matters, and the best burn points against it. The
grid ignores the thrusters' bounds. The simulation applies them, and its policy never nears them.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.random import Generator

from .grid import least, normal_nodes
from .problem import Floats, Policy, Problem

Curve = Callable[[Floats], Floats]

DAYS = np.array([8.0, 6.0, 5.0, 4.0, 3.0, 2.0, 1.0, 0.5, 0.3, 0.2])
KM_A_DAY, EXECUTION, PUSH = 86.4, 0.04, 0.03
START = (600.0, 0.3, PUSH)
MEMORY = np.exp(-DAYS / 5)
GUSTS = PUSH * np.sqrt(1 - MEMORY**2)


def levers() -> Floats:
    """Row t: the final miss that a unit of offset, of velocity and of push at date t causes."""
    rows = [np.array([1.0, 0.0, 0.0])]
    for days, memory in zip(DAYS[::-1], MEMORY[::-1], strict=True):
        leg = [[1, KM_A_DAY * days, KM_A_DAY * days**2 / 2], [0, 1, days], [0, 0, memory]]
        rows.append(rows[-1] @ np.array(leg))
    return np.array(rows[::-1])


def loss(miss: Floats) -> Floats:
    return 0.2 * np.maximum(miss - 15, 0)


def linear(xs: Floats, ys: Floats) -> Curve:
    return lambda x: np.asarray(np.interp(x, xs, ys))


def radial_mean(value: Curve, centre: Floats, spread: Floats, fine: int) -> Floats:
    """The mean of value(|X|), for X normal in three dimensions with a mean of length `centre`.

    It equals the mean of Y value(|Y|) / centre, for Y normal in one dimension about `centre`.
    """
    z, weights = normal_nodes(2 * fine)
    centre = np.maximum(centre, 0.01 * spread + 1e-6)
    y = centre[..., None] + spread[..., None] * z
    return (y * value(np.abs(y))) @ weights / centre


class Comet(Problem):
    horizon = len(DAYS)

    def start(self, rng: Generator, paths: int) -> Floats:
        return rng.normal(0, np.repeat(START, 3)[:, None], (9, paths))

    def noise(self, rng: Generator, paths: int) -> Floats:
        return rng.standard_normal((6, paths))

    def clip(self, state: Floats, action: Floats) -> Floats:
        return np.clip(action, -5, 5)

    def step(self, t: int, state: Floats, action: Floats, noise: Floats) -> tuple[Floats, Floats]:
        offset, velocity, push = np.split(state, 3)
        size = np.linalg.norm(action, axis=0)
        velocity = velocity + action + EXECUTION * size * noise[:3]
        offset = offset + KM_A_DAY * DAYS[t] * (velocity + 0.5 * DAYS[t] * push)
        after = [offset, velocity + DAYS[t] * push, MEMORY[t] * push + GUSTS[t] * noise[3:]]
        return np.concatenate(after), size

    def terminal(self, state: Floats) -> Floats:
        return loss(np.linalg.norm(state[:3], axis=0))

    def best_constant(self) -> Floats:
        """No burn. The mean cost of a constant one is symmetric, and grows with its size."""
        return np.zeros(3)

    def solve(self, fine: int) -> tuple[float, Policy]:
        lever = levers()
        misses = 10 * np.sinh(np.linspace(0, 8, 300 * fine + 1))

        def cost(t: int, later: Curve, burn: Floats) -> Floats:
            moved = lever[t, 1] * burn
            spread = np.hypot(EXECUTION * moved, lever[t + 1, 2] * GUSTS[t])
            return burn + radial_mean(later, np.abs(misses - moved), spread, fine)

        value: Curve = loss
        burns: dict[int, Floats] = {}
        for t in reversed(range(self.horizon)):
            values, burns[t] = least(partial(cost, t, value), 1.1 * misses / lever[t, 1], 4 * fine)
            value = linear(misses, values)

        def policy(t: int, state: Floats) -> Floats:
            miss = np.tensordot(lever[t], state.reshape(3, 3, -1), 1)
            length = np.linalg.norm(miss, axis=0)
            return np.asarray(-miss / length * np.interp(length, misses, burns[t]))

        spread = np.array([np.linalg.norm(lever[0] * START)])
        return radial_mean(value, np.zeros(1), spread, 10 * fine).item(), policy
