"""Fits a polynomial of each degree, and logs every trial to MLflow."""

import json

import mlflow
import numpy as np

from barca import asset, collect, partitions

DEGREES = [1, 2]


@asset()
def points() -> np.ndarray:
    return np.loadtxt("points.csv", delimiter=",")


@asset(inputs={"points": points}, partitions={"degree": partitions(DEGREES)})
def trial(points: np.ndarray, degree: int) -> float:
    x, y = points.T
    mlflow.set_tracking_uri("file:mlruns")
    mlflow.set_experiment("polynomials")
    with mlflow.start_run():
        coefficients = np.polyfit(x, y, degree)
        error = float(np.abs(np.polyval(coefficients, x) - y).mean())
        mlflow.log_param("degree", degree)
        mlflow.log_metric("error", error)
        mlflow.log_dict({"coefficients": coefficients.tolist()}, "model.json")
    return error


@asset(inputs={"errors": collect(trial)})
def report(errors: list[float]) -> list[float]:
    return errors


if __name__ == "__main__":
    print(json.dumps(report([trial(points(), degree) for degree in DEGREES])))
