"""The verdict comes first and once, and a note only where it changes what the reader does."""

import pytest
from support import TILEBIND, execute, tilebind
from verdicts import judged

JOB = "#SBATCH -N1 -n4 -c8 --gpus-per-node=4\n"
FAULTY = "srun --gpu-bind=map_gpu:0,1,2,3 ./app"


@pytest.mark.parametrize(
    ("node", "script"),
    [
        ("dgx-h100", "#SBATCH --gres=gpu:1 -c2\nmodule load cuda\nsource venv/bin/activate\nsrun python x.py"),
        ("dgx-h100", "#SBATCH --gres=gpu:1 -c2\nOUT=${OUT:-results}\npython x.py --out $OUT ${1:-input}"),
        ("frontier", "#SBATCH -N2\nmodule load rocm\nsrun -n16 -c1 --gpus-per-task=1 --gpu-bind=closest ./app"),
        ("polaris", "#PBS -l select=2\nmpiexec -n 8 --ppn 4 -d 8 ./set_affinity_gpu_polaris.sh ./app"),
        ("el-capitan", "#flux: -N1\nflux run -N1 -n4 -x ./app"),
    ],
)
def test_a_sound_job_gets_its_verdict_and_nothing_else(node, script):
    result = tilebind("audit", "--node", node, "--command", script)
    assert result.stdout.endswith("no findings\n") and result.stderr == ""


@pytest.mark.parametrize(
    ("node", "script", "said"),
    [
        ("polaris", JOB + "OUT=${OUT:-a}; srun --gpu-bind=${HOW:-closest} --hint=nomultithread a $OUT", "for $HOW"),
        ("polaris", JOB + "srun --gpu-bind=map_gpu:3,2,1,0 ./app", "hardware threads"),
        ("polaris", JOB + "srun --gpu-bind=$HOW --hint=nomultithread ./app", "$HOW"),
        ("frontier", JOB + "srun -c7 $HOME/pick.sh ./app", "pick.sh"),
        ("alps", JOB + ". ~/env; srun -c72 env CUDA_VISIBLE_DEVICES=0 ./app", "sources"),
        (
            "aurora",
            "mpiexec -n 12 --ppn 12 --cpu-bind list:1:2:3:4:5:6:53:54:55:56:57:58 gpu_tile_compact.sh a",
            "idle",
        ),
    ],
)
def test_each_cause_has_one_note(node, script, said):
    [note] = judged(node, script)["notes"]
    assert said in note


def test_idle_cores_and_a_monitor_get_no_note_beside_a_better_line():
    launch = "mpiexec -n 4 --ppn 4 --depth 1 --cpu-bind depth set_affinity_gpu_polaris.sh ./app"
    verdict = judged("polaris", f"#PBS -l select=1\ngpustat -i > use &\n{launch}")
    assert verdict["better"] and verdict["notes"] == []


def test_the_verdict_comes_before_the_notes():
    script = JOB + "srun -c7 $HOME/pick.sh ./app"
    output = execute("sh", "-c", '"$@" 2>&1', "sh", TILEBIND, "audit", "--node", "frontier", "--command", script).stdout
    assert [line.startswith("tilebind: ") for line in output.splitlines()] == [False, False, True]


def test_equal_verdicts_are_printed_once_with_the_better_line_of_each():
    script = JOB + "".join(f"{FAULTY} {number}\n" for number in range(4))
    lines = tilebind("audit", "--node", "polaris", "--command", script, status=1).stdout.splitlines()
    assert lines[0] == "lines 2, 3, 4, 5: read as a line of Slurm" and sum("far_device" in one for one in lines) == 1
    assert lines[-4:] == [f"line {at + 2}: better: srun tilebind run -- ./app {at}" for at in range(4)]
