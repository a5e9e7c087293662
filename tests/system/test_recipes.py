"""The manual's recipes for Ray, Dask and Jupyter, with the real programs on a pretended Polaris node."""

import json

import pytest
from launches import MANY_CPUS, TORCH, needs_torch
from manual import block, fenced
from support import BUILD, ON_LOOPBACK, TOOLS, execute

PAGE = "docs/frameworks.md"
HOMES = {f"gpu{3 - index}": list(range(8 * index, 8 * index + 8)) for index in range(4)}
pytestmark = [pytest.mark.slow, needs_torch]

RAY = """
ray.init(num_cpus=2, num_gpus=2, include_dashboard=False, _node_ip_address="127.0.0.1", object_store_memory=10**8)
workers = [Worker.remote() for _ in range(2)]
print(json.dumps(ray.get([worker.where.remote() for worker in workers])))
"""
DASK = """
from distributed import Client, LocalCluster
with LocalCluster(n_workers=0, host="127.0.0.1", scheduler_port=8786, dashboard_address=None) as cluster:
    workers = subprocess.Popen(sys.argv[1].split())
    client = Client(cluster)
    client.wait_for_workers(4, timeout=200)
    got = client.run(lambda dask_worker: (os.environ["TILEBIND_DEVICE"], sorted(os.sched_getaffinity(0)), dask_worker.state.nthreads))
    print(json.dumps(list(got.values())), flush=True)
    workers.terminate()
    workers.wait()
"""  # noqa: E501
JUPYTER = """
from jupyter_client.manager import start_new_kernel
def notebook():
    kernel, client = start_new_kernel(kernel_name="one-gpu")
    asked = {"where": "os.environ['TILEBIND_DEVICE'], sorted(os.sched_getaffinity(0))"}
    reply = client.execute_interactive("import os", user_expressions=asked)
    return kernel, eval(reply["content"]["user_expressions"]["where"]["data"]["text/plain"])
first, second = notebook(), notebook()
first[0].shutdown_kernel()
third = notebook()
print(json.dumps([first[1], second[1], third[1]]))
second[0].shutdown_kernel(), third[0].shutdown_kernel()
"""


def answer(tools, script, *arguments, folder, env=None):
    env = {"TILEBIND_NODE": "polaris", "HOME": folder, "TILEBIND_MEETING": folder / "meeting", **(env or {})}
    python = [
        "env",
        f"PATH={tools}/bin:{BUILD}:/usr/bin",
        "python",
        "-c",
        f"import json, os, subprocess, sys\n{script}",
    ]
    output = execute(*ON_LOOPBACK, MANY_CPUS, 64, *python, *arguments, env=env, cwd=folder, timeout=300).stdout
    return json.loads(next(line for line in output.splitlines() if line.startswith("[[")))


def test_rays_actors_move_next_to_their_gpus(site, tmp_path):
    env = site | {"RAY_USAGE_STATS_ENABLED": 0, "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}
    actors = answer(TORCH, fenced(PAGE, "python", "ray") + RAY, folder=tmp_path, env=env)
    assert sorted(actors) == [[[name], HOMES[name]] for name in ("gpu0", "gpu1")]


def test_dasks_workers_have_a_gpu_each_and_a_thread_for_each_core(tmp_path):
    line = block(PAGE, "dask worker").replace("mpiexec", "mpiexec.mpich").replace("SCHEDULER", "127.0.0.1")
    assert sorted(answer(TORCH, DASK, line, folder=tmp_path)) == [[name, HOMES[name], 8] for name in sorted(HOMES)]


def test_a_notebook_takes_a_free_gpu_and_gives_it_back(tmp_path):
    kernel = tmp_path / ".local/share/jupyter/kernels/one-gpu/kernel.json"
    kernel.parent.mkdir(parents=True)
    kernel.write_text(fenced(PAGE, "json", "ipykernel"))
    first, second, third = answer(TOOLS / "jupyter", JUPYTER, folder=tmp_path)
    assert first == third != second and all(cpus == HOMES[name] for name, cpus in (first, second))
