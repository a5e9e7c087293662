"""Which NICs a rank gets, and the variables that name them."""

import itertools
import json
import random
from collections import Counter
from xml.etree import ElementTree

import pytest
from machine import Machine
from support import MASK, TOPOLOGIES, ask, column, needs_topologies, plan, refusal, sampled, tilebind, write_node

P4D, P5, P6 = (TOPOLOGIES / f"aws-{name}xl.xml" for name in ("p4d.24", "p5.48", "p6-b200.48"))
GPU = {"vendor": "amd", "runtime_order": 0}


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def port(number, fabric="infiniband", **fields):
    return {"name": f"ib{number}", "device": f"mlx5_{number}", "fabric": fabric, "cpus": "0-3", **fields}


def filters(share):
    return {name: value for name, value in share["env"].items() if name.startswith(("UCX_", "FI_", "MPICH_", "NCCL_"))}


def notes(node, *arguments, **options):
    return "\n".join(ask("plan", "--node", node, *arguments, **options)["notes"])


def bridges_in(capture):
    """The bridges above each PCI address and each EFA device, read from the XML itself."""
    found = {}

    def walk(parent, above):
        for child in parent.findall("object"):
            if child.get("type") == "PCIDev":
                found[child.get("pci_busid")] = above
            if child.get("osdev_type") == "3" and "[1d0f:" in parent.get("pci_type"):
                found[child.get("name")] = above
            walk(child, [*above, child] if child.get("type") == "Bridge" else above)

    walk(ElementTree.parse(capture).getroot(), [])
    return found


def assert_on_own_bridge(bridges, shares):
    def common(pci, nic):
        return len(set(bridges[pci]) & set(bridges[nic]))

    for share in shares:
        gpus = [device["pci"] for device in share["devices"]]
        most = max(common(gpus[0], nic) for nic in bridges if nic.startswith("rdmap"))
        assert most > 0 and {max(common(pci, nic) for pci in gpus) for nic in share["nics"]} == {most}, share


@needs_topologies
@pytest.mark.parametrize("capture", [P4D, P5, P6], ids=lambda path: path.stem)
@pytest.mark.parametrize("subsets", [12, pytest.param(255, marks=pytest.mark.slow)])
def test_nics_are_on_the_gpus_own_switch_or_host_bridge(capture, subsets, tmp_path):
    bridges, chance = bridges_in(capture), random.Random(subsets)
    (tmp_path / "node").write_text(json.dumps(ask("snapshot", "--node", capture)))
    for ranks in sampled(range(1, 25)):
        assert_on_own_bridge(bridges, plan(tmp_path / "node", "-n", ranks))
    for bits in sampled(chance.sample(range(1, 256), subsets)):
        gpus = [f"gpu{card}" for card in range(8) if bits >> card & 1]
        ranks = chance.randint(1, 3 * len(gpus))
        assert_on_own_bridge(bridges, plan(tmp_path / "node", "--gpus", ",".join(gpus), "-n", ranks))


@needs_topologies
def test_bus_order_does_not_stand_in_for_the_tree():
    assert plan(P4D, "--gpus", "gpu2")[0]["nics"] == ["rdmap32s27"]
    assert {share["devices"][0]["name"]: share["nic"] for share in plan(P5, "-n", 4)}["gpu1"] == "rdmap96s0"


@needs_topologies
def test_nvswitch_management_ports_are_not_handed_out():
    nics = ask("snapshot", "--node", P6)["nics"]
    assert [nic["name"] for nic in nics if nic.get("management")] == ["ibp115s0f0", "ibp116s0f0"]
    assert len({share["nic"] for share in plan(P6)}) == 8 and not notes(P6)
    assert "manages an NVSwitch" in refusal("plan", "--node", P6, "--nic", "ibp115s0f0")


def test_a_management_port_is_known_by_its_product_data(machine):
    machine.write(machine.nic("0000:21:00.0", "15b3:1021", "0207", "ib0", 0, rdma="mlx5_0") + "/vpd", "V0:SMDL=SW_MNG")
    machine.nic("0000:a1:00.0", "15b3:1021", "0207", "ib1", 1, rdma="mlx5_1")
    assert column(machine.plan("-n", 2), "nic") == ["ib1"] * 2


