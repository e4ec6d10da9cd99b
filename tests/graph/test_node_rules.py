import pytest
from trees import Tree, pipeline

from barca_core.model.errors import NotFound, UsageError
from barca_core.model.nodes import PURE_BUILTINS, Cron, Dimension, Input, NodeGroup, Sink

ABOVE = """\
@asset
def rows(): pass
@asset(partitions={"k": partitions([1])})
def keyed(k): pass
@task
def deploy(): pass
"""
FIRST_LINE = 8


@pytest.mark.parametrize(
    ("text", "line", "said", "remedy"),
    [
        ("@asset(retrys=2)\ndef f(): pass", 0, "no keyword 'retrys'", "retries"),
        ("@task(cutoff=True)\ndef f(): pass", 0, "no keyword 'cutoff'", ""),
        ("@asset('x')\ndef f(): pass", 0, "keywords only", ""),
        ("@asset(**options)\ndef f(): pass", 0, "**", "Write each keyword"),
        ("@asset(retries=-1)\ndef f(): pass", 0, "retries=", "attempts"),
        ("@asset(weight=True)\ndef f(): pass", 0, "weight=", "whole number"),
        ("@asset(retries=compute())\ndef f(): pass", 0, "without running", "constant"),
        ("@asset(retries=1 // 0)\ndef f(): pass", 0, "ZeroDivisionError", ""),
        ("@asset(env='A')\ndef f(): pass", 0, "env=", "list"),
        ("E = ['A']\nE.append('B')\n@asset(env=E)\ndef f(): pass", 2, "may change", ""),
        ("I = {'a': rows}\n@asset(inputs=I)\ndef f(a): pass", 1, "not a literal dict", ""),
        ("@asset(inputs={**more})\ndef f(a): pass", 0, "not a literal dict", ""),
        ("@asset(inputs={\n'date': rows})\ndef f(data): pass", 1, "not one of its parameters", "data"),
        ("@asset(inputs={'a': row})\ndef f(a): pass", 0, "'row' is not", "rows"),
        ("@asset(inputs={'a': rows()})\ndef f(a): pass", 0, "does not name a node", ""),
        ("def g(): pass\n@asset(inputs={'a': g})\ndef f(a): pass", 1, "not an asset", ""),
        ("from gone import g\n@asset(inputs={'a': g})\ndef f(a): pass", 1, "not found", ""),
        ("@asset(inputs={'a': g})\ndef f(a): pass\n@asset\ndef g(): pass", 0, "before it is defined", "above"),
        ("@asset(inputs={'a': asset_ref('q.py:g')})\ndef f(a): pass", 0, "not a file", ""),
        ("@asset(inputs={'a': asset_ref('p.py:row')})\ndef f(a): pass", 0, "not an asset", "rows"),
        ("@asset\ndef f(a): pass", 0, "nothing fills the parameter 'a'", "inputs="),
        ("@asset(inputs={'a': rows})\ndef f(a, /): pass", 0, "positional-only", ""),
        ("@asset(inputs={'a': deploy})\ndef f(a): pass", 0, "never cached", "make 'f' a task"),
        ("@sensor(inputs={'a': rows})\ndef f(a): pass", 0, "no inputs", ""),
        ("@sensor(freshness=Always)\ndef f(): pass", 0, "Always", ""),
        ("@asset(freshness='daily')\ndef f(): pass", 0, "freshness=", "Schedule"),
        ("@asset(freshness=Schedule(CRON))\ndef f(): pass", 0, "literal", ""),
        ("@asset(freshness=Schedule('61 * * * *'))\ndef f(): pass", 0, "cron", ""),
        ("@asset(freshness=Schedule('@daily'))\ndef f(): pass", 0, "cron", ""),
        ("@asset(freshness=Schedule('R * * * *'))\ndef f(): pass", 0, "cron", ""),
        ("@asset(freshness=Schedule('0 0 30 2 *'))\ndef f(): pass", 0, "cron", ""),
        ("@asset(inputs={'a': keyed})\ndef f(a): pass", 0, "partitioned", "collect(keyed)"),
        (
            "@asset(inputs={'a': keyed}, partitions={'j': partitions([1])})\ndef f(a, j): pass",
            0,
            "partitioned",
            "collect",
        ),
        ("@asset(partitions={'k': [1]})\ndef f(k): pass", 0, "keys", "partitions([...])"),
        ("@asset(partitions={'k': partitions('ab')})\ndef f(k): pass", 0, "list of keys", ""),
        ("@asset(partitions={'k': partitions([1])})\ndef f(): pass", 0, "dimension 'k'", ""),
        ("@asset(partitions={'j': partitions_from(keyed)})\ndef f(j): pass", 0, "its dimension is 'k'", ""),
        ("@asset(batch=2)\ndef f(): pass", 0, "no partitions", ""),
        ("@task\n@sink('a.json')\ndef f(): pass", 1, "only an asset", ""),
        ("@sink('a.json')\ndef f(): pass", 0, "not an asset", ""),
        ("@asset\n@sink('a.parquet', partition_by='c')\ndef f(): pass", 1, "folder", "slash"),
        ("@asset\n@task\ndef f(): pass", 1, "twice", ""),
        ("@asset\ndef rows(): pass", 0, "already defined at line 2", ""),
        ("@asset(name='n')\ndef f(): pass\n@asset(name='n')\ndef g(): pass", 2, "already used", ""),
        ("@asset\ndef f(): pass\nf = 1", 0, "another value at line 10", ""),
        ("if True:\n    @asset\n    def f(): pass", 1, "inside a block", "top level"),
        ("for n in 'ab':\n    @asset(name=n)\n    def f(): pass", 1, "inside a block", "partitions"),
        ("class A:\n    @asset\n    def f(): pass", 1, "inside a block", ""),
        ("def make():\n    from barca import asset as a\n    @a\n    def f(): pass", 0, "top level", ""),
        ("f = asset(lambda: 1)", 0, "other than as a decorator", ""),
        ("daily = asset(retries=2)\n@daily\ndef f(): pass", 0, "other than as a decorator", ""),
        ("@barca_typo.asset\ndef f(): pass", 0, "not imported", ""),
        ("@asset(inputs={'a': g})\ndef f(a): pass\n@asset(inputs={'a': f})\ndef g(a): pass", 0, "f -> g -> f", ""),
        ("@asset(inputs={'a': asset_ref('p.py:f')})\ndef f(a): pass", 0, "f -> f", ""),
        ("g = group('G', members=[rows], output=keyed)", 0, "not one of its members", ""),
        ("g = group('G', members=ALL, output=rows)", 0, "literal list", ""),
        ("def f(:", 0, "syntax error", ""),
        ("return 1", 0, "syntax error", ""),
    ],
)
def test_a_mistake_is_reported_with_its_line_and_a_remedy(tmp_path, text, line, said, remedy):
    [problem] = pipeline(tmp_path, ABOVE + text).graph().problems
    assert problem.error().message.startswith(f"p.py:{FIRST_LINE + line}: ")
    assert said in problem.message
    assert problem.remediation and remedy in problem.remediation


