"""Measures each job beside its peer, in one run. `./dev bench` calls this; docs/performance.md gives the method."""

from __future__ import annotations

import json
import resource
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from support import BUILD, RIG, SYCL, TILEBIND, TOPOLOGIES, clean_environment, execute, plan, sycl_environment, tilebind
from wheels import install_wheel

Command = Sequence[object]


def row(work: str, figures: str, target: str, met: bool) -> None:
    print(f"| {work} | {figures} | {target} | {'yes' if met else 'NO'} |", flush=True)


def milliseconds(
    folder: Path, commands: Sequence[Command], runs: int, env: dict[str, object] | None = None, cold: bool = False
) -> list[float]:
    """Medians of five rounds in which the commands take turns, so that a busy moment hits them alike."""
    lines = [shlex.join(map(str, command)) for command in commands]
    options = ["-N", "--warmup=2", f"--runs={runs // 5}", f"--export-json={folder}/times"]
    if cold:
        options.append(f"--prepare=rm -rf {folder}/cache")
    times: list[list[float]] = [[] for _ in commands]
    for _ in range(5):
        execute("hyperfine", *options, *lines, env={"TILEBIND_CACHE": folder / "cache", **(env or {})})
        for own, result in zip(times, json.loads((folder / "times").read_text())["results"]):
            own += result["times"]
    return [1000 * statistics.median(own) for own in times]


def launches(folder: Path) -> None:
    wrapper = folder / "wrapper"
    wrapper.write_text('#!/bin/bash\nexport ZE_AFFINITY_MASK=$((PALS_LOCAL_RANKID % 12))\nexec taskset -c 0 "$@"\n')
    wrapper.chmod(0o755)
    run, hwloc_bind = [TILEBIND, "run", "--", "true"], ["hwloc-bind", "core:0", "--", "true"]
    ours, taskset, script = milliseconds(folder, [run, ["taskset", "-c", 0, "true"], [wrapper, "true"]], 1000)
    row(
        "`run -- true`, warm",
        f"{ours:.2f} ms; taskset {taskset:.2f} ms; bash wrapper {script:.2f} ms",
        f"{ours / taskset:.2f}x taskset, at most 2x",
        ours <= 2 * taskset,
    )
    ours, peer = milliseconds(folder, [run, hwloc_bind], 100, cold=True)
    row("`run -- true`, cold", f"{ours:.1f} ms; hwloc-bind {peer:.1f} ms", "no slower", ours <= peer)

    def crowd(command: Command) -> float:
        shutil.rmtree(folder / "cache", ignore_errors=True)
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        env = {"TILEBIND_CACHE": folder / "cache", "MPI_LOCALNRANKS": 96}
        words = list(map(str, command))
        ranks = [
            subprocess.Popen(words, env=clean_environment({**env, "MPI_LOCALRANKID": rank}), stderr=subprocess.DEVNULL)
            for rank in range(96)
        ]
        if any(rank.wait() for rank in ranks):
            raise RuntimeError(f"{words} failed")
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return 1000 * (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)

    ours, peer = (statistics.median(crowd(command) for _ in range(5)) for command in (run, hwloc_bind))
    row(
        "96 ranks at once, cold, CPU time",
        f"{ours:.0f} ms; hwloc-bind {peer:.0f} ms",
        f"{peer / ours:.1f}x less, at least 5x",
        peer >= 5 * ours,
    )


