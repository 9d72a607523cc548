"""A real Ray cluster of one-core nodes, on loopback, for `scaling.py` and the tests."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory
from unittest.mock import patch

# Ray reads these as it is imported. Without the first, it listens on every interface.
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
os.environ["RAY_USAGE_STATS_ENABLED"] = "0"

import ray
from ray._private import ray_constants
from ray._private.node import Node
from ray.cluster_utils import Cluster

# A node that has died is given up after a few seconds. Ray adds to the dict that it is given.
_HEALTH = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 1000}


@contextmanager
def cluster(nodes: int) -> Iterator[Cluster]:
    """Starts the nodes, with this process as their driver and its variables as theirs."""
    assert not ray_constants.ENABLE_RAY_CLUSTER, "import this module before Ray"
    with TemporaryDirectory(prefix="ray") as folder, patch.dict(os.environ, RAY_TMPDIR=folder):
        started = Cluster()
        try:
            # Even with the dashboard and the usage statistics off, that server would ask the
            # metadata addresses of three clouds which one it is in.
            with patch.object(Node, "start_api_server"):
                add_node(started, no_monitor=True, _system_config=dict(_HEALTH))
            for _ in range(1, nodes):
                add_node(started)
            ray.init(started.address, logging_level="warning")
            yield started
        finally:
            ray.shutdown()
            started.shutdown()


def add_node(started: Cluster, **options: object) -> Node:
    """Adds a node whose workers all run on one core."""
    cores = sorted(os.sched_getaffinity(0))
    core = cores[len(started.list_all_nodes()) % len(cores)]
    node = started.add_node(node_ip_address="127.0.0.1", include_dashboard=False, **options)
    # Workers inherit this. It comes last, as a node that starts on a busy core may time out.
    [raylet] = node.all_processes[ray_constants.PROCESS_TYPE_RAYLET]
    os.sched_setaffinity(raylet.process.pid, [core])
    return node