@pytest.mark.parametrize(
    ("imports", "decorator"),
    [
        ("import barca", "barca.asset"),
        ("import os, barca as b", "b.asset()"),
        ("from barca import asset as step", "step"),
        ("from barca import *", "asset"),
        ("from barca import asset\nstep = asset", "step(retries=2)"),
        ("from common import asset", "asset"),
        ("import common", "common.asset()"),
        ("try:\n    from barca import asset\nexcept ImportError:\n    raise", "asset"),
        ("from barca import asset, unsafe", "unsafe\n@(asset)  # why"),
    ],
)
def test_the_decorator_is_recognised_however_it_is_reached(tmp_path, imports, decorator):
    plain = Tree(tmp_path, {"p.py": "from barca import asset\n@asset\nasync def out(): pass"}).node().definition
    tree = Tree(
        tmp_path, {"p.py": f"{imports}\n@{decorator}\nasync def out(): pass", "common.py": "from barca import asset"}
    )
    assert tree.node().definition == plain


def test_another_librarys_decorator_is_no_node(tmp_path):
    graph = Tree(tmp_path, {"p.py": "from celery import task\n@task\ndef f(): pass", "q.py": "# barca\n("}).graph()
    assert (graph.nodes, graph.problems) == ({}, [])


def test_every_keyword_reaches_the_node(tmp_path):
    tree = pipeline(
        tmp_path,
        """
        from settings import TRIES
        OUT = "exports"
        @asset(name="n", serializer="csv", timeout_seconds=5 * 60, retries=TRIES, retry_backoff=0.5,
               env=["A"], weight=2, lock="db", cutoff=True, track_reads=False, files=("*.csv",),
               description="d", tags={"a": "b"}, freshness=Schedule("*/5 0 5 * * *", max_failures=3),
               partitions={"k": partitions("ab".split())}, batch="all")
        @sink(f"{OUT}/a.json")
        @sink("b/", partition_by="c", rows_per_file=10)
        def out(k: list[str], extra=1): pass
        """,
        settings="TRIES = 3",
    )
    expected = {
        "id": "n",
        "serializer": "csv",
        "timeout_seconds": 300,
        "retries": 3,
        "retry_backoff": 0.5,
        "env": ("A",),
        "weight": 2,
        "lock": "db",
        "cutoff": True,
        "track_reads": False,
        "files": ("*.csv",),
        "description": "d",
        "tags": (("a", "b"),),
        "freshness": "schedule",
        "schedule": Cron("*/5 0 5 * * *", 3),
        "batch": "all",
        "text_dimensions": ("k",),
        "required": ("k",),
        "line": 4,
        "end_line": 10,
        "sinks": (Sink("exports/a.json", 8), Sink("b/", 9, None, ("c",), 10)),
    }
    for node in tree.node(), tree.node():
        assert {field: getattr(node, field) for field in expected} == expected