def listings(folder: Path) -> None:
    if not SYCL:
        print("Left out, for want of DPC++: `ls` beside sycl-ls, and Python beside dpctl.", file=sys.stderr)
        return
    env = sycl_environment(6, 2, **install_wheel(folder))
    # sycl-ls finds its libraries by itself, and the toolchain's folder holds a heavier hwloc than the system's.
    own_libraries = {name: value for name, value in env.items() if name != "LD_LIBRARY_PATH"}
    ours, peer, rig = milliseconds(
        folder,
        [[TILEBIND, "ls", "--node", "pvc:6x2"], [RIG, f"{SYCL}/bin/sycl-ls"], [RIG, "/bin/true"]],
        50,
        own_libraries,
    )
    row(
        "`ls`, six cards",
        f"{ours:.2f} ms; sycl-ls {peer - rig:.0f} ms",
        f"{(peer - rig) / ours:.0f}x faster, at least 15x",
        peer - rig >= 15 * ours,
    )
    scripts = [
        f"import {module} as m; assert len(m.get_devices('level_zero')) == 12" for module in ("tilebind.sycl", "dpctl")
    ]
    ours, peer, bare = milliseconds(
        folder, [[RIG, sys.executable, "-c", script] for script in [*scripts, "pass"]], 30, env
    )
    row(
        "Python: import and list six cards",
        f"{ours:.0f} ms; dpctl {peer:.0f} ms; bare Python {bare:.0f} ms",
        f"{ours / peer:.2f}x dpctl, at most 0.5x",
        ours <= peer / 2,
    )


def plans(folder: Path) -> None:
    capture = TOPOLOGIES / "turin-4gpu-nvml.xml"
    if capture.exists():
        ours, peer = milliseconds(
            folder, [[TILEBIND, "plan", "--node", capture], ["lstopo-no-graphics", "-i", capture]], 100
        )
        row(
            "`plan` from a 270 kB XML file",
            f"{ours:.1f} ms; lstopo {peer:.1f} ms",
            f"{ours / peer:.2f}x, at most 1.2x",
            ours <= 1.2 * peer,
        )
    else:
        print(f"Left out, for want of {capture}: `plan` beside lstopo.", file=sys.stderr)
    output = execute(BUILD / "bench" / "plan_bench", "--benchmark_format=json", "--benchmark_repetitions=5").stdout
    one, ten = (result["cpu_time"] for result in json.loads(output)["benchmarks"] if result["name"].endswith("_median"))
    row("Planning 96 ranks on Aurora", f"{one:.0f} µs", "under 200 µs", one < 200)
    row("The same at ten times the node", f"{ten:.0f} µs", f"{ten / one:.1f}x, linear (under 15x)", ten < 15 * one)


def audits(folder: Path) -> None:
    lines = []
    for share in plan("aurora"):
        line = json.loads(tilebind("report", "--node", "aurora", env=share["env"]).stdout)
        line |= {"host": "@host", "rank": "@rank", "size": "@size", "local_rank": share["rank"], "local_size": 12}
        line["placement"]["cpus"] = share["cpus"]
        lines.append(json.dumps(line, separators=(",", ":")) + "\n")

    def measure(hosts: int) -> tuple[float, float, float]:
        path = folder / "reports"
        with path.open("w") as file:
            for rank in range(12 * hosts):
                line = lines[rank % 12].replace("@host", f"x{rank // 12}", 1).replace('"@rank"', str(rank), 1)
                file.write(line.replace('"@size"', str(12 * hosts), 1))
        result = execute("time", "-f", "%e %M", TILEBIND, "audit", "--json", path, timeout=600)
        if json.loads(result.stdout)["ranks"] != 12 * hosts:
            raise RuntimeError(result.stdout)
        start = time.perf_counter()
        execute("grep", "-c", "tilebind_report", path)
        seconds, kilobytes = map(float, result.stderr.split())
        return seconds, kilobytes / 1000, time.perf_counter() - start

    seconds, megabytes, grep = measure(10624)
    row(
        "`audit`, 127,488 ranks",
        f"{seconds:.2f} s, {megabytes:.0f} MB; grep -c {grep:.2f} s",
        "under 2 s and 200 MB",
        seconds < 2 and megabytes < 200,
    )
    longer, larger, grep = measure(106240)
    row(
        "`audit`, ten times that",
        f"{longer:.2f} s, {larger:.0f} MB; grep -c {grep:.2f} s",
        f"{longer / seconds:.1f}x, linear (under 15x)",
        longer < 15 * seconds,
    )


if __name__ == "__main__":
    print("| Work | Measured | Target | Met |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for group in (launches, listings, plans, audits):
            group(Path(scratch))
