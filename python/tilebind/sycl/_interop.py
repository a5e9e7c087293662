"""Conversion to and from real dpctl devices."""

from __future__ import annotations

from .. import _core
from . import _dpctl
from ._device import SyclDevice

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def to_dpctl(device: str | _core.Share | _core.Device | SyclDevice) -> Any:
    """The `dpctl.SyclDevice` for a rank's share, any name of a device, a `tilebind.Device` or a `SyclDevice`.

    A share gives its first device. Raises NotFound for a device that this process does not see, or of another node.
    """
    if isinstance(device, SyclDevice):
        return _dpctl.dpctl_device(device._device)
    if isinstance(device, (str, _core.Share, _core.Device)):
        return _dpctl.dpctl_device(_dpctl.view().find(device))
    if _dpctl.is_dpctl_device(device):
        return device
    raise TypeError(f"expected a share, a device's name or a device, got {device!r}")


def from_dpctl(device: Any) -> SyclDevice:
    """The `SyclDevice` for any dpctl root, sub-device or composite device. It has the device's `tilebind_name`."""
    if not _dpctl.is_dpctl_device(device):
        raise TypeError(f"expected a dpctl.SyclDevice, got {device!r}")
    return SyclDevice(device)


def name_of(device: Any) -> str:
    """The tilebind name of a device of either package. It needs no SYCL module."""
    return device.tilebind_name if isinstance(device, SyclDevice) else _dpctl.core_device(device).name
