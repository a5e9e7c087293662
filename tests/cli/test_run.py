"""`tilebind run` under launchers' variables. The real launchers are in tests/system."""

import json
import os
import signal
import subprocess

import pytest
from support import (
    MASK,
    OWN_CPUS,
    SHOW_RANK,
    TILEBIND,
    ask,
    column,
    execute,
    needs_two_cpus,
    plan,
    refusal,
    standing_back,
    tilebind,
)

BATCH_SCRIPT = {
    "SLURM_LOCALID": 0,
    "SLURM_PROCID": 0,
    "SLURM_NTASKS": 24,
    "SLURM_TASKS_PER_NODE": "12(x2)",
    "SLURM_NODEID": 0,
}
STEP = {"SLURM_LOCALID": 0, "SLURM_STEP_TASKS_PER_NODE": "1(x2)", "SLURM_NODEID": 1, "SLURM_STEP_NUM_TASKS": 2}
TORCHRUN = {"TORCHELASTIC_RUN_ID": "none", "LOCAL_WORLD_SIZE": 12}
OPEN_MPI = {"OMPI_COMM_WORLD_LOCAL_RANK": 7, "OMPI_COMM_WORLD_LOCAL_SIZE": 12}


def share(*arguments, env):
    return ask("run", "--dry-run", "--node", "aurora", *arguments, env=env)


@pytest.mark.parametrize(
    "env",
    [
        OPEN_MPI,
        {"MPI_LOCALRANKID": 7, "MPI_LOCALNRANKS": 12},
        {"PALS_LOCAL_RANKID": 7, "PALS_LOCAL_SIZE": 12},
        {"PMI_LOCAL_RANK": 7, "PMI_LOCAL_SIZE": 12},
        {"MV2_COMM_WORLD_LOCAL_RANK": 7, "MV2_COMM_WORLD_LOCAL_SIZE": 12},
        {"MVP_COMM_WORLD_LOCAL_RANK": 7, "MVP_COMM_WORLD_LOCAL_SIZE": 12},
        {"JSM_NAMESPACE_LOCAL_RANK": 7, "JSM_NAMESPACE_LOCAL_SIZE": 12},
        {"FLUX_TASK_LOCAL_ID": 7, "FLUX_JOB_SIZE": 24, "FLUX_JOB_NNODES": 2},
        {"SLURM_LOCALID": 7, "SLURM_STEP_TASKS_PER_NODE": "8(x3),12,1", "SLURM_NODEID": 3},
        TORCHRUN | {"LOCAL_RANK": 7},
        TORCHRUN | {"LOCAL_RANK": 0, "RANK": 19, "WORLD_SIZE": 24, "GROUP_WORLD_SIZE": 2},
        STEP | {"LOCAL_RANK": 7, "LOCAL_SIZE": 12, "CROSS_RANK": 0, "TILEBIND_OPTIONS": "--see own"},
        STEP | {"HOROVOD_LOCAL_RANK": 7, "HOROVOD_LOCAL_SIZE": 12, "TILEBIND_OPTIONS": "--see own"},
        STEP | {"PARSL_WORKER_RANK": 7, "PARSL_WORKER_COUNT": 12},
        BATCH_SCRIPT | OPEN_MPI,
        BATCH_SCRIPT | {"LOCAL_RANK": 7, "LOCAL_WORLD_SIZE": 12},
        STEP | TORCHRUN | {"LOCAL_RANK": 7},
        OPEN_MPI | {"LOCAL_RANK": 2, "LOCAL_WORLD_SIZE": 4},
    ],
    ids=str,
)
def test_rank_7_of_12(env):
    assert share(env=env) == plan("aurora", "-n", 12)[7]


@pytest.mark.parametrize(
    "env",
    [{"LOCAL_RANK": 1, "LOCAL_SIZE": 4, "CROSS_RANK": 0}, {"HOROVOD_LOCAL_RANK": 1, "HOROVOD_LOCAL_SIZE": 4}],
    ids=str,
)
def test_deepspeed_and_horovod_see_by_rank(env):
    got = ask("run", "--dry-run", "--node", "polaris", env=env)
    assert column([got], "devices") == ["gpu2"] and got["env"]["CUDA_VISIBLE_DEVICES"] == "3,2,1,0"


