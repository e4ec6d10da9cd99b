"""Compiles a function that reads a variable, which only PyTorch's tracer then looks up."""

import json
import os

import torch

from barca import asset


def scaled(x):
    return x * len(os.environ.get("LAYERS", "ab"))


@asset()
def report() -> int:
    return int(torch.compile(scaled, backend="eager", fullgraph=True)(torch.tensor(3)))


if __name__ == "__main__":
    print(json.dumps(report()))
