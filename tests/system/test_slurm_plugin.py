"""The SPANK plugin in a real Slurm of three nodes, as a plain user."""

import re

import pytest
from installs import install, libdir, pkg_config
from launches import shell_line
from slurm_plugin import can_pretend, cluster_with_plugin
from slurm_rig import RELEASES
from support import execute, needs_two_cpus

pytestmark = [
    pytest.mark.slow,
    pytest.mark.xdist_group("slurm"),
    needs_two_cpus,
    pytest.mark.skipif(not can_pretend(), reason="needs root and Slurm, which ./dev test --slow installs"),
]
# It names no mask, which would make `on` stand back.
OURS = "TILEBIND_|ZE_|CUDA_VIS|CUDA_DEVICE|OMP_|Cpus_allowed_list"
SHOW = ["sh", "-c", f"(env; cat /proc/self/status) | grep -E '^({OURS})' | sort"]
GPU_STEP = ["-n2", "--gres=gpu:4"]


@pytest.fixture(scope="module", params=[None, *RELEASES[1:]], ids=lambda release: release or "system")
def started(request):
    with cluster_with_plugin(request.param) as cluster:
        cards = ", ".join(f'{{"vendor": "nvidia", "pci": "0000:1{n}:00.0", "cpus": "0-1"}}' for n in range(4))
        (cluster.folder / "node.json").write_text(f"""{{
            "format": "tilebind-node", "version": 1, "cores": [{{"threads": ["0-1"]}}], "allowed_cpus": "0-1",
            "memories": [{{"id": 0, "cpus": "0-1"}}], "allowed_memory": "0", "cards": [{cards}]}}""")
        yield cluster


@pytest.fixture
def cluster(started):
    started.plug("node=pvc:2x2")
    yield started
    assert not re.search("drain|drng|down", started.run("sinfo", "-h", "-o", "%t").stdout)


def tasks(cluster, *words, **options):
    """What each task has, by rank. The mark of a binding names its step, so only its presence counts."""
    found = {}
    for line in cluster.run("srun", "-l", *words, *SHOW, **options).stdout.splitlines():
        rank, name, value = re.fullmatch(r" *(\d+): (\w+)[=:]\s*(.*)", line).groups()
        found.setdefault(int(rank), {})[name] = name == "TILEBIND_BOUND" or value
    return [found[rank] for rank in sorted(found)]


def devices(found):
    return [task.get("TILEBIND_DEVICE") for task in found]


ALL_TILES = "gpu0.0,gpu0.1,gpu1.0,gpu1.1"


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ("-N3 -n6", ["gpu0.0", "gpu1.0"] * 3),
        ("-N3 -n5 --exclusive", ["gpu0.0", "gpu1.0"] * 2 + [ALL_TILES]),
        ("-N2 -n3 --cpu-bind=none -m cyclic", ["gpu0.0", ALL_TILES, "gpu1.0"]),
    ],
)
def test_tiles_as_run_binds_them(cluster, shape, expected):
    run = [cluster.tilebind, "run", "--node", "pvc:2x2", "--"]
    plugged = tasks(cluster, *shape.split(), "--tilebind=on")
    assert devices(plugged) == expected
    assert plugged == tasks(cluster, *shape.split(), *run) == tasks(cluster, *shape.split(), "--tilebind=on", *run)


@pytest.mark.parametrize(
    "shape",
    [
        "-N2 -n4 --gpus-per-task=1",
        "-N3 -n5 --gpus-per-task=2",
        "-N2 -n3 --gres=gpu:4",
        "-N1 -n2 --gres=gpu:4 --gpu-bind=mask_gpu:0x3,0x3",
    ],
)
def test_slurms_gpus_as_run_binds_them(cluster, shape):
    cluster.plug(f"node={cluster.folder}/node.json")
    run = [cluster.tilebind, "run", "--node", "node.json", "--"]
    plugged = tasks(cluster, *shape.split(), "--tilebind=on")
    assert all(devices(plugged)) and devices(plugged)[0] != devices(plugged)[1]
    assert plugged == tasks(cluster, *shape.split(), *run) == tasks(cluster, *shape.split(), "--tilebind=on", *run)