def test_torchrun_names_by_rank():
    env = TORCHRUN | {"LOCAL_RANK": 0}
    assert "--see by-rank" in tilebind("run", "--dry-run", "--node", "aurora", env=env).stderr
    assert tilebind("run", "--dry-run", "--node", "aurora", "--see", "own", env=env).stderr == ""


def test_slurms_plugin_for_cray_is_not_pals():
    env = {"SLURM_JOB_ID": 9, "SLURM_STEP_ID": 2, "SLURM_LOCALID": 0, "SLURM_STEP_TASKS_PER_NODE": 1}
    env |= {"PALS_LOCAL_RANKID": 0, "PALS_LOCAL_SIZE": 1, "PMI_LOCAL_RANK": 0, "PMI_LOCAL_SIZE": 1}
    marks = [
        tilebind("run", "printenv", "TILEBIND_BOUND", env=env | {"PALS_APID": apid}).stdout for apid in ("9.2", "5f1c")
    ]
    assert [mark.partition(":")[0] for mark in marks] == ["Slurm", "PALS"]


def test_uneven_flux_tasks_get_advice_that_flux_can_follow():
    env = {"FLUX_TASK_LOCAL_ID": 0, "FLUX_JOB_SIZE": 3, "FLUX_JOB_NNODES": 2}
    assert "--ranks '{{node.ntasks}}'" in standing_back("true", env=env)


def test_a_flux_shell_inside_another_launcher_is_known_by_its_name(tmp_path):
    (tmp_path / "flux-shell").symlink_to("/bin/sh")
    env = {
        "MPI_LOCALRANKID": 0,
        "MPI_LOCALNRANKS": 1,
        "FLUX_TASK_LOCAL_ID": 1,
        "FLUX_JOB_SIZE": 2,
        "FLUX_JOB_NNODES": 1,
    }
    command = [TILEBIND, "run", "--node", "pvc:2x2", "printenv", "TILEBIND_DEVICE"]
    assert execute(tmp_path / "flux-shell", "-c", '"$@"; true', "sh", *command, env=env).stdout == "gpu1.0\n"


def test_a_launcher_as_the_program_gets_no_default_thread_count(tmp_path):
    (tmp_path / "python3").write_text('#!/bin/sh\necho "${OMP_NUM_THREADS-none}"\n')
    (tmp_path / "python3").chmod(0o755)
    env = {"TILEBIND_OPTIONS": "--num-threads share"}
    counts = [
        tilebind("run", "--cores-per-rank", 1, "--", "nice", tmp_path / "python3", "-m", name, env=env).stdout
        for name in ("torch.distributed.run", "train")
    ]
    assert counts == ["none\n", "1\n"]


def test_a_binding_in_the_job_that_submitted_this_one_does_not_count():
    run = [TILEBIND, "run", "--node", "polaris", "--keep-cpus", "--"]
    submitted = ["env", "SLURM_JOB_ID=2", "CUDA_VISIBLE_DEVICES=1", *run, "printenv", "TILEBIND_DEVICE"]
    assert execute(*run, *submitted, env={"SLURM_JOB_ID": 1, "CUDA_VISIBLE_DEVICES": 3}).stdout == "gpu1\n"


@needs_two_cpus
def test_places_outside_the_share_do_not_reach_the_program():
    result = tilebind("run", "--cpus", OWN_CPUS[1], "--", *SHOW_RANK, env={"GOMP_CPU_AFFINITY": OWN_CPUS[0]})
    assert "GOMP_CPU_AFFINITY" not in result.stdout and "dropped" in result.stderr


def test_pals_without_a_size():
    assert column([share(env={"PALS_LOCAL_RANKID": 7})], MASK) == ["7"]
    assert "--ranks" in refusal(
        "run", "--strict", "--dry-run", "--node", "aurora", env={"PALS_LOCAL_RANKID": 12}, status=125
    )


