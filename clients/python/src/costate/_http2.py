"""One bidirectional gRPC call on a socket of its own, read and written by the caller's thread.

grpcio hands each message of a stream between threads, which takes several times as long as the
server does to answer. One call in lockstep needs little of HTTP/2 (RFC 9113), and this is that.
"""

import socket
import struct
from contextlib import suppress
from threading import Lock
from urllib.parse import unquote

import hpack
import numpy as np
from hpack.hpack import encode_integer

from ._endpoint import Endpoint
from ._errors import CostateError, DeadlineExceeded, Unavailable, from_status

_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
# A frame begins with its length and type in one word, its flags, and its stream.
_FRAME = struct.Struct(">IBI")
# A message begins with whether it is compressed, and its length.
_MESSAGE = struct.Struct(">BI")
_SETTING = struct.Struct(">HI")

_DATA, _HEADERS, _RESET, _SETTINGS, _PING, _WINDOW_UPDATE, _CONTINUATION = 0, 1, 3, 4, 6, 8, 9
_ACK, _END_HEADERS, _PADDED, _PRIORITY = 0x1, 0x4, 0x8, 0x20
_ENABLE_PUSH, _INITIAL_WINDOW_SIZE, _MAX_FRAME_SIZE = 2, 4, 5
_CONNECTION, _CALL = 0, 1
# Begins a header that no table may keep (RFC 7541, section 6.2.3).
_NEVER_INDEXED = b"\x10"

_DEFAULT_WINDOW, _DEFAULT_FRAME = 65_535, 16_384
# How far the server may write ahead.
_OUR_WINDOW = 1 << 24
# The most in one write, and in one of the server's frames. Copies of this much stay in the cache.
_CHUNK = 1 << 16


