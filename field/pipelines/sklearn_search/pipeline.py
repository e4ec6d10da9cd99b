"""Searches a grid on two of joblib's workers, with a transformer of the project's own in the estimator."""

import json

import pandas as pd
from features import Clipper
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from barca import asset


@asset()
def customers() -> pd.DataFrame:
    return pd.read_csv("data/customers.csv", dtype={"plan": "category"})


@asset(inputs={"customers": customers})
def search(customers: pd.DataFrame) -> GridSearchCV:
    columns = make_column_transformer((Clipper(), ["calls", "spend"]), (OneHotEncoder(), ["plan"]))
    estimator = make_pipeline(columns, RandomForestClassifier(10, random_state=0))
    grid = GridSearchCV(estimator, {"randomforestclassifier__max_depth": [2, 4]}, cv=3, n_jobs=2, error_score="raise")
    return grid.fit(customers.drop(columns="left"), customers.left)


@asset(inputs={"search": search, "customers": customers})
def report(search: GridSearchCV, customers: pd.DataFrame) -> dict:
    loss = log_loss(customers.left, search.predict_proba(customers.drop(columns="left")))
    return {"best": search.best_params_, "loss": loss}


if __name__ == "__main__":
    print(json.dumps(report(search(customers()), customers())))
