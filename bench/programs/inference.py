"""One rank of a network that fills little of the GPU, replayed as a graph so that the CPU keeps up."""

import torch
from rate import print_rate

model = torch.nn.Sequential(*(torch.nn.Linear(256, 256) for _ in range(24))).cuda().requires_grad_(False)
batch = torch.rand(16, 256, device="cuda")
model(batch)
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    model(batch)
print_rate(lambda: (graph.replay(), torch.cuda.synchronize()))
