from collections.abc import Callable, Mapping, Sequence
from typing import Any

version: str

class Card:
    """One GPU on the PCI bus."""

    @property
    def vendor(self) -> str:
        """ "intel", "nvidia" or "amd"."""
    @property
    def pci(self) -> str:
        """Its address, as "0000:18:00.0"."""
    @property
    def model(self) -> str:
        """The name of the product, or "" where that is not known."""
    @property
    def uuid(self) -> str:
        """Its UUID, or "" where that is not known."""
    @property
    def integrated(self) -> bool:
        """Whether it is a part of the CPU."""
    @property
    def parts(self) -> int:
        """How many tiles, partitions or MIG instances it has."""
    @property
    def cpus(self) -> list[int]:
        """The CPUs that are local to it."""

class Node:
    """A machine, a model or a snapshot, as `load_node` gives it."""

    @property
    def name(self) -> str:
        """The host's or the model's name."""
    @property
    def is_model(self) -> bool:
        """Whether it is a model of a machine, and no real one."""
    @property
    def cards(self) -> list[Card]:
        """Its GPUs, by ascending PCI address."""
    @property
    def devices(self) -> list[str]:
        """The names of its tiles, partitions and undivided cards."""
    @property
    def cpus(self) -> list[int]:
        """The CPUs that a job may use."""
    def snapshot(self) -> str:
        """The node as JSON, which `load_node` reads back from a file."""

class Device:
    """A card, a tile or a slice, as a `View` shows it."""

    @property
    def name(self) -> str:
        """Such as "gpu2.1". No mask changes it."""
    @property
    def backend(self) -> str:
        """ "level_zero", "cuda", "hip" or "opencl"."""
    @property
    def type(self) -> str:
        """Such as "gpu" or "cpu"."""
    @property
    def platform(self) -> int:
        """The number of its platform."""
    @property
    def position(self) -> int:
        """Its index among the root devices, or -1."""
    @property
    def is_component(self) -> bool:
        """Whether it is a tile of a composite device."""
    @property
    def is_composite(self) -> bool:
        """Whether it is a card that is made of root devices."""
    @property
    def sub_devices(self) -> list[Device]:
        """Its tiles or slices."""
    @property
    def _sycl_handle(self) -> int: ...

class Finding:
    """One fault that `explain` has found."""

    @property
    def kind(self) -> str:
        """A fixed word for this sort of fault."""
    @property
    def message(self) -> str:
        """What is wrong."""
    @property
    def fix(self) -> str:
        """What to do about it."""
    @property
    def variable(self) -> str:
        """The variable that it concerns."""

class View:
    """The devices that a process sees, as `view` predicts them or `live_view` finds them."""

    @property
    def devices(self) -> list[Device]:
        """The root devices, in the runtime's order."""
    @property
    def composites(self) -> list[Device]:
        """The cards that the tiles make up under COMBINED."""
    @property
    def hierarchy(self) -> str | None:
        """Level Zero's hierarchy, or None without Intel's GPUs."""
    @property
    def hidden(self) -> dict[str, str]:
        """What hides each device that is not shown, by its name."""
    @property
    def order_known(self) -> bool:
        """Whether the runtime's order of the devices is certain."""
    @property
    def notes(self) -> list[str]:
        """What had to be assumed."""
    def find(self, name: str | Device | Share) -> Device:
        """This view's device for any name of it, for a device of another view of this node, or for a rank's share."""
    def select(self, filters: str) -> Device:
        """The device that a filter string selects, as in dpctl."""
    def matching(self, mask: int) -> list[Device]:
        """The root devices that match a `device_mask`."""
    def position(self, device: Device, mask: int) -> int:
        """Its index among the root devices that match, or -1."""
    def filter_string(self, device: Device, with_backend: bool = True, with_type: bool = True) -> str | None:
        """Such as "level_zero:gpu:5", or None for a device that is no root."""
    def components(self, device: Device) -> list[Device]:
        """The tiles of a composite device."""
    def composite(self, device: Device) -> Device:
        """The composite device that a tile is a component of."""
    def parent(self, device: Device) -> Device | None:
        """The device that it is a sub-device of."""
    def names(self, name: str) -> dict[str, list[str]]:
        """A device's names under each scheme."""
    def isolate(self, name: str) -> dict[str, str]:
        """The variables under which a process sees that device alone."""
    def uuid(self, device: Device) -> str | None:
        """Hexadecimal digits in lower case, where they are known."""
    def pci(self, device: Device) -> str | None:
        """Its card's address, where the node has one."""
    def number(self, device: Device) -> tuple[int, int | None]:
        """Its number in its own runtime and, for a tile under COMPOSITE, its index in that card."""
    def level_zero(self, device: Device) -> int:
        """The address of its `ze_device_handle_t`. The view must be a live one."""
    def intel_device_info(self, device: Device) -> dict[str, Any]:
        """The Intel descriptors that it supports. Starts the drivers."""

