"""Ranks that arrive masked, pinned, fenced or nested, under real launchers on a pretended large node."""

import json
import os

import pytest
from launches import CPUS_OF, LAUNCHERS, MANY_CPUS, OPEN_MPI, Launch, every_mpi, from_conda, run, wrapper
from support import (
    HIERARCHY,
    MPIEXEC,
    OWN_CPUS,
    SHOW_RANK,
    TILEBIND,
    ask,
    execute,
    json_lines,
    needs_two_cpus,
    plan,
)

MPICH = MPIEXEC["mpich"]
# The first core of the cache that each of Frontier's GPUs is wired to.
FIRST_CORE = [49, 57, 17, 25, 1, 9, 33, 41]
SEVEN_CORES = [list(range(first, first + 7)) for first in FIRST_CORE]
OWN_GPU = "exec env ROCR_VISIBLE_DEVICES=$r"
OWN_GPU_AND_CORES = f"c=({' '.join(map(str, FIRST_CORE))}); {OWN_GPU} taskset -c ${{c[r]}}-$((c[r] + 6))"
GPUS = [f"gpu{index}" for index in range(8)]


@pytest.fixture
def meeting(tmp_path):
    return {"TILEBIND_MEETING": tmp_path / "meeting"}


@every_mpi
def test_the_main_job_plans_at_once_and_writes_nothing(mpiexec, meeting):
    launch = Launch("aurora", *mpiexec, "-n", 12, *run("aurora"), env=meeting)
    assert len(launch.ranks) == 12 and launch.is_as_planned() and "tilebind" not in launch.notes
    assert not meeting["TILEBIND_MEETING"].exists()


@every_mpi
@pytest.mark.parametrize("given", [OWN_GPU, OWN_GPU_AND_CORES], ids=["masked", "pinned"])
def test_a_rank_with_its_own_gpu_has_its_seven_cores(mpiexec, given):
    launch = Launch("frontier", *mpiexec, "-n", 8, *wrapper(given), *run("frontier", "--strict", "--wait", 30))
    assert (launch.devices, launch.cpus) == (GPUS, SEVEN_CORES)


def test_one_gpu_for_seven_ranks_is_still_divided():
    launch = Launch("frontier", *MPICH, "-genv", "ROCR_VISIBLE_DEVICES", 4, "-n", 7, *run("frontier"))
    assert launch.cpus == [[cpu] for cpu in range(1, 8)]


@every_mpi
def test_ranks_that_share_a_mask_get_a_gpu_each(mpiexec):
    pairs = wrapper("exec env CUDA_VISIBLE_DEVICES=$((r / 2 * 2)),$((r / 2 * 2 + 1))")
    launch = Launch("polaris", *mpiexec, "-n", 4, *pairs, *run("polaris", "--wait", 30))
    assert launch.devices == ["gpu1", "gpu0", "gpu3", "gpu2"] and {len(cpus) for cpus in launch.cpus} == {8}


def test_ranks_that_share_a_card_get_a_tile_each():
    launch = Launch(
        "aurora",
        *MPICH,
        "-n",
        12,
        *wrapper("exec env ZE_AFFINITY_MASK=$((r / 2))"),
        *run("aurora"),
        env={HIERARCHY: "COMPOSITE"},
    )
    assert launch.is_as_planned() and launch.column("ZE_AFFINITY_MASK")[:3] == ["0.0", "0.1", "1.0"]


def test_a_card_of_its_own_stays_one_device():
    launch = Launch(
        "aurora",
        *MPICH,
        "-n",
        6,
        *wrapper("exec env ZE_AFFINITY_MASK=$r"),
        *run("aurora"),
        env={HIERARCHY: "COMPOSITE"},
    )
    assert launch.devices == GPUS[:6] and launch.column(HIERARCHY) == ["COMPOSITE"] * 6


@every_mpi
def test_a_cpuset_each_gives_all_its_cores_and_the_gpu_near_them(mpiexec):
    fenced = wrapper("exec env MANY_CPUS_CPUSET=$((24 - 8 * r))-$((31 - 8 * r))")
    launch = Launch("polaris", *mpiexec, "-n", 4, *fenced, *run("polaris", "--wait", 30))
    assert launch.devices == GPUS[:4] and launch.cpus == [list(range(first, first + 8)) for first in (24, 16, 8, 0)]


