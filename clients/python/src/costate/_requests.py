"""The requests that more than one caller makes, from Python's values."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from . import _parameters, proto
from ._endpoint import File


def train(
    model: str,
    parameters: Mapping[str, object] | None,
    *,
    name: str = "",
    warm_start: str | None = None,
    shift: int = 0,
    device: str = "",
    threads: int | None = None,
    request_id: str = "",
    **settings: Any,  # noqa: ANN401
) -> proto.TrainRequest:
    """The arguments are those of `Client.train`."""
    request = proto.TrainRequest(
        model=model,
        **_parameters.fields(parameters),
        name=name,
        settings=proto.Settings(**settings),
        device=device,
        threads=threads,
        request_id=request_id,
    )
    if warm_start is not None or shift:
        request.warm_start.CopyFrom(proto.WarmStart(policy=warm_start, shift=shift))
    return request


def upload(library: File, name: str | None = None) -> proto.UploadPluginRequest:
    """By default the model is NAME, for `libNAME.so`."""
    name = name or Path(library).stem.removeprefix("lib")
    return proto.UploadPluginRequest(name=name, library=Path(library).read_bytes())