class DeviceChoice:
    """Device count, set device and get device, over tiles ("explicit" scaling) or over cards ("implicit")."""

    def __init__(self, view: View, scaling: str = "explicit") -> None: ...
    @property
    def devices(self) -> list[Device]:
        """All that it counts, by index."""
    @property
    def device(self) -> Device:
        """The chosen one."""
    @property
    def view(self) -> View:
        """The view that they belong to."""
    def count(self) -> int:
        """How many tiles or cards there are."""
    def set(self, index: int | str | Device) -> None:
        """Chooses a device by its index, by any name of it or as a `Device`. A failure keeps the earlier choice."""
    def get(self) -> int:
        """The index of what was set. Before that, it is the rank's own device."""

class Share:
    """One rank's part of the node."""

    @property
    def rank(self) -> int:
        """The rank's number on its node."""
    @property
    def devices(self) -> list[str]:
        """The names of its devices."""
    @property
    def device_indices(self) -> list[int]:
        """Their numbers in their own runtime, as for `torch.cuda.set_device`."""
    @property
    def cpus(self) -> list[int]:
        """Its CPUs."""
    @property
    def ccl_cpus(self) -> list[int]:
        """The CPUs of oneCCL's workers."""
    @property
    def memory(self) -> list[int]:
        """Its NUMA nodes."""
    @property
    def memory_policy(self) -> str:
        """ "first-touch", or what `mem` took."""
    @property
    def unset(self) -> list[str]:
        """The variables that the binding removes."""
    @property
    def threads(self) -> int:
        """The size of its OpenMP pool, or 0 if that is not known."""
    @property
    def nics(self) -> list[str]:
        """Its network cards."""
    @property
    def nic(self) -> str | None:
        """The first of its network cards."""
    @property
    def env(self) -> dict[str, str]:
        """The variables that the binding sets."""

class Plan:
    """A node, divided among its ranks."""

    @property
    def ranks(self) -> list[Share]:
        """Each rank's share."""
    @property
    def notes(self) -> list[str]:
        """What the user should know, such as that GPUs stay idle."""

def load_node(source: str, /) -> Node: ...
def predict(node: Node, env: Mapping[str, str] | None) -> View: ...
def ask(node: Node, sycl_only: bool, /) -> View: ...
def explain(node: Node, env: Mapping[str, str] | None) -> list[Finding]: ...
def info(node: Node, name: str, /) -> dict[str, Any]: ...
def plan(
    node: Node,
    env: Mapping[str, str] | None,
    ranks: str | None,
    options: Mapping[str, str],
    grants: Sequence[Mapping[str, str]] | None = None,
) -> Plan: ...

# The share, the variables that were set and removed, the notes, and the line for --verbose.
_Bound = tuple[Share, dict[str, str], list[str], list[str], str]

def bind(node: str, rank: int | None, ranks: int | None, options: Mapping[str, str]) -> _Bound: ...
def bind_near(node: str, device: str, options: Mapping[str, str], /) -> _Bound: ...
def bind_among(
    node: str,
    rank: int,
    ranks: int,
    spans_job: bool,
    exchange: Callable[[str], list[str]],
    options: Mapping[str, str],
    /,
) -> _Bound: ...
def backend_mask(name: str, /) -> int: ...
def type_mask(name: str, /) -> int: ...
def default_score(device: Device, /) -> int: ...
def dpctl_descriptor_keys() -> list[str]: ...
def sycl_platforms() -> list[dict[str, str]]: ...
def sycl_attributes() -> list[tuple[str, str]]: ...
def can_compile(device: Device, language: str, /) -> bool: ...
def sycl_property(device: Device, name: str, /) -> Any: ...
def partition_equally(device: Device, compute_units: int, /) -> list[Device]: ...
def partition_by_counts(device: Device, compute_units: Sequence[int], /) -> list[Device]: ...
def partition_by_affinity(device: Device, domain: str, /) -> list[Device]: ...
def can_access_peer(device: Device, peer: Device, atomics: bool, /) -> bool: ...
def set_peer_access(device: Device, peer: Device, enabled: bool, /) -> None: ...
def native_sycl_device(device: Device, /) -> int: ...
def adopt_sycl_part(parent: Device, native: int, /) -> Device: ...
