"""Learns which points lie inside a ring, with logistic regression on polynomial features."""

from pathlib import Path

import numpy as np

from barca import asset, check, collect, output_dir, param, partitions, partitions_from, tagged


def sample(rows: int, seed: int) -> dict:
    random = np.random.default_rng(seed)
    points = random.uniform(-1.5, 1.5, (rows, 2))
    return {"points": points, "inside": np.hypot(*points.T) + random.normal(0, 0.1, rows) < 1}


def features(points: np.ndarray, degree: int) -> np.ndarray:
    x, y = points.T
    return np.column_stack([x**i * y**j for i in range(degree + 1) for j in range(degree + 1 - i)])


def chances(points: np.ndarray, degree: int, weights: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-features(points, degree) @ weights))


@asset
def training() -> dict:
    return sample(param("data.rows"), seed=1)


@asset
def held_out() -> dict:
    return sample(500, seed=2)


@check(training)
def has_both_classes(data: dict) -> bool:
    return bool(0.1 < data["inside"].mean() < 0.9)


@asset(partitions={"degree": partitions(param("train.degrees"))}, inputs={"data": training})
def model(degree: int, data: dict) -> Path:
    table = features(data["points"], degree)
    weights = np.zeros(table.shape[1])
    for _ in range(param("train.epochs")):
        errors = chances(data["points"], degree, weights) - data["inside"]
        weights -= param("train.rate") * table.T @ errors / len(errors)
    saved = Path(output_dir()) / "model.npz"
    np.savez(saved, degree=degree, weights=weights)
    return saved


def predict(saved: Path, points: np.ndarray) -> np.ndarray:
    with np.load(saved) as arrays:
        return chances(points, int(arrays["degree"]), arrays["weights"])


@asset(partitions={"degree": partitions_from(model)}, inputs={"saved": model, "data": held_out})
def metrics(degree: int, saved: Path, data: dict) -> dict:
    right = (predict(saved, data["points"]) > 0.5) == data["inside"]
    return {"accuracy": float(right.mean())}


@asset(inputs={"by_degree": collect(metrics, keys=True)})
def best(by_degree: dict) -> dict:
    degree = max(by_degree, key=lambda each: by_degree[each]["accuracy"])
    return {"degree": degree, **by_degree[degree]}


@asset(inputs={"saved": tagged(model, "production")})
def scores(saved: Path) -> list[bool]:
    new_points = np.array([[0.0, 0.0], [0.5, 0.5], [1.4, -1.4]])
    return (predict(saved, new_points) > param("scoring.threshold")).tolist()