def test_a_rank_without_a_gpu_among_ranks_with_one_still_runs():
    launch = Launch(
        "polaris", *MPICH, "-n", 3, *wrapper("g=('' 0 1); exec env CUDA_VISIBLE_DEVICES=${g[r]}"), *run("polaris")
    )
    assert launch.devices == [None, "gpu0", "gpu1"] and launch.column("CUDA_VISIBLE_DEVICES")[0] == ""


def test_options_work_with_a_grant_for_each_rank():
    options = ["--fill", "--cpu-only", 2, "--threads", "close", "--see", "job"]
    launch = Launch(
        "polaris",
        *MPICH,
        "-n",
        3,
        *wrapper("g=(0,1,2 1,2,3 1,2); exec env CUDA_VISIBLE_DEVICES=${g[r]}"),
        *run("polaris", *options),
    )
    assert launch.devices == ["gpu0,gpu1", "gpu2,gpu3", "none"] or launch.devices == ["gpu0,gpu2", "gpu1,gpu3", "none"]
    assert sorted(cpu for cpus in launch.cpus for cpu in cpus) == list(range(32))
    assert launch.column("CUDA_VISIBLE_DEVICES") == ["0,1,2", "1,2,3", ""] and all(launch.column("OMP_PLACES"))


def test_listed_gpus_and_core_counts_with_a_mask_for_each_rank():
    pairs = wrapper("exec env ROCR_VISIBLE_DEVICES=$((2 * r)),$((2 * r + 1))")
    for grant in ("auto", "rank"):
        launch = Launch(
            "frontier",
            *MPICH,
            "-n",
            2,
            *pairs,
            *run("frontier", "--gpus", "gpu1,gpu2", "--cores-per-rank", 2, "--grant", grant),
        )
        assert (launch.devices, launch.cpus) == (["gpu1", "gpu2"], [[57, 58], [17, 18]])


def test_a_declared_grant_needs_no_meeting(meeting):
    own = Launch(
        "frontier", *MPICH, "-n", 8, *wrapper(OWN_GPU_AND_CORES), *run("frontier", "--grant", "rank"), env=meeting
    )
    assert (own.devices, own.cpus, own.notes) == (GPUS, SEVEN_CORES, "")
    job = Launch(
        "polaris",
        *MPICH,
        "-genv",
        "CUDA_VISIBLE_DEVICES",
        "0,1",
        "-n",
        2,
        *run("polaris", "--grant", "job"),
        env=meeting,
    )
    assert job.devices == ["gpu1", "gpu0"] and not meeting["TILEBIND_MEETING"].exists()


@pytest.mark.parametrize("hide", [[], ["unshare", "-Ur"]], ids=["plain", "user namespace"])
@pytest.mark.parametrize(
    ("outer", "inner"), [(MPICH, OPEN_MPI), (OPEN_MPI, MPICH)], ids=["openmpi inside", "mpich inside"]
)
def test_the_innermost_launcher_is_known_by_its_process(outer, inner, hide):
    ranks = json_lines(execute(*outer, "-n", 1, *inner, "-n", 2, *hide, *run("pvc:2x2"), *SHOW_RANK).stdout)
    assert sorted(got["TILEBIND_DEVICE"] for got in ranks) == ["gpu0.0", "gpu1.0"]


@every_mpi
def test_a_rank_without_its_variables_is_refused_or_found_in_its_wrapper(mpiexec):
    result = execute(*mpiexec, "-n", 2, "env", "-i", *run("pvc:2x2", "--strict"), "/bin/echo", "ran", status=None)
    assert result.returncode != 0 and "ran" not in result.stdout.split() and "--rank R --ranks N" in result.stderr
    ranks = json_lines(
        execute(*mpiexec, "-n", 2, "sh", "-c", 'env -i "$@"; true', "sh", *run("pvc:2x2"), *SHOW_RANK).stdout
    )
    assert sorted(got["TILEBIND_DEVICE"] for got in ranks) == ["gpu0.0", "gpu1.0"]


