"""dpctl's enumerations and exceptions."""

from enum import Enum, auto


class backend_type(Enum):
    all = auto()
    cuda = auto()
    hip = auto()
    level_zero = auto()
    opencl = auto()


class device_type(Enum):
    all = auto()
    accelerator = auto()
    automatic = auto()
    cpu = auto()
    custom = auto()
    gpu = auto()


class global_mem_cache_type(Enum):
    indeterminate = auto()
    none = auto()
    read_only = auto()
    read_write = auto()


class SyclDeviceCreationError(Exception):
    """No device matches."""


class SyclSubDeviceCreationError(Exception):
    """The device cannot be partitioned so."""
