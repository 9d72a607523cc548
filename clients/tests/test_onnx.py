"""ONNX Runtime on an exported policy, against Act."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from numpy.typing import ArrayLike
from onnxruntime import InferenceSession
from support import BUILD, QUICK, ROOT, Server, run

import costate

BUNDLED = sorted(file.stem for file in (ROOT / "plugins/models/examples").glob("*.rs"))


class Exported:
    def __init__(self, client: costate.Client, policy: str, folder: Path, **options: bool) -> None:
        file = folder / "policy.onnx"
        client.export_onnx(policy, file, **options)
        onnx.checker.check_model(file, full_check=True)
        self.session = InferenceSession(file)
        self.dtype = np.float64 if options.get("float64") else np.float32

    def act(self, step: int, state: ArrayLike, **context: ArrayLike) -> np.ndarray:
        inputs = {"state": state, **context}
        feed = {name: np.asarray(rows, self.dtype) for name, rows in inputs.items()}
        [action] = self.session.run(["action"], {"step": np.array(step, np.int64), **feed})
        assert action.dtype == self.dtype
        return action


def assert_agree(actual: np.ndarray, expected: np.ndarray, tolerance: float = 2e-7) -> None:
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


def varied_inputs(client: costate.Client, model: costate.proto.Model) -> dict[str, np.ndarray]:
    """Rows within what a pilot simulation saw, a third of their elements at its very ends."""
    split = sum(state.size for state in model.states)
    width = split + sum(context.size for context in model.contexts)
    ranges = client.check(model.name).ranges[:width]
    low, high = np.array([[r.low for r in ranges], [r.high for r in ranges]])
    shares = np.random.default_rng(0).uniform(-0.25, 1.25, (200, width)).clip(0, 1)
    rows = (low + shares * (high - low)).astype(np.float32)
    return {"state": rows[:, :split]} | ({"context": rows[:, split:]} if model.contexts else {})


@pytest.mark.parametrize("model", BUNDLED)
@pytest.mark.parametrize("is_trained", [False, True])
def test_every_bundled_model_agrees(
    client: costate.Client, model: str, is_trained: bool, tmp_path: Path
) -> None:
    # With no time, a baseline is stored, in float64. Networks must train a while to beat one.
    budget = {"algorithm": "auto", "max_steps": 300} if is_trained else {"time_budget": 1e-9}
    policy = client.train(model, **QUICK | budget)
    last_method = policy.method.algorithm.split("+")[-1]
    assert last_method.startswith(("idle", "constant", "rule:")) != is_trained
    exported = Exported(client, policy.id, tmp_path, float64=not is_trained)
    inputs = varied_inputs(client, policy.model)
    horizon = policy.model.horizon
    for step in {0, horizon // 3, horizon // 2, horizon - 1}:
        expected = client.act(policy.id, step, **inputs).action
        assert_agree(exported.act(step, **inputs), expected)
        first = {name: rows[:1] for name, rows in inputs.items()}
        assert_agree(exported.act(step, **first), expected[:1])


def test_rounding_to_float32_leaves_a_tank_as_full(client: costate.Client, tmp_path: Path) -> None:
    policy = client.train("gas_storage", {"horizon": 25}, **QUICK | {"max_steps": 60}).id
    exported = Exported(client, policy, tmp_path)
    # Every level that trades can reach, as sums of 0.05 give them. 7.8 and 0.25 are a trade away
    # from the limits, and float32 rounds 7.8 up.
    levels = np.cumsum([0.0] + [0.05] * 160)
    states = np.array([[price, stock] for price in (-5, 2, 4, 5, 6, 9) for stock in levels])
    filled = False
    for step in range(25):
        trades = exported.act(step, states)
        assert np.array_equal(trades, client.act(policy, step, states).action)
        stocks = states[:, 1] + np.array([0.2, 0, -0.25])[trades[:, 0].astype(int)]
        assert stocks.min() > -1e-9 and stocks.max() < 8 + 1e-9
        filled |= (np.isclose(stocks, 8) & (trades[:, 0] == 0)).any()
    assert filled


def test_bounds_that_depend_on_the_state_are_met(
    client: costate.Client, battery: str, tmp_path: Path
) -> None:
    charge = np.tile([0.0, 0.5, 3.5, 4.0], 50)[:, None]
    prices = np.random.default_rng(0).uniform(-500, 500, (200, 24)).astype(np.float32)
    power = Exported(client, battery, tmp_path).act(5, charge, context=prices)
    assert_agree(power, client.act(battery, 5, charge, context=prices).action)
    low, high = np.float32([-np.minimum(charge * 0.95, 1), np.minimum((4 - charge) / 0.95, 1)])
    assert ((low <= power) & (power <= high)).all()
    assert (power == low).any() and (power == high).any()


@pytest.mark.parametrize("step", [-1, -4, 4, 2**40])
def test_a_step_out_of_range_gives_nan(
    client: costate.Client, gas: str, step: int, tmp_path: Path
) -> None:
    assert np.isnan(Exported(client, gas, tmp_path).act(step, [[4, 4], [5, 2]])).all()


def test_a_state_that_act_refuses_gives_nan_in_its_row_alone(
    client: costate.Client, gas: str, tmp_path: Path
) -> None:
    refused = [[4, 9], [4, -1], [np.nan, 4], [np.inf, 4]]
    for state in refused:
        with pytest.raises((costate.FailedPrecondition, costate.InvalidArgument)):
            client.act(gas, 1, state)
    actions = Exported(client, gas, tmp_path).act(1, [[4, 4], *refused])
    assert actions[0] == client.act(gas, 1, [4, 4]).action
    assert np.isnan(actions[1:]).all()


def test_float64_agrees_to_the_last_digits(client: costate.Client, lq: str, tmp_path: Path) -> None:
    states = np.random.default_rng(0).normal(size=(50, 2))
    actions = Exported(client, lq, tmp_path, float64=True).act(2, states)
    assert_agree(actions, client.act(lq, 2, states).action, 1e-12)


def test_a_model_that_needs_float64_is_not_exported_in_float32(
    client: costate.Client, tmp_path: Path
) -> None:
    policy = client.train("gas_storage", {"inject": 1e-7, "withdraw": 1e-7, "horizon": 2}, **QUICK)
    assert policy.method.precision == "float64"
    with pytest.raises(costate.FailedPrecondition, match="export it as float64"):
        Exported(client, policy.id, tmp_path)
    states = [[4, 4 - 1e-7], [6, 4 + 1e-7]]
    actions = Exported(client, policy.id, tmp_path, float64=True).act(1, states)
    assert np.array_equal(actions, client.act(policy.id, 1, states).action)


def test_the_command_writes_a_file_that_describes_itself(
    server: Server, gas: str, tmp_path: Path
) -> None:
    files = [tmp_path / "remote.onnx", tmp_path / "local.onnx"]
    export = [BUILD / "costate", "export", "gas", "--json", "--onnx"]
    report = json.loads(run(*export, files[0], "--server", server.address))
    run(*export, files[1], "--store", server.store)
    assert report == {"policy": gas, "file": str(files[0]), "bytes": files[0].stat().st_size}
    assert files[0].read_bytes() == files[1].read_bytes()

    session = InferenceSession(files[0])
    assert [(v.name, v.type, v.shape) for v in session.get_inputs() + session.get_outputs()] == [
        ("step", "tensor(int64)", []),
        ("state", "tensor(float)", ["batch", 2]),
        ("action", "tensor(float)", ["batch", 1]),
    ]
    assert session.get_modelmeta().custom_metadata_map == {
        "policy": gas,
        "model": "gas_storage",
        "horizon": "4",
        "state": '["price","stock"]',
        "context": "[]",
        "action": '["trade"]',
        "options": '{"trade":["inject","hold","withdraw"]}',
    }
