"""What `audit` does not understand is unknown and named, and costs only the part of the verdict that needs it."""

import pytest
from support import execute
from verdicts import judged, kinds

JOB = "#SBATCH -N1 -n4 -c8 --gpus-per-node=4\n"
FAULTY = "srun --gpu-bind=map_gpu:0,1,2,3 ./app"


@pytest.mark.parametrize(
    "lines",
    [
        "set -o allexport; N=3; bash -c 'srun -n $N ./app'",
        "set -eu -a; for N in 3; do :; done; set +o allexport; M=2; bash -c 'srun -n ${M:-$N} ./app'",
        "(set -a); N=3; bash -c 'srun -n ${N:-2} ./app'",
        "export N; N=3; bash -c 'srun -n $N ./app'",
        "export N=3; declare +x N; bash -c 'srun -n ${N:-2} ./app'",
        "set -e 3 4; srun -n $1 ./app",
        "for i in 1 2; do for j in 3 4; do N=$((i + j)); break 2; done; N=9; done; srun -n $N ./app",
        "N=1; for i in 1 2; do for j in 3 4; do N=$((N + i)); continue 2; done; N=9; done; srun -n $N ./app",
        "for i in 1 2; do N=$i; break 5; done; srun -n $N ./app",
        "f() { for i in 2 3; do N=$i; return; done; N=9; }; f; srun -n $N ./app",
        "declare -i N=2; N+=1; N=N*2; srun -n $N ./app",
        "f() { local -i N=$1+1; srun -n $N ./app; }; f 2",
        "echo 'N=$1; return; N=9' > env; set 7; . ./env 3; srun -n $N ./app",
        "shopt -s nullglob; srun -n $(seq 5 | head -n 3 | wc -l) ./app",
        "f() { [ $1 = 3 ] && N=$1 || f $(($1 + 1)); }; f 0; srun -n $N ./app",
    ],
)
def test_builtins_and_their_options_are_followed_as_bash_does(lines, tmp_path):
    started = execute("bash", "-c", f'srun() {{ echo srun "$@"; }}; export -f srun\n{lines}', cwd=tmp_path).stdout
    assert [launch["command"] for launch in judged("polaris", lines)["launches"]] == started.splitlines()


@pytest.mark.parametrize(
    ("lines", "named"),
    [
        ("N=$(seq 5 | head -n -1 | wc -l)", "$N"),
        ("N=$(echo -E 4 | wc -w)", "$N"),
        ("declare -u N; N=4", "$N"),
        ("N=4; declare -n M=N; M=2", "declare -n"),
        ("N=4; set -k", "set -k"),
        ("N=4; set -o keyword", "set -o keyword"),
        ("N=4; shopt -s nocasematch", "shopt -s nocasematch"),
        ("N=4; for i in 1 2; do break $LEVELS; done", "break $LEVELS"),
        ("N=4; for i in 1; do for j in 1; do [ -f a ] && break 2; done; N=2; done", "$N"),
        ("f() { N=4; for i in 1; do [ -f a ] && return; done; N=2; }; f", "$N"),
    ],
)
def test_what_is_not_followed_is_named(lines, named):
    verdict = judged("polaris", f"{lines}\nsrun -N1 -n $N ./app")
    assert (verdict["findings"], verdict["not_judged"]) == ([], ["the launch in line 2"])
    assert named in verdict["notes"][0]


@pytest.mark.parametrize(
    "lines",
    [
        "for i in $(seq 1000); do A+=(in$i); done",
        'A=(); for i in {1..1000}; do A=("${A[@]}" $i); done',
        "declare -A A; for ((i = 0; i < 1000; i++)); do A[key$i]=$i; done",
        "A=; fetch() { wget x || { A=$((A + 1)); sleep 1; fetch; }; }; fetch",
        "A=($(flux resource info))",
    ],
)
def test_a_value_that_is_too_much_to_follow_is_unknown_and_the_rest_is_judged(lines):
    verdict = judged("polaris", f"{JOB}{lines}\nexport OMP_NUM_THREADS=${{A[0]}}\n{FAULTY} ${{A[@]}}")
    assert (kinds(verdict), verdict["not_judged"]) == ({"far_device"}, ["threads"])


def test_a_launch_that_retries_itself_is_judged_once():
    verdict = judged("polaris", f"{JOB}try() {{ {FAULTY} || try; }}\ntry")
    assert (len(verdict["launches"]), kinds(verdict), verdict["not_judged"]) == (1, {"far_device"}, [])


@pytest.mark.parametrize("counts", ["-N $n -n $((4 * n)) -x", "-N $n -n $n -c $n", ""])
def test_unknown_counts_do_not_refuse_a_script(counts):
    verdict = judged("el-capitan", f"n=($(flux resource info))\nflux run {counts} ./app")
    assert verdict["not_judged"] == ["the launch in line 2"]
