"""The device part of `dpctl.utils`."""

from __future__ import annotations

from functools import cache

from .. import _core
from . import _runtime
from ._device import SyclDevice

__all__ = ["intel_device_info"]


def _reading(device: SyclDevice) -> dict[str, int]:
    values = _runtime.view().intel_device_info(device._device)
    if "device_id" not in values:
        return {}
    return {key: values[key] for key in _core.dpctl_descriptor_keys() if values.get(key)}


_first_reading = cache(_reading)


def intel_device_info(dev: SyclDevice, /) -> dict[str, int]:
    """The descriptors that dpctl reports. `tilebind.info` has the rest."""
    if not isinstance(dev, SyclDevice):
        raise TypeError(f"expected a SyclDevice, got {dev!r}")
    values = dict(_first_reading(dev))
    if "free_memory" not in values:
        return values
    # It alone changes, and SYCL reads it without the rest.
    free = _core.sycl_property(dev._device, "free_memory")
    return values | {"free_memory": free} if free else _reading(dev)