@needs_topologies
def test_a_gpu_with_four_nics_gets_them_all_and_efa_is_filtered_only_on_request():
    shares = plan(P5)
    assert {len(share["nics"]) for share in shares} == {4} and len({nic for s in shares for nic in s["nics"]}) == 32
    assert all(filters(share) == {} and share["env"]["TILEBIND_NICS"] == ",".join(share["nics"]) for share in shares)
    assert filters(plan(P5, "--nic", "nearest")[1]) == {"FI_EFA_IFACE": "rdmap96s0,rdmap97s0,rdmap98s0,rdmap99s0"}
    assert {len(share["nics"]) for share in plan(P5, "-n", 16)} == {2}


@needs_topologies
def test_fabrics_in_captures():
    def fabrics(name):
        nics = ask("snapshot", "--node", TOPOLOGIES / name)["nics"]
        return {nic["name"]: nic.get("fabric", "ethernet") for nic in nics}

    assert fabrics("g4dnmetal.xml") == {"rdmap197s0": "efa", "eth0": "ethernet"}
    assert fabrics("turin-4gpu-nvml.xml").items() >= {"ib0": "infiniband", "eno4np0": "roce"}.items()
    assert fabrics("chimera.xml") == {"enp4s0": "ethernet", "enp6s0": "ethernet"}


def test_omni_path_is_chosen_by_unit(machine):
    for unit in range(2):
        machine.nic(f"0000:2{unit}:00.0", "8086:24f0", "0208", f"ib{unit}", unit, rdma=f"hfi1_{unit}")
    assert [filters(share) for share in machine.plan("-n", 2)] == [{"FI_OPX_HFI_SELECT": unit} for unit in "01"]


def test_each_port_of_one_card_follows_its_link_layer(machine):
    card = machine.nic("0000:21:00.0", "15b3:1007", "0280", "eth2", 0, rdma="mlx4_0") + "/infiniband/mlx4_0/ports"
    machine.write(f"{card}/1/link_layer", "Ethernet")
    for name, value in {"link_layer": "InfiniBand", "state": "4: ACTIVE", "rate": "56 Gb/sec (4X FDR)"}.items():
        machine.write(f"{card}/2/{name}", value)
    nics = machine.ask("snapshot")["nics"]
    assert [(nic["fabric"], nic.get("rate")) for nic in nics] == [("roce", None), ("infiniband", 56000)]
    assert machine.plan("-n", 1)[0]["env"]["UCX_NET_DEVICES"] == "mlx4_0:2,eth2"


def test_ucx_keeps_a_way_over_tcp(tmp_path):
    def devices(nics, *arguments, **fields):
        return plan(write_node(tmp_path, [GPU] * 2, nics=nics, **fields), *arguments)[0]["env"].get("UCX_NET_DEVICES")

    bare = [port(number, name=f"mlx5_{number}") for number in range(2)]
    wired = [{"name": f"eno{number}", "cpus": "0-3", "up": number != 2} for number in (1, 2, 3)]
    assert devices([port(0), port(1), *wired]) == "mlx5_0:1,ib0"
    assert devices(bare + wired) == "mlx5_0:1,eno1,eno3"
    assert devices([port(0), port(1), *wired], tcp_interfaces=["bond0", "ib1"]) == "mlx5_0:1,bond0"
    assert devices(bare) is None and devices(bare, "--nic", "nearest") == "mlx5_0:1"


def test_an_interface_without_an_address_is_no_way_over_tcp(machine):
    for number in range(2):
        machine.nic(f"0000:2{number}:00.0", "15b3:1021", "0207", f"ib{number}", number, rdma=f"mlx5_{number}")
    machine.write("proc/net/route", "Iface\tDestination\nbond0\t00000000\nbond0\t0000000A\nib1\t0000010A")
    assert column(machine.plan("-n", 2), "UCX_NET_DEVICES") == ["mlx5_0:1,bond0", "mlx5_1:1,ib1"]