def test_options_and_their_order(cluster):
    (cluster.folder / "site.conf").write_text("see = job\nper = slice\n")
    cluster.plug("on node=pvc:2x2 per=card keep-cpus")
    env = {"TILEBIND_CONFIG": cluster.folder / "site.conf"}
    run = ["--tilebind=off", cluster.tilebind, "run", "--node", "pvc:2x2"]
    plugged = tasks(cluster, *GPU_STEP, env=env)
    assert plugged == tasks(cluster, *GPU_STEP, *run, "--per", "card", "--keep-cpus", "--", env=env)
    env["TILEBIND_OPTIONS"] = "--per tile"
    assert devices(tasks(cluster, *GPU_STEP, env=env)) == ["gpu0.0", "gpu1.0"]
    for typed in ("per=card,cores-per-rank=1", "--per card --cores-per-rank 1"):
        got = tasks(cluster, "-n2", f"--tilebind={typed}", env=env)
        assert got == tasks(cluster, "-n2", *run, "--per", "card", "--cores-per-rank", 1, "--", env=env)


def test_run_keeps_what_the_plugins_options_gave(cluster):
    (cluster.folder / "site.conf").write_text("node = pvc:2x2\ncores-per-rank = 1\n")
    env = {"TILEBIND_CONFIG": cluster.folder / "site.conf"}
    step = ["-n2", "--tilebind=per=card,see=job"]
    assert tasks(cluster, *step, env=env) == tasks(cluster, *step, cluster.tilebind, "run", "--", env=env)


def test_variables_that_run_removes_or_leaves_out(cluster):
    (cluster.folder / "torchrun").symlink_to("/usr/bin/env")
    for program, has_count in (("env", True), ("./torchrun", False)):
        env = {"GOMP_CPU_AFFINITY": 7, "TILEBIND_OPTIONS": "--num-threads share"}
        result = cluster.run("srun", "--exclusive", "--tilebind=verbose,cores-per-rank=1", program, env=env)
        assert ("OMP_NUM_THREADS=" in result.stdout) == has_count and "\nGOMP_CPU_AFFINITY=" not in result.stdout
        assert "tilebind: rank 0 on " in result.stderr


def test_a_part_stays_taken_while_its_task_runs(cluster):
    step = "srun --overlap --tilebind=part=any/2"
    first = f"{step} sh -c 'printenv TILEBIND_DEVICE; exec sleep 20'"
    script = f"{first} | {{ read held && echo $held && {step} printenv TILEBIND_DEVICE; scancel $SLURM_JOB_ID.0; }}"
    assert sorted(cluster.run("salloc", "--exclusive", "sh", "-c", script).stdout.split()) == ["gpu0.0", "gpu1.0"]


def test_on_and_off(cluster):
    untouched = tasks(cluster, *GPU_STEP)
    assert devices(untouched) == [None, None] and all(devices(tasks(cluster, "-n2", "--tilebind")))
    cluster.plug("on node=pvc:2x2")
    assert all(devices(tasks(cluster, *GPU_STEP))) and tasks(cluster, *GPU_STEP, "--tilebind=off") == untouched
    assert "--tilebind" in cluster.run("srun", "--help").stdout


def test_a_batch_script_is_left_alone_and_its_steps_are_not(cluster):
    script = "echo script ${TILEBIND_DEVICE-none}; srun printenv TILEBIND_DEVICE | sort"
    cluster.run("sbatch", "-n2", "-o", "batch.out", "--tilebind=per=card", f"--wrap={script}")
    cluster.run("sh", "-c", 'while [ "$(squeue -h)" ]; do sleep 0.1; done', timeout=20)
    assert (cluster.folder / "batch.out").read_text() == "script none\ngpu0\ngpu1\n"


