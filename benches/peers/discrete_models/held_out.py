"""The held-out cases. The argument divides a grid's spacing, where there is one."""

from itertools import product

import numpy as np
from scipy import stats

from .program import FORBIDDEN, Floats, Program, quantiles, shift


def ward(fine: int) -> Program:
    beds, counts = np.arange(31), np.arange(120)
    staying = stats.binom.pmf(beds, beds[:, None], 0.75)
    emergencies = stats.nbinom.pmf(counts, 3, 3 / 7)
    planned = np.minimum(beds[:, None], 30 - beds)
    wanted = np.arange(61)[:, None] + counts

    def action_values(date: int, later: Floats) -> Floats:
        after = (12 * np.maximum(wanted - 30, 0) + later[np.minimum(wanted, 30)]) @ emergencies
        fee = 3 if date % 7 < 5 else 1
        return np.asarray((after[planned[..., None] + beds] * staying).sum(axis=2) - fee * planned)

    return Program(28, np.zeros(31), action_values, lambda values: values[20], is_reward=True)


def turbine(fine: int) -> Program:
    wear, steps = (
        np.linspace(0, 8, 400 * fine + 1),
        quantiles(stats.gamma(1.5, scale=0.2), 200 * fine),
    )
    left = np.outer([1, 0.6, 0], wear)
    wreck = 1e-6 * np.exp(left)

    def action_values(_: int, later: Floats) -> Floats:
        worn = np.interp(left[..., None] + steps, wear, later).mean(axis=2)
        return np.asarray(
            [[0], [14], [30]] + 0.2 * left + wreck * (2e5 + later[0]) + (1 - wreck) * worn
        )

    return Program(52, 0 * wear, action_values, lambda values: np.interp(1, wear, values))


def fishery(fine: int) -> Program:
    stock, boats = np.linspace(0, 1.5, 600 * fine + 1), np.arange(80)[:, None]
    grown = stock + 0.5 * stock * (1 - stock) * stock / (stock + 0.15)
    years, left = quantiles(stats.lognorm(0.1), 100 * fine), stock * np.exp(-0.06 * boats)
    cost = 6 * boats + 45 * (boats > 0) - 1000 * (stock - left)

    def action_values(_: int, later: Floats) -> Floats:
        after = np.interp(np.outer(grown, years), stock, later).mean(axis=1)
        return np.asarray(cost + 0.95 * np.interp(left, stock, after))

    return Program(
        30, 0 * stock, action_values, lambda it: np.interp(0.3, stock, it), is_reward=True
    )


def auction(fine: int) -> Program:
    """A state is the budget and the lot's worth, of which the last is the first lot's."""
    budget = np.linspace(0, 30, 150 * fine + 1)
    worth = np.r_[12 * quantiles(stats.beta(2, 3), 50 * fine), 5]
    bid = np.minimum(budget[budget <= 10, None], budget)
    wins = stats.lognorm.cdf(bid, 0.4, scale=np.e)

    def action_values(_: int, later: Floats) -> Floats:
        mean = later[:, :-1].mean(axis=1)
        paid = mean + wins * (bid + np.interp(budget - bid, budget, mean) - mean)
        return np.asarray(paid[..., None] - wins[..., None] * worth)

    terminal = np.zeros((len(budget), len(worth)))
    return Program(40, terminal, action_values, lambda values: values[-1, -1], is_reward=True)


def help_desks(fine: int) -> Program:
    waiting, calls = np.arange(13), np.arange(30)
    shares = [agents for agents in product(range(10), repeat=3) if sum(agents) == 9]

    def desk(date: int, index: int, agents: int) -> tuple[Floats, Floats]:
        """Its mean cost from each queue, and the chances of the next."""
        busy = np.exp(-(((date - (5, 12, 18)[index]) / 4) ** 2))
        chances = stats.poisson.pmf(calls, 1.5 + 3 * busy)
        left = np.maximum(waiting[:, None] + calls - agents, 0)
        cost = (1, 2, 4)[index] * np.minimum(left, 12) + 20 * np.maximum(left - 12, 0)
        return cost @ chances, shift(13, calls - agents, chances)

    desks = {key: desk(*key) for key in product(range(24), range(3), range(10))}

    def action_values(date: int, later: Floats) -> Floats:
        def value(agents: tuple[int, ...]) -> Floats:
            total = later
            for index, own in enumerate(agents):
                cost, moves = desks[date, index, own]
                total = np.tensordot(total, moves, axes=(0, 1)) + cost
            return total

        return np.array([value(agents) for agents in shares])

    return Program(24, np.zeros((13,) * 3), action_values, lambda values: values[0, 0, 0])


def road_trip(fine: int) -> Program:
    prices = (0.3, 0.7, 0.5, 0.8, 0.35, 0.9, 0.6, 0.4, 0.8, 0.7, 0.5, 0.9)
    battery = np.linspace(-110, 400, 510 * fine + 1)
    charge = np.minimum(battery[battery >= 0, None], 400 - battery)
    # The trapezoid rule, which takes in the worst case.
    used, weights = np.linspace(60, 110, 50 * fine + 1), np.r_[0.5, np.ones(50 * fine - 1), 0.5]

    def action_values(date: int, later: Floats) -> Floats:
        after = np.interp(battery[:, None] - used, battery, later) @ weights / weights.sum()
        cost = (
            prices[date] * charge + 25 * (charge > 0) + np.interp(battery + charge, battery, after)
        )
        return np.where(battery >= 0, cost, FORBIDDEN)

    return Program(12, 0 * battery, action_values, lambda values: np.interp(150, battery, values))