def test_libfabric_is_not_confined_to_a_port_without_an_address(tmp_path):
    node = write_node(tmp_path, [GPU] * 2, nics=[port(number) for number in range(4)], tcp_interfaces=["eno1", "ib1"])
    assert column(plan(node), "FI_VERBS_DEVICE_NAME") == ["mlx5_1", None]
    assert column(plan(node, "--nic", "nearest"), "FI_VERBS_DEVICE_NAME") == ["mlx5_1", "mlx5_2"]


def test_a_bridge_or_a_tunnel_is_no_way_over_tcp(machine):
    for number in range(2):
        machine.nic(f"0000:2{number}:00.0", "15b3:1021", "0207", f"ib{number}", number, rdma=f"mlx5_{number}")
    entries = {"docker0": "mtu", "guests": "bridge", "tun0": "mtu", "bond0": "lower_eno1", "eth0": "mtu"}
    for name, entry in entries.items():
        machine.write(f"sys/devices/virtual/net/{name}/{entry}", "")
    machine.write("proc/net/route", "\n".join(["eth0\t00000000", *(f"{name}\t000011AC" for name in entries)]))
    assert column(machine.plan("-n", 2), "UCX_NET_DEVICES") == ["mlx5_0:1,bond0,eth0", "mlx5_1:1,bond0,eth0"]
    machine.write("proc/net/route", "guests\t00000000")
    assert [filters(share) for share in machine.plan("-n", 2)] == [{}, {}]


def test_a_containers_bridge_in_a_stored_snapshot(tmp_path):
    node = write_node(tmp_path, [GPU] * 2, nics=[port(0), port(1)], tcp_interfaces=["docker0", "eno1"])
    assert plan(node)[0]["env"]["UCX_NET_DEVICES"] == "mlx5_0:1,eno1"


def test_libfabric_gets_one_verbs_name_and_a_note_where_it_is_a_prefix(tmp_path):
    node = write_node(tmp_path, [GPU] * 2, nics=[port(number) for number in (1, 2, 10, 11)])
    assert column(plan(node), "FI_VERBS_DEVICE_NAME") == ["mlx5_1", "mlx5_10"]
    assert plan(node)[0]["env"]["UCX_NET_DEVICES"] == "mlx5_1:1,mlx5_2:1,ib1,ib2"
    assert "mlx5_1 as a prefix, so it may also use mlx5_10" in notes(node)
    for cray in ({"MPICH_OFI_NIC_POLICY": "NUMA"}, {"CRAY_MPICH_VERSION": "8"}):
        assert filters(plan(node, env=cray)[0]).keys() == {"UCX_NET_DEVICES"} and not notes(node, env=cray)


def test_slingshot_is_filtered_by_rank_only_on_request():
    table = {"MPICH_OFI_NIC_POLICY": "USER", "MPICH_OFI_NIC_MAPPING": "0:6-7;1:2-3;2:0-1;3:4-5"}
    assert [filters(share) for share in plan("frontier")] == [table] * 8
    assert filters(plan("frontier", "--nic", "nearest")[0]) == {"FI_CXI_DEVICE_NAME": "cxi2"}
    assert filters(plan("frontier", "--nic", "nearest", env={"CRAY_MPICH_DIR": "/opt"})[0]) == table
    assert "goes before --nic" in notes("frontier", "--nic", "nearest", env={"FI_CXI_DEVICE_NAME": "cxi0"})


def test_a_rank_gets_the_nearest_nics_that_no_other_needs():
    def numbers(*arguments):
        return ["".join(nic[3:] for nic in share["nics"]) for share in plan("aurora", *arguments)]

    assert numbers("-n", 2) == ["0123", "4567"]
    assert numbers("-n", 4) == ["01", "23", "45", "67"]
    assert numbers("--per", "card") == ["0", "1", "23", "4", "5", "67"]
    [share] = plan("aurora", "-n", 1, "--gpus-per-rank", "all")
    assert len(share["nics"]) == 8 and filters(share) == {}


def test_a_lone_process_gets_the_nic_of_its_tile():
    whole = column(plan("aurora", "--order", "device"), "nics")
    assert [plan("aurora", "-n", 1, env={MASK: tile})[0]["nics"] for tile in range(12)] == whole
    assert [plan("aurora", "--gpus", f"gpu{tile // 2}.{tile % 2}")[0]["nics"] for tile in range(12)] == whole


