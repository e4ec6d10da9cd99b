import pytest

BATCHED = """
KEYS = ["d", "a", "c", "b", "e"]

@asset(partitions={{"k": partitions(KEYS)}}, batch={batch})
def together(k):
    return {{key: "".join(k) for key in k}}
"""


def calls(done):
    return sorted(set(done.value.values()))


@pytest.mark.parametrize(
    ("batch", "expected"),
    [
        ("2", ["cb", "da", "e"]),
        ("'all'", ["dacbe"]),
        ("batches([['a', 'b'], ['c', 'zz']])", ["ab", "c", "d", "e"]),
        ("batches_by(lambda key: key < 'd', max_size=2)", ["ac", "b", "de"]),
    ],
)
def test_keys_share_calls_in_declared_order(project, executor, batch, expected):
    project.pipeline(BATCHED.format(batch=batch))
    done = project.get("together")
    assert (calls(done), done.steps) == (expected, 5)


def test_only_keys_that_must_run_are_grouped_and_the_flag_overrides(project):
    project.pipeline(BATCHED.format(batch="'all'"))
    project.get("together", "--partition", "k=a,c", "--batch", "none")
    assert project.barca("get", "together", "--dry-run").json["summary"] == {"will_run": 3, "cached": 2, "unknown": 0}
    assert calls(project.get("together")) == ["a", "c", "dbe"]
    assert calls(project.get("together", "--refresh-all", "--batch", "together=3")) == ["be", "dac"]


def test_strict_batches_refuse_a_key_in_no_group(project):
    project.pipeline(BATCHED.format(batch="batches([['a']], strict=True)"))
    assert "none of its batches" in project.error("get", "together")


def test_a_failed_or_missing_key_fails_alone_and_is_retried_alone(project, executor):
    project.pipeline("""
        @asset(partitions={"k": partitions([1, 2, 3])}, batch="all", retries=2)
        def some(k):
            print(k)
            return {1: "fine", 2: Failed("no data")} if 1 in k else {2: "second try"}
    """)
    done = project.get("some", code=1)
    assert (done.json["failed_node"], done.by_name["some"]["attempts"]) == ("p.py:some[k=3]", 2)
    assert "[p.py:some] [2, 3]" in done.stderr
    assert project.get("some", "--partition", "k=1,2").value == {"k=1": "fine", "k=2": "second try"}


def test_inputs_arrive_by_key_or_as_one_table_and_a_table_is_split(project):
    project.pipeline("""
        import duckdb, pyarrow

        @asset(partitions={"shop": partitions(["a", "b"]), "year": partitions([1, 2])})
        def raw(shop, year):
            return pyarrow.table({"n": [year, ord(shop)]})

        @asset(partitions={"shop": partitions_from(raw)}, batch="all")
        def summed(shop, year, raw: duckdb.DuckDBPyRelation):
            return raw.aggregate("shop, year, sum(n)::int as n")

        @asset(partitions={"shop": partitions_from(summed)}, batch=3)
        def plain(shop, year, summed):
            return {key: int(summed[key]["n"][0]) for key in zip(shop, year)}
    """)
    expected = {"shop=a,year=1": 98, "shop=a,year=2": 99, "shop=b,year=1": 99, "shop=b,year=2": 100}
    assert project.get("plain").value == expected
