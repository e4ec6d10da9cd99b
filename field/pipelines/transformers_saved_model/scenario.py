from limits import NATIVE_WRITES
from scenarios import Scenario, Stage

SCENARIO = Scenario(
    [Stage("new", lambda project: None, {"saved", "report"}, unsettled=NATIVE_WRITES)],
    needs=("torch",),
)
