"""The table of a device's aspects and information properties, each of which the SYCL runtime answers by name."""

from __future__ import annotations

from typing import Any, Callable, Generic, TypeVar

from .. import _core
from . import _types

Value = TypeVar("Value")


class _Asked(Generic[Value]):
    def __init__(self, convert: Callable[[Any], Value]) -> None:
        self._convert = convert

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, instance: DeviceProperties, owner: type | None = None) -> Value:
        return self if instance is None else self._convert(_core.sycl_property(instance._device, self._name))

    def __set__(self, instance: DeviceProperties, value: object) -> None:
        raise AttributeError(f"{self._name} cannot be set")


def _listed(sizes: list[int]) -> list[int]:
    return sizes


def _extent(sizes: list[int]) -> tuple[int, ...]:
    return tuple(sizes)


def _cache_type(name: str) -> _types.global_mem_cache_type:
    return _types.global_mem_cache_type[name]


class DeviceProperties:
    _device: _core.Device

    name = _Asked(str)
    vendor = _Asked(str)
    driver_version = _Asked(str)
    address_bits = _Asked(int)
    global_mem_cache_line_size = _Asked(int)
    global_mem_cache_size = _Asked(int)
    global_mem_size = _Asked(int)
    image_2d_max_height = _Asked(int)
    image_2d_max_width = _Asked(int)
    image_3d_max_depth = _Asked(int)
    image_3d_max_height = _Asked(int)
    image_3d_max_width = _Asked(int)
    local_mem_size = _Asked(int)
    max_clock_frequency = _Asked(int)
    max_compute_units = _Asked(int)
    max_mem_alloc_size = _Asked(int)
    max_num_sub_groups = _Asked(int)
    max_read_image_args = _Asked(int)
    max_work_group_size = _Asked(int)
    max_work_item_dims = _Asked(int)
    max_write_image_args = _Asked(int)
    partition_max_sub_devices = _Asked(int)
    profiling_timer_resolution = _Asked(int)
    vendor_id = _Asked(int)
    native_vector_width_char = _Asked(int)
    native_vector_width_short = _Asked(int)
    native_vector_width_int = _Asked(int)
    native_vector_width_long = _Asked(int)
    native_vector_width_float = _Asked(int)
    native_vector_width_double = _Asked(int)
    native_vector_width_half = _Asked(int)
    preferred_vector_width_char = _Asked(int)
    preferred_vector_width_short = _Asked(int)
    preferred_vector_width_int = _Asked(int)
    preferred_vector_width_long = _Asked(int)
    preferred_vector_width_float = _Asked(int)
    preferred_vector_width_double = _Asked(int)
    preferred_vector_width_half = _Asked(int)
    sub_group_independent_forward_progress = _Asked(bool)
    has_aspect_cpu = _Asked(bool)
    has_aspect_gpu = _Asked(bool)
    has_aspect_accelerator = _Asked(bool)
    has_aspect_custom = _Asked(bool)
    has_aspect_emulated = _Asked(bool)
    has_aspect_fp16 = _Asked(bool)
    has_aspect_fp64 = _Asked(bool)
    has_aspect_atomic64 = _Asked(bool)
    has_aspect_image = _Asked(bool)
    has_aspect_host_debuggable = _Asked(bool)
    has_aspect_online_compiler = _Asked(bool)
    has_aspect_online_linker = _Asked(bool)
    has_aspect_queue_profiling = _Asked(bool)
    has_aspect_usm_device_allocations = _Asked(bool)
    has_aspect_usm_host_allocations = _Asked(bool)
    has_aspect_usm_shared_allocations = _Asked(bool)
    has_aspect_usm_system_allocations = _Asked(bool)
    has_aspect_usm_atomic_host_allocations = _Asked(bool)
    has_aspect_usm_atomic_shared_allocations = _Asked(bool)
    sub_group_sizes = _Asked(_listed)
    max_work_item_sizes1d = _Asked(_extent)
    max_work_item_sizes2d = _Asked(_extent)
    max_work_item_sizes3d = _Asked(_extent)
    global_mem_cache_type = _Asked(_cache_type)
