"""A program that starts workers of its own: with_pools.py KIND. Each process reports its OpenMP and BLAS pools."""

import json
import os
import sys

import numpy
import threadpoolctl


def report(role):
    numpy.ones((50, 50)) @ numpy.ones((50, 50))
    pools = {f"{role} {pool['user_api']}": 0 for pool in threadpoolctl.threadpool_info()}
    for pool in threadpoolctl.threadpool_info():
        key = f"{role} {pool['user_api']}"
        pools[key] = max(pools[key], pool["num_threads"])
    with open(os.environ["POOLS"], "a") as log:
        log.write(json.dumps(pools) + "\n")


def with_sklearn():
    from sklearn.ensemble import HistGradientBoostingRegressor
    from sklearn.model_selection import cross_val_score

    def score(*_):
        report("worker")
        return 1

    table = numpy.random.rand(300, 5)
    cross_val_score(HistGradientBoostingRegressor(max_iter=2), table, table.sum(1), cv=4, n_jobs=2, scoring=score)


def with_dask():
    from distributed import Client

    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as client:
        client.run(report, "worker")


def with_ray():
    import ray

    ray.init(num_cpus=1, include_dashboard=False, _node_ip_address="127.0.0.1", object_store_memory=10**8)
    ray.get(ray.remote(report).remote("worker"))
    ray.shutdown()


def softmax(row):
    import torch

    report("worker")
    return {"sum": torch.rand(600, 600).softmax(1).sum().item()}


def with_datasets():
    """A forked worker hangs in GCC's OpenMP if its parent has had a team of several threads."""
    import datasets

    softmax(None)
    datasets.Dataset.from_dict({"n": [1, 2]}).map(softmax, num_proc=2)


def with_accelerate():
    import accelerate
    import torch

    accelerator = accelerate.Accelerator()
    assert accelerator.gather(torch.ones(1)).sum() == accelerator.num_processes
    for _ in torch.utils.data.DataLoader([1, 2], num_workers=1, collate_fn=softmax):
        pass


def with_torch():
    softmax(None)


if __name__ == "__main__":
    globals()["with_" + sys.argv[-1]]()
    report("rank")