@pytest.mark.parametrize("env", [{}, BATCH_SCRIPT, {"PMI_SIZE": 1, "PMI_RANK": 0}], ids=str)
def test_no_launcher_is_one_rank(env):
    assert share(env=env) == plan("aurora", "-n", 1)[0] | {"keep_cpus": True}


def test_flags_override_the_launcher():
    assert share("--rank", 1, "--ranks", 2, env=OPEN_MPI) == plan("aurora", "-n", 2)[1]
    assert share("--ranks", 8, env={"FLUX_TASK_LOCAL_ID": 7}) == plan("aurora", "-n", 8)[7]


@pytest.mark.parametrize(
    "env",
    [
        {"PMI_SIZE": 4, "PMI_RANK": 0},
        {"PMIX_RANK": 3},
        {"OMPI_COMM_WORLD_SIZE": 2},
        {"OMPI_COMM_WORLD_LOCAL_RANK": 0},
        {"FLUX_TASK_LOCAL_ID": 0, "FLUX_JOB_SIZE": 5, "FLUX_JOB_NNODES": 2},
        {"LOCAL_RANK": 3},
        {"SLURM_LOCALID": 3},
        {"SLURM_LOCALID": 0, "SLURM_STEP_TASKS_PER_NODE": "2,1"},
        {"MPI_LOCALRANKID": 4, "MPI_LOCALNRANKS": 4},
        BATCH_SCRIPT | {"PMI_SIZE": 4},
        STEP | {"PMI_SIZE": 8},
    ],
    ids=str,
)
def test_signs_of_several_ranks_never_give_device_0(env, tmp_path):
    assert "--ranks" in refusal(
        "run", "--strict", "--node", "pvc:2x2", "--", "touch", tmp_path / "ran", env=env, status=125
    )
    assert not (tmp_path / "ran").exists()
    assert tilebind("run", "--node", "pvc:2x2", "--", "env", env=env).stdout == execute("env", env=env).stdout


def test_a_rank_keeps_its_own_gpu_and_gets_cores_of_its_own():
    shares = [
        ask("run", "--dry-run", "--node", "polaris", "--rank", rank, "--ranks", 4, env={"CUDA_VISIBLE_DEVICES": rank})
        for rank in range(4)
    ]
    assert column(shares, "CUDA_VISIBLE_DEVICES") == list("0123")
    assert column(shares, "cpus") == ["24-25", "18-19", "12-13", "6-7"]


@needs_two_cpus
def test_a_lone_process_keeps_within_its_affinity():
    got = json.loads(execute("taskset", "-c", OWN_CPUS[1], TILEBIND, "run", "--", *SHOW_RANK).stdout)
    assert got["cpus"] == [OWN_CPUS[1]]


@needs_two_cpus
def test_keep_cpus_and_a_second_run_change_nothing():
    run = [TILEBIND, "run", "--node", "pvc:2x2"]
    kept = json.loads(execute(*run, "--keep-cpus", "--", *SHOW_RANK, env=OPEN_MPI).stdout)
    assert kept["cpus"] == OWN_CPUS
    env = {"MPI_LOCALRANKID": 1, "MPI_LOCALNRANKS": 2}
    for see in ("own", "job"):
        once = execute(*run, "--see", see, "--", *SHOW_RANK, env=env).stdout
        assert json.loads(execute(*run, "--see", see, "--", *run, "--", *SHOW_RANK, env=env).stdout) == json.loads(once)


@pytest.mark.parametrize(
    ("policy", "shown"),
    [
        ("local", "policy: bind"),
        ("prefer-hbm", "policy: prefer"),
        ("none", "policy: default"),
        ("interleave", "policy: interleave"),
    ],
)
def test_the_memory_policy_is_applied(policy, shown):
    assert shown in tilebind("run", "--mem", policy, "--", "numactl", "--show").stdout


