"""A device's aspects and information properties, made from the core's table of them."""

from __future__ import annotations

from functools import cached_property

from .. import _core
from . import _types

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class DeviceProperties:
    _device: _core.Device

    def __setattr__(self, name: str, value: object) -> None:
        """An answer is kept in the instance, where reading is as quick as dpctl's. It must still be read-only."""
        if isinstance(getattr(type(self), name, None), cached_property):
            raise AttributeError(f"the attribute {name!r} of a device is not writable")
        super().__setattr__(name, value)

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...


def _converted(answer: Any, kind: str) -> Any:
    """`kind` is such as "int", "fp_config" or "tuple[fp_config]"."""
    outer, _, inner = kind.rstrip("]").partition("[")
    if inner:
        return {"list": list, "tuple": tuple}[outer](_converted(item, inner) for item in answer)
    return getattr(_types, kind)[answer] if hasattr(_types, kind) else answer


def _asked(name: str, kind: str) -> property | cached_property[Any]:
    def ask(self: DeviceProperties) -> Any:
        return _converted(_core.sycl_property(self._device, name), kind)

    ask.__doc__ = f"What SYCL answers for dpctl's `{name}`, as {kind}."
    # A caller may change a list, and a device may go away.
    if kind.startswith("list") or name == "is_available":
        return property(ask)
    kept = cached_property(ask)
    kept.__set_name__(DeviceProperties, name)
    return kept


for _name, _kind in _core.sycl_attributes():
    setattr(DeviceProperties, _name, _asked(_name, _kind))
