from scenarios import Scenario, Stage


def commit(project):
    author = ["-c", "user.name=Field", "-c", "user.email=field@example.com", "-c", "commit.gpgsign=false"]
    project.run("git", *author, "commit", "--allow-empty", "-m", "Go on")


def start(project):
    project.env["MLFLOW_ALLOW_FILE_STORE"] = "true"
    project.run("git", "init")
    commit(project)


EVERYTHING = {"points", "trial", "report"}
SCENARIO = Scenario(
    [
        Stage("new", start, EVERYTHING),
        Stage("data_edited", lambda project: project.replace("points.csv", "16.8", "25.0"), EVERYTHING),
        Stage("committed", commit, set()),
    ],
    # Two first trials at once would each create the experiment.
    options=("-j", "1"),
)