@pytest.mark.parametrize(
    ("flags", "env"),
    [
        ("-n2", {}),
        ("-n2 --gres=none", {}),
        ("-n1 --gres=gpu:4", {}),
        *[
            (f"-n2 --gres=gpu:4 {flag}", {})
            for flag in (
                "--cpu-bind=map_cpu:1,0",
                "--cpu-bind mask_cpu:0x2,0x1 --export=NONE",
                "--cpu_bind=cores",
                "--gpu-bind=none",
                "--mem-bind=local",
                "-m block:block",
                "env CUDA_VISIBLE_DEVICES=1",
                "taskset -c 0",
            )
        ],
        ("-n2 --gres=gpu:4", {"SLURM_CPU_BIND": "map_cpu:1,0"}),
        ("-n2 --gres=gpu:4", {"OMP_PLACES": "{0},{1}"}),
    ],
    ids=str,
)
def test_on_stands_back_in_silence(cluster, flags, env):
    step = ["srun", "-l", *flags.split(), "/bin/sh", *SHOW[1:]]
    cluster.plug(None)
    untouched = sorted(cluster.run(*step, env=env).stdout.splitlines())
    cluster.plug("on node=pvc:2x2")
    result = cluster.run(*step, env=env)
    assert sorted(result.stdout.splitlines()) == untouched != [] and "tilebind" not in result.stderr


@pytest.mark.parametrize("flags", ["--cpu-bind=verbose", "--hint=nomultithread", "-m cyclic", "-J --pty"])
def test_on_binds_beside_flags_that_bind_nothing(cluster, flags):
    cluster.plug("on node=pvc:2x2")
    assert all(devices(tasks(cluster, "-N1", *GPU_STEP, *flags.split())))


@pytest.mark.parametrize(
    ("line", "is_bound"),
    [
        ("export CUDA_VISIBLE_DEVICES=$SLURM_LOCALID", False),
        ("gpus=$CUDA_VISIBLE_DEVICES; export CUDA_VISIBLE_DEVICES=${gpus%%,*}", False),
        ("export APP_DEVICE=$SLURM_LOCALID", False),
        ("/usr/bin/python3 -Sc 'import os; os.sched_setaffinity(os.getppid(), os.sched_getaffinity(0))'", False),
        ("taskset -cp $$ >&2", False),
        ("echo task $SLURM_PROCID >&2", True),
    ],
)
def test_on_stands_back_at_any_mention_in_a_script(cluster, line, is_bound):
    cluster.plug("on node=node.json")
    (cluster.folder / "wrapper").write_text(f'#!/bin/sh\n{line}\nexec "$@"\n')
    (cluster.folder / "wrapper").chmod(0o755)
    assert [device is not None for device in devices(tasks(cluster, *GPU_STEP, "./wrapper"))] == [is_bound] * 2


def test_a_site_whose_slurm_hands_out_no_gpus_binds_every_step(cluster):
    cluster.plug("on node=pvc:2x2")
    path = cluster.root / "slurm.conf"
    before = path.read_text()
    # Only the tasks see the change: the daemons have read their file, and srun gets a copy.
    (cluster.root / "srun.conf").write_text(before)
    try:
        path.write_text(before.replace("GresTypes", "#GresTypes"))
        assert all(devices(tasks(cluster, "-n2", env={"SLURM_CONF": cluster.root / "srun.conf"})))
    finally:
        path.write_text(before)


