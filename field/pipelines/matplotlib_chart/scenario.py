import hashlib

from scenarios import Scenario, Stage

SCENARIO = Scenario(
    [
        Stage("new", lambda project: None, {"rainfall", "report"}),
        Stage("data_edited", lambda project: project.replace("rainfall.csv", "7.0", "9.0"), {"rainfall", "report"}),
        Stage("style_edited", lambda project: project.replace("house.mplstyle", "True", "False"), {"report"}),
        Stage("chart_removed", lambda project: project.path("rainfall.png").unlink(), {"report"}),
    ],
    unshared={"report"},
    left_behind=lambda project: hashlib.sha256(project.path("rainfall.png").read_bytes()).hexdigest(),
)
