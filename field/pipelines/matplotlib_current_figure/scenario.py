from limits import LIBRARY_STATE
from scenarios import Scenario, Stage

SCENARIO = Scenario(
    [Stage("new", lambda project: None, {"visits", "report"}, wrong=LIBRARY_STATE)],
    options=("-j", "1"),
)
