"""Listing and selecting root devices."""

from __future__ import annotations

from collections.abc import Sequence

from .. import _core
from . import _runtime, _types
from ._device import SyclDevice
from ._types import SyclDeviceCreationError


def get_devices(
    backend: _types.backend_type | str = _types.backend_type.all,
    device_type: _types.device_type | str = _types.device_type.all,
) -> list[SyclDevice]:
    mask = _runtime.backend_mask(backend) | _runtime.type_mask(device_type)
    return [SyclDevice._wrap(device) for device in _runtime.matching(mask)]


def get_num_devices(
    backend: _types.backend_type | str = _types.backend_type.all,
    device_type: _types.device_type | str = _types.device_type.all,
) -> int:
    return len(get_devices(backend, device_type))


def get_composite_devices() -> list[SyclDevice]:
    seen = _runtime.runtime()
    return [] if seen is None else [SyclDevice._wrap(card) for card in seen.composites]


def has_cpu_devices() -> bool:
    return get_num_devices(device_type="cpu") > 0


def has_gpu_devices() -> bool:
    return get_num_devices(device_type="gpu") > 0


def has_accelerator_devices() -> bool:
    return get_num_devices(device_type="accelerator") > 0


def select_default_device() -> SyclDevice:
    return SyclDevice()


def select_cpu_device() -> SyclDevice:
    return SyclDevice("cpu")


def select_gpu_device() -> SyclDevice:
    return SyclDevice("gpu")


def select_accelerator_device() -> SyclDevice:
    return SyclDevice("accelerator")


def _aspect_properties(aspects: str | Sequence[str]) -> list[str]:
    names = [aspects] if isinstance(aspects, str) else aspects
    if not isinstance(names, Sequence) or not all(isinstance(name, str) for name in names):
        raise TypeError(f"expected an aspect's name or a sequence of them, got {aspects!r}")
    return [f"has_aspect_{name}" for name in names]


def select_device_with_aspects(
    required_aspects: str | Sequence[str], excluded_aspects: str | Sequence[str] | None = None
) -> SyclDevice:
    """The device with the best default score that has all required aspects and no excluded one."""
    required = _aspect_properties(required_aspects)
    excluded = _aspect_properties(() if excluded_aspects is None else excluded_aspects)
    for name in required + excluded:
        if not hasattr(SyclDevice, name):
            raise AttributeError(f"a SyclDevice has no {name}")
    fitting = [
        device
        for device in get_devices()
        if all(getattr(device, name) for name in required) and not any(getattr(device, name) for name in excluded)
    ]
    if not fitting:
        raise SyclDeviceCreationError(f"no device has {required_aspects!r} without {excluded_aspects!r}")
    return max(fitting, key=lambda device: _core.default_score(device._device))
