"""The shell plugin: its way into the command, and the whole under a live Flux."""

import re
import shlex

import pytest
from flux_rig import flux_instance
from installs import install
from manual import block
from support import TILEBIND, execute, tilebind

SHOW = [
    "sh",
    "-c",
    "echo $FLUX_TASK_RANK $(taskset -cp $$ | cut -d: -f2) "
    "$(env | grep -E '^(TILEBIND|ROCR|CUDA_V|OMP_)' | grep -v BOUND | sort)",
]
live = [pytest.mark.slow, pytest.mark.xdist_group("flux")]


@pytest.mark.parametrize(
    ("line", "typed", "mode", "is_bound"),
    [
        ("plain", "", "on", True),
        ("bound", "", "on", False),
        ("interactive", "", "on", False),
        ("bound", "on", "off", True),
        ("plain", "", "onn", False),
    ],
)
def test_the_plugins_words_decide_and_its_variables_go_no_further(line, typed, mode, is_bound):
    env = {
        "FLUX_TASK_LOCAL_ID": 1,
        "FLUX_TASK_RANK": 1,
        "FLUX_JOB_SIZE": 3,
        "FLUX_JOB_NNODES": 2,
        "FLUX_JOB_ID": "f1",
        "TILEBIND_TOLD_RANKS": 2,
    }
    got = tilebind("flux-task", line, typed, mode, "node=pvc:2x2", "env", env=env).stdout
    assert ("TILEBIND_DEVICE=gpu1.0\n" in got) == is_bound and "TILEBIND_TOLD" not in got


@pytest.mark.parametrize(
    ("text", "is_bound"),
    [
        ("python -m tilebind.torch train.py", False),
        ("/opt/bin/tilebind run --gpus-per-rank 2 ./app", False),
        ("numactl -N 0 ./app", False),
        ("os.environ['ZE_AFFINITY_MASK'] = str(rank)", False),
        ("echo ZE_AFFINITY_MASK=${ZE_AFFINITY_MASK}", False),
        ("torch.cuda.set_device(args.local_rank)", False),
        ("./app --gpu $FLUX_TASK_LOCAL_ID", False),
        ("echo $FLUX_TASK_RANK; tilebind report", True),
    ],
)
def test_on_stands_back_from_a_script_that_binds(tmp_path, text, is_bound):
    (tmp_path / "job.sh").write_text(f"env; exit\n{text}\n")
    env = {"FLUX_TASK_LOCAL_ID": 1, "FLUX_JOB_SIZE": 2, "FLUX_JOB_NNODES": 1}
    got = tilebind("flux-task", "plain", "", "on", "node=pvc:2x2", "sh", tmp_path / "job.sh", env=env).stdout
    assert ("TILEBIND_DEVICE=" in got) == is_bound


@pytest.fixture(scope="module")
def flux():
    with flux_instance() as cluster:
        prefix = cluster.run("sh", "-c", "dirname $(dirname $(command -v flux))").stdout.strip()
        install(cluster.folder)
        script = block("docs/site.md", "tilebind_flux.c").replace("/opt/tilebind", str(cluster.folder))
        strict = 'cc() { command cc -Wall -Wextra -Werror "$@"; }\n'
        execute("bash", "-ec", strict + script, env={"PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig"})
        yield cluster


def plugged(flux, mode, program=TILEBIND):
    """The flags that load the plugin, as a site's file in lua.d would."""
    conf = f'program = "{program}", default = "{mode}", options = "node={flux.node}"'
    (flux.folder / "rc.lua").write_text(
        f'plugin.load {{ file = "{flux.folder}/lib/tilebind_flux.so", conf = {{ {conf} }} }}'
    )
    return ["-o", f"userrc={flux.folder}/rc.lua"]


def launch(flux, mode, flags, *wrapper, **options):
    result = flux.run(
        "flux", "run", *(plugged(flux, mode) if mode else []), *shlex.split(flags), *wrapper, *SHOW, **options
    )
    return sorted(result.stdout.splitlines()), [line for line in result.stderr.splitlines() if "tilebind" in line]


class TestLive:
    pytestmark = live

    @pytest.mark.parametrize(
        "flags",
        ["-N2 -n16 -x", "-n12 -c8 -g1", "-N2 -n5 -x", "-n4 -c16 -g2", "-N1 -n2 -c32 -g4", "-N2 --tasks-per-node=4"],
    )
    def test_even_and_uneven_jobs_as_run_binds_them(self, flux, flags):
        run = launch(flux, None, flags, TILEBIND, "run", "--node", flux.node, "--")[0]
        assert launch(flux, "on", flags)[0] == run and all("TILEBIND_DEVICE=gpu" in task for task in run)

    @pytest.mark.parametrize(
        "flags",
        [
            "-o tilebind=per=card,cores-per-rank=2",
            "-o tilebind -o gpu-affinity=per-task",
            "-o tilebind=on -o cpu-affinity=off",
        ],
    )
    def test_a_job_asks(self, flux, flags):
        options = ["--cores-per-rank", 2] * ("per=card" in flags)
        job = "-N1 -n4 -c4 -g1 "
        run = launch(flux, None, job + flags, TILEBIND, "run", "--node", flux.node, *options, "--")
        assert launch(flux, "off", job + flags)[0] == run[0]

    @pytest.mark.parametrize("flags", ["-N1 -n2", "-N1 -n8 -x -o tilebind=off", "-N1 -n8 -x -o cpu-affinity=per-task"])
    def test_on_stands_back(self, flux, flags):
        assert launch(flux, "on", flags) == launch(flux, None, flags)

    def test_the_broker_of_a_new_instance_is_left_alone(self, flux):
        alloc = ["flux", "alloc", *plugged(flux, "on"), "-o", "tilebind=on", "-N1"]
        assert re.search(r"free +1 +64 +8", flux.run(*alloc, "flux", "resource", "list").stdout)

    def test_advice(self, flux):
        tasks, [advice] = launch(flux, "advise", "-N2 -n16 -x")
        assert tasks == launch(flux, None, "-N2 -n16 -x")[0] and "`-o tilebind=on`" in advice

    def test_mistakes(self, flux):
        tasks, [line] = launch(flux, "onn", "-N2 -n4 -x")
        assert len(tasks) == 4 and "onn" in line
        assert "crad" in launch(flux, "off", "-N1 -x -o tilebind=per=crad", status=125)[1][0]
        result = flux.run("flux", "run", *plugged(flux, "on", "/no/such"), "-N2", "-n4", "-x", "echo", "ran")
        assert result.stdout == "ran\n" * 4 and result.stderr.count("/no/such") == 1
