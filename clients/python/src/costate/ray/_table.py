"""Between the user's tables and the rows that tasks train."""

import warnings
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from itertools import product
from math import nan
from typing import Any, TypeAlias

import pandas as pd

Cells: TypeAlias = Mapping[str, Any]
Table: TypeAlias = pd.DataFrame | Iterable[Cells]

_SETTING, _PARAMETER = "settings.", "parameters."
_OPTIONS = ("name", "warm_start")
# Past this, a float is whole only for lack of digits.
_LARGEST_WHOLE = 2**53


@dataclass
class Row:
    """One training: what it changes of the parameters and options that all rows share."""

    parameters: dict[str, Any] = field(default_factory=dict)
    options: dict[str, Any] = field(default_factory=dict)
    empty: list[str] = field(default_factory=list)
    """The parameters, or the name, whose cells hold nothing."""


@dataclass
class Result:
    """A row of the table of results."""

    policy: str | None = None
    mean: float = nan
    std_error: float = nan
    low: float = nan
    high: float = nan
    steps: int | None = None
    stop: str | None = None
    seconds: float = nan
    error: str | None = None


def read(table: Table, prefix: str) -> tuple[list[Row], pd.Index]:
    """The rows and their index. A row with no name is `prefix-N`."""
    if isinstance(table, Mapping | str):
        raise TypeError("the table is a DataFrame, or a list with a dict for each row")
    records = _records(table) if isinstance(table, pd.DataFrame) else table
    rows = [_row(cells, f"{prefix}-{place}") for place, cells in enumerate(records)]
    _refuse_repeats("rows", (row.options["name"] for row in rows))
    return rows, table.index if isinstance(table, pd.DataFrame) else pd.RangeIndex(len(rows))


def grid(settings: Mapping[str, Iterable[object]]) -> pd.DataFrame:
    """A table with every combination of the values, which are also its index."""
    if not settings:
        raise ValueError("a sweep needs at least one setting")
    for name, values in settings.items():
        if isinstance(values, str) or not isinstance(values, Iterable):
            raise TypeError(f"a sweep needs a list of values for `{name}`, not {values!r}")
    axes = ([tuple(v) if isinstance(v, list) else v for v in axis] for axis in settings.values())
    points = list(product(*axes))
    index = pd.MultiIndex.from_tuples(points, names=list(settings))
    return pd.DataFrame(points, index, [_SETTING + name for name in settings], dtype=object)


def results(rows: Sequence[Result], index: pd.Index) -> pd.DataFrame:
    """Warns of failures, which a long table would hide."""
    errors = [row.error for row in rows if row.error]
    if errors:
        summary = f"{len(errors)} of {len(rows)} rows failed: see the column `error`"
        warnings.warn(f"{summary}. The first: {errors[0]}", stacklevel=3)
    columns = [column.name for column in fields(Result)]
    return pd.DataFrame(map(asdict, rows), index, columns).astype({"steps": "Int64"})


def _records(frame: pd.DataFrame) -> list[Cells]:
    _refuse_repeats("columns", frame.columns)
    # `to_dict` would turn pandas' NA into None, which is a value here.
    return [dict(zip(frame.columns, row, strict=True)) for _, *row in frame.itertuples(name=None)]


def _row(cells: Cells, name: str) -> Row:
    row = Row(options={"name": name})
    for column, value in cells.items():
        column = str(column)
        is_option = column in _OPTIONS or column.startswith(_SETTING)
        key = column.removeprefix(_SETTING if is_option else _PARAMETER)
        if not _is_empty(value, is_option):
            (row.options if is_option else row.parameters)[key] = _plain(value)
        elif column == "name" or not is_option:
            row.empty.append(key)
    row.options["name"] = str(row.options["name"])
    return row


def _is_empty(value: object, is_option: bool) -> bool:
    if value is None or (isinstance(value, str) and not value):
        return is_option  # To a parameter, these are values.
    return pd.isna(value) is True


def _plain(value: object) -> object:
    """pandas makes floats of a column of integers that has a gap. An integer serves as either."""
    if isinstance(value, float) and value.is_integer() and abs(value) < _LARGEST_WHOLE:
        return int(value)
    return value


def _refuse_repeats(what: str, names: Iterable[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f"{count} {what} have the name `{name}`")
