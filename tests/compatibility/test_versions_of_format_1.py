"""The results that a metadata.db of format 1 last served become versions."""


def test_they_can_be_compared_with_later_ones(project, released):
    project.pipeline("""
        @asset(partitions={"k": partitions([1, 2])})
        def keyed(k):
            return k * 10
    """)
    project.get("keyed", env=released)
    cached = project.get("keyed")
    assert cached.steps == 0
    project.replace("p.py", "* 10", "* 20")
    project.get("keyed")
    assert project.get("keyed", "--at", cached.json["run_id"]).value == {"k=1": 10, "k=2": 20}
    assert project.barca("diff", "keyed").json["causes"] == ["p.py:keyed changed"]
