"""The device part of `dpctl.utils`."""

from __future__ import annotations

from .. import _core
from . import _runtime
from ._device import SyclDevice

__all__ = ["intel_device_info"]


def intel_device_info(dev: SyclDevice, /) -> dict[str, int]:
    """The descriptors that dpctl reports. `tilebind.info` has the rest."""
    if not isinstance(dev, SyclDevice):
        raise TypeError(f"expected a SyclDevice, got {dev!r}")
    values = _runtime.view().intel_device_info(dev._device)
    return (
        {key: values[key] for key in _core.dpctl_descriptor_keys() if values.get(key)} if "device_id" in values else {}
    )
