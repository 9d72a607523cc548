#!/usr/bin/env python3
"""One small network for all dates, trained in JAX on simulated paths.

    one_network.py serial [--steps 2000] [--rate 0.003]

Prints JSON: the policy's value on fresh paths, its standard error, and the CPU seconds of training
with and without compilation. The cases are those of benches/problems, but each has its scales and
its starting actions set by hand. One with a window is trained and scored for the long run.
"""

import argparse
import json
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jax.random import normal, split

DATA = Path(__file__).resolve().parents[1] / "problems" / "data"
WIDTH = 32
WARM_UP = 200  # the dates that a long-run value leaves out

Transition = tuple[Array, Array]  # the next states, and the costs
Step = Callable[[Array, Array, Array, Array], Transition]  # date, states, network outputs, key
Weights = tuple[list[tuple[Array, Array]], Array]  # the layers, and a linear map beside them
Training = tuple[Weights, Any, Array]  # the weights, the optimiser's state, and the batch's states


@dataclass(frozen=True)
class Case:
    """States are [batch, size]."""

    start: Array
    inputs: Callable[[Array, Array], Array]  # of the date and the states
    step: Step
    outputs: int
    window: int  # the dates that one gradient runs through
    scored: int | None  # the last dates of a window, whose mean is the loss; None for an episode
    steps: int
    rate: float
    batch: int = 128
    exact_step: Step | None = None  # for evaluation, where `step` is a relaxation

    def starts(self, count: int) -> Array:
        return jnp.tile(jnp.asarray(self.start, jnp.float32), (count, 1))


def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("case", choices=CASES)
    cli.add_argument("--steps", type=int)
    cli.add_argument("--rate", type=float)
    args = cli.parse_args()
    case, key = CASES[args.case](), jax.random.key(0)
    case = replace(case, steps=args.steps or case.steps, rate=args.rate or case.rate)

    began = time.process_time()
    compiled = jax.jit(lambda key: train(case, key)).lower(key).compile()
    ready = time.process_time()
    weights = jax.block_until_ready(compiled(key))
    ended = time.process_time()

    mean, std_error = evaluate(case, weights)
    seconds = {"cpu_seconds": round(ended - began, 1), "without_compile": round(ended - ready, 1)}
    print(json.dumps({"case": args.case, "mean": mean, "std_error": std_error, **seconds}))


def train(case: Case, key: Array) -> Weights:
    start = case.starts(case.batch)
    weights = first_weights(key, case.inputs(jnp.array(0), start).shape[1], case.outputs)
    rates = optax.warmup_cosine_decay_schedule(0, case.rate, 50, case.steps)
    optimizer = optax.chain(optax.clip_by_global_norm(10), optax.adam(rates))

    def loss(weights: Weights, x: Array, key: Array) -> tuple[Array, Array]:
        x, costs = simulate(case, weights, x, key, case.window)
        return costs[-case.scored :].mean() if case.scored else jnp.log(costs.mean()), x

    def descend(training: Training, key: Array) -> tuple[Training, None]:
        weights, state, x = training
        gradient, x = jax.grad(loss, has_aux=True)(weights, x, key)
        change, state = optimizer.update(gradient, state)
        # Most windows go on from where the last one ended, so that they see the long run.
        restarts = jax.random.uniform(key, (case.batch, 1)) < (0.25 if case.scored else 1)
        return (optax.apply_updates(weights, change), state, jnp.where(restarts, start, x)), None

    training = weights, optimizer.init(weights), start
    return jax.lax.scan(descend, training, split(key, case.steps))[0][0]


def evaluate(case: Case, weights: Weights) -> tuple[float, float]:
    """The mean and its standard error: of a date's cost in the long run, or of an episode's."""
    paths, dates = (4000, 700) if case.scored else (40_000, case.window)
    exact = replace(case, step=case.exact_step or case.step)
    _, costs = simulate(exact, weights, case.starts(paths), jax.random.key(1), dates)
    values = np.asarray(costs[WARM_UP:].mean(0) if case.scored else costs.sum(0), float)
    return values.mean(), values.std() / paths**0.5


def simulate(case: Case, weights: Weights, x: Array, key: Array, dates: int) -> Transition:
    """The last states, and the costs as [date, batch]."""

    def step(x: Array, now: tuple[Array, Array]) -> Transition:
        t, key = now
        return case.step(t, x, network(weights, case.inputs(t, x)), key)

    return jax.lax.scan(step, x, (jnp.arange(dates), split(key, dates)))


def first_weights(key: Array, inputs: int, outputs: int) -> Weights:
    shapes = (inputs, WIDTH, 1), (WIDTH, WIDTH, 1), (WIDTH, outputs, 0.1)
    layers = [
        (gain * normal(layer_key, (rows, columns)) / rows**0.5, jnp.zeros(columns))
        for layer_key, (rows, columns, gain) in zip(split(key, 3), shapes, strict=True)
    ]
    return layers, jnp.zeros((inputs, outputs))


