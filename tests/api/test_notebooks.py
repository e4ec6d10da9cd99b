"""The calls for notebooks. Each test is a program that runs in the project, as a notebook's cells would."""

import subprocess
import sys
from textwrap import dedent

import pytest

PIPELINE = """
    import polars as pl

    class Scale:
        factor = 10

    @asset
    def scale():
        return Scale()

    @asset(partitions={"n": partitions([1, 2, 3])})
    def rows(n) -> "pl.DataFrame":
        return pl.DataFrame({"x": [n, int(Path("x.txt").read_text())]})

    @asset(inputs={"rows": rows, "scale": scale}, partitions={"n": partitions_from(rows)})
    def model(n, rows: pl.DataFrame, scale):
        return rows["x"].sum() * scale.factor

    @check(model)
    def positive(model):
        return model > 0

    @task(inputs={"models": collect(model)}, name="<b>tell & go")
    def tell(models):
        raise RuntimeError("must not run")

    @asset(partitions={"day": daily("2024-01-01", "2024-01-03")}, inputs={"before": previous()})
    def running(day, before):
        return (before or 0) + day.day
"""
PRELUDE = """
import barca, pytest
from pathlib import Path
from p import model, rows, running, scale, tell
"""


@pytest.fixture
def cells(project):
    project.pipeline(PIPELINE)
    project.write("x.txt", "5")

    def run(text):
        command = [sys.executable, "-c", PRELUDE + dedent(text)]
        done = subprocess.run(command, cwd=project.root, env=project.env, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr

    return run


def test_inputs_are_those_of_the_step_and_only_they_are_computed(cells):
    cells("""
        arguments = barca.inputs(model, partition={"n": 2})
        assert (sorted(arguments), model(**arguments)) == (["n", "rows", "scale"], 70)
        assert barca.history()[0]["steps_executed"] == 2 and barca.versions(model) == []
        for path in Path(".barca/artifacts").glob("*rows/*"):
            path.unlink()
        assert model(**barca.inputs("model", partition="n=2")) == 70
        assert barca.inputs(tell) == {"models": [60, 70, 80]}
        assert barca.inputs(scale) == {}
        for partition in (None, "n=1,2"):
            with pytest.raises(barca.BarcaError, match="one"):
                barca.inputs(model, partition=partition)
        with pytest.raises(barca.BarcaError, match="key before"):
            barca.inputs(running, partition="day=2024-01-02")
        barca.get(running)
        assert running(**barca.inputs(running, partition="day=2024-01-03")) == 6
        Path("x.txt").write_text("bad")
        with pytest.raises(barca.BarcaError, match="invalid literal"):
            barca.inputs(model, partition="n=2")
    """)


def test_a_function_names_its_node_and_its_type_of_table(cells):
    cells("""
        assert barca.get(rows, partition="n=1")["n=1"].rows() == [(1,), (5,)]
        Path("x.txt").write_text("6")
        assert barca.get(model)["n=1"] == 70
        new, old = barca.versions(rows, partition="n=1")
        assert barca.get(rows, at=old["run_id"])["n=1"].rows() == [(1,), (5,)]
        assert barca.status(model)["summary"]["cached"] == 4
        with pytest.raises(barca.BarcaError, match="notebook's cells"):
            barca.get(lambda: 1)
    """)


def test_each_query_sees_the_latest_results_and_leaves_the_callers_duckdb_alone(cells):
    cells("""
        import duckdb, pandas
        duckdb.execute("create table rows as select 42 as x")
        for x in (5, 6):
            Path("x.txt").write_text(str(x))
            barca.get(rows)
            frame = barca.sql("select max(x) as most from rows")
            assert isinstance(frame, pandas.DataFrame) and frame["most"].tolist() == [x]
        assert barca.sql("show tables")["name"].tolist() == ["rows"]
        with pytest.raises(barca.BarcaError, match="nope"):
            barca.sql("select nope from rows")
        assert duckdb.sql("from rows").fetchall() == [(42,)]
    """)


def test_the_graph_draws_itself(cells):
    cells("""
        from xml.etree import ElementTree
        drawing = barca.graph(tell)
        picture = ElementTree.fromstring(drawing._repr_svg_())
        texts = {each.text: float(each.get("x")) for each in picture.findall(".//{*}text")}
        assert texts["scale"] == texts["rows[n]"] < texts["model[n]"] < texts["<b>tell & go"]
        assert len(drawing["edges"]) == 3 and "└─ model[n]" in repr(drawing)
    """)
