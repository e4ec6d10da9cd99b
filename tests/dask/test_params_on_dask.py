from itertools import pairwise

from test_dask_executor import cluster, joined  # noqa: F401


def test_parameters_and_turns_reach_the_cluster(joined):  # noqa: F811
    joined.pipeline("""
        SCALE = param("scale", 1)

        @asset(partitions={"k": partitions(range(3))}, concurrency=8, rate="5/s")
        def call(k):
            return time.time(), k * SCALE, os.environ["PLACE"]
    """)
    done = joined.get("call", "--set", "scale=2")
    starts, values, places = zip(*done.value.values(), strict=True)
    assert (values, done.json["warnings"]) == ((0, 2, 4), [])
    assert "here" not in places
    assert min(later - earlier for earlier, later in pairwise(sorted(starts))) > 0.17
    assert [joined.get("call", *flags).steps for flags in ((), ("--set", "scale=2"))] == [3, 0]


def test_a_step_on_the_cluster_gets_the_tagged_result(joined):  # noqa: F811
    joined.pipeline("""
        @asset
        def model():
            (saved := output_dir() / "model.txt").write_text(str(param("rate", 1)) * 10_000)
            return saved

        @asset(inputs={"model": tagged(model, "production")})
        def scores(model):
            return model.read_text()[0], os.environ["PLACE"] != "here"
    """)
    for rate in "23":
        run_id = joined.barca("get", "model", "--set", f"rate={rate}").json["run_id"]
        joined.barca("tag", "model", "production", "--at", run_id)
        done = joined.get("scores")
        assert (done.value, done.json["warnings"]) == ([rate, True], [])
