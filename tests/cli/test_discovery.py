"""Discovery on file trees laid out as each kernel driver lays them out."""

import os

import pytest
from support import HIERARCHY, ask, column, refusal, tilebind

UUID = "GPU-8fde4a00-b8b6-665a-360d-455d81841c3"


class Machine:
    """Two sockets of two cores, with one NUMA node each."""

    def __init__(self, root):
        self.root, self.env, self.minor, self.agents = root, {"HWLOC_FSROOT": root}, 0, 0
        self.write("proc/cpuinfo", "")
        self.write("sys/devices/system/cpu/online", "0-3")
        for cpu in range(4):
            socket, folder = cpu // 2, f"sys/devices/system/cpu/cpu{cpu}/topology"
            for name, value in {"core_id": cpu % 2, "physical_package_id": socket}.items():
                self.write(f"{folder}/{name}", value)
            self.write(f"{folder}/core_cpus", f"{1 << cpu:x}")
            self.write(f"{folder}/package_cpus", f"{3 << 2 * socket:x}")
        self.memory(0, "3")
        self.memory(1, "c")

    def write(self, path, text=None):
        path = self.root / path
        (path if text is None else path.parent).mkdir(parents=True, exist_ok=True)
        if text is not None:
            path.write_text(f"{text}\n")

    def link(self, path, target):
        self.write(os.path.dirname(path))
        (self.root / path).symlink_to(os.path.relpath(self.root / target, (self.root / path).parent))

    def memory(self, number, cpumap, near=None, bandwidth=100):
        folder = f"sys/devices/system/node/node{number}"
        self.write(f"{folder}/cpumap", cpumap)
        self.write(f"{folder}/meminfo", f"Node {number} MemTotal: 1048576 kB")
        self.write(f"{folder}/access1/initiators/node{number if near is None else near}")
        self.write(f"{folder}/access1/initiators/read_bandwidth", bandwidth)
        self.write(f"{folder}/access1/initiators/write_bandwidth", bandwidth)
        self.write("sys/devices/system/node/online", f"0-{number}")

    def pci(self, address, ids, pci_class, driver=None, socket=0):
        folder = f"sys/devices/pci{address[:7]}/{address}"
        files = {"vendor": f"0x{ids[:4]}", "device": f"0x{ids[5:]}", "class": f"0x{pci_class}00"}
        files |= {"local_cpus": f"{3 << 2 * socket:x}", "local_cpulist": f"{2 * socket}-{2 * socket + 1}"}
        for name, value in files.items():
            self.write(f"{folder}/{name}", value)
        self.link(f"sys/bus/pci/devices/{address}", folder)
        if driver:
            self.link(f"sys/bus/pci/drivers/{driver}/{address}", folder)
        return folder

    def render_node(self, folder, granted=True):
        self.minor += 1
        self.write(f"{folder}/drm/renderD{127 + self.minor}")
        self.write(f"{folder}/drm/card{self.minor}")
        if granted:
            self.write(f"dev/dri/renderD{127 + self.minor}", "")
        return f"{folder}/drm/card{self.minor}"

    def i915(self, address, device, gts, socket=0, granted=True):
        card = self.render_node(self.pci(address, f"8086:{device}", "0380", "i915", socket), granted)
        for gt in range(gts):
            self.write(f"{card}/gt/gt{gt}/id", gt)

    def xe(self, address, device, tiles):
        folder = self.pci(address, f"8086:{device}", "0300", "xe")
        self.render_node(folder)
        for tile, gts in enumerate(tiles):
            for gt in gts:
                self.write(f"{folder}/tile{tile}/{gt[:3]}/gtidle/name", gt)

    def nvidia(self, address, minor, granted=True, uuid=None):
        self.pci(address, "10de:2330", "0302", "nvidia")
        text = f"Model: \t\t NVIDIA H100\nGPU UUID: \t {uuid or UUID + str(minor)}\n"
        text += f"Device Minor: \t {minor}\nGPU Excluded:\t No"
        self.write(f"proc/driver/nvidia/gpus/{address}/information", text)
        self.write("dev/nvidiactl", "")
        if granted:
            self.write(f"dev/nvidia{minor}", "")

    def mig(self, minor, instance, granted=True):
        folder = f"proc/driver/nvidia/capabilities/gpu{minor}/mig/gi{instance}"
        for path, number in ((folder, 10 * instance), (f"{folder}/ci0", 10 * instance + 1)):
            self.write(f"{path}/access", f"DeviceFileMinor: {number}\nDeviceFileMode: 292")
            if granted:
                self.write(f"dev/nvidia-caps/nvidia-cap{number}", "")

    def amd(self, address, partitions=1, unique_id=0, gfx=90402, peer=None, granted=True):
        folder = self.pci(address, "1002:74a1", "1200", "amdgpu")
        self.write(f"{folder}/current_compute_partition", "SPX" if partitions == 1 else "CPX")
        self.write(f"{folder}/product_name", "AMD Instinct MI300X")
        self.write(f"{folder}/mem_info_vram_total", 2**37)
        self.write("dev/kfd", "")
        self.write("sys/class/kfd/kfd/topology/nodes/0/properties", "cpu_cores_count 4\nsimd_count 0")
        for partition in range(partitions):
            self.render_node(folder, granted)
            self.agents += 1
            values = {
                "simd_count": 152,
                "gfx_target_version": gfx,
                "location_id": int(address[5:7], 16) << 8 | partition,
            }
            values |= {"domain": int(address[:4], 16), "drm_render_minor": 127 + self.minor, "unique_id": unique_id}
            agent = f"sys/class/kfd/kfd/topology/nodes/{self.agents}"
            # The device cgroup makes this file unreadable.
            self.write(f"{agent}/properties", "\n".join(f"{key} {value}" for key, value in values.items() if granted))
            if peer:
                self.write(f"{agent}/io_links/0/properties", f"type 11\nnode_to {peer}\nmax_bandwidth 64000")

    def nic(self, address, ids, pci_class, name, socket, state="up", rdma=None):
        folder = self.pci(address, ids, pci_class, socket=socket)
        self.write(f"{folder}/net/{name}/operstate", state)
        self.link(f"sys/class/net/{name}", f"{folder}/net/{name}")
        if rdma:
            self.write(f"{folder}/infiniband/{rdma}/ports/1/state", "4: ACTIVE" if state == "up" else "1: DOWN")
            self.link(f"sys/class/infiniband/{rdma}", f"{folder}/infiniband/{rdma}")
        return folder

    def ask(self, *arguments, **env):
        return ask(*arguments, env=self.env | env)

    def devices(self, **env):
        return [device["name"] for device in self.ask("ls", **env)["devices"]]

    def plan(self, *arguments):
        return self.ask("plan", *arguments)["ranks"]


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def test_i915_max_cards_by_address_with_their_sockets(machine):
    machine.i915("0001:18:00.0", "0bd6", gts=2, socket=1)
    machine.i915("0000:6c:00.0", "0bd6", gts=2)
    machine.i915("0000:7c:00.0", "0bda", gts=1)
    assert machine.devices() == ["gpu0.0", "gpu0.1", "gpu1", "gpu2.0", "gpu2.1"]
    assert [(share["cpus"], share["memory"]) for share in machine.plan("-n", 2)] == [("0-1", "0"), ("2-3", "1")]


