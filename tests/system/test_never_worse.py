"""Ordinary lines, each run with and without tilebind. The checker knows only masks, affinities and the node's shape."""

import itertools
import json
import os
import random
import shlex
from dataclasses import dataclass, field

import pytest
from small_node import many_cpus, run_lines, two_sockets
from support import MPIEXEC, TILEBIND, numbers

pytestmark = pytest.mark.slow
LINES = int(os.environ.get("TILEBIND_TEST_LINES", "40"))
SEED = int(os.environ.get("TILEBIND_TEST_SEED", "1"))
CORES, GPUS = 12, 4
RANK = "${OMPI_COMM_WORLD_RANK:-$PMI_RANK}"
# Not Python, for which `--threads` rightly has a note.
PROGRAM = f"""cpus=$(taskset -cp $$)
printf '[%s, [%s], "%s"]\\n' "{RANK}" "${{CUDA_VISIBLE_DEVICES-0,1,2,3}}" "${{cpus##* }}"
"""


@dataclass
class Job:
    line: str  # With {bind} where tilebind goes, and {app} for the program.
    has_users_pins: bool = False
    cpus: set = field(default_factory=lambda: set(range(2 * CORES)))
    is_wrapped_alike: bool = True
    options: tuple = ("", "")


@dataclass
class Rank:
    gpus: set
    cpus: set

    @property
    def cores(self):
        return {cpu // 2 for cpu in self.cpus}


def is_near(gpu, core):
    return gpu // 2 == core // 6


def wrapper(script):
    return shlex.join(["bash", "-c", f'r={RANK}; {script} "$@"', "bash"]).replace("{", "{{").replace("}", "}}")


def any_launcher(pick, ranks):
    """The launcher with its flags, and whether those pin in a way that tilebind must keep to."""
    if pick.random() < 0.5:
        level = pick.choice(["core", "core:2", "hwthread", "l3cache", "numa", "socket"])
        listed = "user:" + ",".join(map(str, pick.choices(range(0, 24, 2), k=ranks)))
        flags = pick.choice(
            ["", "", "", "-bind-to none", f"-bind-to {level}", f"-bind-to {level} -map-by socket", f"-bind-to {listed}"]
        )
        return f"mpiexec.mpich {flags}", flags not in ("", "-bind-to none")
    flags = pick.choice(
        [
            "",
            "",
            "--bind-to none",
            "--bind-to core",
            "--bind-to socket",
            "--map-by core",
            "--map-by l3cache",
            "--map-by socket:PE=2",
            "--map-by numa --bind-to core",
            "--use-hwthread-cpus",
        ]
    )
    if ranks > CORES:
        flags = "--oversubscribe " + pick.choice(["", "--bind-to none", "--bind-to core:overload-allowed"])
    return f"{shlex.join(MPIEXEC['openmpi'])} {flags}", False


def one_job(pick):
    ranks = pick.choice([1, 2, 2, 3, 4, 4, 4, 4, 6, 8, 8, 12, 16, 28])
    launcher, pins = any_launcher(pick, ranks)
    masks = ["$((r % 4))", "$((3 - r % 4))", "$((r % 2 * 2)),$((r % 2 * 2 + 1))", f"$((r * 4 / {ranks}))"]
    script = pick.choice(["", "", f"export CUDA_VISIBLE_DEVICES={pick.choice(masks)};"])
    if ranks <= CORES and (launcher.endswith(("mpich ", "none"))) and pick.random() < 0.4:
        each = min(2 * (CORES // ranks), CORES)
        script, pins = f"{script} exec taskset -c $((r * {each}))-$((r * {each} + {each - 1}))", True
    elif script:
        script += " exec"
    mask = (
        ""
        if "CUDA" in script
        else pick.choice(["", "", "env CUDA_VISIBLE_DEVICES=0,1 ", "env CUDA_VISIBLE_DEVICES=3,1 "])
    )
    return [Job(f"{mask}{launcher} -n {ranks} {script and wrapper(script)} {{bind}} {{app}}", pins)]


def several_programs(pick):
    first, second = pick.choice([(1, 1), (2, 2), (1, 3), (4, 4), (4, 1)])
    launcher, pins = any_launcher(pick, first + second)
    if pick.random() < 0.3:
        return [Job(f"{launcher} -n {first} {{bind}} {{app}} : -n {second} true", pins, is_wrapped_alike=False)]
    masks = pick.choice([("", ""), ("env CUDA_VISIBLE_DEVICES=0,1", "env CUDA_VISIBLE_DEVICES=2,3")])
    options = pick.choice([("", ""), ("--threads close", ""), ("--smt", "--nic none")])
    line = f"{launcher} -n {first} {masks[0]} {{bind}} {{app}} : -n {second} {masks[1]} {{bind_second}} {{app}}"
    return [Job(line, pins, is_wrapped_alike=not masks[0] or first == second, options=options)]


def two_jobs(pick):
    jobs, is_outside, ranks = [], pick.random() < 0.5, pick.choice([1, 2, 2, 4])
    launcher = pick.choice(["mpiexec.mpich", f"{shlex.join(MPIEXEC['openmpi'])} --bind-to none"])
    for gpus, cpus in pick.choice(
        [[("0,1", range(12)), ("2,3", range(12, 24))], [("0", range(6)), ("1", range(6, 12))]]
    ):
        pin = f"taskset -c {cpus[0]}-{cpus[-1]}"
        start = f"{pin * is_outside} {launcher} -n {ranks} {pin * (not is_outside)}"
        line = f"env CUDA_VISIBLE_DEVICES={gpus} {start} {{bind}} {{app}}"
        jobs.append(Job(line, True, set(cpus)))
    return jobs


def faults_of_job(job, before, after):
    if len(after) != len(before):
        yield "not all ranks start"
        return
    grant = set().union(*(rank.cpus for rank in before)) if job.has_users_pins else job.cpus
    for index, (old, new) in enumerate(zip(before, after)):
        others = [rank for rank in before if rank is not old]
        own = old.gpus.difference(*(rank.gpus for rank in others)) if others else set()
        if not new.cpus <= grant or not new.gpus <= old.gpus or not new.gpus:
            yield f"rank {index} leaves its grant"
        if not own <= new.gpus:
            yield f"rank {index} loses a GPU of its own"
        is_settled = any(is_near(gpu, core) for gpu in own for core in old.cores) and not any(
            old.cpus & rank.cpus for rank in others
        )
        if is_settled and len(new.cores) < len(old.cores):
            yield f"rank {index} loses cores"
        shares = any(new.gpus & rank.gpus for rank in after if rank is not new)
        # Under Hydra nothing shows that a program is not wrapped.
        if (
            shares
            and old.gpus.difference(*(rank.gpus for rank in after))
            and (job.is_wrapped_alike or "mpich" not in job.line)
        ):
            yield f"a GPU idles while rank {index} shares one"


def ranks_brought_together(before, after):
    for first in range(len(before)):
        for second in range(first):
            for kind in ("gpus", "cpus", "cores"):
                if not getattr(before[first], kind) & getattr(before[second], kind) and getattr(
                    after[first], kind
                ) & getattr(after[second], kind):
                    yield f"ranks {second} and {first} come to share {kind}"


def is_correct(job, before):
    """Whether every GPU can have as many ranks, and each of those a core of its own beside it."""
    groups = {frozenset(rank.gpus) for rank in before}
    loads = {sum(rank.gpus == group for rank in before) / len(group) for group in groups}
    cores = set().union(*(rank.cores for rank in before)) if job.has_users_pins else {cpu // 2 for cpu in job.cpus}
    gpus, load = set().union(*groups), max(loads)
    has_room = all(
        load * sum(other // 2 == gpu // 2 for other in gpus) <= sum(is_near(gpu, core) for core in cores)
        for gpu in gpus
    )
    is_pinned_far = job.has_users_pins and any(
        not is_near(gpu, core) for rank in before if len(rank.gpus) == 1 for gpu in rank.gpus for core in rank.cores
    )
    return len(loads) == 1 and load == int(load) and has_room and not is_pinned_far


def test_no_ordinary_line_is_worse(tmp_path):
    pick = random.Random(SEED)
    node, env = two_sockets(tmp_path, 2)
    (tmp_path / "app.sh").write_text(PROGRAM)
    cases = [pick.choice([one_job, one_job, one_job, several_programs, two_jobs])(pick) for _ in range(LINES)]
    script = ""
    for number, jobs in enumerate(cases):
        for side, job in ((side, job) for side in ("before", "after") for job in jobs):
            wait = 30 if job.is_wrapped_alike or "true" not in job.line else 1.5
            binds = [
                f"{TILEBIND} run --node {node} --wait {wait} {options} --" * (side == "after")
                for options in job.options
            ]
            line = job.line.format(bind=binds[0], bind_second=binds[1], app="sh app.sh")
            name = f"{number}.{jobs.index(job)}.{side}"
            script += f"timeout 100 {line} >{name}.out 2>{name}.err\n"
    run_lines(many_cpus(24), script + "true", tmp_path, env)

    def ranks_in(name):
        rows = sorted(json.loads(line) for line in (tmp_path / f"{name}.out").read_text().splitlines())
        return [Rank(set(gpus), set(numbers(cpus))) for _, gpus, cpus in rows]

    worse, compared, correct = [], 0, 0
    for number, jobs in enumerate(cases):
        before, after = (
            [ranks_in(f"{number}.{index}.{side}") for index in range(len(jobs))] for side in ("before", "after")
        )
        if not all(before):
            continue
        compared += 1
        faults = [fault for one in zip(jobs, before, after) for fault in faults_of_job(*one)]
        faults = faults or list(ranks_brought_together([*itertools.chain(*before)], [*itertools.chain(*after)]))
        for index, job in enumerate(jobs):
            said = (tmp_path / f"{number}.{index}.after.err").read_text()
            must_be_silent = job.is_wrapped_alike and is_correct(job, before[index])
            correct += must_be_silent
            # Open MPI's pin of one core leaves the rank one thread, and a note must say so.
            said = "".join(line for line in said.splitlines(keepends=True) if "keeps its one thread" not in line)
            if (must_be_silent and "tilebind" in said) or (job.is_wrapped_alike and "did not come" in said):
                faults.append(said)
        if faults:
            worse.append(f"{jobs[0].line}\n  {faults[:2]}\n  {before}\n  {after}")
    print(f"{compared} of {LINES} lines compared, with {correct} jobs that had to be silent")
    assert not worse, f"{len(worse)} of {compared}\n" + "\n".join(worse)
    assert compared > 0.8 * LINES and correct > 0.2 * LINES