def test_each_way_of_reading_a_node_gives_its_own_edge(tmp_path):
    nodes = (
        pipeline(
            tmp_path,
            ABOVE
            + """\
@asset(partitions={"k": partitions_from(keyed)})
def by_name(k, keyed): return keyed
@asset(partitions={"k": partitions_from(keyed)}, inputs={"x": keyed, "all": collect(keyed)})
def mapped(k, x, all): return x
@asset(partitions={"r": partitions_from(rows)})
def item(r, rows): return sql("select * from rows")
@asset(partitions={"r": partitions_from(rows)}, inputs={"rows": rows, "_after": asset_ref("p.py:rows")})
def whole(r, rows, _after): return rows
""",
        )
        .graph()
        .nodes
    )
    assert nodes["p.py:by_name"].inputs == (Input("p.py:keyed", "key", "keyed"),)
    assert nodes["p.py:by_name"].dimensions == nodes["p.py:keyed"].dimensions
    assert nodes["p.py:mapped"].inputs == (Input("p.py:keyed", "key", "x"), Input("p.py:keyed", "collect", "all"))
    assert nodes["p.py:item"].inputs == (Input("p.py:rows", "item", "rows"),)
    assert nodes["p.py:item"].dimensions == (Dimension("r", "p.py:rows", listed=True),)
    assert [edge[1:3] for edge in nodes["p.py:whole"].inputs] == [("whole", "rows"), ("whole", "_after"), ("item", "")]
    assert {node.function: node.unused for node in nodes.values() if node.unused} == {"mapped": ("all",)}


@pytest.mark.parametrize(
    ("above", "annotation", "reader"),
    [
        ("import pandas as pd", "pd.DataFrame", "pandas"),
        ("from polars import DataFrame as F", "F | None", "polars"),
        ("from polars import *", "LazyFrame", "polars_lazy"),
        ("import typing, polars", "typing.Optional['polars.LazyFrame']", "polars_lazy"),
        ("import pyarrow as pa\nfrom typing import *", "Annotated[pa.Table, 1]", "arrow"),
        ("from kinds import Tables", "Tables", "duckdb"),
        ("import polars as pl", "dict[str, pl.DataFrame]", "polars"),
        ("if TYPE_CHECKING:\n    import polars as pl", "'list[pl.DataFrame]'", "polars"),
        ("", "'pl.LazyFrame'", "polars_lazy"),
        ("class DataFrame: pass", "DataFrame", ""),
        ("", "list[dict]", ""),
    ],
)
def test_the_annotation_picks_the_reader(tmp_path, above, annotation, reader):
    text = f"{above}\n{ABOVE}@asset(inputs={{'x': rows}})\ndef out(x: {annotation}): pass"
    tree = pipeline(tmp_path, text, kinds="import duckdb\nTable = duckdb.DuckDBPyRelation\nTables = list[Table]")
    assert tree.node().inputs[0].reader == reader


