"""File trees laid out as each kernel driver lays them out, for HWLOC_FSROOT."""

import os

from support import ask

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

    def mig(self, minor, instance, granted=True, compute_instance=0):
        folder = f"proc/driver/nvidia/capabilities/gpu{minor}/mig/gi{instance}"
        for path, number in (
            (folder, 10 * instance),
            (f"{folder}/ci{compute_instance}", 10 * instance + 1 + compute_instance),
        ):
            self.write(f"{path}/access", f"DeviceFileMinor: {number}\nDeviceFileMode: 292")
            if granted:
                self.write(f"dev/nvidia-caps/nvidia-cap{number}", "")

    def amd(self, address, partitions=1, unique_id=0, gfx=90402, peer=None, granted=True, shifts=(0,)):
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
                "location_id": int(address[5:7], 16) << 8 | sum(partition << shift for shift in shifts),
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
