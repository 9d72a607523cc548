"""A client of the Costate service: train a policy, evaluate it, and ask it for actions."""

from . import proto
from ._act import Decision
from ._client import Client
from ._errors import (
    Aborted,
    Cancelled,
    CostateError,
    DataLoss,
    DeadlineExceeded,
    FailedPrecondition,
    InvalidArgument,
    NotFound,
    OutOfRange,
    PermissionDenied,
    ResourceExhausted,
    Unauthenticated,
    Unavailable,
)
from ._paths import Paths
from ._stream import Stream

__all__ = [
    "Aborted",
    "Cancelled",
    "Client",
    "CostateError",
    "DataLoss",
    "DeadlineExceeded",
    "Decision",
    "FailedPrecondition",
    "InvalidArgument",
    "NotFound",
    "OutOfRange",
    "Paths",
    "PermissionDenied",
    "ResourceExhausted",
    "Stream",
    "Unauthenticated",
    "Unavailable",
    "proto",
]
