"""Cases of the main table, for any parameters. The last argument divides a grid's spacing."""

import numpy as np
from scipy import stats

from .program import Floats, Program, quantiles, shift


def trucks(penalty: float, fine: int) -> Program:
    load = 1 + 14 * (np.arange(7000 * fine) + 0.5) / (7000 * fine)
    hired = np.arange(20)[:, None]
    costs = hired + penalty * np.maximum(load - hired, 0)
    return Program(1, 0 * load, lambda *_: costs, lambda values: values.mean())


def rare_losses(fine: int) -> Program:
    covers = np.linspace(0, 1, 11)
    first, second = (axis.ravel() for axis in np.meshgrid(covers, covers))
    costs = 30 * (1 - first) + 80 * (1 - second) + 50 * (first**2 + second**2)
    return Program(
        6, np.zeros(1), lambda _, later: costs[:, None] + later, lambda values: values[0]
    )


def fixed_cost(fee: float, deviation: float, fine: int) -> Program:
    stock = np.linspace(-400, 800, 600 * fine + 1)
    orders = np.linspace(0, 600, 300 * fine + 1)[:, None]
    left = stock[:, None] - quantiles(stats.norm(100, deviation), 200 * fine)

    def carrying(level: Floats) -> Floats:
        return np.where(level > 0, level, -20 * level)

    def action_values(_: int, later: Floats) -> Floats:
        after = (carrying(left) + np.interp(left, stock, later)).mean(axis=1)
        return np.asarray(2 * orders + fee * (orders > 0) + np.interp(stock + orders, stock, after))

    return Program(5, carrying(stock), action_values, lambda values: np.interp(0, stock, values))


def lost_sales_fixed(fee: float, penalty: float, fine: int) -> Program:
    """A state is the stock and the order on its way."""
    stock, orders, demands = np.arange(120), np.arange(41), np.arange(40)
    chances = stats.poisson.pmf(demands, 5)
    left = stock[:, None] - demands
    cost, sales = np.maximum(left, -penalty * left) @ chances, shift(120, -demands, chances)
    arrived = np.minimum(stock[:, None] + orders, 119)

    def action_values(_: int, later: Floats) -> Floats:
        after = np.tensordot(sales, later[arrived], axes=1).transpose(2, 0, 1)
        return np.asarray(after + cost[:, None] + fee * (orders > 0)[:, None, None])

    return Program(90, np.zeros((120, 41)), action_values, lambda values: values[0, 0])


def pricing(items: int, dates: int, fine: int) -> Program:
    prices = np.linspace(0, 6, 600 * fine + 1)[:, None]

    def action_values(_: int, later: Floats) -> Floats:
        sale = np.r_[0, np.ones(items)] * np.exp(-prices)
        return np.asarray(later + sale * (np.roll(later, 1) - later - prices))

    return Program(dates, np.zeros(items + 1), action_values, lambda it: it[items], is_reward=True)


def market_making(dates: int, aversion: float, fine: int) -> Program:
    held, depths = np.arange(-60, 61), np.linspace(0, 3.07, 40 * fine + 1)
    bid, ask = (axis.reshape(-1, 1) for axis in np.meshgrid(depths, depths))
    buys, sells = 0.14 * np.exp(-1.5 * bid), 0.14 * np.exp(-1.5 * ask)
    up, down = buys * (1 - sells), sells * (1 - buys)

    def action_values(_: int, later: Floats) -> Floats:
        ends = np.pad(later + aversion * held**2, 1, mode="edge")
        moves = up * (ends[2:] - ends[1:-1]) + down * (ends[:-2] - ends[1:-1])
        return np.asarray(ends[1:-1] + moves - buys * bid - sells * ask)

    return Program(dates, 1e-3 * held**2, action_values, lambda it: it[60], is_reward=True)


def feed_in(premium: float, swing: float, fine: int) -> Program:
    charge = np.linspace(0, 10, 20 * fine + 1)
    power = np.clip(charge[:, None] - 5, -charge, 10 - charge)
    grid = 0.5 + power

    def action_values(date: int, later: Floats) -> Floats:
        price = 0.8 + swing * np.sin(0.5 * date)
        cost = price * grid + premium * np.minimum(grid, 0) + 0.03 * np.abs(power)
        return np.asarray(cost + np.interp(charge + power, charge, later))

    return Program(24, -0.8 * (charge - 5), action_values, lambda it: np.interp(5, charge, it))


def pump(slots: int, blocks: int, fine: int) -> Program:
    due, starts, was_on = np.indices((slots + 1, blocks + 1, 2))
    starts_left = starts - (1 - was_on)

    def action_values(date: int, later: Floats) -> Floats:
        hour, jitter = date / 2, date * 7 % 5 - 2
        dips = 0.12 * np.exp(-(((hour - 3.5) / 2) ** 2)) + 0.15 * np.exp(
            -(((hour - 13) / 1.5) ** 2)
        )
        off, on = later[due, starts, 0], 0.3 - dips + 0.02 * jitter + later[due - 1, starts_left, 1]
        return np.array([off, np.where((due > 0) & (starts_left >= 0), on, off)])

    return Program(48, 2.0 * due, action_values, lambda values: values[slots, blocks, 0])
