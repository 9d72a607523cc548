"""A model's parameters on the wire: arrays of floats as packed tables, and the rest as JSON."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _schema, proto

# Below this an array of integers stays JSON, which alone can fill a list of integers.
_MANY_INTEGERS = 256
_Table = _schema.packed("Table")


def fields(parameters: Mapping[str, object] | None) -> dict[str, Any]:
    """The `parameters` and `tables` of a request."""
    given = dict(parameters or {})
    tables = {name: _table(given.pop(name)) for name in list(given) if _is_table(given[name])}
    # The keys are sorted so that a repeat of a request, in whichever order, is the same request.
    given = dict(sorted(given.items()))
    text = json.dumps(given, allow_nan=False, default=lambda array: array.tolist())
    return {"parameters": text, "tables": tables}


def packed(numbers: ArrayLike) -> bytes:
    """The numbers, row after row, as the bytes of a `repeated double`."""
    return np.asarray(numbers, "<f8").tobytes()


def _is_table(value: object) -> bool:
    if hasattr(value, "columns"):
        return True
    if not hasattr(value, "__array__"):
        return False
    array = np.asarray(value)
    least = {"f": 1, "i": _MANY_INTEGERS, "u": _MANY_INTEGERS}.get(array.dtype.kind)
    return array.ndim in (1, 2) and least is not None and array.size >= least


def _table(value: Any) -> proto.Table:  # noqa: ANN401
    array = np.asarray(value, "<f8")
    width = array.shape[1] if array.ndim == 2 else 1
    columns = [str(name) for name in getattr(value, "columns", [""] * width)]
    return proto.Table.FromString(_Table(columns=columns, values=packed(array)).SerializeToString())
