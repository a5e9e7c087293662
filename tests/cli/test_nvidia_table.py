"""`--node` with the output of `nvidia-smi topo -m`, as people paste or save it."""

import json
import re

import pytest
from support import ask, column, plan, refusal, tilebind

# Two NUMA nodes with a linked pair of GPUs each. NIC2 is beside no GPU.
TABLE = """\
\tGPU0\tGPU1\tGPU2\tGPU3\tNIC0\tNIC1\tNIC2\tNIC3\tNIC4\tCPU Affinity\tNUMA Affinity\tGPU NUMA ID
GPU0\t X \tNV4\tSYS\tSYS\tPXB\tPIX\tNODE\tSYS\tSYS\t8-15,24-31\t1\t\tN/A
GPU1\tNV4\t X \tSYS\tSYS\tPIX\tPXB\tNODE\tSYS\tSYS\t8-15,24-31\t1\t\tN/A
GPU2\tSYS\tSYS\t X \tNV4\tSYS\tSYS\tSYS\tPHB\tNODE\t0-7,16-23\t0\t\tN/A
GPU3\tSYS\tSYS\tNV4\t X \tSYS\tSYS\tSYS\tNODE\tPXB\t0-7,16-23\t0\t\tN/A
NIC0\tPXB\tPIX\tSYS\tSYS\t X \tPXB\tNODE\tSYS\tSYS\t\t\t\t
NIC1\tPIX\tPXB\tSYS\tSYS\tPXB\t X \tNODE\tSYS\tSYS\t\t\t\t
NIC2\tNODE\tNODE\tSYS\tSYS\tNODE\tNODE\t X \tSYS\tSYS\t\t\t\t
NIC3\tSYS\tSYS\tPHB\tNODE\tSYS\tSYS\tSYS\t X \tNODE\t\t\t\t
NIC4\tSYS\tSYS\tNODE\tPXB\tSYS\tSYS\tSYS\tNODE\t X \t\t\t\t

Legend:

  X    = Self
  NV#  = Some NVLinks

NIC Legend:

""" + "".join(f"  NIC{number}: mlx5_{number}\n" for number in range(5))
ROWS = TABLE.partition("\nLegend")[0]


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "topo.txt").write_bytes(text.encode())
        return tmp_path / "topo.txt"

    return save


def caveat(node):
    return ask("snapshot", "--node", node)["caveat"]


def underlined(start, end):
    return TABLE.replace("GPU0", start + "GPU0", 1).replace("NUMA ID", "NUMA ID" + end)


def prefixed(prefix):
    return "".join(prefix + line for line in TABLE.splitlines(keepends=True))


def test_a_plan_follows_the_table(saved):
    shares = plan(saved(TABLE), "--order", "device")
    assert column(shares, "cpus") == ["8-11", "12-15", "0-3", "4-7"] and column(shares, "memory") == list("1100")
    assert column(shares, "nics") == [["mlx5_1"], ["mlx5_0"], ["mlx5_3"], ["mlx5_4"]]
    assert column(shares, "CUDA_VISIBLE_DEVICES") == list("0123") and not shares[0]["devices"][0]["pci"]
    assert plan(saved(TABLE), "--smt")[0]["cpus"] == "0-3,16-19"
    assert set(column(shares, "UCX_NET_DEVICES")) == {None}
    assert plan(saved(TABLE), "--nic", "nearest")[0]["env"]["UCX_NET_DEVICES"] == "mlx5_3:1"
    links = ask("snapshot", "--node", saved(TABLE))["links"]
    assert [(link["from"], link["to"]) for link in links] == [("gpu0", "gpu1"), ("gpu2", "gpu3")]