def network(weights: Weights, inputs: Array) -> Array:
    (layers, skip), hidden = weights, inputs
    for matrix, bias in layers[:-1]:
        hidden = jax.nn.silu(hidden @ matrix + bias)
    matrix, bias = layers[-1]
    return hidden @ matrix + bias + inputs @ skip


def advance(pipeline: Array, left: Array | float, sent: Array) -> Array:
    """A pipeline is the stock on hand, and then the orders on their way."""
    return jnp.concatenate([pipeline[..., 1:], sent[..., None]], -1).at[..., 0].add(left)


def serial() -> Case:
    def step(t: Array, x: Array, out: Array, key: Array) -> Transition:
        pipelines = jnp.split(x, [2, 6, 9], 1)
        held = jnp.stack([pipeline[:, 0] for pipeline in pipelines], 1)
        sent = jnp.minimum(jnp.maximum(5 + 3 * out, 0), jnp.roll(held, 1, 1).at[:, 0].set(20))
        onward = jnp.roll(sent, -1, 1)
        left = held - onward.at[:, 3].set(jnp.maximum(5 + 2 * normal(key, (len(x),)), 0))
        holding = jnp.maximum(left, 0) @ jnp.array([0.1, 0.2, 0.5, 1])
        cost = holding + 9 * jnp.maximum(-left[:, 3], 0)
        after = [advance(pipelines[k], left[:, k], sent[:, k]) for k in range(4)]
        return jnp.concatenate(after, 1), cost

    def inputs(t: Array, x: Array) -> Array:
        return (x - 5) / 4

    start = jnp.array([5.0] * 13)
    return Case(start, inputs, step, outputs=4, window=36, scored=16, steps=2000, rate=0.003)


def transshipment() -> Case:
    mean = jnp.array([3.743, 4.750, 4.555, 3.801, 6.852, 3.425, 2.598, 7.266, 5.902, 4.933])
    sd = jnp.array([1.765, 2.124, 1.622, 1.405, 1.714, 1.590, 0.879, 2.701, 2.127, 2.391])
    usual = jnp.concatenate([jnp.full(3, mean.sum()), jnp.repeat(mean, 6)])

    def step(t: Array, x: Array, out: Array, key: Array) -> Transition:
        centre, stores, z = x[:, :3], x[:, 3:].reshape(-1, 10, 6), normal(key, (len(x), 11))
        order = jnp.maximum(mean.sum() * (1 + out[:, 0] / 2), 0)
        sent = jax.nn.softmax(out[:, 1:] + jnp.log(mean)) * centre[:, :1]
        left = stores[..., 0] - mean - sd * (z[:, :1] + z[:, 1:]) / 2**0.5
        after = [advance(centre, 0, order), advance(stores, left, sent).reshape(-1, 60)]
        return jnp.concatenate(after, 1), jnp.maximum(left, -4 * left).mean(1)

    def inputs(t: Array, x: Array) -> Array:
        return x / usual - 1

    return Case(usual, inputs, step, outputs=11, window=26, scored=12, steps=2500, rate=0.004)


def dual_sourcing() -> Case:
    """Orders are real in training, and rounded in evaluation."""

    def step(t: Array, x: Array, out: Array, key: Array, is_whole: bool = False) -> Transition:
        orders = jnp.clip(out + jnp.array([1, 2]), 0, jnp.array([8, 4]))
        orders = jnp.round(orders) if is_whole else orders
        left = x[:, 0] + orders[:, 0] - jax.random.randint(key, (len(x),), 0, 5)
        return advance(x, left, orders[:, 1]), 20 * orders[:, 0] + jnp.maximum(5 * left, -95 * left)

    return Case(
        start=jnp.array([2.0] * 4),
        inputs=lambda t, x: x / 2 - 1,
        step=step,
        outputs=2,
        window=16,
        scored=8,
        steps=3000,
        rate=0.005,
        batch=256,
        exact_step=lambda t, x, out, key: step(t, x, out, key, is_whole=True),
    )


def box_lqr() -> Case:
    system = json.loads((DATA / "box_lqr.json").read_text())
    a, b = jnp.array(system["A"]), jnp.array(system["B"])

    def step(t: Array, x: Array, out: Array, key: Array) -> Transition:
        u = 0.1 * jnp.tanh(out)
        return x @ a.T + u @ b.T + 0.5 * normal(key, x.shape), (x**2).sum(1) + (u**2).sum(1)

    start = jnp.zeros(8)
    return Case(start, lambda t, x: x, step, outputs=2, window=60, scored=30, steps=1500, rate=0.01)


