import shutil
from pathlib import Path
from textwrap import dedent

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples/plugin/barca_extras"


@pytest.fixture
def site(project, tmp_path):
    """A folder on the path of the project's commands, with a distribution whose plugin is the module `acme`."""
    (info := tmp_path / "site/acme-1.0.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: acme\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[barca]\nacme = acme\n")
    project.env["PYTHONPATH"] = str(info.parent)
    return info.parent


def test_the_example_table_is_stored_converted_split_exported_and_queried(project, site):
    shutil.copytree(EXAMPLE, site / "barca_extras")
    (site / "acme.py").write_text("from barca_extras import barca_tables\n")
    project.pipeline("""
        import polars as pl
        from barca_extras.sheet import Sheet

        @asset(partitions={"k": partitions(["a", "b"])}, batch="all")
        @sink("out/f.csv")
        def sales(k): return Sheet({"k": k, "n": [2**62 + 1] * len(k)})

        @asset(partitions={"k": partitions_from(sales)})
        def doubled(k, sales: pl.DataFrame): return sales.with_columns(pl.col("k") + k)

        @asset(inputs={"sheets": collect(doubled)})
        def shown(sheets: list[Sheet]): return [sheet.columns for sheet in sheets]
    """)
    n = 2**62 + 1
    assert project.get("shown").value == [{"k": [k], "n": [n]} for k in ("aa", "bb")]
    assert project.read("out/f_k_b.csv") == f"k,n\nb,{n}\n"
    assert project.barca("sql", "select max(n) as n from sales", "--json").json["rows"] == [{"n": n}]


def test_a_format_that_declares_nothing_does_not_go_stale_when_a_class_changes(project, site):
    (site / "acme.py").write_text(
        dedent("""
        import pickle
        from barca_core.plugin import Provider, hookimpl

        @hookimpl
        def barca_serializers():
            return [Provider("dill", "acme:Dill")]

        class Dill:
            extension = "dill"
            def __init__(self, options): pass
            def dump(self, value, file, *, forced): pickle.dump(value, file)
            def load(self, stored, reader): return pickle.loads(stored.read())
    """)
    )
    project.pipeline("""
        class Model:
            def predict(self): return 1

        @asset(cutoff=True, serializer="dill")
        def model(): return Model()

        @asset(inputs={"fitted": model})
        def score(fitted): return fitted.predict()
    """)
    assert project.get("score").value == 1
    project.replace("p.py", "return 1", "return 2")
    assert project.get("score").value == 2


def test_a_store_can_take_the_sinks_of_its_scheme(project, site, tmp_path):
    (site / "acme.py").write_text(
        dedent(f"""
        import os, shutil
        from barca_core.plugin import Provider, hookimpl

        @hookimpl
        def barca_stores():
            return [Provider("vault", "acme:Vault", claims=("vault",))]

        class Vault:
            @staticmethod
            def locate_sink(url, storage_options): return Vault(), url.removeprefix("vault://")
            def states(self, names): return ["there" * os.path.exists(f"{tmp_path}/{{name}}") for name in names]
            def put(self, name, source): shutil.copyfile(source, f"{tmp_path}/{{name}}")
    """)
    )
    project.write("barca.toml", '[plugins]\ndisable = ["fsspec"]\n')
    project.pipeline('@asset\n@sink("vault://n.json")\ndef n(): return [1]\n')
    for _ in range(2):
        project.get("n")
        assert (tmp_path / "n.json").read_text() == "[1]"
        (tmp_path / "n.json").unlink()
