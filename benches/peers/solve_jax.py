#!/usr/bin/env python3
"""Hybrid-Now in JAX, as an expert would tune it: the peer for time to accuracy.

    solve_jax.py gas_storage inject=0.3 [--steps 400] [--polish 1000]

Prints JSON: the policy's Monte Carlo value, its standard error, training seconds with and without
compilation, and the speed of evaluation.
"""

import argparse
import itertools
import json
import time
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array
from jax.random import fold_in, normal, split

from models_jax import MODELS, Model

Layers = list[tuple[Array, Array]]  # weights and biases; a policy per date has a leading axis more
Loss = Callable[[Layers, Array, Array], Array]  # of the weights, a key, and progress from 0 to 1
Paths = tuple[Array, Array, Array]  # the state, whether the episode goes on, and the cost so far

POOL = 16384  # training states per date
CHUNK = 10_000  # paths per call in evaluation


@dataclass(frozen=True)
class Settings:
    steps: int = 400  # for a date's policy; its value network takes twice as many
    passes: int = 2
    polish: int = 0  # steps of joint training
    batch: int = 256
    width: int = 32
    seed: int = 0
    paths: int = 400_000
    rate: float = 1e-2
    bins: int = 0  # hat functions per input
    blur: float = 0.3  # noise added to training states, in standard deviations


class Value(NamedTuple):
    """A value network, with the scales of its inputs and of its output."""

    layers: Layers
    scale: Array
    mean: Array
    spread: Array


def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("model", choices=MODELS)
    cli.add_argument("parameters", nargs="*", metavar="KEY=VALUE")
    for field in fields(Settings):
        cli.add_argument(f"--{field.name}", type=type(field.default), default=field.default)
    flags = vars(cli.parse_args())
    words = (word.split("=") for word in flags.pop("parameters"))
    model = MODELS[flags.pop("model")](**{key: json.loads(text) for key, text in words})
    print(json.dumps(measure(Solver(model, Settings(**flags)))))


def measure(solver: "Solver") -> dict[str, float]:
    compiling: list[float] = []

    def note_compilation(event: str, duration_secs: float, **_: str | int) -> None:
        if "backend_compile" in event or "mlir" in event:
            compiling.append(duration_secs)

    jax.monitoring.register_event_duration_secs_listener(note_compilation)
    began = time.time()
    policies, scales = jax.block_until_ready(solver.train(jax.random.key(solver.settings.seed)))
    seconds, compiled = time.time() - began, sum(compiling)
    costs, speed = solver.evaluate(policies, scales)
    return {
        "mean": solver.model.sign * float(costs.mean()),
        "std_error": float(costs.std()) / len(costs) ** 0.5,
        "train_seconds": round(seconds, 1),
        "without_compile": round(seconds - compiled, 1),
        "paths_per_second": round(speed),
    }


