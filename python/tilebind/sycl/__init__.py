"""dpctl's device API on tilebind's core: `import tilebind.sycl as dpctl`."""

from .. import __version__ as __version__
from . import utils
from ._device import SyclDevice, SyclPlatform
from ._interop import from_dpctl, to_dpctl
from ._platform import get_platforms, lsplatform
from ._selection import (
    get_composite_devices,
    get_devices,
    get_num_devices,
    has_accelerator_devices,
    has_cpu_devices,
    has_gpu_devices,
    select_accelerator_device,
    select_cpu_device,
    select_default_device,
    select_device_with_aspects,
    select_gpu_device,
)
from ._types import (
    SyclDeviceCreationError,
    SyclSubDeviceCreationError,
    backend_type,
    device_type,
    fp_config,
    global_mem_cache_type,
    local_mem_type,
    memory_order,
    memory_scope,
    partition_property,
)

__all__ = [
    "SyclDevice",
    "SyclDeviceCreationError",
    "SyclPlatform",
    "SyclSubDeviceCreationError",
    "backend_type",
    "device_type",
    "fp_config",
    "from_dpctl",
    "get_composite_devices",
    "get_devices",
    "get_num_devices",
    "get_platforms",
    "global_mem_cache_type",
    "has_accelerator_devices",
    "has_cpu_devices",
    "has_gpu_devices",
    "local_mem_type",
    "lsplatform",
    "memory_order",
    "memory_scope",
    "partition_property",
    "select_accelerator_device",
    "select_cpu_device",
    "select_default_device",
    "select_device_with_aspects",
    "select_gpu_device",
    "to_dpctl",
    "utils",
]