def test_a_media_unit_is_no_tile_and_an_integrated_gpu_is_not_used(machine):
    machine.i915("0000:00:02.0", "7d55", gts=2)
    machine.xe("0000:03:00.0", "e20b", [["gt0-rc", "gt1-mc"]])
    assert machine.devices(**{HIERARCHY: "FLAT"}) == ["gpu1", "gpu0"]
    assert column(machine.plan("-n", 2), "devices") == ["gpu1"] * 2
    assert column(machine.plan("--gpus", "gpu0"), "ZE_AFFINITY_MASK") == ["1"]


def test_xe_tiles(machine):
    machine.xe("0000:18:00.0", "0bd5", [["gt0-rc"], ["gt1-rc"]])
    assert machine.devices() == ["gpu0.0", "gpu0.1"]


def test_what_is_no_gpu_is_left_out(machine):
    machine.pci("0000:02:00.0", "1a03:2000", "0300", "ast")
    machine.pci("0000:03:00.0", "1002:515e", "0300", "radeon")
    machine.pci("0000:00:0b.0", "8086:7d1d", "1200", "intel_vpu")
    machine.pci("0000:6b:00.0", "8086:4940", "0b40")
    machine.pci("0000:70:00.0", "10de:22a3", "0680", "nvidia-nvswitch")
    assert "cards" not in machine.ask("snapshot")


def test_a_card_that_cannot_be_opened_keeps_its_name_and_is_not_counted(machine):
    machine.i915("0000:18:00.0", "0bd6", gts=2, granted=False)
    machine.pci("0000:28:00.0", "8086:0bd6", "0380", "vfio-pci")
    machine.i915("0000:42:00.0", "0bd6", gts=2)
    shares = machine.plan()
    assert column(shares, "devices") == ["gpu2.0", "gpu2.1"] and column(shares, "ZE_AFFINITY_MASK") == ["0", "1"]
    assert [hidden["by"] for hidden in machine.ask("ls")["hidden"]][1:3] == ["cgroup or container", "missing driver"]