class Solver:
    """A model and settings, which are constants of the compiled methods."""

    def __init__(self, model: Model, settings: Settings) -> None:
        self.model, self.settings = model, settings
        self.start = jnp.array(model.start, float)

    def train(self, key: Array) -> tuple[Layers, Array]:
        """The policy and the scale of its inputs, at each date."""
        model, settings = self.model, self.settings
        policy, value = self.new_net(key, model.choices + model.levels), self.new_net(key, 1)
        policies = stack([policy] * model.horizon)
        scales = jnp.tile(jnp.stack([self.start, 1 + self.start]), (model.horizon, 1, 1))
        pools: Array | None = None
        for sweep in range(settings.passes):
            key, k1, k2 = split(key, 3)
            visited: Array = self.simulate(policies, scales, k1, POOL, 0.3**sweep, False)[1]
            # Earlier passes keep a share, or the policy forgets the states that it learnt to avoid.
            pools = (
                visited if pools is None else jnp.hstack([visited[:, POOL // 8 :], pools[:, ::8]])
            )
            spread = pools.std(1)
            spread = jnp.maximum(spread, 0.3 * spread.max(0) + 1e-6)
            pools += settings.blur * 0.3**sweep * spread[:, None] * normal(k2, pools.shape)
            scales = jnp.stack([pools.mean(1), spread], 1)
            later, learnt = Value(value, scales[-1], jnp.float32(0), jnp.float32(1)), []
            for t in reversed(range(model.horizon)):
                last = t == model.horizon - 1
                steps = settings.steps * (4 if last else 1)
                policy, later = self.solve_date(
                    last, t, policy, later, pools[t], scales[t], fold_in(key, t), steps
                )
                learnt.append(policy)
            policies = stack(learnt[::-1])
        return self.polish(policies, scales, key) if settings.polish else policies, scales

    def evaluate(self, policies: Layers, scales: Array) -> tuple[Array, float]:
        """The mean cost of each antithetic pair of fresh paths, and the paths per second."""

        @jax.jit
        def pairs(key: Array) -> Array:
            costs: Array = self.simulate(policies, scales, key, CHUNK, None, self.model.whole)[0]
            return costs.reshape(2, -1).mean(0)

        keys = split(jax.random.key(self.settings.seed + 1000), self.settings.paths // CHUNK)
        pairs(keys[0]).block_until_ready()
        began = time.time()
        costs = jax.block_until_ready([pairs(key) for key in keys])
        speed = self.settings.paths / (time.time() - began)
        return jnp.hstack(costs), speed

    @partial(jax.jit, static_argnums=(0, 1))
    def solve_date(
        self,
        last: bool,
        t: Array,
        policy: Layers,
        later: Value,
        pool: Array,
        scale: Array,
        key: Array,
        steps: Array,
    ) -> tuple[Layers, Value]:
        """Trains one date's policy, then its value, each from the later date's weights."""
        batch, rate = self.settings.batch, self.settings.rate
        q_values = partial(self.q_values, t, None if last else later)

        def policy_loss(layers: Layers, key: Array, progress: Array) -> Array:
            x = pool[jax.random.randint(key, (batch,), 0, POOL)]
            logits, level = self.decide(layers, scale, x)
            q = q_values(x, level, fold_in(key, 1))
            # Without this term an output that saturates at one date stays stuck at earlier ones.
            raw = self.run_net(layers, scale, x)[:, self.model.choices :]
            unstick: Array = 1e-3 * (jax.nn.relu(jnp.abs(raw) - 4) ** 2).sum(1).mean()
            if self.model.choices == 1:
                return q.mean() + unstick
            fit, weights = choice_loss(logits, jax.lax.stop_gradient(q), progress)
            return fit + unstick + (weights * q).sum(1).mean() * (self.model.levels > 0)

        k1, k2, k3 = split(key, 3)
        policy = minimise(policy_loss, policy, k1, steps, rate)
        logits, level = self.decide(policy, scale, pool)
        q = jax.lax.map(lambda key: q_values(pool, level, key), split(k2, 4)).mean(0)
        target = jnp.take_along_axis(q, logits.argmax(1)[:, None], 1)[:, 0]
        mean, spread = target.mean(), target.std() + 1e-9

        def value_loss(layers: Layers, key: Array, progress: Array) -> Array:
            rows = jax.random.randint(key, (batch,), 0, POOL)
            fitted = self.run_net(layers, scale, pool[rows])[:, 0]
            return ((fitted - (target[rows] - mean) / spread) ** 2).mean()

        layers = minimise(value_loss, later.layers, k3, 2 * steps, rate)
        return policy, Value(layers, scale, mean, spread)

    def q_values(self, t: Array, later: Value | None, x: Array, level: Array, key: Array) -> Array:
        """[batch, choices], each the mean over an antithetic pair of noises."""
        model, size = self.model, 2 * len(x)

        def value_later(x: Array) -> Array:
            if later is None:
                return model.terminal(x)
            return later.mean + later.spread * self.run_net(later.layers, later.scale, x)[:, 0]

        e, twice = self.noise(key, size), partial(jnp.tile, reps=(2, 1))
        steps = [
            model.step(t, twice(x), jnp.full(size, k), twice(level), e)
            for k in range(model.choices)
        ]
        q = [
            cost + (0 if k == model.stop else value_later(after))
            for k, (after, cost) in enumerate(steps)
        ]
        return jnp.stack(q, 1).reshape(2, len(x), -1).mean(0)

    @partial(jax.jit, static_argnums=0)
    def polish(self, policies: Layers, scales: Array, key: Array) -> Layers:
        """Trains all dates at once, on the simulated cost."""

        def loss(policies: Layers, key: Array, progress: Array) -> Array:
            costs: Array = self.simulate(policies, scales, key, self.settings.batch, None, False)[0]
            return costs.mean()

        return minimise(loss, policies, key, self.settings.polish, self.settings.rate / 5)

    @partial(jax.jit, static_argnums=(0, 4, 6))
    def simulate(
        self,
        policies: Layers,
        scales: Array,
        key: Array,
        size: int,
        explore: Array | None,
        rounded: bool,
    ) -> tuple[Array, Array]:
        """Costs of `size` paths, and their states by date. `explore` perturbs the actions."""
        model = self.model

        def advance(paths: Paths, date: tuple[Array, Layers, Array, Array]) -> tuple[Paths, Array]:
            (x, alive, total), (t, layers, scale, key) = paths, date
            k1, k2, k3, k4 = split(key, 4)
            jitter = 0 if explore is None else explore * normal(k1, (size, model.levels))
            logits, level = self.decide(layers, scale, x, jitter)
            if explore is not None:
                random = jnp.where(logits > -1e8, jax.random.gumbel(k2, logits.shape), -1e9)
                logits = jnp.where(jax.random.uniform(k3, (size, 1)) < explore, random, logits)
            choice, level = logits.argmax(1), jnp.round(level) if rounded else level
            after, cost = model.step(t, x, choice, level, self.noise(k4, size))
            goes_on = alive * (choice != model.stop) if model.stop else alive
            return (after, goes_on, total + alive * cost), x

        first = jnp.tile(self.start, (size, 1)), jnp.ones(size), jnp.zeros(size)
        dates = jnp.arange(model.horizon), policies, scales, split(key, model.horizon)
        (x, alive, total), states = jax.lax.scan(advance, first, dates)
        return total + alive * model.terminal(x), states

    def decide(
        self, layers: Layers, scale: Array, x: Array, jitter: Array | float = 0.0
    ) -> tuple[Array, Array]:
        """The logits of the choices, and the continuous actions."""
        model, out = self.model, self.run_net(layers, scale, x)
        logits = out[:, : model.choices]
        if model.feasible:
            logits = jnp.where(model.feasible(x), logits, -1e9)
        return logits, model.level(x, out[:, model.choices :] + jitter)

    def new_net(self, key: Array, outputs: int) -> Layers:
        inputs, width = len(self.start) * (1 + self.settings.bins), self.settings.width
        shapes = zip(
            split(key, 3), itertools.pairwise([inputs, width, width, outputs]), strict=True
        )
        *hidden, (w, b) = [(normal(k, (i, o)) / i**0.5, jnp.zeros(o)) for k, (i, o) in shapes]
        return [*hidden, (0.1 * w, b)]

    def run_net(self, layers: Layers, scale: Array, x: Array) -> Array:
        x, bins = (x - scale[0]) / scale[1], self.settings.bins
        if bins:  # hat functions of each input resolve kinks that a small network smooths over
            offset = (x[:, :, None] + 3) * (bins - 1) / 6 - jnp.arange(bins)
            x = jnp.hstack([x, jax.nn.relu(1 - jnp.abs(offset)).reshape(len(x), -1)])
        for w, b in layers[:-1]:
            x = jax.nn.silu(x @ w + b)
        return x @ layers[-1][0] + layers[-1][1]

    def noise(self, key: Array, size: int) -> Array:
        half = normal(key, (size // 2, self.model.noise_size))
        return jnp.vstack([half, -half])


def choice_loss(logits: Array, q: Array, progress: Array) -> tuple[Array, Array]:
    """The loss of the logits, and each choice's weight in the loss of the continuous actions.

    It begins as cross-entropy weighted by regret, which has the expected cost's optimum and no
    flat regions, and ends as the expected cost.
    """
    ok = logits > -1e8
    regret = ok * (q - jnp.where(ok, q, jnp.inf).min(1, keepdims=True))
    p = jax.nn.softmax(4 * logits)
    others = jax.nn.logsumexp(4 * logits[:, None, :] - 1e9 * jnp.eye(logits.shape[1]), 2)
    entropy = (regret * (jax.nn.logsumexp(4 * logits, 1, keepdims=True) - others)).sum(1).mean()
    fit = jnp.where(progress < 0.5, entropy, (p * regret).sum(1).mean())
    return fit, jax.lax.stop_gradient(ok * (p + 0.1))


def minimise(loss: Loss, layers: Layers, key: Array, steps: Array | int, rate: float) -> Layers:
    """`steps` of Adam, with a cosine schedule."""
    adam = optax.flatten(optax.scale_by_adam(b2=0.99))

    def update(i: Array, carry: tuple[Layers, object]) -> tuple[Layers, object]:
        layers, state = carry
        change, state = adam.update(jax.grad(loss)(layers, fold_in(key, i), i / steps), state)
        size = rate * jnp.minimum(1, (i + 1) / 20) * (1 + jnp.cos(jnp.pi * i / steps)) / 2
        return jax.tree.map(lambda p, c: p - size * c, layers, change), state

    trained: Layers = jax.lax.fori_loop(0, steps, update, (layers, adam.init(layers)))[0]
    return trained


def stack(nets: list[Layers]) -> Layers:
    stacked: Layers = jax.tree.map(lambda *leaves: jnp.stack(leaves), *nets)
    return stacked


if __name__ == "__main__":
    main()