def test_ranks_are_not_told_to_share_a_nic_while_another_idles():
    assert column(plan("aurora", "--gpus", "gpu0"), "MPIR_CVAR_CH4_OFI_PREF_NIC") == ["0", "1"]
    crowded = ["--gpus", "gpu1.0", "-n", 8]
    assert not any(map(filters, plan("aurora", *crowded)))
    assert set(column(plan("aurora", *crowded, "--nic", "nearest"), "FI_CXI_DEVICE_NAME")) == {"cxi2"}


def test_all_nics():
    shares = plan("aurora", "--nic", "all")
    assert all(sorted(share["nics"]) == [f"hsn{nic}" for nic in range(8)] and not filters(share) for share in shares)
    assert column(shares, "nic") == column(plan("aurora"), "nic")


@pytest.mark.parametrize("typed", ["hsn1,hsn5", "cxi5, CXI1,", "hsn1 hsn5"])
def test_the_nearest_of_a_list(typed):
    assert column(plan("aurora", "--nic", typed), "FI_CXI_DEVICE_NAME") == ["cxi1"] * 6 + ["cxi5"] * 6


def test_a_list_that_cannot_be_used(tmp_path):
    node = write_node(tmp_path, [GPU], nics=[port(0), port(1, up=False), {"name": "eno1", "cpus": "0-3"}])
    for typed, said in [
        ("ib7", "ib0,ib1,eno1"),
        ("mlx5_1:1", "ib1 is down"),
        ("ib0,eno1", "mixes"),
        (",", "leaves no"),
    ]:
        assert said in refusal("plan", "--node", node, "--nic", typed)
    assert "ib1 is down" in notes(node, "--nic", "ib0,ib1")
    assert filters(plan(node, "--nic", "eno1")[0]) == {"UCX_NET_DEVICES": "eno1", "FI_TCP_IFACE": "eno1"}


def test_wireless_and_lower_layers_that_are_down(machine):
    machine.nic("0000:01:00.0", "8086:24fb", "0280", "wlp1s0", 0)
    machine.nic("0000:02:00.0", "8086:1521", "0200", "eno1", 0, "lowerlayerdown")
    machine.nic("0000:a1:00.0", "8086:1521", "0200", "eno2", 1, "unknown")
    assert column(machine.plan("-n", 2), "nics") == [["eno2"]] * 2


def test_a_far_slower_port_is_passed_over(machine):
    for number, speed in enumerate([1000, 25000]):
        folder = machine.nic(f"0000:0{number}:00.0", "8086:1521", "0200", f"eno{number}", number)
        machine.write(f"{folder}/net/eno{number}/speed", speed)
    assert column(machine.plan("-n", 2), "nic") == ["eno1"] * 2


def test_a_port_that_the_job_cannot_open(machine):
    for number in range(2):
        folder = machine.nic(f"0000:2{number}:00.0", "15b3:1021", "0207", f"ib{number}", number, rdma=f"mlx5_{number}")
        machine.write(f"{folder}/infiniband_verbs/uverbs{number}")
    machine.write("dev/infiniband/uverbs1", "")
    answer = machine.ask("plan", "-n", 2)
    assert column(answer["ranks"], "nic") == ["ib1"] * 2 and "ib0 is not open to this job" in "".join(answer["notes"])


def test_a_nic_that_is_down_is_planned_around_with_a_note(tmp_path):
    node = ask("snapshot", "--node", "aurora")
    node["nics"][1]["up"] = False
    (tmp_path / "node").write_text(json.dumps(node))
    shares = plan(tmp_path / "node")
    assert "hsn1" not in column(shares, "nic") and "hsn1 is down" in notes(tmp_path / "node")
    assert not filters(shares[0]) and "Cray MPICH" in notes(tmp_path / "node")


def test_ranks_with_a_gpu_are_balanced_before_the_others():
    nics = column(plan("polaris", "-n", 8, "--cpu-only", "4-7"), "nic")
    assert nics[:4] == column(plan("polaris", "-n", 4), "nic")
    assert Counter(nics[:4]) == Counter(nics[4:]) == {"hsn0": 2, "hsn1": 2}


