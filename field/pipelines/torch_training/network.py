import numpy as np
import torch
from torch import nn


class Recordings(torch.utils.data.Dataset):
    def __init__(self, labels):
        self.rows = list(zip(labels.name, labels.label, strict=True))

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, index):
        name, label = self.rows[index]
        return torch.from_numpy(np.load(f"data/{name}.npy")), label


class Classifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv1d(1, 4, 5), nn.BatchNorm1d(4), nn.ReLU(), nn.Dropout(0.1), nn.Flatten(), nn.Linear(4 * 28, 2)
        )

    def forward(self, recordings):
        return self.layers(recordings.unsqueeze(1))