FORMS = {
    "spaces": TABLE.expandtabs(),
    "single spaces": re.sub(r"[ \t]+", " ", TABLE),
    "no-break spaces": TABLE.expandtabs().replace(" ", "\u00a0"),
    "escape codes": underlined("\033[4m", "\033[0m"),
    "escape codes spelled out": underlined("^[[4m", "^[[0m"),
    "escape codes half lost": underlined("\ufffd[4m", "[0m"),
    "windows": "\ufeff" + TABLE.replace("\n", "\r\n"),
    "carriage returns": TABLE.replace("\n", "\r"),
    "through a terminal twice": TABLE.replace("\n", "\r\r\n"),
    "prompts": f"[me@gpu01 ~]$ nvidia-smi topo -m\n{TABLE}[me@gpu01 ~]$ ",
    "bug report": f"<details>\nGPU 0: NVIDIA L4\n```\nGPU Topology: {TABLE.lstrip()}```\nGPU0 is slow\n</details>",
    "quoted": prefixed("> "),
    "labelled by srun": prefixed("0: "),
    "double spacing": TABLE.replace("\n", "\n\n"),
    "markdown": TABLE.replace("\t", " | "),
    "devices in the header": ROWS.replace("NIC", "mlx5_"),
    "two affinity columns": TABLE.replace("\tGPU NUMA ID", "").replace("\t\tN/A", ""),
    "the GPUs' rows alone": "\n".join(ROWS.replace("NIC", "mlx5_").splitlines()[:5]),
    "before another matrix": TABLE + "\tGPU0\tGPU1\nGPU0\tX\tOK\nGPU1\tOK\tX\n",
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_is_the_same_node(saved, form):
    assert ask("snapshot", "--node", saved(FORMS[form])) == ask("snapshot", "--node", saved(TABLE))


@pytest.mark.parametrize(
    "command",
    [
        ["ls"],
        ["plan"],
        ["check"],
        ["audit", "--cpu-bind", "map_cpu:8"],
        ["audit", "--command", "mpiexec -n 4 tilebind run -- a"],
    ],
    ids=str,
)
def test_commands_say_once_what_the_table_cannot_tell(saved, command):
    said = tilebind(*command, "--node", saved(TABLE), status=None).stderr
    assert said.count("does not tell PCI addresses") == 1 and "CPUs n and n+16 count as one core" in said


def test_a_snapshot_of_it_reopens(saved, tmp_path):
    (tmp_path / "node.json").write_text(json.dumps(ask("snapshot", "--node", saved(TABLE))))
    assert ask("plan", "--node", tmp_path / "node.json") == ask("plan", "--node", saved(TABLE))


def test_an_audit_finds_a_far_gpu(saved):
    lists = ["--cpu-bind", "map_cpu:0,1,8,9", "--gpu-bind", "map_gpu:0,2,1,3"]
    [finding] = ask("audit", "--node", saved(TABLE), *lists, status=1)["findings"]
    assert (finding["kind"], finding["ranks"]) == ("far_device", [0, 3])


def test_without_the_numa_column_no_numa_node_is_made_up(saved):
    node = saved(re.sub(r"\tNUMA Affinity.*|\t[01]\t\tN/A", "", TABLE))
    assert column(plan(node, "-n", 2), "cpus") == ["0-7", "8-15"] and not plan(node)[0]["memory"]
    assert "NUMA nodes" in caveat(node) and "--mem local" in refusal("plan", "--node", node, "--mem", "local")


def test_without_the_legend_no_device_is_made_up(saved):
    [share, *_] = plan(saved(ROWS), "--nic", "nearest")
    assert share["nic"] == "NIC3" and "UCX_NET_DEVICES" not in share["env"] and "NICs' names" in caveat(saved(ROWS))


@pytest.mark.parametrize("blank", ["\t\t\t\tN/A", "\t\t0\t\tN/A", "\t\t0-1\t\tN/A", "\tN/A\tN/A\t\tN/A", ""], ids=repr)
@pytest.mark.parametrize("spacing", [str, str.expandtabs, lambda text: re.sub(r"[ \t]+", " ", text)])
def test_inside_a_job_an_affinity_is_blank(saved, blank, spacing):
    node = saved(spacing(TABLE.replace("\t0-7,16-23\t0\t\tN/A", blank)))
    shares = plan(node, "--order", "device")
    assert sorted(column(shares, "cpus")) == ["10-11", "12-13", "14-15", "8-9"]
    assert column(shares, "nic") == ["mlx5_1", "mlx5_0", "mlx5_3", "mlx5_4"]
    assert "the CPUs near gpu2,gpu3" in caveat(node)


def two_gpus(first, second, columns="CPU Affinity\tNUMA Affinity\tGPU NUMA ID"):
    return f"\tGPU0\tGPU1\t{columns}\nGPU0\t X \tSYS\t{first}\nGPU1\tSYS\t X \t{second}\n"


@pytest.mark.parametrize(
    ("lists", "cpus"),
    [
        (("0-3", "4-7"), ["0-3", "4-7"]),
        (("0,2,4,6", "1,3,5,7"), ["0,2,4,6", "1,3,5,7"]),
        (("0-1,4-5", "2-3,6-7"), ["0-1", "2-3"]),
        (("0-1,4-5", "8-9,12-13"), ["0-1,4-5", "8-9,12-13"]),
    ],
)
def test_threads_are_paired_only_in_linuxs_usual_order(saved, lists, cpus):
    assert column(plan(saved(two_gpus(*lists, "CPU Affinity"))), "cpus") == cpus


@pytest.mark.parametrize(
    ("tails", "numas"),
    [
        (("0-3\t0,3-9\t\t2", "4-7\t1,11-17\t\t10"), [0, 1]),
        (("0-7\t0-1\t\tN/A", "0-7\t0-1\t\tN/A"), []),
        (("0-7\t\tN/A", "0-7\t\tN/A"), []),
    ],
    ids=["superchip", "virtual machine", "blank"],
)
def test_numa_nodes_count_only_where_they_are_clear(saved, tails, numas):
    node = ask("snapshot", "--node", saved(two_gpus(*tails)))
    assert [memory["id"] for memory in node.get("memories", [])] == numas and node["allowed_cpus"] == "0-7"


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        (TABLE.replace("PIX\tPXB\tNODE", "PIX\tPXBNODE"), 3, "'PXBNODE'"),
        (TABLE.replace("\tPHB\tNODE\t0-7", "\tPHB\t0-7"), 4, "connection 9 of 9 is '0-7,16-23'"),
        (TABLE.replace("\tPHB\tNODE\t0-7", "\tPHB\nNODE\t0-7"), 4, "missing"),
        (TABLE.replace("\tPHB\tNODE\t0-7", "\tPHB\tSYS\tNODE\t0-7"), 4, "one entry more"),
        (TABLE.replace("GPU1\tNV4", "GPU1\tNV2"), 3, "differs from line 2"),
        (TABLE.replace("GPU0\t X \tNV4", "GPU0\tNV4\t X "), 2, "the X of GPU0"),
        (TABLE.replace("GPU2\tSYS", "GPU3\tSYS"), 4, "where GPU2 is due"),
        (TABLE.replace("GPU1\tGPU2", "GPU2\tGPU1"), 1, "out of order"),
        ("\n".join(TABLE.splitlines()[:3]), 1, "GPU2, which has no row"),
        ("$ nvidia-smi topo -m\n" + TABLE.replace("\tCPU Aff", "\nCPU Aff"), 2, "no header"),
        (TABLE.partition("\n")[2], 1, "no header"),
        (TABLE.replace("0-7,16-23", "0-7,16-"), 4, "cut short"),
        (TABLE.replace("0-7,16-23", "0-99999999"), 4, "99999999"),
        (TABLE.replace("0-7,16-23", "8-15,24-31"), 4, "NUMA node 0"),
        (ROWS + ROWS, 11, "a second table"),
        (two_gpus("\t\t\tN/A", "\t\t\tN/A"), 2, "no GPU has a CPU affinity"),
        (two_gpus("1\tN/A", "1\tN/A").replace("\t", " "), 2, "whether '1' is the CPU affinity"),
        (" ".join(f"GPU{number}" for number in range(257)) + " CPU Affinity", 1, "limit of 256"),
        (TABLE + "x" * (2**20 + 1), 24, "longer than"),
        ("\n" + TABLE.replace("\t", ";"), 2, "no header"),
    ],
    ids=lambda value: value if len(str(value)) < 40 else "",
)
def test_a_damaged_table_is_refused_by_line(saved, text, line, cause):
    said = refusal("ls", "--node", saved(text))
    assert f"line {line}: " in said and cause in said and "nvidia-smi topo -m > FILE" in said


