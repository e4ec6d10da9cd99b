"""`GET /versions/{name}`."""

from serving import Served


def test_it_gives_the_json_of_the_command(project):
    project.pipeline("""
        @asset(partitions={"n": partitions([1, 2])})
        def score(n):
            return {"auc": n / 4}
    """)
    project.get("score")
    served = Served(project)
    try:
        assert served.get("/versions/p.py:score") == project.barca("versions", "score").json
        assert [each["metrics"] for each in served.get("/versions/score", partition="n=2")["versions"]] == [
            {"auc": 0.5}
        ]
        assert served.get("/versions/scor", 404)["remediation"] == "Did you mean 'score'?"
    finally:
        served.stop()