@needs_topologies
def test_few_ranks_spread_over_the_host_bridges_of_a_capture():
    shares = plan(P4D, "-n", 4)
    assert column(shares, "devices") == ["gpu0", "gpu2", "gpu4", "gpu6"] and len(set(column(shares, "nic"))) == 4


@pytest.mark.parametrize(
    "path", [lambda pair: [f"0000:{pair}0"], lambda pair: ["0000:00", f"0000:00:0{pair}.0", f"0000:0{pair}:00.0"]]
)
def test_few_ranks_spread_over_host_bridges_and_switches(tmp_path, path):
    cards = [GPU | {"bridges": path(1 + card // 2)} for card in range(4)]
    shares = plan(write_node(tmp_path, cards, nics=[port(n, bridges=path(1 + n)) for n in range(2)]), "-n", 2)
    assert column(shares, "devices") == ["gpu0", "gpu2"] and column(shares, "nics") == [["ib0"], ["ib1"]]


def test_ranks_without_a_gpu_keep_off_the_storage_ports(tmp_path):
    compute = {f"mlx5_{number}" for number in (0, 3, 4, 5, 6, 9, 10, 11)}
    node = ask("snapshot", "--node", "dgx-h100")
    for card in node["cards"]:
        card["access"] = "denied"
    (tmp_path / "node").write_text(json.dumps(node))
    for shares in (plan("dgx-h100", "-n", 10, "--cpu-only", "8,9"), plan(tmp_path / "node", "-n", 12)):
        assert {nic for share in shares for nic in share["nics"]} == compute
    assert plan("dgx-h100", "-n", 2, "--cpu-only", 1, "--nic", "mlx5_0,mlx5_1")[1]["nics"] == ["mlx5_1"]


@pytest.mark.parametrize(
    ("layer", "prefixes", "managers", "networks", "written"),
    [
        ("InfiniBand", "00", "11", "11", {"UCX_NET_DEVICES", "FI_VERBS_DEVICE_NAME"}),
        ("InfiniBand", "01", "11", "11", set()),
        ("InfiniBand", "00", "12", "11", set()),
        ("InfiniBand", "00", "11", "12", set()),
        ("Ethernet", "01", "00", "11", {"UCX_NET_DEVICES", "FI_VERBS_DEVICE_NAME"}),
        ("Ethernet", "00", "00", "12", set()),
    ],
)
def test_no_filter_keeps_ranks_on_different_subnets(machine, layer, prefixes, managers, networks, written):
    routes = []
    for n in range(2):
        card = machine.nic(f"0000:2{n}:00.0", "15b3:1021", "0207", f"ib{n}", n, rdma=f"mlx5_{n}")
        files = {"link_layer": layer, "sm_lid": f"0x{managers[n]}"}
        files["gids/0"] = f"fe80:0000:0000:000{prefixes[n]}:0c42:a103:0016:054{n}"
        for name, value in files.items():
            machine.write(f"{card}/infiniband/mlx5_{n}/ports/1/{name}", value)
        routes.append(f"ib{n}\t00000{networks[n]}0A\t00000000\t0001\t0\t0\t0\t0000FFFF")
    machine.write("proc/net/route", "\n".join(routes))
    assert machine.ask("snapshot")["nics"][0]["ip_network"] == "10.1.0.0/16"
    assert [set(filters(share)) for share in machine.plan("-n", 2)] == [written] * 2
    assert len(filters(machine.plan("-n", 2, "--nic", "nearest")[0])) == 2


def test_the_filter_stays_where_only_a_storage_port_is_on_another_subnet(tmp_path):
    cards = [GPU | {"bridges": [f"0000:{n}0"]} for n in range(2)]
    nics = [port(n, bridges=[f"0000:{n}0"], subnet="storage" if n == 2 else "compute") for n in range(3)]
    assert column(plan(write_node(tmp_path, cards, nics=nics)), "UCX_NET_DEVICES") == ["mlx5_0:1,ib0", "mlx5_1:1,ib1"]


def test_mpich_itself_is_told_the_nic():
    name = "MPIR_CVAR_CH4_OFI_PREF_NIC"
    shares = plan("aurora")
    assert [f"hsn{number}" for number in column(shares, name)] == column(shares, "nic")
    for env in ({name: 3}, {"MPIR_CVAR_CH4_OFI_MAX_NICS": 2}, {"FI_CXI_DEVICE_NAME": "cxi1"}, {"CRAY_MPICH_DIR": "/"}):
        assert set(column(plan("aurora", env=env), name)) == {None}
    assert set(column(plan("aurora", "--nic", "nearest"), name)) == {None}, "the filter renumbers the NICs"


@pytest.mark.parametrize(("ranks", "policy", "said"), [(2, "NUMA", True), (4, "NUMA", False), (2, "GPU", False)])
def test_a_rank_that_cray_mpichs_numa_policy_would_stop(ranks, policy, said):
    env, words = {"MPICH_OFI_NIC_POLICY": policy}, "under MPICH_OFI_NIC_POLICY=NUMA Cray MPICH stops"
    assert (words in notes("frontier", "-n", ranks, "--fill", env=env)) == said
    lists = ["--cpu-bind", "list:" + ":".join(column(plan("frontier", "-n", ranks, "--fill"), "cpus"))]
    for question in (lists, ["--command", f"srun -n {ranks} -c {56 // ranks} tilebind run --fill -- ./app"]):
        assert tilebind("audit", "--node", "frontier", *question, env=env, status=None).stderr.count(words) == said


def test_report_lines_carry_cray_mpichs_numa_policy():
    report = json.loads(tilebind("report", "--node", "frontier", env={"MPICH_OFI_NIC_POLICY": "NUMA"}).stdout)
    report["placement"]["cpus"] = "1-7,17-23"
    assert "spans NUMA nodes" in tilebind("audit", input=json.dumps(report, separators=",:"), status=None).stderr


def bluefield_node(folder, order, storage_network):
    """Two GPUs, two ports of 400 Gb/s and two of 200, all equally near."""
    rates = {"fast": 400000, "slow": 200000}
    networks = {"fast": "10.1.0.0/16", "slow": storage_network}
    nics = [port(number, rate=rates[kind], ip_network=networks[kind]) for number, kind in enumerate(order)]
    return write_node(folder, [GPU, GPU], nics=nics)


@pytest.mark.parametrize("order", sorted(set(itertools.permutations(["fast", "fast", "slow", "slow"]))), ids="-".join)
def test_the_fastest_ports_are_divided_first(tmp_path, order):
    def kinds(storage_network, ranks):
        shares = plan(bluefield_node(tmp_path, order, storage_network), "-n", ranks)
        return [[order[int(name[2:])] for name in share["nics"]] for share in shares]

    assert kinds("10.1.0.0/16", 2) == [["fast", "slow"]] * 2
    assert sorted(kinds("10.1.0.0/16", 4)) == [["fast"], ["fast"], ["slow"], ["slow"]]
    assert kinds("10.2.0.0/16", 2) == [["fast"]] * 2 and kinds("10.2.0.0/16", 4) == [["fast"]] * 4


@pytest.mark.parametrize(
    ("vendor", "options", "names"),
    [
        ("amd", "-n 2", ["FI_VERBS_DEVICE_NAME", "UCX_NET_DEVICES"]),
        ("amd", "-n 1", []),
        ("amd", "-n 1 --gpus gpu0", []),
        ("amd", "-n 2 --gpus gpu0", []),
        ("nvidia", "-n 2", ["FI_VERBS_DEVICE_NAME"]),
        ("nvidia", "-n 1 --gpus gpu0 --nic nearest", ["FI_VERBS_DEVICE_NAME", "UCX_NET_DEVICES"]),
    ],
)
def test_no_default_filter_leaves_a_port_or_a_transport_idle(tmp_path, vendor, options, names):
    node = write_node(tmp_path, [{"vendor": vendor}] * 2, nics=[port(0), port(1)])
    assert sorted(filters(plan(node, *options.split())[0])) == names


def test_a_job_on_some_gpus_keeps_to_their_nics():
    assert column(plan("aurora", "-n", 4, "--gpus", "gpu4,gpu5"), "nics") == [["hsn6"], ["hsn6"], ["hsn7"], ["hsn7"]]
