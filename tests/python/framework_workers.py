"""Starts two workers as Lightning or `mp.spawn` does. Each binds itself, and says where it then is.

framework_workers.py lightning|spawn
"""

import json
import os
import re
import sys
import warnings
from pathlib import Path

import tilebind
import torch

MANUAL = Path(__file__).parents[2] / "docs" / "frameworks.md"


def report(rank: int, **more: object) -> None:
    seen = {"rank": rank, "cpus": sorted(os.sched_getaffinity(0)), "threads": torch.get_num_threads(), **more}
    seen["mask"] = os.environ.get("CUDA_VISIBLE_DEVICES")
    os.write(1, json.dumps(seen).encode() + b"\n")


def spawned(rank: int) -> None:
    with warnings.catch_warnings(record=True) as notes:
        tilebind.bind(device=rank)
    report(rank, notes=[str(note.message) for note in notes])


def train() -> None:
    import lightning

    # The manual's callback. This trainer runs on CPUs, so the device is the one that it would have on GPUs.
    [recipe] = re.findall(r"^```python\n(class NextToDevice.*?)^```", MANUAL.read_text(), re.S | re.M)
    names = {"lightning": lightning, "tilebind": tilebind, "torch": torch}
    exec(recipe.replace("trainer.strategy.root_device", "torch.device('cuda', trainer.local_rank)"), names)

    class Reporting(names["NextToDevice"]):
        def on_train_end(self, trainer: lightning.Trainer, module: lightning.LightningModule) -> None:
            report(trainer.local_rank, weight=module.weight.item())

    class Model(lightning.LightningModule):
        def __init__(self) -> None:
            super().__init__()
            self.weight = torch.nn.Parameter(torch.zeros(1))

        def training_step(self, batch: torch.Tensor) -> torch.Tensor:
            return (self.weight * batch).sum()

        def configure_optimizers(self) -> torch.optim.Optimizer:
            return torch.optim.SGD(self.parameters(), lr=1)

    quiet = dict.fromkeys(["logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"], False)
    trainer = lightning.Trainer(
        accelerator="cpu", devices=2, strategy="ddp", max_steps=1, callbacks=Reporting(), **quiet
    )
    trainer.fit(Model(), torch.utils.data.DataLoader(torch.tensor([1.0, 2.0])))


if __name__ == "__main__":
    if sys.argv[1] == "spawn":
        torch.multiprocessing.spawn(spawned, nprocs=2)
    else:
        train()
        os._exit(0)  # Gloo's threads can abort a Python that is shutting down.
