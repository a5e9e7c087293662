from __future__ import annotations

import warnings
from functools import cache

from .. import _core
from . import _runtime, _types
from ._device import SyclDevice
from ._interop import to_dpctl
from ._selection import get_composite_devices

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


@cache
def _platforms() -> list[dict[str, str]]:
    return [] if _runtime.runtime() is None else _core.sycl_platforms()


def _checked(verbosity: object) -> int:
    if isinstance(verbosity, int) and 0 <= verbosity <= 2:
        return verbosity
    warnings.warn(f"the verbosity is 0, 1 or 2, not {verbosity!r}; using 0", stacklevel=3)
    return 0


class SyclPlatform:
    """A SYCL platform, from a filter string, another platform or, without an argument, the default device's."""

    _index: int

    def __init__(self, arg: str | SyclPlatform | None = None) -> None:
        if isinstance(arg, SyclPlatform):
            self._index = arg._index
            return
        if arg is not None and not isinstance(arg, str):
            raise ValueError(f"expected a filter string or a SyclPlatform, got {arg!r}")
        try:
            self._index = SyclDevice(arg)._device.platform
        except _types.SyclDeviceCreationError as error:
            raise ValueError(str(error)) from None

    @classmethod
    def _wrap(cls, index: int) -> SyclPlatform:
        platform = cls.__new__(cls)
        platform._index = index
        return platform

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SyclPlatform) and self._index == other._index

    def __hash__(self) -> int:
        return self._index

    def __repr__(self) -> str:
        return f"<tilebind.sycl.SyclPlatform [{self.name}, {self.vendor}, {self.version}]>"

    @property
    def __name__(self) -> str:
        return "SyclPlatform"

    @property
    def name(self) -> str:
        return _platforms()[self._index]["name"]

    @property
    def vendor(self) -> str:
        return _platforms()[self._index]["vendor"]

    @property
    def version(self) -> str:
        return _platforms()[self._index]["version"]

    @property
    def backend(self) -> _types.backend_type:
        return _types.backend_type[_platforms()[self._index]["backend"]]

    @property
    def default_context(self) -> Any:
        """A `dpctl.SyclContext`, so it needs dpctl."""
        return to_dpctl(self.get_devices()[0]).sycl_platform.default_context

    def get_devices(self, device_type: _types.device_type | str = _types.device_type.all) -> list[SyclDevice]:
        devices = _runtime.matching(_runtime.type_mask(device_type))
        return [SyclDevice._wrap(device) for device in devices if device.platform == self._index]

    def get_composite_devices(self) -> list[SyclDevice]:
        return [card for card in get_composite_devices() if card.sycl_platform == self]

    def print_platform_info(self, verbosity: int = 0) -> None:
        level = _checked(verbosity)
        if level == 0:
            print(self.name, self.version)
            return
        backend = self.backend.name if self.backend is _types.backend_type.opencl else f"ext_oneapi_{self.backend.name}"
        devices = self.get_devices()
        rows = {"Name": self.name, "Version": self.version, "Vendor": self.vendor, "Backend": backend}
        for label, text in {**rows, "Num Devices": len(devices)}.items():
            print(f"    {label:12}{text}")
        for index, device in enumerate(devices if level == 2 else ()):
            print(f"      # {index}")
            rows = {"Name": device.name, "Version": device.driver_version, "Filter string": device.filter_string}
            for label, text in rows.items():
                print(f"        {label:20}{text}")


def get_platforms() -> list[SyclPlatform]:
    return [SyclPlatform._wrap(index) for index in range(len(_platforms()))]


def lsplatform(verbosity: int = 0) -> None:
    """Prints each platform: its name at verbosity 0, its details at 1, and its devices too at 2."""
    level = _checked(verbosity)
    for index, platform in enumerate(get_platforms()):
        if level > 0:
            print(f"Platform  {index} ::")
        platform.print_platform_info(level)
