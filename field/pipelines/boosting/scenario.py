import numpy as np
import pandas as pd
from scenarios import Scenario, Stage


def houses(price_by_area):
    def write(project):
        random = np.random.default_rng(0)
        frame = pd.DataFrame({"area": random.uniform(30, 200, 300), "rooms": random.integers(1, 7, 300)})
        frame["district"] = pd.Categorical(random.choice(["north", "old town", "port"], 300))
        frame["price"] = frame.area * price_by_area + 20 * frame.district.cat.codes + random.normal(0, 5, 300)
        frame.to_parquet(project.path("data/houses.parquet"))

    return write


EVERYTHING = {"houses", "xgboost_model", "lightgbm_model", "report"}
SCENARIO = Scenario(
    [
        Stage("new", houses(3), EVERYTHING),
        Stage("data_edited", houses(4), EVERYTHING),
        Stage("data_reverted", houses(3), set()),
    ]
)
