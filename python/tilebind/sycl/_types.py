"""dpctl's enumerations and exceptions."""

from enum import Enum, auto

from .._errors import NotFound


class backend_type(Enum):
    """The runtime behind a device."""

    all = auto()
    cuda = auto()
    hip = auto()
    level_zero = auto()
    opencl = auto()


class device_type(Enum):
    """The kinds of device."""

    all = auto()
    accelerator = auto()
    automatic = auto()
    cpu = auto()
    custom = auto()
    gpu = auto()


class global_mem_cache_type(Enum):
    """What a device's cache of global memory holds."""

    indeterminate = auto()
    none = auto()
    read_only = auto()
    read_write = auto()


class local_mem_type(Enum):
    """Where a device's local memory lies."""

    none = auto()
    local = auto()
    global_mem = auto()


class partition_property(Enum):
    """The ways to divide a device."""

    no_partition = auto()
    partition_equally = auto()
    partition_by_counts = auto()
    partition_by_affinity_domain = auto()


class fp_config(Enum):
    """What a device's floating-point arithmetic can do."""

    denorm = auto()
    inf_nan = auto()
    round_to_nearest = auto()
    round_to_zero = auto()
    round_to_inf = auto()
    fma = auto()
    correctly_rounded_divide_sqrt = auto()
    soft_float = auto()


class memory_order(Enum):
    """The orders of atomic operations and fences."""

    relaxed = auto()
    acquire = auto()
    release = auto()
    acq_rel = auto()
    seq_cst = auto()


class memory_scope(Enum):
    """How far an atomic operation or a fence reaches."""

    work_item = auto()
    sub_group = auto()
    work_group = auto()
    device = auto()
    system = auto()


class SyclDeviceCreationError(NotFound):
    """No device matches."""


class SyclSubDeviceCreationError(Exception):
    """The device cannot be partitioned so."""