@pytest.mark.parametrize(
    ("above", "expression", "keys"),
    [
        ("", "['a', 2]", ["a", 2]),
        ("N = 2\nK = [f's{i}'.upper()\n  for i in range(N)]", "K + ['é']", ["S0", "S1", "é"]),
        ("", "n for n in range(2)", [0, 1]),
        ("K = [1]\nK.append(2)", "K", None),
        ("K = [1]\nK += [2]", "K", None),
        ("K = [1]\nimport patch", "K", None),
        ("from patch import range", "range(2)", None),
        ("from patch import *", "range(2)", None),
        ("import datetime", "[datetime.date.today()]", None),
        ("", "open('keys')", None),
        ("", "[().__class__]", None),
    ],
)
def test_only_pure_key_expressions_carry_code(tmp_path, above, expression, keys):
    text = f"{above}\n@asset(partitions={{'k': partitions({expression})}})\ndef out(k): pass"
    code = pipeline(tmp_path, text, patch="import p\np.K.append(2)\ndef range(n): pass").node().dimensions[0].code
    space = {"__builtins__": {name: __builtins__[name] for name in PURE_BUILTINS}}
    exec(code, space)
    assert (list(space["__keys__"]) if code else None) == keys


def test_groups_nest(tmp_path):
    text = (
        "a = group('A', members=[rows], output=rows)\nb = group('B', members=[a, keyed], output=rows, description='d')"
    )
    assert pipeline(tmp_path, ABOVE + text).graph().groups == [
        NodeGroup("group:p.py:a", "A", "", ("p.py:rows",), "p.py:rows"),
        NodeGroup("group:p.py:b", "B", "d", ("group:p.py:a", "p.py:keyed"), "p.py:rows"),
    ]


def test_a_target_is_found_by_any_of_its_names(tmp_path):
    step = "from barca import asset\n@asset\ndef same(): pass\n"
    tree = Tree(tmp_path, {"a/p.py": step + "@asset(name='given')\ndef total(): pass", "b/p.py": step})
    graph = tree.graph(cwd="a")
    assert [graph.find(name).id for name in ("given", "total", "p.py:total")] == ["given"] * 3
    assert [graph.find(name).id for name in ("p.py:same", "b/p.py:same")] == ["a/p.py:same", "b/p.py:same"]
    with pytest.raises(UsageError, match=r"a/p\.py:same, b/p\.py:same"):
        graph.find("same")
    with pytest.raises(NotFound, match="Did you mean 'total'"):
        graph.find("totl")


def test_a_broken_file_stops_only_what_needs_it(tmp_path):
    head = "from barca import asset\n"
    graph = Tree(
        tmp_path,
        {
            "broken.py": head + "@asset(name='given')\ndef lost(): pass\ndef f(:",
            "below.py": head + "from broken import lost\n@asset(inputs={'x': lost})\ndef below(x): pass",
            "helper.py": "def f(:",
            "eager.py": head + "import helper\n@asset\ndef eager(): pass",
            "lazy.py": head + "@asset\ndef lazy():\n    import helper\n@asset\ndef fine(): pass",
            "wrong.py": head + "@asset\ndef wrong(x): pass\n@asset\ndef beside(): pass",
        },
    ).graph()
    assert [node.id for node in graph.cone(["lazy.py:fine"])] == ["lazy.py:fine"]
    blamed = {"lost": "broken.py:4", "given": "broken.py:4", "below": "broken.py:4", "beside": "wrong.py:2"}
    for name, place in {**blamed, "eager": "helper.py:1", "lazy": "helper.py:1"}.items():
        with pytest.raises(UsageError, match=f"^{place}: "):
            graph.cone([graph.find(name).id])


def test_a_very_deep_chain_and_a_very_long_expression_load(tmp_path):
    links = "".join(f"@asset(inputs={{'n': a{n}}})\ndef a{n + 1}(n): return h{n}()\n" for n in range(3000))
    helpers = "".join(f"def h{n}(): return h{n + 1}()\n" for n in range(3000))
    graph = pipeline(tmp_path, f"N = 1\n@asset\ndef a0(): return {'+'.join('N' * 2500)}\n{links}{helpers}").graph()
    assert len(graph.cone(["p.py:a3000"])) == 3001


@pytest.mark.parametrize(
    ("tail", "said"),
    [("x = " + "+".join("N" * 100_000), "nested"), ("#" * 2**24, "limit of 16 MiB"), ("\0", "null")],
    ids=["nesting", "size", "null"],
)
def test_a_file_past_a_limit_is_refused(tmp_path, tail, said):
    [problem] = Tree(tmp_path, {"p.py": f"import barca\n{tail}".encode()}).graph().problems
    assert said in problem.message
