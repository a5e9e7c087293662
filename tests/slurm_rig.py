"""The Slurm rig, ended only once its queue is empty: a step that outlives the controller retries for ever."""

from support import ROOT

DRAIN = '"$@"; status=$?; for _ in $(seq 100); do [ "$(squeue -h)" ] || break; sleep 0.1; done; exit $status'
PRETEND_SLURM = [ROOT / "tests" / "rig" / "pretend-slurm", "sh", "-c", DRAIN, "sh"]
