"""Real programs with workers of their own end under tilebind, and none of their thread pools is larger for it."""

import base64
import json
from pathlib import Path

import pytest
from launches import MANY_CPUS, TORCH, needs_torch, shell_line
from support import MPIEXEC, ON_LOOPBACK, ROOT, TILEBIND, execute, json_lines, write_node

pytestmark = [pytest.mark.slow, needs_torch]
PYTHON, SCRIPT = f"{TORCH}/bin/python", ROOT / "tests" / "programs" / "with_pools.py"
RUN = [TILEBIND, "run", "--"]
MPICH = [*MPIEXEC["mpich"], "-n", 2]
OPEN_MPI = ["env", "HWLOC_SYNTHETIC=pack:1 core:4 pu:1", "HWLOC_THISSYSTEM=1", *MPIEXEC["openmpi"], "-n", 2]
TORCHRUN = [f"{TORCH}/bin/torchrun", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2"]
ACCELERATE = [f"{TORCH}/bin/accelerate", "launch", "--multi_gpu", "--num_processes=2", "--main_process_ip=127.0.0.1"]
WORLD = base64.urlsafe_b64encode(json.dumps({"localhost": [0, 1]}).encode()).decode()
DEEPSPEED = [PYTHON, "-m", "deepspeed.launcher.launch", f"--world_info={WORLD}"]


class Pools:
    """Starts lines on a node of four CPUs and two GPUs."""

    def __init__(self, folder, site):
        self.folder = folder
        node = write_node(folder, [{"vendor": "nvidia"}] * 2)
        self.env = site | {
            "TILEBIND_NODE": node,
            "POOLS": folder / "pools",
            "HOME": folder,
            "TILEBIND_OPTIONS": "--verbose",
        }
        self.env |= {
            "GLOO_SOCKET_IFNAME": "lo",
            "DS_ACCELERATOR": "cuda",
            "RAY_USAGE_STATS_ENABLED": 0,
            "HF_HUB_OFFLINE": 1,
        }
        self.tilebind_python = Path(site["PYTHONPATH"], "bin", "tilebind-python")

    def script(self, *line):
        (self.folder / "wrapper.sh").write_text(f"#!/bin/sh\n{shell_line(*line)}\n")
        (self.folder / "wrapper.sh").chmod(0o755)
        return "./wrapper.sh"

    def largest(self, *line, bound_ranks=0):
        """By the kind of process and of pool."""
        (self.folder / "pools").write_text("")
        result = execute(*ON_LOOPBACK, MANY_CPUS, 4, *line, env=self.env, cwd=self.folder, timeout=240)
        assert result.stderr.count("tilebind: rank ") == bound_ranks, result.stderr
        reports = json_lines((self.folder / "pools").read_text())
        return {key: max(report.get(key, 0) for report in reports) for report in reports for key in report}


@pytest.fixture
def pools(tmp_path, site):
    return Pools(tmp_path, site)


def assert_no_larger(alone, bound):
    assert {"rank blas", "worker blas"} <= alone.keys() == bound.keys()
    assert all(bound[key] <= alone[key] for key in alone), (alone, bound)


@pytest.mark.parametrize(
    ("kind", "launcher"),
    [("sklearn", []), ("sklearn", MPICH), ("sklearn", OPEN_MPI), ("dask", MPICH), ("ray", []), ("datasets", OPEN_MPI)],
    ids=lambda value: value if isinstance(value, str) else shell_line(*value[:1]),
)
def test_directly_and_behind_a_wrapper(pools, kind, launcher):
    program, ranks = [PYTHON, SCRIPT, kind], 2 if launcher else 1
    alone = pools.largest(*launcher, *program)
    assert_no_larger(alone, pools.largest(*launcher, *RUN, *program, bound_ranks=ranks))
    assert_no_larger(alone, pools.largest(*launcher, *RUN, pools.script(*program), bound_ranks=ranks))


def test_datasets_under_torchrun(pools):
    alone = pools.largest(*TORCHRUN, SCRIPT, "datasets")
    assert_no_larger(alone, pools.largest(*TORCHRUN, "-m", "tilebind.torch", SCRIPT, "datasets", bound_ranks=2))
    assert pools.largest(*RUN, pools.script(*TORCHRUN, SCRIPT, "datasets"), bound_ranks=1) == alone


def test_accelerate(pools):
    line = [*ACCELERATE, SCRIPT, "accelerate"]
    alone = pools.largest(*line)
    assert pools.largest(*RUN, *line, bound_ranks=1) == alone
    # The package is installed for another interpreter, which lacks PyTorch.
    python = pools.folder / "tilebind-python"
    python.write_text(f"#!{PYTHON}\n" + pools.tilebind_python.read_text())
    python.chmod(0o755)
    assert_no_larger(alone, pools.largest("env", f"PYTHON_EXEC={python}", *RUN, pools.script(*line), bound_ranks=3))


def test_deepspeed(pools):
    alone = pools.largest(*DEEPSPEED, SCRIPT, "torch")
    assert_no_larger(alone, pools.largest(*DEEPSPEED, "--module", "tilebind.torch", SCRIPT, "torch", bound_ranks=2))
    assert pools.largest(*RUN, pools.script(*DEEPSPEED, SCRIPT, "torch"), bound_ranks=1) == alone
