"""The bundled models in JAX, all as costs. States, actions and noise are [batch, size]."""

from collections.abc import Callable
from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jax import Array
from scipy import stats

Transition = tuple[Array, Array]  # the next state, and the cost


@dataclass(frozen=True)
class Model:
    horizon: int
    start: list[float]
    noise_size: int  # standard normals; other laws are functions of them
    step: Callable[[Array, Array, Array, Array, Array], Transition]  # t, x, choice, level, noise
    terminal: Callable[[Array], Array] = lambda x: jnp.zeros(len(x))
    choices: int = 1
    levels: int = 0  # the number of continuous actions
    level: Callable[[Array, Array], Array] = lambda x, raw: raw  # network output -> action
    feasible: Callable[[Array], Array] | None = None  # [batch, choices]
    stop: int | None = None  # the choice that ends an episode
    whole: bool = False  # levels are rounded when the policy is used
    sign: float = 1  # -1 where the model reports a reward


def lq(dim: int = 10, start: float = 1, horizon: int = 20) -> Model:
    h = 1 / horizon

    def step(t: Array, x: Array, k: Array, a: Array, e: Array) -> Transition:
        return (1 + h) * x + h * a + h**0.5 * a * e, h * ((x * x).sum(1) + a[:, 0] ** 2)

    return Model(horizon, [start] * dim, dim, step, lambda x: (x * x).sum(1), levels=1)


def hjb(dim: int = 10, start: float = 0, horizon: int = 20) -> Model:
    h = 1 / horizon

    def step(t: Array, x: Array, k: Array, a: Array, e: Array) -> Transition:
        return x + 2 * h * a + (2 * h) ** 0.5 * e, h * (a * a).sum(1)

    def terminal(x: Array) -> Array:
        return jnp.log((1 + (x * x).sum(1)) / 2)

    return Model(
        horizon, [start] * dim, dim, step, terminal, levels=dim, level=lambda x, raw: raw / dim**0.5
    )


def hedging(wealth: float = 4.6, strike: float = 100, horizon: int = 6) -> Model:
    def step(t: Array, x: Array, k: Array, a: Array, e: Array) -> Transition:
        gain = jnp.where(
            e < stats.norm.ppf(0.6), 0.05, jnp.where(e < stats.norm.ppf(0.7), 0, -0.05)
        )
        return x + gain * jnp.hstack([a, x[:, 1:]]), jnp.zeros(len(x))

    def terminal(x: Array) -> Array:
        return (jnp.maximum(x[:, 1] - strike, 0) - x[:, 0]) ** 2

    return Model(
        horizon, [wealth, 100], 1, step, terminal, levels=1, level=lambda x, raw: 50 + 30 * raw
    )


def gas_storage(inject: float = 0.2, withdraw: float = 0.25, horizon: int = 30) -> Model:
    moves = jnp.array([inject, 0, -withdraw])

    def step(t: Array, x: Array, k: Array, a: Array, e: Array) -> Transition:
        price, stock = x.T
        after = jnp.stack([2.5 + 0.5 * price + 0.05**0.5 * e[:, 0], stock + moves[k]], 1)
        return after, moves[k] * price + 0.01 * stock

    def terminal(x: Array) -> Array:
        return 2 * x[:, 0] * jnp.maximum(4 - x[:, 1], 0)

    def feasible(x: Array) -> Array:
        return jnp.abs(x[:, 1:] + moves - 4) <= 4 + 1e-4

    return Model(horizon, [4, 4], 1, step, terminal, choices=3, feasible=feasible, sign=-1)


def microgrid(capacity: float = 1, switch_cost: float = 0.2, horizon: int = 30) -> Model:
    def step(t: Array, x: Array, k: Array, a: Array, e: Array) -> Transition:
        charge, on, demand = x.T
        power = k * a[:, 0]
        net = charge + power - demand
        cost = 2 * power**2 + switch_cost * jnp.abs(k - on) + 10 * jnp.maximum(net - capacity, 0)
        after = [jnp.clip(net, 0, capacity), k + 0 * on, 0.01 + 0.9 * demand + 0.2 * e[:, 0]]
        return jnp.stack(after, 1), cost

    def level(x: Array, raw: Array) -> Array:
        least = jnp.maximum(x[:, 2:] - x[:, :1], 0.05)
        return jnp.minimum(least + 0.1 * jax.nn.softplus(3 * raw), 10)

    def feasible(x: Array) -> Array:
        return jnp.stack([x[:, 2] <= x[:, 0], jnp.ones(len(x), bool)], 1)

    return Model(horizon, [0, 0, 0.1], 1, step, choices=2, levels=1, level=level, feasible=feasible)


def max_call(assets: int = 5, spot: float = 100) -> Model:
    def payoff(t: Array | int, x: Array) -> Array:
        return jnp.exp(-0.05 * t / 3) * jnp.maximum(x.max(1) - 100, 0)

    def step(t: Array, x: Array, k: Array, a: Array, e: Array) -> Transition:
        return x * jnp.exp(-0.07 / 3 + 0.2 / 3**0.5 * e), -k * payoff(t, x)

    return Model(
        9, [spot] * assets, assets, step, lambda x: -payoff(9, x), choices=2, stop=1, sign=-1
    )


def lost_sales(
    lead_time: int = 2, penalty: float = 4, demand_mean: float = 5, horizon: int = 30
) -> Model:
    assert lead_time >= 2, "lead times of 2 or more only"
    edges = jnp.array(stats.norm.ppf(stats.poisson.cdf(range(int(5 * demand_mean)), demand_mean)))

    def step(t: Array, x: Array, k: Array, a: Array, e: Array) -> Transition:
        gap = x[:, :1] - (e > edges).sum(1, keepdims=True)
        left = jnp.maximum(gap, 0)
        return jnp.hstack([left + x[:, 1:2], x[:, 2:], a]), (left + penalty * (left - gap))[:, 0]

    def level(x: Array, raw: Array) -> Array:
        return 3 * demand_mean * jax.nn.sigmoid(raw - 0.7)

    return Model(horizon, [0] * lead_time, 1, step, levels=1, level=level, whole=True)


MODELS: dict[str, Callable[..., Model]] = {
    model.__name__: model
    for model in (lq, hjb, hedging, gas_storage, microgrid, max_call, lost_sales)
}