def test_nvidia_minors_are_not_the_bus_order(machine):
    machine.nvidia("0000:07:00.0", minor=2)
    machine.nvidia("0000:46:00.0", minor=0, granted=False)
    machine.nvidia("0000:85:00.0", minor=1, uuid="GPU-????????-????-????-????-????????????")
    shares = machine.plan()
    assert column(shares, "devices") == ["gpu0", "gpu2"] and column(shares, "CUDA_VISIBLE_DEVICES") == [UUID + "2", "1"]


def test_mig_instances_are_parts(machine):
    machine.nvidia("0000:07:00.0", minor=0)
    for instance in (1, 2, 13):
        machine.mig(0, instance, granted=instance != 2)
    shares = machine.plan()
    assert column(shares, "devices") == ["gpu0.0", "gpu0.2"]
    assert column(shares, "CUDA_VISIBLE_DEVICES") == [f"MIG-{UUID}0/1/0", f"MIG-{UUID}0/13/0"]
    assert machine.devices(**shares[1]["env"]) == ["gpu0.2"]
    assert "one MIG instance" in refusal("plan", "--per", "card", env=machine.env)


def test_a_uuid_that_the_kernel_does_not_tell(machine):
    machine.nvidia("0000:07:00.0", minor=0)
    machine.mig(0, 1, granted=False)
    machine.mig(0, 2)
    env = machine.env | {"CUDA_VISIBLE_DEVICES": "MIG-c7384736-a75d-5afc-978f-d2f1294409fd"}
    assert column(ask("plan", env=env)["ranks"], "devices") == ["gpu0.1"]
    machine.mig(0, 3)
    assert "any of gpu0.1, gpu0.2" in refusal("plan", env=env)


def test_a_sandbox_with_device_files_alone(machine):
    for name in ("nvidiactl", "nvidia3"):
        machine.write(f"dev/{name}", "")
    assert column(machine.plan(), "CUDA_VISIBLE_DEVICES") == ["0"]


def test_amd_partitions_in_the_kernels_order(machine):
    machine.amd("0000:c1:00.0", partitions=2, unique_id=7)
    machine.amd("0000:11:00.0", unique_id=0xABC, peer=1)
    machine.amd("0000:d1:00.0", granted=False)
    machine.amd("0000:e1:00.0", gfx=110003)
    assert machine.devices() == ["gpu1.0", "gpu1.1", "gpu0", "gpu3"]
    assert column(machine.plan("--order", "device"), "ROCR_VISIBLE_DEVICES") == ["GPU-0000000000000abc", "0", "1"]
    assert machine.ask("snapshot")["links"] == [{"from": "gpu0", "to": "gpu1.0", "bandwidth": 64000}]
    info = machine.ask("info", "gpu0")
    assert (info["model"], info["memory"], info["uuid"]) == ("AMD Instinct MI300X", 2**37, "GPU-0000000000000abc")


def test_the_best_fabric_that_is_up(machine):
    machine.nic("0000:01:00.0", "8086:1521", "0200", "eno1", 0)
    machine.nic("0000:21:00.0", "15b3:1021", "0207", "ib0", 0, "down", "mlx5_0")
    machine.nic("0000:a1:00.0", "15b3:1021", "0207", "ib1", 1, "up", "mlx5_1")
    assert column(machine.plan("-n", 2), "UCX_NET_DEVICES") == ["mlx5_1:1"] * 2
    machine.write(machine.nic("0000:41:00.0", "17db:0501", "0200", "hsn0", 0) + "/cxi/cxi3")
    assert column(machine.plan("-n", 1), "FI_CXI_DEVICE_NAME") == ["cxi3"]


def test_numa_nodes_without_cpus(machine):
    machine.memory(2, "0", near=0, bandwidth=600)
    machine.memory(3, "0", near=1, bandwidth=600)
    machine.memory(4, "0", near=1, bandwidth=20)
    assert column(machine.plan("-n", 2), "memory") == ["0", "1"]
    assert column(machine.plan("-n", 2, "--mem", "hbm"), "memory") == ["2", "3"]


def test_a_snapshot_replays_the_machine(machine, tmp_path):
    machine.amd("0000:c1:00.0", partitions=3)
    machine.nvidia("0000:07:00.0", minor=0)
    tilebind("snapshot", "-o", tmp_path / "saved", env=machine.env)
    assert ask("plan", "--node", tmp_path / "saved") == machine.ask("plan")
