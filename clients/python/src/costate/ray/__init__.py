"""Trains many policies, or splits one evaluation, on a Ray cluster. It needs the extra `ray`."""

from ._workers import Workers

__all__ = ["Workers"]