@pytest.mark.parametrize(
    ("wrapper", "options"),
    [("", "--gpus-per-rank 2"), ("", "--see by-rank"), ("CUDA_VISIBLE_DEVICES=$((3 - SLURM_LOCALID))", "")],
)
def test_on_yields_to_run_at_any_depth(cluster, wrapper, options):
    """A script that another script starts is out of the plugin's sight, so the task is bound first."""
    (cluster.folder / "inner").write_text(
        f'echo "${{TILEBIND_DEVICE:+bound}}" >&2; {wrapper} exec ./tilebind run --node node.json {options} -- "$@"'
    )
    step = [*GPU_STEP, "sh", "-c", 'sh inner "$@"', "sh"]
    alone = tasks(cluster, *step)
    cluster.plug("on node=node.json")
    assert tasks(cluster, *step) == alone and cluster.run("srun", *step, "true").stderr.count("bound\n") == 2


def test_an_interactive_step_keeps_its_gpus_and_its_steps_are_bound(cluster):
    cluster.plug("on node=node.json")
    inner = "printenv CUDA_VISIBLE_DEVICES >outer; srun --overlap -n2 printenv TILEBIND_DEVICE >inside </dev/null"
    line = shell_line("srun", "-n2", "--gpus=4", "--pty", "sh", "-c", f"[ $SLURM_PROCID != 0 ] || {{ {inner}; }}")
    cluster.run("script", "-qec", line, "/dev/null")
    assert (cluster.folder / "outer").read_text() == "0,1,2,3\n"
    assert sorted((cluster.folder / "inside").read_text().split()) == ["gpu0", "gpu1"]


@pytest.mark.parametrize("daemon", ["prted", "hydra_pmi_proxy", "hydra_bstrap_proxy", "flux"])
def test_other_launchers_daemons_are_always_left_alone(cluster, daemon):
    cluster.plug("on node=pvc:2x2")
    (cluster.folder / daemon).symlink_to("/usr/bin/env")
    for asked in ([], ["--tilebind=on"]):
        assert "TILEBIND_DEVICE=" not in cluster.run("srun", *GPU_STEP, *asked, f"./{daemon}").stdout


def test_mpiexec_in_a_job_that_asked_keeps_the_whole_node(cluster):
    run = [
        cluster.tilebind,
        "run",
        "--node",
        "node.json",
        "--",
        "sh",
        "-c",
        "echo $TILEBIND_DEVICE $(taskset -cp $$ | cut -d: -f2)",
    ]
    job = ["salloc", "-Q", "-N1", "-n2", "--gpus=4", "--tilebind=on", "mpiexec.mpich", "-iface", "lo", "-n", 2]
    assert sorted(cluster.run(*job, *run).stdout.splitlines()) == ["gpu0 0", "gpu1 1"]


def test_a_jobs_hwloc_variables_count(cluster):
    cluster.plug("")
    result = cluster.run(
        "srun", "--tilebind=verbose,keep-cpus", "true", env={"HWLOC_SYNTHETIC": "numa:1(indexes=5) core:2 pu:1"}
    )
    assert "memory 5" in result.stderr


@pytest.mark.parametrize("mode", ["advise", "on"])
def test_a_jobs_variables_load_no_code_into_slurms_process(cluster, mode):
    library = cluster.folder / "plugins" / "hwloc_probe.so"
    library.parent.mkdir(exist_ok=True)
    source = '#include <stdio.h>\n__attribute__((constructor)) static void loaded(void) { fputs("loaded", stderr); }'
    execute("cc", "-shared", "-fPIC", "-xc", "-", "-o", library, input=source)
    env = {"HWLOC_PLUGINS_PATH": library.parent, "TILEBIND_CACHE": "off"}
    assert "loaded" in cluster.run(cluster.tilebind, "snapshot", env=env).stderr
    cluster.plug(f"{mode} node=pvc:2x2")
    result = cluster.run("srun", *GPU_STEP, "env", env=env)
    assert "loaded" not in result.stderr and ("TILEBIND_DEVICE=" in result.stdout) == (mode == "on")