@needs_two_cpus
@pytest.mark.parametrize(
    "launcher",
    [
        [*MPIEXEC["openmpi"], "-n", 1, "--cpu-set", 1],
        [*MPIEXEC["openmpi"], "-n", 2, "--oversubscribe", "--cpu-set", 1, "--bind-to", "core:overload-allowed"],
        [*MPICH, "-n", 1, "-bind-to", "user:1"],
        [*MPICH, "-n", 2, "-bind-to", "user:1,1"],
        ["taskset", "-c", OWN_CPUS[-1], *MPICH, "-n", 1, "unshare", "-Ur"],
        pytest.param([*LAUNCHERS["openmpi5"][:2], "-n", 1, "--map-by", "pe-list=1"], marks=from_conda),
        pytest.param(
            [*LAUNCHERS["intel"], "-genv", "I_MPI_PIN", 1, "-genv", "I_MPI_PIN_PROCESSOR_EXCLUDE_LIST", 0, "-n", 1],
            marks=from_conda,
        ),
        [*run("pvc:2x2", "--cpus", OWN_CPUS[-1])],
    ],
    ids=lambda words: " ".join(str(word).rpartition("/")[2] for word in words if "ompi-" not in str(word)),
)
def test_a_typed_cpu_list_is_the_grant(launcher):
    typed_rank = ["--rank", 0, "-n", 2] if launcher[0] == TILEBIND else []
    given, got = (
        json_lines(execute(*launcher, *bind, *SHOW_RANK).stdout) for bind in ([], run("pvc:2x2", *typed_rank))
    )
    assert (
        {cpu for rank in got for cpu in rank["cpus"]} == {cpu for rank in given for cpu in rank["cpus"]} < set(OWN_CPUS)
    )


def test_typed_lists_count_as_their_union():
    pins = wrapper("exec env HYDRA_USER_PROVIDED_BINDING=1 taskset -c $((8 * r))-$((8 * r + 3))")
    launch = Launch("polaris", *MPICH, "-n", 2, *pins, *run("polaris"))
    assert (launch.devices, launch.cpus) == (["gpu3", "gpu2"], [[0, 1, 2, 3], [8, 9, 10, 11]])


def test_a_launch_inside_each_bound_rank_divides_its_share():
    launch = Launch(
        "polaris", *MPICH, "-n", 2, *run("polaris", "--gpus-per-rank", 2), *MPICH, "-n", 2, *run("polaris", "--strict")
    )
    assert sorted(launch.devices) == GPUS[:4] and sorted(launch.cpus) == [
        list(range(first, first + 8)) for first in (0, 8, 16, 24)
    ]


@pytest.mark.parametrize(
    "options",
    [
        ["--see", "job"],
        ["--ccl-workers", 1],
        ["--see", "by-rank", "--threads", "close"],
        ["--part", "1/2"],
        ["--cpu-only", 1],
    ],
    ids=str,
)
def test_binding_twice_changes_nothing(options):
    def without_launch(launch):
        return [{**got, "TILEBIND_BOUND": got["TILEBIND_BOUND"].partition(" ")[2]} for got in launch.ranks]

    outer = [*MPICH, "-n", 4, *run("aurora", *options)]
    once = without_launch(Launch("aurora", *outer))
    assert (
        once
        == without_launch(Launch("aurora", *outer, *run("aurora", *options)))
        == without_launch(Launch("aurora", *outer, *run("aurora")))
    )


def test_an_inner_binding_changes_only_what_it_asks_and_stays_inside():
    outer = [*MPICH, "-n", 2, *run("aurora", "--see", "job")]
    before, after = Launch("aurora", *outer), Launch("aurora", *outer, *run("aurora", "--cores-per-rank", 4))
    assert after.cpus == [cpus[:4] for cpus in before.cpus]
    for name in ("ZE_AFFINITY_MASK", "TILEBIND_DEVICE_INDEX", "TILEBIND_NIC", "MPICH_OFI_NIC_MAPPING"):
        assert after.column(name) == before.column(name) != [None, None]


def test_an_uneven_load_is_said_by_a_wrapped_rank():
    launch = Launch("polaris", *MPICH, "-n", 1, "true", ":", "-n", 4, *run("polaris"))
    assert launch.notes.count("gpu0 has 2 ranks") == 1


def test_another_hosts_uuids_stay_out_of_the_mask(tmp_path):
    node = ask("snapshot", "--node", "polaris")
    node |= {
        "name": "elsewhere",
        "cards": [card | {"uuid": f"GPU-a{index}"} for index, card in enumerate(node["cards"])],
    }
    (tmp_path / "node.json").write_text(json.dumps(node))
    assert Launch("polaris", *MPICH, "-n", 4, *run(tmp_path / "node.json")).column("CUDA_VISIBLE_DEVICES") == list(
        "3210"
    )


def test_verbose_says_one_line_a_rank():
    lines = sorted(Launch("polaris", *MPICH, "-n", 4, *run("polaris", "--verbose", "-q")).notes.splitlines())
    where, nic = f"on {os.uname().nodename} (local 1 of 4)", plan("polaris")[1]["nic"]
    threads = "8 threads, one for each CPU, since OMP_NUM_THREADS is not set"
    assert (len(lines), lines[1]) == (4, f"tilebind: rank 1 {where}: gpu2, CPUs 8-15, memory 1, NIC {nic}; {threads}")


