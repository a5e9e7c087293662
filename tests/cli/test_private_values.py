"""`audit` prints no value of the caller's but those that bind, and reads no file outside the script's folder."""

import json

import pytest
from support import ask, tilebind
from verdicts import gpus, judged

JOB = "#!/bin/bash\n#SBATCH -N1 -n4 -c8 --gpus-per-node=4 --hint=nomultithread\n"
FAULTY = "srun --gpu-bind=map_gpu:0,1,2,3"
SECRETS = {"TOKEN": "hf_qqzzxx", "PIN": "987654", "WHOLE": "python t.py --token hf_qqzzxx", "SLURM_JWT": "qqzzxx"}
WRAPPER = '#!/bin/bash\nexport CUDA_VISIBLE_DEVICES=$((3 - SLURM_LOCALID))\nexec "$@"\n'


@pytest.mark.parametrize(
    "lines",
    [
        f'CMD="python t.py --token $TOKEN --pin $PIN"\n{FAULTY} $CMD',
        f'eval "{FAULTY} ./app $TOKEN $SLURM_JWT $((PIN + 0))"',
        f"{FAULTY} ./app ${{TOKEN:3}} ${{TOKEN^^}} $(echo $TOKEN | tr _ -)",
        f'if [[ $TOKEN == hf_* ]]; then {FAULTY} ./app "${{TOKEN#hf_}}"; else srun ./other; fi',
        f"{FAULTY} $WHOLE",
        f"{FAULTY} ./app\nsrun -n $TOKEN ./app\nsrun --$TOKEN=1 ./app",
        f"{FAULTY} ./app\nsrun bash -c './$TOKEN.sh ./app'\nsource $TOKEN",
        f"name=TOK; name+=EN; {FAULTY} ./app ${{!name}}",
        f"cat > w <<E\n./app $TOKEN '\nE\n{FAULTY} ./app\nsrun ./w",
    ],
)
def test_a_secret_is_not_printed(lines):
    for form in ([], ["--json"]):
        result = tilebind("audit", "--node", "polaris", *form, "--command", JOB + lines, env=SECRETS, status=1)
        said = (result.stdout + result.stderr).lower()
        assert "qqzzxx" not in said and "987654" not in said


def test_the_values_that_decide_the_verdict_still_count():
    env = SECRETS | {"HOW": "map_gpu:3,2,1,0", "MODE": "gpu"}
    verdict = judged("polaris", f"{JOB}[ $MODE = gpu ] && srun --gpu-bind=$HOW ./app $TOKEN || srun ./a", env=env)
    assert gpus(verdict) == ["gpu3", "gpu2", "gpu1", "gpu0"] and "qqzzxx" not in json.dumps(verdict)


@pytest.fixture
def audit(tmp_path):
    """Judges a script in job/, which has a wrapper beside it and another in the folder next to it."""
    for folder in ("job/tools", "other"):
        (tmp_path / folder).mkdir(parents=True)
    for name in ("job/pick.sh", "job/tools/deep.sh", "other/pick.sh"):
        (tmp_path / name).write_text(WRAPPER)
    (tmp_path / "other/env.sh").write_text("ARGUMENT=qqzzxx\n")
    (tmp_path / "job/env.sh").symlink_to("../other/env.sh")
    (tmp_path / "job/outside").symlink_to(tmp_path / "other")
    (tmp_path / "job/inside.sh").symlink_to("tools/deep.sh")

    def judge(lines):
        (tmp_path / "job/job.sh").write_text(JOB + lines.replace("@", str(tmp_path)))
        return ask("audit", "--node", "polaris", "job/job.sh", cwd=tmp_path, env={"HOME": tmp_path}, status=None)

    return judge


@pytest.mark.parametrize(
    "path",
    ["../other/env.sh", "./env.sh", "outside/env.sh", "tools/../../other/env.sh", "@/other/env.sh", "~/other/env.sh"],
)
def test_a_file_outside_the_folder_is_not_sourced(audit, path):
    assert audit(f"source {path}\nsrun ./app $ARGUMENT")["command"] == 'srun ./app "$ARGUMENT"'


@pytest.mark.parametrize("path", ["../other/pick.sh", "outside/pick.sh", "@/other/pick.sh", "$HOME/other/pick.sh"])
def test_a_wrapper_outside_the_folder_is_not_followed(audit, path):
    assert "what pick.sh does" in audit(f"srun {path} ./app")["not_judged"]


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("@/job/pick.sh", "pick.sh"),
        ("~/job/pick.sh", "pick.sh"),
        ("${HOME}/job/pick.sh", "pick.sh"),
        ("~/on/the/cluster/pick.sh", "pick.sh"),
        ("/on/the/cluster/tools/deep.sh", "tools/deep.sh"),
        ("./inside.sh", "tools/deep.sh"),
    ],
)
def test_a_wrapper_in_the_folder_is_followed_by_any_path(audit, path, name):
    verdict = audit(f"srun {path} ./app")
    assert (gpus(verdict), verdict["not_judged"]) == (["gpu3", "gpu2", "gpu1", "gpu0"], [])
    assert verdict["notes"] == [f"the job is taken to use the {name} in its script's folder"]
