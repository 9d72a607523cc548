"""Dynamic programming over two coordinates and one action."""

from abc import abstractmethod
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import ndimage

from .problem import Floats, Policy, Problem

Surface = Callable[[Floats, Floats], Floats]
ActionValue = Callable[[Floats, Floats, Floats], Floats]


def normal_nodes(fine: int) -> tuple[Floats, Floats]:
    """Points and weights of the standard normal law. Even spacing suits functions with kinks."""
    points = np.linspace(-5, 5, 10 * fine + 1)
    density = np.exp(-0.5 * points**2)
    return points, density / density.sum()


def least(cost: Callable[[Floats], Floats], most: Floats, fine: int) -> tuple[Floats, Floats]:
    """The least cost of an action from 0 to `most`, and that action, for each element of `most`.

    A scan, which is denser near 0, finds the basin. Halving the step then finds its floor.
    """
    roots, step = np.linspace(0, 1, 6 * fine + 1, retstep=True)
    costs = cost(roots[:, None] ** 2 * most)
    best, root = costs.min(0), roots[costs.argmin(0)]
    for _ in range(5):
        step /= 2
        for trial in (np.maximum(root - step, 0), np.minimum(root + step, 1)):
            tried = cost(trial**2 * most)
            best, root = np.minimum(best, tried), np.where(tried < best, trial, root)
    return best, root**2 * most


class Grid:
    """Evenly spaced nodes. Each axis is given as its two ends and its number of cells."""

    MARGIN = 6

    def __init__(self, x: tuple[float, float, int], y: tuple[float, float, int]) -> None:
        self.axes = [np.linspace(low, high, cells + 1) for low, high, cells in (x, y)]
        self.x, self.y = (nodes.ravel() for nodes in np.meshgrid(*self.axes, indexing="ij"))

    def spline(self, values: Floats) -> Surface:
        """The cubic spline through values at the nodes. It is constant beyond the grid."""
        table = values.reshape([len(axis) for axis in self.axes])
        # An odd reflection keeps the slope at the edges, which the filter's mirror would flatten.
        weights = ndimage.spline_filter(np.pad(table, self.MARGIN, "reflect", reflect_type="odd"))

        def at(x: Floats, y: Floats) -> Floats:
            places = [
                (np.clip(points, axis[0], axis[-1]) - axis[0]) / (axis[1] - axis[0]) + self.MARGIN
                for points, axis in zip(np.broadcast_arrays(x, y), self.axes, strict=True)
            ]
            return np.asarray(ndimage.map_coordinates(weights, places, prefilter=False))

        return at


class Gridded(Problem):
    """A problem that two coordinates of its state describe exactly."""

    @abstractmethod
    def grid(self, fine: int) -> Grid: ...

    @abstractmethod
    def coordinates(self, state: Floats) -> tuple[Floats, Floats]: ...

    @abstractmethod
    def most(self, x: Floats, y: Floats) -> Floats:
        """The action's upper bound. Its lower bound is 0."""

    @abstractmethod
    def action_value(self, t: int, grid: Grid, later: Surface, fine: int) -> ActionValue:
        """The expected cost from date `t` on, given the optimal cost from the next date on."""

    def last(self, x: Floats, y: Floats) -> Floats:
        """The value at the horizon."""
        return np.zeros_like(x)

    def clip(self, state: Floats, action: Floats) -> Floats:
        return np.clip(action, 0, self.most(*self.coordinates(state)))

    def solve(self, fine: int) -> tuple[float, Policy]:
        grid = self.grid(fine)
        stages: dict[int, ActionValue] = {}

        def decide(t: int, x: Floats, y: Floats) -> tuple[Floats, Floats]:
            return least(partial(stages[t], x, y), self.most(x, y), fine)

        values = self.last(grid.x, grid.y)
        for t in reversed(range(self.horizon)):
            stages[t] = self.action_value(t, grid, grid.spline(values), fine)
            values, _ = decide(t, grid.x, grid.y)
        optimum, _ = decide(0, *self.coordinates(np.array(self.first)[:, None]))
        return optimum.item(), lambda t, state: decide(t, *self.coordinates(state))[1][None]
