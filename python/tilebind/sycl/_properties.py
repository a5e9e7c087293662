"""A device's aspects and information properties. The annotations are the table, and SYCL answers each by name."""

from __future__ import annotations

from .. import _core
from . import _types


class DeviceProperties:
    _device: _core.Device

    name: str
    vendor: str
    driver_version: str
    address_bits: int
    global_mem_cache_line_size: int
    global_mem_cache_size: int
    global_mem_size: int
    image_2d_max_height: int
    image_2d_max_width: int
    image_3d_max_depth: int
    image_3d_max_height: int
    image_3d_max_width: int
    local_mem_size: int
    max_clock_frequency: int
    max_compute_units: int
    max_mem_alloc_size: int
    max_num_sub_groups: int
    max_read_image_args: int
    max_work_group_size: int
    max_work_item_dims: int
    max_write_image_args: int
    partition_max_sub_devices: int
    profiling_timer_resolution: int
    vendor_id: int
    native_vector_width_char: int
    native_vector_width_short: int
    native_vector_width_int: int
    native_vector_width_long: int
    native_vector_width_float: int
    native_vector_width_double: int
    native_vector_width_half: int
    preferred_vector_width_char: int
    preferred_vector_width_short: int
    preferred_vector_width_int: int
    preferred_vector_width_long: int
    preferred_vector_width_float: int
    preferred_vector_width_double: int
    preferred_vector_width_half: int
    sub_group_independent_forward_progress: bool
    has_aspect_cpu: bool
    has_aspect_gpu: bool
    has_aspect_accelerator: bool
    has_aspect_custom: bool
    has_aspect_emulated: bool
    has_aspect_fp16: bool
    has_aspect_fp64: bool
    has_aspect_atomic64: bool
    has_aspect_image: bool
    has_aspect_host_debuggable: bool
    has_aspect_online_compiler: bool
    has_aspect_online_linker: bool
    has_aspect_queue_profiling: bool
    has_aspect_usm_device_allocations: bool
    has_aspect_usm_host_allocations: bool
    has_aspect_usm_shared_allocations: bool
    has_aspect_usm_system_allocations: bool
    has_aspect_usm_atomic_host_allocations: bool
    has_aspect_usm_atomic_shared_allocations: bool
    sub_group_sizes: list[int]
    max_work_item_sizes1d: tuple[int, ...]
    max_work_item_sizes2d: tuple[int, ...]
    max_work_item_sizes3d: tuple[int, ...]
    global_mem_cache_type: _types.global_mem_cache_type


def _asked(name: str, annotation: str) -> property:
    def ask(self: DeviceProperties) -> object:
        answer = _core.sycl_property(self._device, name)
        if name == "global_mem_cache_type":
            return _types.global_mem_cache_type[answer]
        return tuple(answer) if annotation.startswith("tuple") else answer

    return property(ask)


for _name, _annotation in DeviceProperties.__annotations__.items():
    if not _name.startswith("_"):
        setattr(DeviceProperties, _name, _asked(_name, _annotation))
