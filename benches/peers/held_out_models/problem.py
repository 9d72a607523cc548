"""A model as a simulator. Arrays have a row for each element and a column for each path."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import optimize

Floats = NDArray[np.float64]
Policy = Callable[[int, Floats], Floats]


class Problem(ABC):
    """Vectors are in the order of the Rust model. Every value is a cost: a reward is negated."""

    horizon: int
    discount = 1.0
    is_reward = False
    first: Sequence[float]
    constants: Sequence[Sequence[float]]
    """The actions from which the search for the best constant one begins."""

    def start(self, rng: Generator, paths: int) -> Floats:
        return np.outer(self.first, np.ones(paths))

    def noise(self, rng: Generator, paths: int) -> Floats:
        return np.empty((0, paths))

    @abstractmethod
    def clip(self, state: Floats, action: Floats) -> Floats:
        """The nearest action within the bounds."""

    @abstractmethod
    def step(self, t: int, state: Floats, action: Floats, noise: Floats) -> tuple[Floats, Floats]:
        """The next state and the cost."""

    def terminal(self, state: Floats) -> Floats:
        return np.zeros(state.shape[1])

    @abstractmethod
    def solve(self, fine: int) -> tuple[float, Policy]:
        """The optimum and its policy, on grids whose spacing is proportional to 1 / `fine`."""

    def simulate(self, policy: Policy, paths: int, seed: int = 0) -> Floats:
        """The total cost of each path."""
        rng = np.random.default_rng(seed)
        state, total = self.start(rng, paths), np.zeros(paths)
        for t in range(self.horizon):
            action = self.clip(state, policy(t, state))
            state, cost = self.step(t, state, action, self.noise(rng, paths))
            total += self.discount**t * cost
        return total + self.discount**self.horizon * self.terminal(state)

    def best_constant(self) -> Floats:
        """The best action to repeat, cut to the bounds at each date."""

        def mean(action: Floats) -> float:
            return float(self.simulate(repeat(action), 1000, seed=1).mean())

        guess = min(np.array(self.constants), key=mean)
        found = optimize.minimize(mean, guess, method="Nelder-Mead", options={"maxfev": 40})
        return np.asarray(found.x)


def repeat(action: Floats) -> Policy:
    return lambda _, state: np.outer(action, np.ones(state.shape[1]))
