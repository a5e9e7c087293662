"""Finds a node's GPUs down to their tiles, predicts what a program will see, and binds each rank to its share."""

from __future__ import annotations

import os
import sys
import warnings

from . import _core
from ._core import Card, Device, DeviceChoice, Finding, Node, Plan, Share, View
from ._errors import BadInput, Error, Failed, NotFound, Unavailable

__all__ = [
    "BadInput",
    "BindingWarning",
    "Card",
    "Device",
    "DeviceChoice",
    "Error",
    "Failed",
    "Finding",
    "Node",
    "NotFound",
    "Plan",
    "Share",
    "Unavailable",
    "View",
    "bind",
    "device_mask",
    "explain",
    "info",
    "live_view",
    "load_node",
    "plan",
    "view",
]
__version__ = _core.version

# Importing typing would take a third of the package's start-up.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping
    from typing import Any, Protocol, Union

    from mpi4py.MPI import Comm

    class TorchDevice(Protocol):
        @property
        def type(self) -> str: ...

    class SyclDevice(Protocol):
        def get_filter_string(self) -> str: ...

    class OnSyclDevice(Protocol):
        @property
        def sycl_device(self) -> SyclDevice: ...

    AnyDevice = Union[int, str, Device, TorchDevice, SyclDevice, OnSyclDevice]
    Source = Union[str, os.PathLike[str], None]
    OptionValue = Union[str, int, float, bool, Iterable[Union[str, int]], None]


class BindingWarning(UserWarning):
    """A note from `bind`, such as that the node has no GPU."""


def _node_of(node: Node | Source) -> Node:
    return node if isinstance(node, Node) else load_node(node)


def _copy_of(env: Mapping[str, str] | None) -> dict[str, str] | None:
    return None if env is None else dict(env)


def _as_options(request: Mapping[str, OptionValue]) -> dict[str, str]:
    return {
        name.replace("_", "-"): str(value) if isinstance(value, (str, int, float)) else ",".join(map(str, value))
        for name, value in request.items()
        if value is not None
    }


def load_node(source: Source = None) -> Node:
    """A built-in model, "pvc:CxT" or a file, as `--node` takes; by default TILEBIND_NODE or this machine."""
    return _core.load_node(os.fspath(source or ""))


def view(node: Node | Source = None, env: Mapping[str, str] | None = None) -> View:
    """What a process with this environment, by default this one, would see. Starts no driver."""
    return _core.predict(_node_of(node), _copy_of(env))


def device_mask(backend: str = "all", device_type: str = "all") -> int:
    """The mask that `View.matching` and `View.position` take, as in device_mask("level_zero", "gpu")."""
    halves = _core.backend_mask(backend), _core.type_mask(device_type)
    if not all(halves):
        raise BadInput(f"{backend!r} and {device_type!r} are no backend and device type, such as 'cuda' and 'gpu'")
    return halves[0] | halves[1]


def live_view(node: Node | Source = None) -> View:
    """What the real runtimes show this process. Starts the drivers, so `bind` first."""
    return _core.ask(_node_of(node), False)


def explain(node: Node | Source = None, env: Mapping[str, str] | None = None) -> list[Finding]:
    """What is wrong with the environment's GPU variables."""
    return _core.explain(_node_of(node), _copy_of(env))


def info(device: str, node: Node | Source = None) -> dict[str, Any]:
    """The hardware descriptors of a device, as `tilebind info --json` gives them. Starts the drivers."""
    return _core.info(_node_of(node), device)


def plan(
    ranks: int | None = None,
    node: Node | Source = None,
    env: Mapping[str, str] | None = None,
    *,
    grants: Iterable[Mapping[str, OptionValue]] | None = None,
    **request: OptionValue,
) -> Plan:
    """Every rank's share of a node. The request takes the command line's options: per="card", reserve=[0, 52].

    Ranks that were given different things have a grant each, with any of the keys devices, cpus and pinned.
    """
    each = None if grants is None else [_as_options(grant) for grant in grants]
    return _core.plan(_node_of(node), _copy_of(env), None if ranks is None else str(ranks), _as_options(request), each)


def _device_name(device: AnyDevice, node: str) -> str:
    """A number counts in the GPU's own runtime, as in PyTorch, whose "cuda" also stands for HIP."""
    if isinstance(device, Device):
        return view(node).find(device).name
    device = getattr(device, "sycl_device", device)
    if hasattr(device, "get_filter_string"):
        from .sycl._interop import name_of

        return name_of(device)
    text = f":{device}" if isinstance(device, int) else str(device)
    kind, _, number = text.partition(":")
    backends = {"": ["cuda", "hip", "level_zero"], "cuda": ["cuda", "hip"], "xpu": ["level_zero"]}.get(kind)
    if backends is None or ":" in number:
        return text
    if not number.isdigit():
        raise BadInput(f"the device {device!r} has no number from 0 up; give one, as in 1 or 'cuda:1'")
    present = {one.backend for one in view(node).devices}
    return f"{next((backend for backend in backends if backend in present), backends[0])}:gpu:{number}"


def bind(
    *,
    node: Source = None,
    rank: int | None = None,
    ranks: int | None = None,
    device: AnyDevice | None = None,
    comm: Comm | None = None,
    **request: OptionValue,
) -> Share:
    """Binds this process as `tilebind run` would. Raises Failed if a GPU runtime has read its mask already.

    After a `DeviceChoice` on a live view it writes no mask instead, and that choice then gives the rank's device.
    With `device`, it only moves the process next to that GPU, for a worker that has chosen one itself. That is a
    number, a name, or a device of tilebind, PyTorch or dpctl. A dpctl queue or a dpnp array stands for its device.
    With `comm`, one of mpi4py's, it is collective and writes no mask. `Share.device_indices` then names the device.
    """
    if (rank is not None or ranks is not None) + (device is not None) + (comm is not None) > 1:
        raise BadInput("rank and ranks, device and comm are three ways to bind; pass only one")
    source = os.fspath(node or "")
    if comm is not None:
        from ._mpi import NodeRanks

        with NodeRanks(comm) as peers:
            options = _as_options(request)
            bound = _core.bind_among(source, peers.rank, peers.ranks, peers.spans_job, peers.exchange, options)
    elif device is not None:
        bound = _core.bind_near(source, _device_name(device, source), _as_options(request))
    else:
        bound = _core.bind(source, rank, ranks, _as_options(request))
    share, variables, dropped, notes, log_line = bound
    os.environ.update(variables)  # Python keeps a copy of its own.
    for name in dropped:
        os.environ.pop(name, None)
    if log_line:
        sys.stderr.write(f"tilebind: {log_line}\n")
    for note in notes:
        warnings.warn(note, BindingWarning, stacklevel=2)
    return share
