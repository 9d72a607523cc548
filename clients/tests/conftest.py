"""One real server for all the tests, with a policy or two. `make test-clients` runs them."""

import os
from collections.abc import Iterator
from pathlib import Path

import pytest
from support import QUICK, Server, serve

import costate

# No test may reach a developer's own server, or show it their token.
for variable in [name for name in os.environ if name.startswith("COSTATE_")]:
    del os.environ[variable]


@pytest.fixture(scope="session")
def server(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Server]:
    with serve(tmp_path_factory.mktemp("server")) as running:
        yield running


@pytest.fixture
def own_server(tmp_path: Path) -> Iterator[Server]:
    """A server that a test may stop."""
    with serve(tmp_path) as running:
        yield running


@pytest.fixture(scope="session")
def client(server: Server) -> Iterator[costate.Client]:
    with costate.Client(server.address) as connected:
        yield connected


@pytest.fixture(scope="session")
def lq(client: costate.Client) -> str:
    """A policy with one state `x` of two elements, and three steps."""
    return client.train("lq", {"dim": 2, "horizon": 3}, name="small", **QUICK).id


@pytest.fixture(scope="session")
def gas(client: costate.Client) -> str:
    """A policy with the states `price` and `stock`, a choice, and four steps."""
    return client.train("gas_storage", {"horizon": 4}, name="gas", **QUICK).id


@pytest.fixture(scope="session")
def battery(client: costate.Client) -> str:
    """A policy with the state `charge`, and a context of 24 `prices`."""
    return client.train("battery", name="home", **QUICK).id
