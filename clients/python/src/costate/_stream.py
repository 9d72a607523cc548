"""ActStream, for a control loop."""

from typing import Self

from . import _bulk, _schema
from ._act import Decision, Inputs, fill
from ._endpoint import Endpoint
from ._errors import from_status
from ._http2 import Duplex

_Request = _schema.packed("ActStreamRequest")
_Response = _schema.packed("ActStreamResponse")
_Decision = _schema.packed("ActResponse")
_PATH = _schema.PATHS["ActStreamRequest"]


class Stream:
    """Decisions from one policy, on a connection of their own. `Client.stream` opens one.

    A label or a bare name keeps the version that it has at an episode's first decision. A bad
    request raises its error, and the stream goes on. A timeout, an interrupt or a lost connection
    closes it, so that a late reply is never taken for the answer to another state.
    """

    def __init__(self, endpoint: Endpoint, policy: str, timeout: float | None) -> None:
        self._call = Duplex(endpoint, _PATH, timeout)
        self._policy = policy
        self._new_episode = False

    def act(
        self,
        step: int,
        state: Inputs | None = None,
        *,
        context: Inputs | None = None,
        count: int | None = None,
        with_value: bool = False,
    ) -> Decision:
        """As `Client.act`."""
        request = _Request(new_episode=self._new_episode)
        act = request.act
        act.policy, act.step, act.with_value = self._policy, step, with_value
        if _bulk.is_large(state):
            batch = fill(act, state[:, :0], context, count)
            heading, numbers = _bulk.states_request(state)
            response = self._call.exchange(request.SerializeToString() + heading, numbers)
        else:
            batch = fill(act, state, context, count)
            response = self._call.exchange(request.SerializeToString())
        decision = _decode(response, batch)
        if request.new_episode:  # Otherwise another thread may have asked for one meanwhile.
            self._new_episode = False
        return decision

    def new_episode(self) -> None:
        """Lets the next decision move to the version that the label or name has by then."""
        self._new_episode = True

    def close(self) -> None:
        self._call.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _decode(response: memoryview, batch: tuple[int, ...]) -> Decision:
    if parts := _bulk.split_actions(response):
        actions, rest = parts
        return Decision(_Decision.FromString(bytes(rest)), actions, batch)
    reply = _Response.FromString(bytes(response))
    if reply.HasField("error"):
        raise from_status(reply.error.code, reply.error.message)
    return Decision(reply.decision, reply.decision.actions, batch)