class Hydro:
    """A state is four regions' storage, and then their inflows."""

    def __init__(self, horizon: int, is_autoregressive: bool) -> None:
        data = json.loads((DATA / "hydro.json").read_text())
        plants = data.pop("thermal_min_max_cost")
        self.horizon, self.is_autoregressive = horizon, is_autoregressive
        self.data = {name: jnp.array(value) for name, value in data.items()}
        self.roots = jnp.linalg.cholesky(self.data["sigma"])
        self.tier_price, self.tier_depth = self.data["deficit_cost_depth"].T
        self.least_flow = jnp.array([-5625, -600, -4000])
        self.most_flow = jnp.array([7379, 1000, 3154])

        # Each region's plants in merit order, padded with plants of no size.
        table = np.zeros((4, max(map(len, plants)), 3))
        for region, rows in zip(table, plants, strict=True):
            region[: len(rows)] = sorted(rows, key=lambda plant: plant[2])
        least, most, self.price = table[..., 0], table[..., 1], table[..., 2]
        self.size = most - least
        self.cheaper = self.size.cumsum(1) - self.size
        self.must_run, self.must_pay = least.sum(1), (least * self.price).sum()

    def case(self) -> Case:
        inflow = self.data["inflow_start_ar" if self.is_autoregressive else "inflow_start_iid"]
        return Case(
            start=jnp.concatenate([self.data["storage_start"], inflow]),
            inputs=self.inputs,
            step=self.step,
            outputs=8,
            window=self.horizon,
            scored=None,
            steps=2500,
            rate=0.005,
            batch=64,
        )

    def inputs(self, t: Array, x: Array) -> Array:
        angle, left = 2 * jnp.pi * t / 12, self.horizon - t
        season = [jnp.sin(angle), jnp.cos(angle), jnp.sin(2 * angle), jnp.cos(2 * angle)]
        clock = [*season, 2 / left, 2 * jnp.exp(-left / 12)]
        storage = 4 * x[:, :4] / self.data["storage_max"] - 2
        inflow = 3 * jnp.log(x[:, 4:] / self.data["mu"][(t - 1) % 12])
        return jnp.concatenate([storage, inflow, jnp.tile(jnp.stack(clock), (len(x), 1))], 1)

    def step(self, t: Array, x: Array, out: Array, key: Array) -> Transition:
        month, water = t % 12, x[:, :4] + x[:, 4:]
        imports = self.imports(jax.nn.sigmoid(out))
        room = jnp.maximum(self.data["demand"][month] - imports - self.must_run, 0)
        # The network chooses the thermal output, and water meets the rest if it can.
        wanted = room - self.size.sum(1) * jax.nn.softplus(4 * out[:, 4:] - 1) / 4
        turbined = jnp.clip(wanted, 0, jnp.minimum(water, self.data["turbine_max"]))
        cost = self.cost(month, (room - turbined)[..., None])
        inflow = self.inflow(t, month, x, key)
        storage = jnp.minimum(water - turbined, self.data["storage_max"])
        return jnp.concatenate([storage, inflow], 1), cost * 0.9906**t

    def imports(self, share: Array) -> Array:
        """Each region's net import, with each exchange at this share of its range."""
        flow = self.least_flow + (self.most_flow - self.least_flow) * share[:, :3]
        floor = jnp.maximum(-3053 - flow[:, 2], -2236)
        north = floor + (3951 - floor) * share[:, 3]
        first = flow[:, 2] - flow[:, 0] - flow[:, 1]
        return jnp.stack([first, flow[:, 0], flow[:, 1] + north, -flow[:, 2] - north], 1)

    def cost(self, month: Array, needed: Array) -> Array:
        """What thermal plants and deficits cost. `needed` is [batch, region, 1]."""
        widths = self.data["demand"][month][:, None] * self.tier_depth
        short = needed - self.size.sum(1)[:, None] - (widths.cumsum(1) - widths)
        running = jnp.clip(needed - self.cheaper, 0, self.size)
        thermal = self.must_pay + (running * self.price).sum((1, 2))
        return thermal + (jnp.maximum(short, 0) * jnp.diff(self.tier_price, prepend=0)).sum((1, 2))

    def inflow(self, t: Array, month: Array, x: Array, key: Array) -> Array:
        if not self.is_autoregressive:
            return jax.random.choice(key, self.data["history"][(t + 1) % 12], (len(x),))
        gamma, mu = self.data["gamma"][month], self.data["mu"]
        shock = normal(key, (len(x), 4)) @ self.roots[month].T
        return jnp.exp(shock) * mu[month] * (1 - gamma + gamma * x[:, 4:] / mu[month - 1])


CASES: dict[str, Callable[[], Case]] = {
    "serial": serial,
    "transshipment": transshipment,
    "dual_sourcing": dual_sourcing,
    "box_lqr": box_lqr,
    "hydro_24": lambda: Hydro(24, is_autoregressive=False).case(),
    "hydro_120": lambda: Hydro(120, is_autoregressive=True).case(),
}

if __name__ == "__main__":
    main()
