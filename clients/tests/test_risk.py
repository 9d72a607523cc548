"""A policy that is trained for a risk, from training to Act and ONNX."""

from pathlib import Path

import numpy as np
import pytest
from onnxruntime import InferenceSession
from support import QUICK

import costate


@pytest.fixture(scope="module")
def careful(client: costate.Client) -> costate.proto.Policy:
    parameters = {"dim": 1, "horizon": 3}
    return client.train("hjb", parameters, name="careful", risk="CVaR:0.9", **QUICK)


def test_act_names_the_running_total_and_needs_it(
    client: costate.Client, careful: costate.proto.Policy
) -> None:
    described = client.policy(careful.id)
    assert (described.risk.measure, described.risk.carried) == ("cvar:0.9", "running_total")
    assert [state.name for state in described.model.states] == ["x", "running_total"]
    assert client.act(careful.id, 1, {"x": 0.5, "running_total": 1}).carried == "running_total"
    for lacking in ([0.5], {"x": 0.5}):
        with pytest.raises(costate.InvalidArgument, match="carry `running_total`"):
            client.act(careful.id, 1, lacking)


def test_onnx_takes_the_running_total_as_its_last_state(
    client: costate.Client, careful: costate.proto.Policy, tmp_path: Path
) -> None:
    client.export_onnx(careful.id, tmp_path / "policy.onnx")
    session = InferenceSession(tmp_path / "policy.onnx")
    states = np.array([[0.5, 0], [0.5, 2], [-1, 1]], np.float32)
    [actions] = session.run(["action"], {"step": np.array(1, np.int64), "state": states})
    np.testing.assert_allclose(actions, client.act(careful.id, 1, states).action, atol=1e-6)
    assert session.get_modelmeta().custom_metadata_map["duty"] == careful.risk.duty


def test_a_stress_test_carries_the_running_total_too(
    client: costate.Client, careful: costate.proto.Policy
) -> None:
    unchanged = costate.proto.Scenario(parameters='{"dim": 1}')
    usual = client.evaluate(careful.id, paths=1000)
    request = costate.proto.EvaluateRequest(policy=careful.id, paths=1000, scenario=unchanged)
    *_, last = client.events(request, costate.proto.EvaluateResponse)
    assert last.estimate.mean == usual.mean
    assert usual.risk.measure == "cvar:0.9"
    assert usual.mean < usual.risk.total.low < usual.risk.total.high


def test_a_level_in_percent_is_refused(client: costate.Client) -> None:
    with pytest.raises(costate.InvalidArgument, match="the mean of the worst 5%"):
        client.train("lq", risk="cvar:95")
