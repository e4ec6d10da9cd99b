"""Saves a model's weights to a file, and scores the model that it loads from there."""

import json
from pathlib import Path

import torch

from barca import asset

RATE = 0.1


def samples():
    inputs = torch.linspace(-1, 1, 20).unsqueeze(1)
    return inputs, 3 * inputs + 1


@asset()
def weights() -> Path:
    torch.manual_seed(0)
    model, (inputs, targets) = torch.nn.Linear(1, 1), samples()
    optimizer = torch.optim.SGD(model.parameters(), lr=RATE, momentum=0.5)
    for _ in range(10):
        optimizer.zero_grad()
        torch.nn.functional.mse_loss(model(inputs), targets).backward()
        optimizer.step()
    path = Path("models/line.pt")
    path.parent.mkdir(exist_ok=True)
    torch.save(model.state_dict(), path)
    return path


@asset(inputs={"weights": weights})
def report(weights: Path) -> float:
    model, (inputs, targets) = torch.nn.Linear(1, 1), samples()
    model.load_state_dict(torch.load(weights))
    return torch.nn.functional.mse_loss(model(inputs), targets).item()


if __name__ == "__main__":
    print(json.dumps(report(weights())))
