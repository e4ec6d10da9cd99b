from limits import LIBRARY_STATE
from scenarios import Scenario, Stage

SCENARIO = Scenario(
    [Stage("new", lambda project: None, {"samples", "report"}, wrong=LIBRARY_STATE)],
    needs=("torch",),
    options=("-j", "1"),
)
