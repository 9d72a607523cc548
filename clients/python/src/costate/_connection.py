"""Any RPC, from its request."""

from collections.abc import Generator
from typing import Self, TypeVar

from google.protobuf.message import Message

from . import _schema
from ._endpoint import Endpoint, File
from ._errors import translated

Reply = TypeVar("Reply", bound=Message)


class Connection:
    """The part of `Client` that knows no particular RPC."""

    def __init__(
        self,
        address: str | None = None,
        *,
        timeout: float | None = 60,
        token: str | None = None,
        ca: File | None = None,
        cert: File | None = None,
        key: File | None = None,
    ) -> None:
        """`address` is `HOST:PORT`, `https://HOST:PORT` or `unix:PATH`.

        `timeout` is the seconds to wait for any reply but a job's: training, evaluation and checks
        take their time. `token` is a bearer token. `ca` is a file of authorities to trust in place
        of the system's, and `cert` and `key` are this client's own. With either, `HOST:PORT` means
        TLS. What is left out comes from the `COSTATE_` variables that the command line reads.
        """
        self._endpoint, self._timeout = Endpoint(address, token, ca, cert, key), timeout
        self._channel = self._endpoint.channel()

    def call(self, request: Message, reply: type[Reply]) -> Reply:
        """Makes the RPC that takes this request, and has one reply."""
        return self._call(request, reply, self._timeout)

    def events(self, request: Message, event: type[Reply]) -> Generator[Reply, None, None]:
        """Makes the RPC that takes this request and streams. Closing the iterator leaves it."""
        rpc = self._channel.unary_stream(_path(request), _serialize, event.FromString)
        with translated():
            call = rpc(request, metadata=self._endpoint.metadata())
            try:
                yield from call
            finally:
                call.cancel()

    def close(self) -> None:
        """Closes the connection. Streams have their own."""
        self._channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _call(self, request: Message, reply: type[Reply], timeout: float | None) -> Reply:
        rpc = self._channel.unary_unary(_path(request), _serialize, reply.FromString)
        with translated():
            return rpc(request, timeout, self._endpoint.metadata())


def _path(request: Message) -> str:
    return _schema.PATHS[request.DESCRIPTOR.name]


def _serialize(request: Message) -> bytes:
    return request.SerializeToString()
