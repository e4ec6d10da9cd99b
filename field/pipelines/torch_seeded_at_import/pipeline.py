"""Seeds torch once, at the top of the file, and draws in two steps."""

import json

import torch

from barca import asset

torch.manual_seed(0)


@asset()
def samples() -> torch.Tensor:
    return torch.randn(16, 4)


@asset(inputs={"samples": samples})
def report(samples: torch.Tensor) -> float:
    return torch.nn.Linear(4, 1)(samples).mean().item()


if __name__ == "__main__":
    drawn = samples()
    torch.manual_seed(0)  # Each step starts from what the import left.
    print(json.dumps(report(drawn)))
