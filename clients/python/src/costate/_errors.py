"""The one mapping from status codes to exceptions."""

from collections.abc import Iterator
from contextlib import contextmanager

import grpc


class CostateError(Exception):
    """A call failed. The text is the server's, and `code` is the gRPC status."""

    code = grpc.StatusCode.UNKNOWN


class InvalidArgument(CostateError, ValueError):
    """A part of the request is wrong, such as the length of a state."""

    code = grpc.StatusCode.INVALID_ARGUMENT


class OutOfRange(CostateError, ValueError):
    """The step is past the horizon."""

    code = grpc.StatusCode.OUT_OF_RANGE


class NotFound(CostateError, LookupError):
    """There is no such model, policy, version or label."""

    code = grpc.StatusCode.NOT_FOUND


class FailedPrecondition(CostateError):
    """The request is well formed but cannot be met, as when a state has no feasible action."""

    code = grpc.StatusCode.FAILED_PRECONDITION


class Unavailable(CostateError, ConnectionError):
    """The server or its store cannot be reached, or the connection is lost."""

    code = grpc.StatusCode.UNAVAILABLE


class DeadlineExceeded(CostateError, TimeoutError):
    """No reply came within the client's timeout."""

    code = grpc.StatusCode.DEADLINE_EXCEEDED


class Unauthenticated(CostateError, PermissionError):
    """The server needs a token or a certificate, or does not know the token."""

    code = grpc.StatusCode.UNAUTHENTICATED


class PermissionDenied(CostateError, PermissionError):
    """The credential is valid, but its role does not allow the call."""

    code = grpc.StatusCode.PERMISSION_DENIED


class ResourceExhausted(CostateError):
    """There is no room: the queue is full, or a job or a policy does not fit in memory."""

    code = grpc.StatusCode.RESOURCE_EXHAUSTED


class Cancelled(CostateError):
    """The job was cancelled, or the client was closed during the call."""

    code = grpc.StatusCode.CANCELLED


class Aborted(CostateError, ArithmeticError):
    """A number stopped being finite in training or in a simulation."""

    code = grpc.StatusCode.ABORTED


class DataLoss(CostateError):
    """A stored file is damaged, or of a format that the server does not know."""

    code = grpc.StatusCode.DATA_LOSS


_CODES = {code.value[0]: code for code in grpc.StatusCode}
_CLASSES = {cls.code: cls for cls in CostateError.__subclasses__()}


def from_status(number: int, message: str) -> CostateError:
    code = _CODES.get(number, grpc.StatusCode.UNKNOWN)
    error = _CLASSES.get(code, CostateError)(message)
    error.code = code
    return error


@contextmanager
def translated() -> Iterator[None]:
    """Raises grpcio's errors as this package's."""
    try:
        yield
    except grpc.RpcError as error:
        raise from_status(error.code().value[0], error.details() or "") from None
