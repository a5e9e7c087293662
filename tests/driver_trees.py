"""File trees that tests/rig/on-driver shows to Intel's and AMD's real drivers, and tilebind reads too."""

import re
import signal
import tarfile

import pytest
from machine import Machine
from support import ROOT, TILEBIND, TOOLS, execute, json_lines

ON_DRIVER = ROOT / "tests" / "rig" / "on-driver"
needs_drivers = pytest.mark.skipif(
    not all((TOOLS / "on-driver" / f"list_{vendor}").exists() for vendor in ("intel", "amd")),
    reason="needs Intel's and AMD's drivers, which ./dev test --slow sets up",
)

# Device id, tiles and graphics version: what xe_stand_in.c reads from a render node.
INTEL = {
    "max1550": "0bd5 2 12 60 7",
    "max1100": "0bda 1 12 60 7",
    "flex170": "56c0 1 12 55 8",
    "b580": "e20b 1 20 1 0",
    "lunarlake": "64a0 1 20 4 4",
}
# What ROCr needs of an MI210's compute agent.
AGENT = {
    "simd_count": 416,
    "simd_id_base": 2**31,
    "max_waves_per_simd": 8,
    "lds_size_in_kb": 64,
    "wave_front_size": 64,
    "array_count": 8,
    "simd_arrays_per_engine": 1,
    "cu_per_simd_array": 14,
    "simd_per_cu": 4,
    "max_slots_scratch_cu": 32,
    "gfx_target_version": 90010,
    "vendor_id": 0x1002,
    "device_id": 0x740F,
    "num_sdma_engines": 2,
    "num_sdma_queues_per_engine": 8,
    "num_cp_queues": 24,
    "max_engine_clk_fcompute": 1700,
    "capability": 746037888,
    "num_xcc": 1,
}
KFD = "sys/class/kfd/kfd/topology"


class DriverTree(Machine):
    vendor = ""

    def on_driver(self, *program, before=(), **env):
        return execute(*before, ON_DRIVER, self.vendor, self.root, *program, env=self.env | env, status=None)

    def listed(self, before=(), **env):
        """The driver's own list, a tuple of words for each device; None if the program dies."""
        result = self.on_driver(before=before, **env)
        assert result.returncode in (0, -signal.SIGABRT, -signal.SIGSEGV), result
        return [tuple(line.split()) for line in result.stdout.splitlines()] if result.returncode == 0 else None

    def predicted(self, **env):
        """`ls`, or None where it says that the program dies."""
        result = execute(TILEBIND, "ls", "--json", env=self.env | env, status=None)
        assert result.returncode == 0 or "kills the program" in result.stderr, result
        return json_lines(result.stdout)[0] if result.returncode == 0 else None


class IntelTree(DriverTree):
    vendor = "intel"

    def __init__(self, root, cards):
        """`cards` gives the product at each address."""
        super().__init__(root)
        self.cards = cards
        for number, (address, product) in enumerate(cards.items()):
            device, tiles = INTEL[product].split()[:2]
            self.xe(address, device, [[f"gt{tile}-rc"] for tile in range(int(tiles))])
            self.write(f"dev/dri/renderD{128 + number}", INTEL[product])
            self.link(f"dev/dri/by-path/pci-{address}-render", f"dev/dri/renderD{128 + number}")


class AmdTree(DriverTree):
    vendor = "amd"

    def __init__(self, root, agents):
        """`agents` holds the properties and links of each KFD node. Memory banks and caches are made up."""
        super().__init__(root)
        self.write(f"{KFD}/generation_id", 1)
        self.write(f"{KFD}/system_properties", "platform_oem 0\nplatform_id 0\nplatform_rev 0")
        self.write("dev/kfd", "")
        self.gpus = [values for values, _ in agents if int(values["simd_count"]) > 0]
        for number, (values, links) in enumerate(agents):
            self.add_agent(number, values, links)
        for address in {self.address(values) for values in self.gpus}:
            own = [values for values in self.gpus if self.address(values) == address]
            folder = self.pci(address, f"1002:{int(own[0]['device_id']):04x}", "0380", "amdgpu")
            self.write(f"{folder}/current_compute_partition", "CPX" if len(own) > 1 else "SPX")

    @staticmethod
    def address(values):
        place = int(values["location_id"])
        return f"{int(values.get('domain', 0)):04x}:{place >> 8:02x}:{place >> 3 & 31:02x}.0"

    def add_agent(self, number, values, links):
        is_gpu, node = values in self.gpus, f"{KFD}/nodes/{number}"
        values = values | {"caches_count": int(is_gpu), "mem_banks_count": 1}
        values |= {"io_links_count": len(links), "p2p_links_count": 0}
        if not is_gpu:
            values |= {"cpu_core_id_base": 0, "cpu_cores_count": 1}
        for kind in ("io_links", "p2p_links"):
            self.write(f"{node}/{kind}")
        for index, text in enumerate(links):
            self.write(f"{node}/io_links/{index}/properties", text.strip())
        self.write(f"{node}/properties", "\n".join(f"{key} {value}" for key, value in values.items()))
        self.write(f"{node}/gpu_id", 1000 + number if is_gpu else 0)
        self.write(f"{node}/name", "")
        bank = f"heap_type {int(is_gpu)}\nsize_in_bytes {2**34}\nflags 0\nwidth 64\nmem_clk_max 1600"
        self.write(f"{node}/mem_banks/0/properties", bank)
        if is_gpu:
            cache = f"processor_id_low {values['simd_id_base']}\nlevel 1\nsize 32\ncache_line_size 64\ntype 9"
            self.write(f"{node}/caches/0/properties", cache)
            self.write(f"dev/dri/renderD{values['drm_render_minor']}", "")


def made_up_agents(cards):
    """One CPU, and an agent for each partition of each (bus, partitions, unique id)."""

    def link(source, target):
        return f"type 2\nnode_from {source}\nnode_to {target}\nweight 20\nflags 1"

    places = [(bus << 8 | part, unique_id) for bus, parts, unique_id in cards for part in range(parts)]
    gpus = [
        (AGENT | {"location_id": place, "unique_id": unique_id, "drm_render_minor": 128 + index}, [link(index + 1, 0)])
        for index, (place, unique_id) in enumerate(places)
    ]
    return [({"simd_count": 0}, [link(0, index + 1) for index in range(len(gpus))]), *gpus]


def captured_agents(capture):
    """From an archive of a real machine's KFD nodes."""
    with tarfile.open(capture) as archive:
        files = {item.name: archive.extractfile(item).read().decode() for item in archive if item.isfile()}
    count = len({name.split("/")[0] for name in files})
    agents = []
    for number in range(count):
        links = [text for name, text in files.items() if name.startswith(f"{number}/io_links/")]
        values = dict(line.split() for line in files[f"{number}/properties"].splitlines() if line.strip())
        agents.append((values, [text for text in links if int(re.search(r"node_to (\d+)", text)[1]) < count]))
    return agents
