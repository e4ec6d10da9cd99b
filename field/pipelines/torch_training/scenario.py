import numpy as np
import pandas as pd
from scenarios import Scenario, Stage


def record(project, number, frequency):
    wave = np.sin(frequency * np.arange(32)) + np.random.default_rng(number).normal(0, 0.3, 32)
    np.save(project.path(f"data/r{number}.npy"), wave.astype("float32"))


def make_data(project):
    rows = [{"name": f"r{number}", "label": number % 2, "held_out": number >= 32} for number in range(40)]
    pd.DataFrame(rows).to_csv(project.path("data/labels.csv"), index=False)
    for number in range(40):
        record(project, number, 0.4 + number % 2)


def edit_the_network(project):
    project.replace("network.py", "nn.ReLU()", "nn.Tanh()")


SCENARIO = Scenario(
    [
        Stage("new", make_data, {"labels", "model", "report"}),
        Stage("recording_edited", lambda project: record(project, 4, 2.5), {"model", "report"}),
        Stage("network_edited", edit_the_network, {"model", "report"}),
    ],
    needs=("torch",),
)
