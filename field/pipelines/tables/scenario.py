from scenarios import Scenario, Stage


def edit(name, old, new):
    return lambda project: project.replace(name, old, new)


FROM_DUCKDB = {"regions", "shares", "report"}
FROM_POLARS = {"priced", "known", *FROM_DUCKDB}
SCENARIO = Scenario(
    [
        Stage("new", lambda project: None, {"sales", *FROM_POLARS}),
        Stage("pandas_file_edited", edit("sales.csv", "tea,8", "tea,9"), {"sales", *FROM_POLARS}),
        Stage("polars_file_edited", edit("prices.csv", "jam,6", "jam,7"), FROM_POLARS),
        Stage("duckdb_file_edited", edit("shops.csv", "west", "east"), FROM_DUCKDB),
        Stage("duckdb_file_reverted", edit("shops.csv", "lyon,east", "lyon,west"), set()),
    ],
    oldest=True,
)
