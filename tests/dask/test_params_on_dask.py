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
