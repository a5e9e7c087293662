"""Prints what a launched rank got, in one write that is short enough for launchers to keep whole."""

import json
import os

WANTED = (
    "ZE_",
    "CUDA_",
    "ROCR_",
    "HIP_",
    "CCL_",
    "GOMP_",
    "MPICH_OFI",
    "LOCAL_RANK",
    "RANK",
    "WORLD_SIZE",
    "TILEBIND_",
    "PALS_RANKID",
    "OMP_",
    "OPENBLAS_",
    "JAX_",
    "PMI_RANK",
    "OMPI_COMM_WORLD_RANK",
    "SLURM_PROCID",
)
got = {name: value for name, value in os.environ.items() if name.startswith(WANTED)}
os.write(1, json.dumps({**got, "cpus": sorted(os.sched_getaffinity(0))}).encode() + b"\n")
