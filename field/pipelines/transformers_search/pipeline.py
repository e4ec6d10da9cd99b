"""Embeds each document of a folder with a pretrained model, and ranks them for a question."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import torch
from transformers import AutoModel, AutoTokenizer

from barca import asset, collect, partitions

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
DOCUMENTS = ["bread", "ferries", "taxes"]


@cache
def encoder():
    return AutoTokenizer.from_pretrained(MODEL), AutoModel.from_pretrained(MODEL).eval()


def embed(text):
    tokenizer, model = encoder()
    with torch.inference_mode():
        tokens = model(**tokenizer(text, return_tensors="pt", truncation=True)).last_hidden_state[0]
    return torch.nn.functional.normalize(tokens.mean(0), dim=0).numpy()


@asset(partitions={"name": partitions(DOCUMENTS)})
def embedding(name: str) -> np.ndarray:
    return embed(Path(f"documents/{name}.txt").read_text())


@asset(inputs={"embeddings": collect(embedding)})
def report(embeddings: list[np.ndarray]) -> dict:
    scores = np.stack(embeddings) @ embed("When does the boat leave?")
    return {name: round(float(score), 3) for name, score in zip(DOCUMENTS, scores, strict=True)}


if __name__ == "__main__":
    print(json.dumps(report([embedding(name) for name in DOCUMENTS])))
