"""Backward induction over listed states and actions."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[Any]

# The cost of what is not allowed. It is finite, so that a chance of zero cancels it.
FORBIDDEN = 1e12


@dataclass
class Program:
    """Every value is a cost: a reward is negated."""

    horizon: int
    terminal: Floats
    action_values: Callable[[int, Floats], Floats]
    """From a date and the next date's values to the cost of each action, along a new first axis."""
    at_start: Callable[[Floats], float]
    is_reward: bool = False

    def value(self, choose: Callable[[Floats], Floats]) -> float:
        values = self.terminal
        for date in reversed(range(self.horizon)):
            values = choose(self.action_values(date, values))
        return float(self.at_start(values))

    def optimum(self) -> float:
        return self.value(lambda costs: costs.min(axis=0))

    def best_constant(self) -> float:
        """Of up to 128 of the listed actions, each cut to the bounds at every date."""
        count = len(self.action_values(0, self.terminal))

        def repeating(action: int) -> float:
            return self.value(lambda costs: costs[action])

        return min(map(repeating, range(0, count, -(-count // 128))))


class Law(Protocol):
    def ppf(self, shares: Floats, /) -> Floats: ...


def quantiles(law: Law, count: int) -> Floats:
    """The means of `count` equally likely parts of a law of `scipy.stats`."""
    points = law.ppf((np.arange(count * 200) + 0.5) / (count * 200))
    return np.asarray(points.reshape(count, -1).mean(axis=1))


def shift(size: int, moves: Floats, chances: Floats) -> Floats:
    """The transition matrix on states 0 to `size` - 1, for moves that stop at the ends."""
    matrix, states = np.zeros((size, size)), np.arange(size)
    for move, chance in zip(moves, chances, strict=True):
        matrix[states, np.clip(states + move, 0, size - 1)] += chance
    return matrix
