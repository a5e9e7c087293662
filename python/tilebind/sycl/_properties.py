"""A device's aspects and information properties, made from the core's table of them."""

from __future__ import annotations

from .. import _core
from . import _types

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class DeviceProperties:
    _device: _core.Device

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...


def _converted(answer: Any, kind: str) -> Any:
    """`kind` is such as "int", "fp_config" or "tuple[fp_config]"."""
    outer, _, inner = kind.rstrip("]").partition("[")
    if inner:
        return {"list": list, "tuple": tuple}[outer](_converted(item, inner) for item in answer)
    return getattr(_types, kind)[answer] if hasattr(_types, kind) else answer


def _asked(name: str, kind: str) -> property:
    def ask(self: DeviceProperties) -> Any:
        return _converted(_core.sycl_property(self._device, name), kind)

    return property(ask, doc=f"What SYCL answers for dpctl's `{name}`, as {kind}.")


for _name, _kind in _core.sycl_attributes():
    setattr(DeviceProperties, _name, _asked(_name, _kind))
