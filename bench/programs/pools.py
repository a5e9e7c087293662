"""One rank of a program with thread pools or worker processes: pools.py KIND. Prints its steps a second."""

from __future__ import annotations

import multiprocessing
import os
import sys
import time

import numpy
from rate import Step, print_rate

RANK = int(os.environ.get("LOCAL_RANK", os.environ.get("OMPI_COMM_WORLD_LOCAL_RANK", 0)))


def offload() -> Step:
    """Adam on the CPUs, as with an offloaded optimizer."""
    import torch

    weights = torch.zeros(12_000_000, requires_grad=True)
    gradient = torch.rand(12_000_000, device="cuda")
    optimizer = torch.optim.Adam([weights])

    def step() -> None:
        weights.grad = gradient.cpu()
        optimizer.step()
        weights.detach().cuda()

    return step


def search() -> Step:
    """scikit-learn's own workers, with an estimator that has OpenMP threads."""
    from sklearn.ensemble import HistGradientBoostingRegressor
    from sklearn.model_selection import cross_val_score

    table = numpy.random.rand(3000, 20)
    return lambda: cross_val_score(HistGradientBoostingRegressor(max_iter=3), table, table.sum(1), cv=16, n_jobs=-1)


def normalize(_: int) -> float:
    import torch

    return torch.rand(600, 600).softmax(1).sum().item()


def forked() -> Step:
    """PyTorch in the rank and then in forked workers, as with datasets.map(num_proc=4)."""
    normalize(0)
    workers = multiprocessing.Pool(4)
    return lambda: workers.map(normalize, range(16))


def product(_: int) -> float:
    matrix = numpy.ones((300, 300))
    return (matrix @ matrix @ matrix).sum()


def pool() -> Step:
    """Four workers multiply matrices."""
    workers = multiprocessing.Pool(4)
    return lambda: workers.map(product, range(16))


def count(_: int) -> int:
    return sum(n * n for n in range(100_000))


def first() -> Step:
    """The first rank prepares the data with sixteen processes while the others wait, as datasets.map does."""
    if RANK:
        return lambda: time.sleep(0.05)
    workers = multiprocessing.Pool(16)
    return lambda: workers.map(count, range(64))


def solve() -> Step:
    matrix = numpy.random.rand(900, 900)
    return lambda: numpy.linalg.solve(matrix, matrix)


if __name__ == "__main__":
    print_rate(globals()[sys.argv[1]](), is_idle=sys.argv[1] == "first" and RANK > 0)
