"""The process's one view of the SYCL runtime, made at first use so that importing starts no driver."""

from __future__ import annotations

import warnings
from enum import Enum
from functools import cache

from .. import _core
from .._errors import Unavailable
from ._types import backend_type, device_type


@cache
def view() -> _core.View:
    """Raises Unavailable on a machine without SYCL."""
    return _core.ask(_core.load_node(""), True)


@cache
def runtime() -> _core.View | None:
    """None on a machine without SYCL, which then simply has no devices."""
    try:
        return view()
    except Unavailable as error:
        warnings.warn(f"there are no SYCL devices, since {error}", RuntimeWarning, stacklevel=2)
        return None


def matching(mask: int) -> list[_core.Device]:
    seen = runtime()
    return [] if seen is None else seen.matching(mask)


def _spelling(value: object, kind: type[Enum]) -> str:
    if isinstance(value, kind):
        return value.name
    if isinstance(value, str):
        return value.strip().lower()
    raise TypeError(f"expected a str or a {kind.__name__}, got {value!r}")


def backend_mask(backend: object) -> int:
    return _core.backend_mask(_spelling(backend, backend_type))


def type_mask(kind: object) -> int:
    return _core.type_mask(_spelling(kind, device_type))


@cache
def platforms() -> list[dict[str, str]]:
    return [] if runtime() is None else _core.sycl_platforms()


def composites() -> list[_core.Device]:
    seen = runtime()
    return [] if seen is None else seen.composites
