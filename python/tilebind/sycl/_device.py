"""Devices and platforms. Each gives the other, so they share a module."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from functools import cached_property

from .. import _core
from .._errors import BadInput, Failed, NotFound
from . import _runtime, _types
from ._dpctl import core_device, dpctl_device, is_dpctl_device
from ._properties import DeviceProperties
from ._types import SyclDeviceCreationError, SyclSubDeviceCreationError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_DOMAINS = ("numa", "L1_cache", "L2_cache", "L3_cache", "L4_cache", "next_partitionable", "not_applicable")


def _compute_units(count: Any) -> int:
    if not hasattr(count, "__int__"):
        raise TypeError(f"a partition takes a domain, a count of compute units or a list of counts, not {count!r}")
    if not 0 <= int(count) < 2**63:
        raise OverflowError(f"{count} is no count of compute units")
    return int(count)


def _found(seen: _core.View, wanted: str | _core.Share | _core.Device | None) -> _core.Device:
    if wanted is None:
        return seen.select(":")  # A filter without parts takes every device.
    # SYCL is stricter about a filter string than tilebind is about a name.
    if isinstance(wanted, str) and (not wanted or wanted != wanted.strip()):
        return seen.select(wanted)
    return seen.find(wanted)


class SyclDevice(DeviceProperties):
    """A SYCL device. Without an argument it is the default selector's.

    The argument is a filter string, any other name of a GPU such as "gpu3.0", a rank's share, a `tilebind.Device`, or
    a device of this package or of dpctl. Raises SyclDeviceCreationError if this process sees no such device.
    """

    _parent: SyclDevice | None

    def __init__(self, arg: str | _core.Share | _core.Device | SyclDevice | None = None) -> None:
        if isinstance(arg, SyclDevice):
            self._device, self._parent = arg._device, arg._parent
            return
        is_dpctls = is_dpctl_device(arg)
        if not (arg is None or is_dpctls or isinstance(arg, (str, _core.Share, _core.Device))):
            raise TypeError(f"expected a filter string, a device's name, a share or a device, got {arg!r}")
        seen = _runtime.runtime()
        if seen is None:
            raise SyclDeviceCreationError("there is no SYCL runtime")
        try:
            self._device = core_device(arg) if is_dpctls else _found(seen, arg)
        except (BadInput, NotFound) as error:
            raise SyclDeviceCreationError(str(error)) from None
        parent = getattr(arg, "parent_device", None) if is_dpctls else seen.parent(self._device)
        self._parent = None if parent is None else SyclDevice(parent)

    @classmethod
    def _wrap(cls, device: _core.Device, parent: SyclDevice | None = None) -> SyclDevice:
        wrapped = cls.__new__(cls)
        wrapped._device, wrapped._parent = device, parent
        return wrapped

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SyclDevice) and self._device._sycl_handle == other._device._sycl_handle

    def __hash__(self) -> int:
        return self._device._sycl_handle

    def __repr__(self) -> str:
        return f"<tilebind.sycl.SyclDevice {self.tilebind_name} [{self.backend}, {self.device_type},  {self.name}]>"

    def __reduce__(self) -> str:
        raise TypeError("a SyclDevice belongs to its process; pass its filter_string or tilebind_name")

    @property
    def __name__(self) -> str:
        return "SyclDevice"

    @property
    def tilebind_name(self) -> str:
        """The name that no mask changes, such as "gpu2.1"."""
        return self._device.name

    @property
    def backend(self) -> _types.backend_type:
        return _types.backend_type[self._device.backend]

    @property
    def device_type(self) -> _types.device_type:
        return _types.device_type[self._device.type]

    @property
    def is_cpu(self) -> bool:
        return self._device.type == "cpu"

    @property
    def is_gpu(self) -> bool:
        return self._device.type == "gpu"

    @property
    def is_accelerator(self) -> bool:
        return self._device.type == "accelerator"

    @property
    def has_aspect_is_component(self) -> bool:
        return self._device.is_component

    @property
    def has_aspect_is_composite(self) -> bool:
        return self._device.is_composite

    @property
    def default_selector_score(self) -> int:
        """As in dpctl, with the 1000 that SYCL adds where a device can run dpctl's SPIR-V kernels."""
        return _core.default_score(self._device) + (1000 if self._device.backend in ("level_zero", "opencl") else 0)

    @property
    def max_work_item_sizes(self) -> tuple[int, ...]:
        warnings.warn("max_work_item_sizes is deprecated; use max_work_item_sizes3d", DeprecationWarning, stacklevel=2)
        return tuple(self.max_work_item_sizes3d)

    @property
    def sycl_platform(self) -> SyclPlatform:
        return SyclPlatform._wrap(self._device.platform)

    def can_compile(self, language: str) -> bool:
        """Whether kernels can be built for it from "spirv", "opencl" or "sycl" source."""
        return _core.can_compile(self._device, language)

    def addressof_ref(self) -> int:
        """The address of the `sycl::device`, which is what a DPCTLSyclDeviceRef points to."""
        return _core.native_sycl_device(self._device)

    def print_device_info(self) -> None:
        rows = {"Name": self.name, "Driver version": self.driver_version, "Vendor": self.vendor}
        rows["Filter string"] = (
            f"{self._device.backend}:{self._device.type}:{self.get_backend_and_device_type_ordinal()}"
        )
        print("".join(f"    {label:16}{text}\n" for label, text in rows.items()))

    def _position(self, backend: str, kind: str) -> int:
        return _runtime.view().position(self._device, _core.backend_mask(backend) | _core.type_mask(kind))

    def get_overall_ordinal(self) -> int:
        """The index among all root devices. Like the other three ordinals, -1 for a device that is no root."""
        return self._position("all", "all")

    def get_backend_ordinal(self) -> int:
        return self._position(self._device.backend, "all")

    def get_device_type_ordinal(self) -> int:
        return self._position("all", self._device.type)

    def get_backend_and_device_type_ordinal(self) -> int:
        return self._position(self._device.backend, self._device.type)

    def get_filter_string(self, include_backend: bool = True, include_device_type: bool = True) -> str:
        text = _runtime.view().filter_string(self._device, bool(include_backend), bool(include_device_type))
        if text is None:
            raise ValueError(f"{self.tilebind_name} is not a root device, so no filter string selects it")
        return text

    @cached_property
    def filter_string(self) -> str:
        return self.get_filter_string()

    def get_device_id(self) -> int:
        """The index in `get_devices()` of this device or of the root that it is part of."""
        position = self.get_unpartitioned_parent_device().get_overall_ordinal()
        if position < 0:
            raise ValueError(f"{self.tilebind_name} is a composite device, which has no index")
        return position

    @property
    def parent_device(self) -> SyclDevice | None:
        return self._parent

    def get_unpartitioned_parent_device(self) -> SyclDevice:
        return self if self._parent is None else self._parent.get_unpartitioned_parent_device()

    def create_sub_devices(self, *, partition: int | str | Sequence[int]) -> list[SyclDevice]:
        """Partitions equally by a count of compute units, by a list of counts, or by an affinity domain."""
        try:
            if isinstance(partition, str):
                if partition not in _DOMAINS:
                    raise ValueError(f"{partition!r} is no affinity domain; use one of {', '.join(_DOMAINS)}")
                parts = _core.partition_by_affinity(self._device, partition)
            elif hasattr(partition, "__len__") and hasattr(partition, "__getitem__"):
                counts = [_compute_units(count) for count in partition]  # type: ignore[union-attr]
                if not counts:
                    raise ValueError("the list of counts is empty")
                parts = _core.partition_by_counts(self._device, counts)
            else:
                parts = _core.partition_equally(self._device, _compute_units(partition))
        except Failed as error:
            raise SyclSubDeviceCreationError(str(error)) from None
        return [self._wrap(part, self) for part in parts]

    def component_devices(self) -> list[SyclDevice]:
        if not self._device.is_composite:
            return []
        return [self._wrap(tile) for tile in _runtime.view().components(self._device)]

    @cached_property
    def composite_device(self) -> SyclDevice | None:
        return self._wrap(_runtime.view().composite(self._device)) if self._device.is_component else None

    def _may_pair_with(self, peer: SyclDevice) -> bool:
        if not isinstance(peer, SyclDevice):
            raise TypeError(f"the peer must be a SyclDevice, got {peer!r}")
        return self != peer and self.backend is peer.backend and self.backend is not _types.backend_type.opencl

    def can_access_peer(self, peer: SyclDevice, value: str = "access_supported") -> bool:
        if not isinstance(value, str):
            raise TypeError(f"value must be a str, got {value!r}")
        if value not in ("access_supported", "atomics_supported"):
            raise ValueError(f"value must be 'access_supported' or 'atomics_supported', got {value!r}")
        return self._may_pair_with(peer) and _core.can_access_peer(
            self._device, peer._device, value == "atomics_supported"
        )

    def _set_peer_access(self, peer: SyclDevice, enabled: bool) -> None:
        if not self._may_pair_with(peer):
            raise ValueError("peer access needs two different devices of one backend, and OpenCL has none")
        _core.set_peer_access(self._device, peer._device, enabled)

    def enable_peer_access(self, peer: SyclDevice) -> None:
        self._set_peer_access(peer, True)

    def disable_peer_access(self, peer: SyclDevice) -> None:
        self._set_peer_access(peer, False)


def checked_verbosity(verbosity: object) -> int:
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
        except SyclDeviceCreationError as error:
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
        return _runtime.platforms()[self._index]["name"]

    @property
    def vendor(self) -> str:
        return _runtime.platforms()[self._index]["vendor"]

    @property
    def version(self) -> str:
        return _runtime.platforms()[self._index]["version"]

    @property
    def backend(self) -> _types.backend_type:
        return _types.backend_type[_runtime.platforms()[self._index]["backend"]]

    @property
    def default_context(self) -> Any:
        """A `dpctl.SyclContext`, so it needs dpctl."""
        return dpctl_device(self.get_devices()[0]._device).sycl_platform.default_context

    def get_devices(self, device_type: _types.device_type | str = _types.device_type.all) -> list[SyclDevice]:
        devices = _runtime.matching(_runtime.type_mask(device_type))
        return [SyclDevice._wrap(device) for device in devices if device.platform == self._index]

    def get_composite_devices(self) -> list[SyclDevice]:
        return [SyclDevice._wrap(card) for card in _runtime.composites() if card.platform == self._index]

    def print_platform_info(self, verbosity: int = 0) -> None:
        level = checked_verbosity(verbosity)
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
