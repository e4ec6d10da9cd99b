"""Saves a model's weights to a fixed path and to `output_dir()`, and scores the models that it loads from there."""

import json
from pathlib import Path

import torch

from barca import asset, output_dir

RATE = 0.1


def samples():
    inputs = torch.linspace(-1, 1, 20).unsqueeze(1)
    return inputs, 3 * inputs + 1


def trained():
    torch.manual_seed(0)
    model, (inputs, targets) = torch.nn.Linear(1, 1), samples()
    optimizer = torch.optim.SGD(model.parameters(), lr=RATE, momentum=0.5)
    for _ in range(10):
        optimizer.zero_grad()
        torch.nn.functional.mse_loss(model(inputs), targets).backward()
        optimizer.step()
    return model.state_dict()


@asset()
def weights() -> Path:
    path = Path("models/line.pt")
    path.parent.mkdir(exist_ok=True)
    torch.save(trained(), path)
    return path


@asset()
def stored_weights() -> Path:
    torch.save(trained(), path := output_dir() / "line.pt")
    return path


def loss(weights):
    model, (inputs, targets) = torch.nn.Linear(1, 1), samples()
    model.load_state_dict(torch.load(weights))
    return torch.nn.functional.mse_loss(model(inputs), targets).item()


@asset(inputs={"fixed": weights, "stored": stored_weights})
def report(fixed: Path, stored: Path) -> list[float]:
    return [loss(fixed), loss(stored)]


if __name__ == "__main__":
    print(json.dumps(report(weights(), stored_weights())))