@pytest.mark.parametrize(
    ("line", "devices", "kinds"),
    [
        ("srun -N1 -n2 -c16 --gpus-per-node=2 --gpu-bind=map_gpu:1,0 ./app", [["gpu1"], ["gpu0"]], []),
        (
            "CUDA_VISIBLE_DEVICES=0 OMP_NUM_THREADS=24 mpirun.openmpi -np 1 taskset -c 20-43 a",
            [["gpu0"]],
            ["idle_device"],
        ),
        ("srun -N1 -n2 -c16 --gpus-per-node=2 --gpu-bind=closest ./app", [[], []], []),
    ],
)
def test_cpus_are_not_judged_by_lists_that_are_cut_short(saved, line, devices, kinds):
    table = saved(two_gpus("0,2,4,6,8,10", "1,3,5,7,9,11", "CPU Affinity"))
    verdict = ask("audit", "--node", table, "--command", line, status=None, env={"CUDA_DEVICE_ORDER": "PCI_BUS_ID"})
    assert [[gpu["name"] for gpu in rank["devices"] or []] for rank in verdict["placements"]] == devices
    assert [one["kind"] for one in verdict["findings"]] == kinds and "CPUs" in verdict["not_judged"]
    assert any("cuts lists" in note for note in verdict["notes"]) and ask("snapshot", "--node", table)["lacks_cpus"]
