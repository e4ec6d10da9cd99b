"""Saves a small transformer to a folder, as fine-tuning would, and loads it from there."""

import json

import torch
from transformers import BertConfig, BertModel

from barca import asset


@asset()
def saved() -> str:
    torch.manual_seed(0)
    config = BertConfig(vocab_size=10, hidden_size=8, num_hidden_layers=1, num_attention_heads=1, intermediate_size=8)
    BertModel(config).save_pretrained("encoder")
    return "encoder"


@asset(inputs={"folder": saved})
def report(folder: str) -> float:
    return BertModel.from_pretrained(folder)(torch.tensor([[1, 2]])).pooler_output.sum().item()


if __name__ == "__main__":
    print(json.dumps(report(saved())))