class Duplex:
    """A call whose every request has one reply. Threads that share it take turns."""

    def __init__(self, endpoint: Endpoint, path: str, timeout: float | None) -> None:
        self._address = endpoint.address
        try:
            self._socket = endpoint.connect(timeout)
            self._socket.sendall(_opening(endpoint, path))
        except OSError as error:
            raise Unavailable(f"cannot reach a server at {self._address}: {error}") from None
        self._reader = self._socket.makefile("rb")
        self._turn = Lock()
        self._decoder = hpack.Decoder()
        self._header_block = b""
        self._received = bytearray()
        # The bytes read that the server has not yet been given credit for.
        self._consumed = 0
        # The server's limits. Each window is the bytes that may still be sent.
        self._windows = {_CONNECTION: _DEFAULT_WINDOW, _CALL: _DEFAULT_WINDOW}
        self._initial_window, self._max_frame = _DEFAULT_WINDOW, _DEFAULT_FRAME

    def exchange(self, request: bytes, rest: bytes | memoryview = b"") -> memoryview:
        """Sends one message in two parts, and returns the reply. Any failure closes the call."""
        with self._turn:
            if self._reader.closed:
                raise Unavailable("the stream is closed: open another")
            try:
                self._send(_MESSAGE.pack(0, len(request) + len(rest)) + request)
                self._send(rest)
                return self._receive()
            except BaseException as error:
                self.close()
                if isinstance(error, TimeoutError):
                    raise DeadlineExceeded(f"{self._address} did not answer in time") from None
                if isinstance(error, OSError) and not isinstance(error, CostateError):
                    raise Unavailable(f"the stream to {self._address} broke: {error}") from None
                raise

    def close(self) -> None:
        # This wakes a thread that waits for a reply. It fails if the connection is gone already.
        # An SSLSocket's own method would first turn TLS off, under any thread that is sending.
        with suppress(OSError):
            socket.socket.shutdown(self._socket, socket.SHUT_RDWR)
        self._reader.close()
        self._socket.close()

    def _send(self, data: bytes | memoryview) -> None:
        windows, sent = self._windows, 0
        while sent < len(data):
            room = min(len(data) - sent, _CHUNK, windows[_CONNECTION], windows[_CALL])
            if room <= 0:
                self._read_frame()
                continue
            chunk, most = data[sent : sent + room], self._max_frame
            frames = [_frame(_DATA, 0, _CALL, chunk[at : at + most]) for at in range(0, room, most)]
            self._socket.sendall(b"".join(frames))
            windows[_CONNECTION] -= room
            windows[_CALL] -= room
            sent += room

    def _receive(self) -> memoryview:
        received = self._received
        while len(received) < _MESSAGE.size:
            self._read_frame()
        _, size = _MESSAGE.unpack_from(received)
        del received[: _MESSAGE.size]
        # NumPy asks for huge pages, so a large reply costs few page faults.
        reply, filled = np.empty(size, np.uint8).data, 0
        while True:
            count = min(len(received), size - filled)
            reply[filled : filled + count] = received[:count]
            del received[:count]
            filled += count
            if filled == size:
                return reply
            self._read_frame()

    def _read(self, size: int) -> bytes:
        data = self._reader.read(size)
        if len(data) < size:
            raise ConnectionError("the server closed the connection")
        return data

    def _read_frame(self) -> None:
        word, flags, stream = _FRAME.unpack(self._read(_FRAME.size))
        size, kind = divmod(word, 256)
        if size > _CHUNK:
            raise ConnectionError("the server does not speak HTTP/2")
        payload = self._read(size)
        if kind == _DATA:
            self._received += _content(payload, flags)
            self._consume(size)
        elif kind in (_HEADERS, _CONTINUATION):
            self._read_headers(flags, _content(payload, flags))
        elif kind == _WINDOW_UPDATE:
            self._windows[stream] += int.from_bytes(payload)
        elif kind == _SETTINGS and not flags & _ACK:
            self._apply(dict(_SETTING.iter_unpack(payload)))
        elif kind == _PING and not flags & _ACK:
            self._socket.sendall(_frame(_PING, _ACK, _CONNECTION, payload))
        elif kind == _RESET:
            raise ConnectionError(f"the server reset it, with code {int.from_bytes(payload)}")

    def _consume(self, size: int) -> None:
        self._consumed += size
        if self._consumed >= _OUR_WINDOW // 2:
            credit, self._consumed = self._consumed, 0
            self._socket.sendall(_credit(_CONNECTION, credit) + _credit(_CALL, credit))

    def _apply(self, settings: dict[int, int]) -> None:
        window = settings.get(_INITIAL_WINDOW_SIZE, self._initial_window)
        self._windows[_CALL] += window - self._initial_window
        self._initial_window = window
        self._max_frame = settings.get(_MAX_FRAME_SIZE, self._max_frame)
        self._socket.sendall(_frame(_SETTINGS, _ACK, _CONNECTION, b""))

    def _read_headers(self, flags: int, fragment: bytes) -> None:
        """Raises the status that ends the call, if these headers have one."""
        self._header_block += fragment
        if not flags & _END_HEADERS:
            return
        headers = dict(self._decoder.decode(self._header_block, raw=True))
        self._header_block = b""
        status, http_status = headers.get(b"grpc-status"), int(headers.get(b":status", 0))
        if status == b"0":
            raise ConnectionError("the server ended it")
        if status is not None:
            raise from_status(int(status), unquote(headers.get(b"grpc-message", b"")))
        if http_status != 200:
            raise ConnectionError(f"the server answered HTTP {http_status}")


def _opening(endpoint: Endpoint, path: str) -> bytes:
    """All that precedes the first message."""
    settings = {_ENABLE_PUSH: 0, _INITIAL_WINDOW_SIZE: _OUR_WINDOW, _MAX_FRAME_SIZE: _CHUNK}
    headers = {
        ":method": "POST",
        ":scheme": endpoint.scheme,
        ":authority": endpoint.authority,
        ":path": path,
        "content-type": "application/grpc",
        "te": "trailers",
        **dict(endpoint.metadata()),
    }
    return (
        _PREFACE
        + _frame(_SETTINGS, 0, _CONNECTION, b"".join(_SETTING.pack(*s) for s in settings.items()))
        + _credit(_CONNECTION, _OUR_WINDOW - _DEFAULT_WINDOW)
        + _frame(_HEADERS, _END_HEADERS, _CALL, b"".join(map(_header, headers, headers.values())))
    )


def _header(name: str, value: str) -> bytes:
    """hpack's own encoder would log the token."""
    texts = name.encode(), value.encode()
    return _NEVER_INDEXED + b"".join(encode_integer(len(text), 7) + text for text in texts)


def _frame(kind: int, flags: int, stream: int, payload: bytes | memoryview) -> bytes:
    return _FRAME.pack(len(payload) << 8 | kind, flags, stream) + payload


def _credit(stream: int, size: int) -> bytes:
    return _frame(_WINDOW_UPDATE, 0, stream, size.to_bytes(4))


def _content(payload: bytes, flags: int) -> bytes:
    """A payload without its padding and priority."""
    if flags & _PADDED:
        payload = payload[1 : len(payload) - payload[0]]
    return payload[5:] if flags & _PRIORITY else payload