@pytest.mark.parametrize("name", ["TILEBIND_CONFIG", "TILEBIND_NODE", "HWLOC_XMLFILE"])
def test_a_pipe_in_a_jobs_variables_holds_up_no_step(cluster, name):
    cluster.run("sh", "-c", "[ -p pipe ] || mkfifo pipe")
    cluster.plug("on node=pvc:2x2")
    result = cluster.run("srun", *GPU_STEP, "true", env={name: cluster.folder / "pipe"})
    assert result.stderr.count("is no regular file") == 1


def test_notes_come_once_and_in_the_plugins_syntax(cluster):
    cluster.plug("on node=node.json")
    [note] = cluster.run("srun", "-N3", "-n6", "--gres=gpu:4", "true").stderr.splitlines()
    assert "--tilebind=" in note and not re.search(r"--(?!tilebind=)", note)
    # The next job has to wait for this one, as it may by chance for any job before it.
    cluster.run("sbatch", "-N3", "--exclusive", "--output=/dev/null", "--wrap=sleep 1")
    assert cluster.run("srun", "-N3", "-n6", "--gpus-per-task=1", "true").stderr == ""


@pytest.mark.parametrize("mode", ["on", "advise"])
@pytest.mark.parametrize(
    ("arguments", "text", "cause"),
    [
        ("node=/no/such.json", "", "(--node is from plugstack.conf)"),
        ("onn", "", "plugstack.conf: "),
        ("node=node.json", "per = crad", "broken.conf:1: "),
    ],
)
def test_a_sites_mistake_costs_one_line(cluster, mode, arguments, text, cause):
    (cluster.folder / "broken.conf").write_text(text)
    cluster.plug(f"{mode} {arguments}")
    step = ["srun", "-N3", "-n6", "--gres=gpu:4", "sh", "-c", "echo ${TILEBIND_DEVICE-none}"]
    result = cluster.run(*step, env={"TILEBIND_CONFIG": cluster.folder / "broken.conf"})
    [line] = result.stderr.splitlines()
    assert result.stdout == "none\n" * 6 and cause in line


def test_failures_name_their_cause_and_drain_no_node(cluster):
    typo = cluster.run("srun", "--tilebind=per=crad", "touch", "ran", status=None)
    assert typo.returncode != 0 and "crad" in typo.stderr
    assert "gpu9" in cluster.run("srun", "--tilebind=gpus=gpu9", "touch", "ran", status=125).stderr
    assert not (cluster.folder / "ran").exists()


def test_a_users_paths_are_opened_as_that_user(cluster):
    private = cluster.root / "root-only"
    private.mkdir(mode=0o700)
    (private / "site.conf").write_text("per = card\n")
    refused = cluster.run("srun", "--tilebind=on", "true", env={"TILEBIND_CONFIG": private / "site.conf"}, status=125)
    assert "Permission denied" in refused.stderr
    for cache in (private / "cache", cluster.folder / "cache"):
        cluster.run("srun", "--tilebind=on", "true", env={"TILEBIND_CACHE": cache})
    assert not (private / "cache").exists() and (cluster.folder / "cache").owner() == "nobody"


@pytest.mark.parametrize("started", [None], indirect=True)
def test_a_site_builds_it_from_the_installed_source(cluster):
    prefix = install(cluster.folder / "prefix")
    flags = [*pkg_config(prefix, "--cflags", "--libs"), f"-Wl,-rpath,{libdir(prefix)}"]
    execute(
        "cc", "-shared", "-fPIC", "-o", cluster.folder / "own.so", prefix / "share/tilebind/tilebind_spank.c", *flags
    )
    (prefix / "etc").mkdir()
    (prefix / "etc/tilebind.conf").write_text("per = card\n")
    for plugin in ("own.so", libdir(prefix) / "tilebind_spank.so"):
        cluster.plug("on node=pvc:2x2", plugin)
        assert devices(tasks(cluster, *GPU_STEP)) == ["gpu0", "gpu1"]
