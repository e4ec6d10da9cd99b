from scenarios import Scenario, Stage


def append(**kwh):
    def write(project):
        import pyarrow as pa
        from deltalake import write_deltalake

        rows = pa.table({"meter": list(kwh), "kwh": list(kwh.values())})
        write_deltalake(project.path("lake/readings"), rows, mode="append")

    return write


def change_least(old, new):
    return lambda project: project.replace("pipeline.py", f"LEAST = {old}", f"LEAST = {new}")


def totals(project):
    from deltalake import DeltaTable

    rows = DeltaTable(project.path("lake/totals")).to_pyarrow_table(engine="datafusion").to_pylist()
    return sorted((row["meter"], row["kwh"]) for row in rows)


SCENARIO = Scenario(
    [
        Stage("new", append(attic=3, cellar=8), {"totals", "report"}),
        Stage("code_edited", change_least(0, 5), {"totals", "report"}),
        Stage("code_reverted", change_least(5, 0), {"report"}),
        Stage("rows_appended", append(attic=4), {"totals", "report"}),
    ],
    unshared={"report"},
    left_behind=totals,
)
