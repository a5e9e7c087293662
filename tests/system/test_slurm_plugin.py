"""The SPANK plugin in a real Slurm of three nodes, as a plain user."""

import re

import pytest
from installs import install, libdir, pkg_config
from slurm_plugin import can_pretend, cluster_with_plugin
from support import execute, needs_two_cpus

pytestmark = [
    pytest.mark.slow,
    pytest.mark.xdist_group("slurm"),
    needs_two_cpus,
    pytest.mark.skipif(not can_pretend(), reason="needs root and Slurm, which ./dev test --slow installs"),
]
OURS = "TILEBIND_|ZE_|CUDA_VISIBLE|CUDA_DEVICE|OMP_|Cpus_allowed_list"
SHOW = ["sh", "-c", f"(env; cat /proc/self/status) | grep -E '^({OURS})' | sort"]


@pytest.fixture(scope="module")
def started():
    with cluster_with_plugin() as cluster:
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


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ("-N3 -n6", ["gpu0.0", "gpu1.0"] * 3),
        ("-N3 -n5 --exclusive", ["gpu0.0", "gpu1.0"] * 2 + ["gpu0.0"]),
        ("-N2 -n3 --cpu-bind=none -m cyclic", ["gpu0.0", "gpu0.0", "gpu1.0"]),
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
    plugged = tasks(cluster, "-n2", env=env)
    assert plugged == tasks(cluster, "-n2", *run, "--per", "card", "--keep-cpus", "--", env=env)
    env["TILEBIND_OPTIONS"] = "--per tile"
    assert devices(tasks(cluster, "-n2", env=env)) == ["gpu0.0", "gpu1.0"]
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
        result = cluster.run("srun", "--exclusive", "--tilebind=verbose", program, env={"GOMP_CPU_AFFINITY": 7})
        assert ("OMP_NUM_THREADS=" in result.stdout) == has_count and "\nGOMP_CPU_AFFINITY=" not in result.stdout
        assert "tilebind: rank 0 on " in result.stderr


def test_a_part_stays_taken_while_its_task_runs(cluster):
    step = "srun --overlap --tilebind=part=any/2"
    first = f"{step} sh -c 'printenv TILEBIND_DEVICE; exec sleep 20'"
    script = f"{first} | {{ read held && echo $held && {step} printenv TILEBIND_DEVICE; scancel $SLURM_JOB_ID.0; }}"
    assert sorted(cluster.run("salloc", "--exclusive", "sh", "-c", script).stdout.split()) == ["gpu0.0", "gpu1.0"]


def test_on_and_off(cluster):
    untouched = tasks(cluster, "-n2")
    assert devices(untouched) == [None, None] and all(devices(tasks(cluster, "-n2", "--tilebind")))
    cluster.plug("on node=pvc:2x2")
    assert all(devices(tasks(cluster, "-n2"))) and tasks(cluster, "-n2", "--tilebind=off") == untouched
    assert "--tilebind" in cluster.run("srun", "--help").stdout


def test_a_batch_script_is_left_alone_and_its_steps_are_not(cluster):
    script = "echo script ${TILEBIND_DEVICE-none}; srun printenv TILEBIND_DEVICE | sort"
    cluster.run("sbatch", "-n2", "-o", "batch.out", "--tilebind=per=card", f"--wrap={script}")
    cluster.run("sh", "-c", 'while [ "$(squeue -h)" ]; do sleep 0.1; done', timeout=20)
    assert (cluster.folder / "batch.out").read_text() == "script none\ngpu0\ngpu1\n"


def test_the_default_leaves_other_binders_alone(cluster):
    cluster.plug("on node=pvc:2x2")
    run = [cluster.tilebind, "run", "--node", "pvc:2x2", "--per", "card", "--"]
    assert devices(tasks(cluster, "-n2", *run)) == ["gpu0", "gpu1"]
    (cluster.folder / "prted").symlink_to("/usr/bin/env")
    for asked in ([], ["--tilebind=on"]):
        assert ("TILEBIND_DEVICE=" in cluster.run("srun", *asked, "./prted").stdout) == bool(asked)


def test_failures_name_their_cause_and_drain_no_node(cluster):
    typo = cluster.run("srun", "--tilebind=per=crad", "touch", "ran", status=None)
    assert typo.returncode != 0 and "crad" in typo.stderr
    assert "gpu9" in cluster.run("srun", "--tilebind=gpus=gpu9", "touch", "ran", status=125).stderr
    assert not (cluster.folder / "ran").exists()

    for arguments, cause in [("on node=/no/such.json", "(--node is from plugstack.conf)"), ("onn", "plugstack.conf: ")]:
        cluster.plug(arguments)
        unasked = cluster.run("srun", "sh", "-c", "echo ${TILEBIND_DEVICE-none}")
        assert unasked.stdout == "none\n" and cause in unasked.stderr


def test_a_users_paths_are_opened_as_that_user(cluster):
    private = cluster.root / "root-only"
    private.mkdir(mode=0o700)
    (private / "site.conf").write_text("per = card\n")
    refused = cluster.run("srun", "--tilebind=on", "true", env={"TILEBIND_CONFIG": private / "site.conf"}, status=125)
    assert "Permission denied" in refused.stderr
    for cache in (private / "cache", cluster.folder / "cache"):
        cluster.run("srun", "--tilebind=on", "true", env={"TILEBIND_CACHE": cache})
    assert not (private / "cache").exists() and (cluster.folder / "cache").owner() == "nobody"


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
        assert devices(tasks(cluster, "-n2")) == ["gpu0", "gpu1"]
