"""Fits XGBoost and LightGBM side by side, each on two threads, and compares them."""

import json

import lightgbm
import pandas as pd
import xgboost

from barca import asset

FEATURES = ["area", "rooms", "district"]


@asset()
def houses() -> pd.DataFrame:
    return pd.read_parquet("data/houses.parquet")


@asset(inputs={"houses": houses})
def xgboost_model(houses: pd.DataFrame) -> xgboost.XGBRegressor:
    model = xgboost.XGBRegressor(n_estimators=10, max_depth=3, enable_categorical=True, n_jobs=2)
    return model.fit(houses[FEATURES], houses.price)


@asset(inputs={"houses": houses})
def lightgbm_model(houses: pd.DataFrame) -> lightgbm.Booster:
    settings = {"objective": "l2", "deterministic": True, "force_col_wise": True, "num_threads": 2, "verbose": -1}
    return lightgbm.train(settings, lightgbm.Dataset(houses[FEATURES], houses.price), num_boost_round=10)


@asset(inputs={"houses": houses, "first": xgboost_model, "second": lightgbm_model})
def report(houses: pd.DataFrame, first: xgboost.XGBRegressor, second: lightgbm.Booster) -> list[float]:
    return [float((model.predict(houses[FEATURES]) - houses.price).abs().mean()) for model in (first, second)]


if __name__ == "__main__":
    print(json.dumps(report(houses(), xgboost_model(houses()), lightgbm_model(houses()))))
