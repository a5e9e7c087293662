"""Conversion to and from real dpctl devices. Both sides hold a `sycl::device`, so it is the very same device."""

from __future__ import annotations

import os

from .. import _core
from .._errors import Failed
from ._device import SyclDevice
from ._selection import get_devices

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def _shares_runtime() -> bool:
    with open("/proc/self/maps", "rb") as maps:
        return len({line.split()[-1] for line in maps if os.path.basename(line).startswith(b"libsycl.so")}) == 1


def _require_shared_runtime() -> None:
    if not _shares_runtime():
        raise Failed("dpctl and tilebind use different SYCL runtimes; build tilebind against dpctl's")


def to_dpctl(device: SyclDevice) -> Any:
    """The `dpctl.SyclDevice` for any root, sub-device or composite device."""
    import ctypes

    import dpctl

    if not isinstance(device, SyclDevice):
        raise TypeError(f"expected a tilebind.sycl.SyclDevice, got {device!r}")
    if device._device.position >= 0 and not _shares_runtime():
        return dpctl.SyclDevice(device.filter_string)
    _require_shared_runtime()
    # SyclDevice_Make is part of dpctl's C API, which it publishes as capsules.
    capsule = dpctl._sycl_device.__pyx_capi__["SyclDevice_Make"]
    name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
    pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    make = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p)(pointer(capsule, name(capsule)))
    return make(device.addressof_ref())


def from_dpctl(device: Any) -> SyclDevice:
    """The `SyclDevice` for any dpctl root, sub-device or composite device."""
    import dpctl

    if not isinstance(device, dpctl.SyclDevice):
        raise TypeError(f"expected a dpctl.SyclDevice, got {device!r}")
    roots = dpctl.get_devices()
    if device in roots:
        position: int = dpctl.get_devices(device.backend).index(device)
        return get_devices(device.backend.name)[position]
    for root in roots:
        if root.composite_device == device and (card := from_dpctl(root).composite_device) is not None:
            return card
    parent = from_dpctl(device.parent_device)
    _require_shared_runtime()
    return SyclDevice._wrap(_core.adopt_sycl_part(parent._device, device.addressof_ref()), parent)
