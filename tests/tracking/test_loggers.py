"""An experiment logger's records are neither reads nor outputs, and DuckDB's casts follow the time zone."""

import shutil
import subprocess
from importlib.util import find_spec

import pytest


@pytest.mark.skipif(not find_spec("mlflow"), reason="needs mlflow")
@pytest.mark.parametrize("kernel", ["1", "0"], ids=["kernel", "fallback"])
def test_no_trial_commit_or_loss_of_records_reruns_a_step_that_logs(project, kernel):
    project.env |= {"BARCA_KERNEL_TRACKING": kernel, "MLFLOW_ALLOW_FILE_STORE": "true", "DO_NOT_TRACK": "true"}
    project.pipeline("""
        @asset(partitions={"depth": partitions([1])})
        def trial(depth):
            import mlflow
            mlflow.set_tracking_uri("file:records")
            mlflow.set_experiment("sweep")
            with mlflow.start_run():
                mlflow.log_dict({"depth": depth}, "model.json")
                mlflow.log_artifact("notes.txt")
    """)
    project.write("notes.txt", "one")

    def git(*arguments):
        author = ("-c", "user.name=a", "-c", "user.email=a@example.com", "-c", "commit.gpgsign=false")
        subprocess.run(["git", *author, *arguments], cwd=project.root, check=True, capture_output=True)

    git("init")
    git("commit", "--allow-empty", "-m", "one")
    project.get()
    git("commit", "--allow-empty", "-m", "two")
    project.replace("p.py", "[1]", "[1, 2]")
    assert project.get().steps == 1
    shutil.rmtree(project.root / "records")
    assert project.get().steps == 0
    project.write("notes.txt", "two")
    assert project.barca("why", "trial", "--json").json["state"] != "cached"


def test_only_a_step_that_uses_duckdb_follows_the_time_zone(project):
    project.pipeline("""
        import duckdb

        @asset()
        def instants():
            return duckdb.sql("select to_timestamp(86400) as instant")

        @asset(inputs={"instants": instants})
        def day(instants: duckdb.DuckDBPyRelation):
            return instants.project("day(instant::date)").fetchall()[0][0]

        @asset()
        def other():
            return 1
    """)
    assert project.get("day,other", env={"TZ": "UTC"}).json["targets"]["day"]["final_output"] == 2
    done = project.get("day,other", env={"TZ": "America/New_York"})
    assert (done.json["targets"]["day"]["final_output"], done.ran) == (1, ["day", "instants"])