@needs_two_cpus
def test_a_launcher_inside_a_bound_rank_divides_its_share():
    run = [TILEBIND, "run", "--node", "pvc:2x2"]
    nested = [
        *run,
        "--gpus",
        "gpu1",
        "--gpus-per-rank",
        2,
        "--",
        "env",
        "MPI_LOCALRANKID=1",
        "MPI_LOCALNRANKS=2",
        *run,
        "--",
        *SHOW_RANK,
    ]
    got = json.loads(execute(*nested).stdout)
    assert (got["TILEBIND_DEVICE"], len(got["cpus"])) == ("gpu1.1", len(OWN_CPUS) // 2)
    assert json.loads(execute(*nested, env={"OMP_NUM_THREADS": 77}).stdout)["OMP_NUM_THREADS"] == "77"


def test_without_gpus_it_binds_cores_and_says_so_once():
    machine = {"HWLOC_SYNTHETIC": "core:4 pu:1"}
    said = [tilebind("run", "--dry-run", "--rank", rank, "--ranks", 2, env=machine).stderr for rank in (0, 1)]
    assert said == ["tilebind: this node has no GPU; binding cores only\n", ""]
    assert "GPUs were asked for" in refusal("run", "--per", "tile", "--", "true", env=machine, status=125)


def test_another_machines_cpus_are_not_bound():
    assert "--dry-run" in refusal(
        "run", "--node", "aurora", "--smt", "--rank", 1, "--ranks", 2, "--", "true", status=125
    )


def test_exit_statuses(tmp_path):
    (tmp_path / "text").write_text("")
    tilebind("run", "--", "sh", "-c", "exit 42", status=42)
    tilebind("run", "--", "sh", "-c", "kill -TERM $$", status=-signal.SIGTERM)
    assert "no-such-program" in refusal("run", "-q", "--", "no-such-program", status=127)
    assert "Permission denied" in refusal("run", "-q", "--", tmp_path / "text", status=126)
    assert "no program" in refusal("run", status=125)
    assert "--bogus" in refusal("run", "--bogus", "--", "true", status=125)
    assert "'1'" in refusal("run", "--cpus", "0,", "1", "--", "true", status=125)


def test_arguments_are_untouched():
    words = ["--json", "", "a b", "--", "-n", "$HOME", "*", "--help", "[1,2]", "++"]
    assert tilebind("run", "--", "printf", "%s\\n", *words).stdout.split("\n")[:-1] == words
    assert tilebind("run", "--order", "cpu", "echo", "--smt").stdout == "--smt\n"


def test_variables_descriptors_streams_and_signals_pass_through():
    def odd_signals():
        signal.signal(signal.SIGUSR1, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])

    reader, writer = os.pipe()
    options = {
        "pass_fds": [reader, writer],
        "preexec_fn": odd_signals,
        "input": "text",
        "env": {"PMI_FD": writer, "ODD": "a\nb="},
    }
    for program in (["cat"], ["ls", "/proc/self/fd"], ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"]):
        assert tilebind("run", "--", *program, **options).stdout == execute(*program, **options).stdout
    before, after = (
        set(execute(*prefix, "env", "-0", **options).stdout.split("\0")) for prefix in ([], [TILEBIND, "run"])
    )
    assert before <= after and not [entry for entry in after - before if entry.startswith(("HWLOC", "ZES_"))]


def test_it_runs_with_its_streams_closed():
    assert subprocess.run(["sh", "-c", f"'{TILEBIND}' run -- sh -c 'exit 7' <&- >&- 2>&-"]).returncode == 7


def test_no_note_where_every_granted_gpu_is_in_use():
    env = {"CUDA_VISIBLE_DEVICES": "0,1,2,3", "MPI_LOCALRANKID": 0, "MPI_LOCALNRANKS": 4}
    assert tilebind("run", "--dry-run", "--node", "dgx-h100", "--grant", "job", env=env).stderr == ""


def test_a_program_in_the_working_folder_is_found_last_as_launchers_find_it(tmp_path):
    for name in ("own-program", "echo"):
        (tmp_path / name).write_text("#!/bin/sh\necho from the folder\n")
        (tmp_path / name).chmod(0o755)
    assert tilebind("run", "--", "own-program", cwd=tmp_path).stdout == "from the folder\n"
    assert tilebind("run", "--", "echo", "from the path", cwd=tmp_path).stdout == "from the path\n"
