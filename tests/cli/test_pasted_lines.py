"""With the better lines pasted in, real bash gives each program the same arguments, input and output as before."""

import os
import random

import pytest
from support import BUILD, execute, sampled
from verdicts import judged

SCRIPTS = int(os.environ.get("TILEBIND_TEST_SCRIPTS", "24"))
SEED = int(os.environ.get("TILEBIND_TEST_SEED", "1"))
# The launcher only drops its flags. `tilebind run` is the real one.
TOOLS = {
    "srun": 'while [ "${1#-}" != "$1" ]; do case $1 in -[cJ] | --gpu-bind) shift ;; esac; shift; done\n'
    'SLURM_LOCALID=0 exec "$@"',
    # Its error comes first, or it would race with the later stages of a pipeline.
    "app": 'echo "error of $1" >&2; printf "app %s" "$OWN"; printf " <%s>" "$@"; echo; cat; [ "$1" != w ]',
    "pick": 'export CUDA_VISIBLE_DEVICES=$SLURM_LOCALID\nexec "$@"',
}
START = """#SBATCH -N1 -n4 -c8 --gpus-per-node=4
S='a  b' E= i=0 line=l L=(p 'q r') BIND=--gpu-bind=map_gpu:0,1,2,3 CMD='./app -x 1'
FLAGS="-l $BIND" WHOLE="srun $BIND ./app"
"""
WORDS = ["w", "$S", '"$S"', "$E", '"$E"', '"${L[@]}"', "$i", '"$line"', "'it'\\''s'", "'two\nlines'", "a\\ b", "$'\\t'"]
WORDS += ["--cpu-bind=none", "--", "{1,2}", "*.in", '"$(echo x  y)"', "'# ; & | > x'", "$((i + 1))", "./app", "é"]


class Writer:
    def __init__(self, seed):
        self.pick = random.Random(f"{SEED} {seed}").choice
        self.count = 0

    def name(self, start):
        self.count += 1
        return f"{start}{self.count}"

    def spaced(self, words):
        words = [word for word in words if word]
        return "".join(word + self.pick([" "] * 6 + ["  ", "\t", " \\\n    "]) for word in words[:-1]) + words[-1]

    def output(self):
        file = self.name("out")
        return self.pick(["", "", f">{file}", f">> {file}", f"2>{file}", "2>&1", f"&>> {file}", f'>"{file} $i" 2>&1'])

    def launch(self):
        # Its first argument makes each launch's text one of a kind.
        arguments = [self.name("id"), *(self.pick(WORDS) for _ in range(self.pick([0, 1, 2, 3])))]
        if self.pick(range(8)) == 0:
            arguments.insert(0, "w")
        binding = self.pick(
            ["--gpu-bind=map_gpu:0,1,2,3", "--gpu-bind 'map_gpu:0,1,2,3'", "$BIND", '"$BIND"', "$FLAGS"]
        )
        start = self.pick(
            [
                *[["srun", binding, self.pick(["./app", "$CMD", "app", '"./app"', "env OWN='x y' ./app"])]] * 4,
                ["srun", "-J", '"$S"', "--cpu-bind=cores", binding, "-u", "$E", "./app"],
                ["srun", binding, self.pick(["2>&1", "<a.in"]), "timeout 60", "./app"],
                ["srun", "./pick", "./app"],
                ["srun", "bash -c", '\'CUDA_VISIBLE_DEVICES=$SLURM_LOCALID ./app "$@" "1  2"\'', "bash"],
                ["srun", "bash -c", '"export CUDA_VISIBLE_DEVICES=\\$SLURM_LOCALID; ./app $i \\$0"'],
                ["$WHOLE"],
                ["eval", "srun", "$BIND", "./app", "$i", self.name("id"), "\\#"],
            ]
        )
        lead = self.pick(["", "", "", "OWN=$S", "!", "OWN='o' command"])
        return self.spaced([lead, *start, *arguments, self.pick(["", "", "< a.in", '<<< "$S $i"']), self.output()])

    def pipeline(self):
        launch = self.launch()
        feed = "" if launch.startswith("!") else self.pick(["", "", "echo fed $i | ", "cat a.in|"])
        drain = [
            "",
            "",
            " | tr a-z A-Z",
            f" |& tee -a {self.name('tee')}",
            " |\n  sort",
            ' | while read -r x; do echo "[$x]"; done',
        ]
        return self.pick(
            [
                *[feed + launch + self.pick(drain)] * 4,
                f"{launch} <<END\nround $i\nEND",
                f"{launch} << 'END' | cat\n$literal\nEND",
                f"{launch} &\nwait",
                f"true && {launch} || echo failed $? # it's said",
            ]
        )

    def statement(self, depth=2):
        if depth == 0:
            return self.pipeline()
        body, other, name = self.statement(depth - 1), self.pipeline(), self.name("f")
        tail = self.pick([self.output(), f"| cat > {self.name('all')}", f"< a.in {self.output()}", "|& sort"])
        return self.pick(
            [
                body,
                f"for i in 1 2; do\n  {body}\ndone {tail}",
                f"for ((j{depth} = 0; j{depth} < 2; j{depth}++)); do {body}\ndone {tail}",
                f"cat a.in | while read -r line; do {body}\ndone {self.output()}",
                f"if [ -f a.in ]; then {body}\nelse {other}\nfi {tail}",
                f"{{ {body}\n{other}\n}} {tail}",
                f"( {body}\n) {tail}",
                f"{name}() {{\n{body}\n}}\n{name} {tail}\ni=7 {name}",
            ]
        )

    def script(self):
        return START + "".join(f"{self.statement()}\necho status $?\n" for _ in range(3))


def outcome(folder, script):
    """All that the script prints and writes."""
    folder.mkdir()
    for name, text in TOOLS.items():
        (folder / name).write_text(f"#!/bin/sh\n{text}\n")
        (folder / name).chmod(0o755)
    (folder / "a.in").write_text("first\nsecond\n")
    env = {"PATH": f"{folder}:{BUILD}:{os.environ['PATH']}", "TILEBIND_OPTIONS": "--quiet"}
    result = execute("bash", "-c", script, cwd=folder, env=env, input="typed\n", status=None)
    return result.returncode, result.stdout, result.stderr, {path.name: path.read_text() for path in folder.iterdir()}


@pytest.mark.parametrize("seed", sampled(range(SCRIPTS)))
def test_a_pasted_line_changes_nothing_but_the_binding(seed, tmp_path):
    script = pasted = Writer(seed).script() + "srun $BIND ./app last\n"
    known = f"cat > pick <<'END'\n{TOOLS['pick']}\nEND\n"
    head, body = script.split("\n", 1)
    for launch in judged("polaris", f"{head}\n{known}{body}")["launches"]:
        if launch["better"]:
            assert pasted.count(launch["replaces"]) == 1, script
            pasted = pasted.replace(launch["replaces"], launch["better"])
    print(pasted.count("tilebind run"), "better lines")
    assert pasted.endswith("tilebind run -- ./app last\n"), script
    assert outcome(tmp_path / "after", pasted) == outcome(tmp_path / "before", script), pasted
