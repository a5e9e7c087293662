"""Listing and selecting root devices."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

from .. import _core
from . import _runtime, _types
from ._device import SyclDevice
from ._types import SyclDeviceCreationError


@cache
def _matching(mask: int) -> tuple[SyclDevice, ...]:
    return tuple(SyclDevice._wrap(device) for device in _runtime.matching(mask))


def get_devices(
    backend: _types.backend_type | str = _types.backend_type.all,
    device_type: _types.device_type | str = _types.device_type.all,
) -> list[SyclDevice]:
    """The root devices of a backend and a type, in the runtime's order."""
    return list(_matching(_runtime.backend_mask(backend) | _runtime.type_mask(device_type)))


def get_num_devices(
    backend: _types.backend_type | str = _types.backend_type.all,
    device_type: _types.device_type | str = _types.device_type.all,
) -> int:
    """How many `get_devices` gives."""
    return len(get_devices(backend, device_type))


def get_composite_devices() -> list[SyclDevice]:
    """The cards that the tiles make up under COMBINED."""
    return [SyclDevice._wrap(card) for card in _runtime.composites()]


def has_cpu_devices() -> bool:
    """Whether the runtime shows a CPU."""
    return get_num_devices(device_type="cpu") > 0


def has_gpu_devices() -> bool:
    """Whether the runtime shows a GPU."""
    return get_num_devices(device_type="gpu") > 0


def has_accelerator_devices() -> bool:
    """Whether the runtime shows an accelerator."""
    return get_num_devices(device_type="accelerator") > 0


def select_default_device() -> SyclDevice:
    """The device with the best default score."""
    return SyclDevice()


def select_cpu_device() -> SyclDevice:
    """The device that the filter string "cpu" selects. Raises SyclDeviceCreationError if there is none."""
    return SyclDevice("cpu")


def select_gpu_device() -> SyclDevice:
    """The device that the filter string "gpu" selects. Raises SyclDeviceCreationError if there is none."""
    return SyclDevice("gpu")


def select_accelerator_device() -> SyclDevice:
    """The device that the filter string "accelerator" selects. Raises SyclDeviceCreationError if there is none."""
    return SyclDevice("accelerator")


def _as_sequence(aspects: str | Sequence[str]) -> Sequence[str]:
    if not isinstance(aspects, Sequence):
        raise TypeError(f"expected an aspect's name or a sequence of them, got {aspects!r}")
    return [aspects] if isinstance(aspects, str) else aspects


def _aspect_property(aspect: str) -> str:
    if not isinstance(aspect, str):
        raise TypeError(f"expected an aspect's name, got {aspect!r}")
    if not hasattr(SyclDevice, f"has_aspect_{aspect}"):
        raise AttributeError(f"{aspect!r} is no aspect of a SyclDevice")
    return f"has_aspect_{aspect}"


def select_device_with_aspects(
    required_aspects: str | Sequence[str], excluded_aspects: str | Sequence[str] | None = None
) -> SyclDevice:
    """The device with the best default score that has all required aspects and no excluded one."""
    both = _as_sequence(required_aspects), _as_sequence(() if excluded_aspects is None else excluded_aspects)
    required, excluded = ([_aspect_property(aspect) for aspect in aspects] for aspects in both)
    fitting = [
        device
        for device in get_devices()
        if all(getattr(device, name) for name in required) and not any(getattr(device, name) for name in excluded)
    ]
    if not fitting:
        raise SyclDeviceCreationError(f"no device has {required_aspects!r} without {excluded_aspects!r}")
    return max(fitting, key=lambda device: _core.default_score(device._device))
