"""`costate.Stream`, and the HTTP/2 beneath it."""

import signal
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest
from support import QUICK, Server

import costate
from costate._endpoint import Endpoint
from costate._http2 import Duplex


@pytest.mark.parametrize("kind", ["address", "unix_address"])
def test_a_stream_answers_as_act_does(server: Server, lq: str, kind: str) -> None:
    with costate.Client(getattr(server, kind)) as client, client.stream(lq) as stream:
        for step, state in enumerate([[1, 2], {"x": [0.5, 1]}, [[1, 1], [90, 2]]]):
            streamed = stream.act(step, state, with_value=True)
            unary = client.act(lq, step, state, with_value=True)
            for field in ("action", "policy", "outside", "value", "gradient"):
                assert np.array_equal(getattr(streamed, field), getattr(unary, field))


def test_a_bad_request_does_not_end_it(client: costate.Client, gas: str) -> None:
    with client.stream(gas) as stream:
        with pytest.raises(costate.OutOfRange, match="past the horizon"):
            stream.act(4, [4, 4])
        with pytest.raises(costate.FailedPrecondition, match="tank"):
            stream.act(0, [4, 9])
        assert stream.act(0, [4, 4]).action == client.act(gas, 0, [4, 4]).action


def test_a_promotion_waits_for_a_new_episode(client: costate.Client) -> None:
    first, second = (client.train("bakery", name="pinned", **QUICK).id for _ in range(2))
    client.promote(first)
    with client.stream("pinned:live") as stream:
        assert stream.act(0).policy == first
        client.promote(second)
        assert stream.act(0).policy == first
        stream.new_episode()
        with pytest.raises(costate.InvalidArgument):
            stream.act(0, count=0)
        assert stream.act(0).policy == second
        client.roll_back("pinned")
        assert stream.act(0).policy == second


def test_messages_outgrow_the_windows_both_ways(client: costate.Client, lq: str) -> None:
    states = np.random.default_rng(0).normal(size=(250_000, 2))
    expected = client.act(lq, 0, {"x": states}, with_value=True).gradient
    with client.stream(lq) as stream:
        for _ in range(3):
            assert np.array_equal(stream.act(0, states, with_value=True).gradient, expected)


def test_threads_get_their_own_answers(client: costate.Client, lq: str) -> None:
    states = np.random.default_rng(0).normal(size=(2000, 2))
    with client.stream(lq) as stream, ThreadPoolExecutor(4) as pool:
        actions = list(pool.map(lambda state: stream.act(0, state).action, states))
    np.testing.assert_allclose(actions, client.act(lq, 0, states).action, atol=1e-12)


def test_a_late_reply_is_never_taken_for_the_next(own_server: Server) -> None:
    with costate.Client(own_server.address, timeout=0.2) as client:
        policy = client.train("bakery", **QUICK).id
        stream = client.stream(policy)
        own_server.process.send_signal(signal.SIGSTOP)
        for call in (lambda: client.act(policy, 0), lambda: stream.act(0)):
            with pytest.raises(costate.DeadlineExceeded):
                call()
        own_server.process.send_signal(signal.SIGCONT)
        with pytest.raises(costate.Unavailable, match="closed"):
            stream.act(0)


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_a_server_that_stops_is_unavailable(own_server: Server, stop: signal.Signals) -> None:
    with costate.Client(own_server.unix_address) as client:
        policy = client.train("bakery", **QUICK).id
        stream = client.stream(policy)
        stream.act(0)
        own_server.process.send_signal(stop)
        own_server.process.wait()
        for call in (lambda: stream.act(0), lambda: client.stream(policy), client.policies):
            with pytest.raises(costate.Unavailable):
                call()


def test_a_status_that_ends_the_call_is_raised(server: Server) -> None:
    call = Duplex(Endpoint(server.address), "/costate.v1.Nothing/Nothing", timeout=60)
    with pytest.raises(costate.CostateError) as raised:
        call.exchange(b"")
    assert raised.value.code == grpc.StatusCode.UNIMPLEMENTED
