"""One rank of a training job that prepares its images on the CPU. Prints its steps a second."""

import os
import sys
import time

import torch
from torch.nn import functional

BATCH = 32


def prepared(images: torch.Tensor) -> torch.Tensor:
    resized = functional.interpolate(images.float(), size=224, mode="bicubic", antialias=True)
    return ((resized / 255).clamp(0, 1).pow(1 / 2.2) - 0.45) / 0.225


def main(seconds: float) -> None:
    layers = [layer for width in (3, 64, 64) for layer in (torch.nn.Conv2d(width, 64, 3, 2), torch.nn.ReLU())]
    model = torch.nn.Sequential(*layers, torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten()).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    images = torch.randint(256, (BATCH, 3, 320, 320), dtype=torch.uint8)
    labels = torch.randint(64, (BATCH,)).cuda()

    def steps_a_second(duration: float) -> float:
        steps, start = 0, time.perf_counter()
        while time.perf_counter() - start < duration:
            optimizer.zero_grad()
            functional.cross_entropy(model(prepared(images).cuda()), labels).backward()
            optimizer.step()
            steps += 1
        torch.cuda.synchronize()
        return steps / (time.perf_counter() - start)

    steps_a_second(1.5)
    os.write(1, f"steps/s {steps_a_second(seconds):.2f}\n".encode())


if __name__ == "__main__":
    main(float(sys.argv[1]))
