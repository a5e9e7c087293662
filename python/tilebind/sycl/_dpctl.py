"""Joins dpctl's devices to the core's. Only a program that converts one imports dpctl."""

from __future__ import annotations

import os
import sys
from functools import cache

from .. import _core
from .._errors import Failed, NotFound, Unavailable
from . import _runtime

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


def is_dpctl_device(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("dpctl"), "SyclDevice", ()))


@cache
def view() -> _core.View:
    """SYCL's or, in a package without the SYCL module, the drivers' own."""
    try:
        return _runtime.view()
    except Unavailable:
        return _core.ask(_core.load_node(""), False)


@cache
def _shares_runtime() -> bool:
    """Whether a `sycl::device` can pass between the two. Both must be loaded by now."""
    with open("/proc/self/maps", "rb") as maps:
        return len({line.split()[-1] for line in maps if os.path.basename(line).startswith(b"libsycl.so")}) == 1


@cache
def _roots(backend: str) -> list[tuple[_core.Device, Any]]:
    """dpctl tells neither an address nor a UUID, so only the order of one backend's devices can join them."""
    import dpctl

    ours, theirs = view().matching(_core.backend_mask(backend)), dpctl.get_devices(backend)
    if len(ours) != len(theirs):
        raise Failed(
            f"dpctl lists {len(theirs)} {backend} devices and tilebind {len(ours)}, so they cannot be matched; "
            "build tilebind against dpctl's SYCL runtime"
        )
    return list(zip(ours, theirs))


@cache
def _maker() -> Callable[[int], Any]:
    """SyclDevice_Make takes the address of a `sycl::device`. dpctl publishes its C API as capsules."""
    import ctypes

    import dpctl

    capsule = dpctl._sycl_device.__pyx_capi__["SyclDevice_Make"]
    name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
    pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    return ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p)(pointer(capsule, name(capsule)))


def dpctl_device(device: _core.Device) -> Any:
    """dpctl's device for one of `view()`, or for a part of one."""
    roots = _roots(device.backend)
    if device._sycl_handle >= 0 and _shares_runtime():
        return _maker()(_core.native_sycl_device(device))
    if device.position >= 0:
        return next(theirs for ours, theirs in roots if ours == device)
    if tiles := view().components(device):
        return dpctl_device(tiles[0]).composite_device
    card = view().parent(device)
    if card is None or card.position < 0:
        raise Failed(f"only dpctl's own SYCL runtime can hand it {device.name}; build tilebind against that")
    return dpctl_device(card).create_sub_devices(partition="next_partitionable")[card.sub_devices.index(device)]


def core_device(device: Any) -> _core.Device:
    """The reverse of `dpctl_device`."""
    if device.parent_device is not None:
        parent = core_device(device.parent_device)
        if parent._sycl_handle >= 0 and _shares_runtime():
            return _core.adopt_sycl_part(parent, device.addressof_ref())
        candidates = parent.sub_devices
    else:
        for ours, theirs in _roots(device.backend.name):
            if theirs == device:
                return ours
        candidates = [view().composite(root) for root in view().devices if root.is_component]
    for candidate in candidates:
        if dpctl_device(candidate) == device:
            return candidate
    raise NotFound(f"{device!r} is no card or tile that tilebind knows; pass the device that it was partitioned from")
