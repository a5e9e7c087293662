"""One rank of a program on a library with a pool of its own: libraries.py KIND. Prints its steps a second."""

from __future__ import annotations

import sys

import numpy
from rate import Step, print_rate


def with_onnxruntime() -> Step:
    """Inference on the CPUs, with the session's default threads."""
    import onnx
    import onnxruntime

    model = onnx.parser.parse_model("""
        <ir_version: 9, opset_import: ["": 18]>
        layers (float[256, 1024] batch, float[1024, 1024] weights) => (float[256, 1024] scores) {
            first = MatMul(batch, weights)
            hidden = Relu(first)
            second = MatMul(hidden, weights)
            scores = Softmax(second)
        }""")
    session = onnxruntime.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
    inputs = {"batch": numpy.random.rand(256, 1024).astype("f"), "weights": numpy.random.rand(1024, 1024).astype("f")}
    return lambda: session.run(None, inputs)


def with_numba() -> Step:
    """A sweep of Jacobi's method, which makes a new grid."""
    import numba

    @numba.njit(parallel=True, cache=False)
    def sweep(grid: numpy.ndarray) -> numpy.ndarray:
        after = numpy.empty_like(grid)
        for row in numba.prange(1, len(grid) - 1):
            for at in range(1, len(grid) - 1):
                after[row, at] = (grid[row - 1, at] + grid[row + 1, at] + grid[row, at - 1] + grid[row, at + 1]) / 4
        return after

    grid = numpy.random.rand(2500, 2500)
    return lambda: sweep(grid)


def with_pyarrow() -> Step:
    """Reads a table from CSV text, and aggregates it."""
    import pyarrow.csv

    rows = (f"{row % 1000},{row * 0.37}\n" for row in range(800_000))
    text = pyarrow.py_buffer("".join(["key,value\n", *rows]).encode())
    return lambda: pyarrow.csv.read_csv(text).group_by("key").aggregate([("value", "mean")])


def with_cupy() -> Step:
    """A spectral solver's step on a small grid, whose result the host reads."""
    import cupy

    field = cupy.asarray(numpy.random.rand(256, 256).astype("F"))
    return lambda: cupy.fft.ifft2(cupy.fft.fft2(field)).get()


print_rate(globals()["with_" + sys.argv[1]]())
