"""Trainings that the client leaves to the server."""

from pathlib import Path

import pytest
from support import QUICK, serve

import costate
from costate import proto

# A training that is still running when a test cancels it.
ENDLESS = {"model": "lq", "parameters": {"dim": 20, "horizon": 500}, "passes": 20}


def test_a_submitted_job_is_listed_and_watched(client: costate.Client) -> None:
    job = client.submit("bakery", name="later", **QUICK)
    assert (job.name, job.model) == ("later", "bakery")
    assert client.watch(job.id).id == client.watch(job.id).id == "later:1"
    [listed] = [listed for listed in client.jobs() if listed.id == job.id]
    assert (listed.state, listed.policy) == (proto.JOB_STATE_SUCCEEDED, "later:1")
    with pytest.raises(costate.NotFound, match="nothing"):
        client.watch("nothing")


def test_a_request_id_gives_one_policy(client: costate.Client) -> None:
    options = {"name": "once", "request_id": "monday", **QUICK}
    assert client.submit("lq", {"dim": 1, "horizon": 2}, **options).id == "monday"
    assert client.train("lq", {"horizon": 2, "dim": 1}, **options).id == "once:1"
    with pytest.raises(costate.FailedPrecondition, match="different request"):
        client.train("lq", {"dim": 1, "horizon": 3}, **options)
    assert len(client.policies("once")) == 1


def test_cancelling_makes_room_in_a_full_queue(tmp_path: Path) -> None:
    with serve(tmp_path, "--queue=1") as server, costate.Client(server.address) as client:
        job = client.submit(**ENDLESS)
        with pytest.raises(costate.ResourceExhausted, match="queue is full"):
            client.submit("bakery")
        assert client.cancel(job.id).state == proto.JOB_STATE_CANCELLED
        with pytest.raises(costate.Cancelled, match=job.id):
            client.watch(job.id)
        assert client.train("bakery", **QUICK).id == "bakery:1"