SCRIPTED = [
    [],
    ["--see", "by-rank", "--threads", "spread"],
    ["--fill", "--cpu-only", 3],
    ["--order", "round-robin", "--masks", "numbers"],
]


@pytest.mark.parametrize("options", SCRIPTED, ids=str)
@pytest.mark.parametrize(
    "env",
    [
        {},
        {"MPICH_OFI_NIC_POLICY": "GPU", "OMP_NUM_THREADS": 3},
        {"OMP_NUM_THREADS": 128, "GOMP_CPU_AFFINITY": "0"},
        {"OMP_PLACES": "{1},{2}"},
        {"OMP_PLACES": "7,8"},
    ],
    ids=str,
)
def test_the_script_binds_as_run_does(options, env, tmp_path):
    places = {name: value for name, value in env.items() if name.endswith(("PLACES", "AFFINITY"))}
    script = tmp_path / "bind.sh"
    script.write_text(
        execute(TILEBIND, "plan", "--node", "frontier", "-n", 4, *options, "--for", "shell", env=places).stdout
    )
    execute("shellcheck", script)

    def ranks(*binder):
        output = execute(MANY_CPUS, CPUS_OF["frontier"], *MPICH, "-n", 4, *binder, *SHOW_RANK, env=env).stdout
        marks = ("TILEBIND_BOUND", "TILEBIND_DEFAULTS")
        return sorted(
            ({key: value for key, value in got.items() if key not in marks} for got in json_lines(output)),
            key=lambda got: got["PMI_RANK"],
        )

    assert ranks("sh", script) == ranks(*run("frontier", *options))


@pytest.mark.parametrize(
    ("env", "outcome"),
    [
        ({"SLURM_LOCALID": 1, "SLURM_STEP_TASKS_PER_NODE": "3(x2),4", "SLURM_NODEID": 2}, "gpu2"),
        ({"SLURM_LOCALID": 1, "SLURM_STEP_TASKS_PER_NODE": "3(x2),4", "SLURM_NODEID": 1}, "not 3"),
        ({"FLUX_TASK_LOCAL_ID": 1, "FLUX_JOB_SIZE": 8, "FLUX_JOB_NNODES": 2}, "gpu2"),
        ({"FLUX_TASK_LOCAL_ID": 1, "FLUX_JOB_SIZE": 6, "FLUX_JOB_NNODES": 2}, "not 3"),
        (
            {
                "TORCHELASTIC_RUN_ID": 1,
                "LOCAL_RANK": 0,
                "LOCAL_WORLD_SIZE": 4,
                "RANK": 6,
                "WORLD_SIZE": 8,
                "GROUP_WORLD_SIZE": 2,
            },
            "gpu1",
        ),
        ({"PALS_LOCAL_RANKID": 3, "CUDA_VISIBLE_DEVICES": "0,1,2,3"}, "gpu0"),
        ({"PALS_LOCAL_RANKID": 3, "CUDA_VISIBLE_DEVICES": "2"}, "other GPUs"),
        ({"PALS_LOCAL_RANKID": 3, "MANY_CPUS_CPUSET": "0-27"}, "lacks some of the CPUs"),
        ({"PALS_LOCAL_RANKID": 3, "OMP_PLACES": "cores", "KMP_AFFINITY": "compact,1"}, "gpu0"),
        ({"PALS_LOCAL_RANKID": 3, "OMP_PLACES": "{0},{1}"}, "written without OMP_PLACES"),
        ({"PALS_LOCAL_RANKID": 3, "OMP_PLACES": "7,8"}, "written without OMP_PLACES"),
        ({"LOCAL_RANK": 3, "LOCAL_WORLD_SIZE": 4}, "gpu0"),
        ({"SLURM_LOCALID": 0}, "the local rank is unknown"),
    ],
    ids=str,
)
def test_the_script_reads_each_launcher_or_refuses(env, outcome, tmp_path):
    script = tmp_path / "bind.sh"
    script.write_text(execute(TILEBIND, "plan", "--node", "polaris", "--for", "shell").stdout)
    works = outcome.startswith("gpu")
    result = execute(MANY_CPUS, 64, "sh", script, "printenv", "TILEBIND_DEVICE", env=env, status=0 if works else 125)
    assert outcome in (result.stdout if works else result.stderr)
