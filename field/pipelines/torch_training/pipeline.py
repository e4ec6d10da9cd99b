"""Trains a classifier on a folder of recordings, which the DataLoader's worker processes read."""

import argparse
import json

import pandas as pd
import torch
from network import Classifier, Recordings
from torch.utils.data import DataLoader
from tqdm import trange

from barca import asset


def settings():
    parser = argparse.ArgumentParser()
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--rate", type=float, default=0.01)
    return parser.parse_args()


@asset()
def labels() -> pd.DataFrame:
    return pd.read_csv("data/labels.csv")


@asset(inputs={"labels": labels})
def model(labels: pd.DataFrame) -> Classifier:
    options = settings()
    torch.manual_seed(0)
    network = Classifier()
    batches = DataLoader(Recordings(labels[~labels.held_out]), batch_size=8, shuffle=True, num_workers=2)
    optimizer = torch.optim.AdamW(network.parameters(), lr=options.rate)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, options.epochs)
    for _ in trange(options.epochs):
        for recordings, targets in batches:
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(network(recordings), targets).backward()
            optimizer.step()
        schedule.step()
    return network.eval()


@asset(inputs={"model": model, "labels": labels})
def report(model: Classifier, labels: pd.DataFrame) -> dict:
    recordings, targets = next(iter(DataLoader(Recordings(labels[labels.held_out]), batch_size=len(labels))))
    with torch.inference_mode():
        scores = model(recordings)
    return {"loss": torch.nn.functional.cross_entropy(scores, targets).item(), "classes": scores.argmax(1).tolist()}


if __name__ == "__main__":
    print(json.dumps(report(model(labels()), labels())))
