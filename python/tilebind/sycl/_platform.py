"""Listing platforms."""

from __future__ import annotations

from . import _runtime
from ._device import SyclPlatform, checked_verbosity


def get_platforms() -> list[SyclPlatform]:
    """The SYCL runtime's platforms."""
    return [SyclPlatform._wrap(index) for index in range(len(_runtime.platforms()))]


def lsplatform(verbosity: int = 0) -> None:
    """Prints each platform: its name at verbosity 0, its details at 1, and its devices too at 2."""
    level = checked_verbosity(verbosity)
    for index, platform in enumerate(get_platforms()):
        if level > 0:
            print(f"Platform  {index} ::")
        platform.print_platform_info(level)
