"""Takes each folder of pipelines/ through its scenario, in one copy under barca and in another under plain Python."""

import runpy
from pathlib import Path
from typing import NamedTuple

import pytest
from projects import Project

PIPELINES = Path(__file__).with_name("pipelines")
SCENARIOS = {path.parent.name: runpy.run_path(path)["SCENARIO"] for path in sorted(PIPELINES.glob("*/scenario.py"))}


class Result(NamedTuple):
    """What a run gave: the value of `report`, and what the scenario finds outside the cache."""

    value: object
    left_behind: object


class Outcome(NamedTuple):
    """What happened at one stage: plain Python's result, and those of two `get`s with the assets that each ran."""

    plain: Result
    first: Result
    first_ran: set[str]
    second: Result
    second_ran: set[str]


class Trial:
    """One scenario in progress. Each stage is run once, when a test first needs it or a later one."""

    def __init__(self, name, folder, new_variables):
        self.scenario = SCENARIOS[name]
        self.plain = Project(PIPELINES / name, folder / "plain", new_variables())
        self.project = Project(PIPELINES / name, folder / "barca", new_variables())
        self.project.env["BARCA_REMOTE_URI"] = str(folder / "remote")
        self.outcomes = []
        # The first stage, in a second checkout that shares the remote and any database or bucket.
        self.elsewhere = None
        self.error = None

    def outcome(self, index):
        while len(self.outcomes) <= index:
            if self.error:
                pytest.fail(f"A stage could not be run: {self.error}", pytrace=False)
            try:
                self.outcomes.append(self.run(self.scenario.stages[len(self.outcomes)]))
            except Exception as error:
                self.error = repr(error)[:200]
                raise
        return self.outcomes[index]

    def run(self, stage):
        stage.change(self.plain)
        stage.change(self.project)
        plain = Result(self.plain.run_plain_python(), self.scenario.left_behind(self.plain))
        other = None if self.outcomes else self.project.clone(self.project.root.with_name("colleague"))
        outcome = Outcome(plain, *self.get(self.project), *self.get(self.project))
        if other:
            self.elsewhere = Outcome(plain, *self.get(other), *self.get(other))
        return outcome

    def get(self, project):
        reply = project.get(*self.scenario.options)
        assets = [step for step in reply["steps"] if step["kind"] == "asset"]
        ran = {step["id"].rpartition(":")[2] for step in assets if step["status"] in ("ran", "partial")}
        return Result(reply["final_output"], self.scenario.left_behind(project)), ran


@pytest.fixture(scope="session")
def trials():
    return {}


@pytest.fixture
def outcome(request, trials, tmp_path_factory):
    name, index = request.param
    if name not in trials:
        needs = [request.getfixturevalue(need) for need in SCENARIOS[name].needs]
        trials[name] = Trial(
            name, tmp_path_factory.mktemp(name), lambda: dict(pair for need in needs for pair in need().items())
        )
    return trials[name].outcome(index)


def at_every_stage(limit_of):
    """Repeats a test for each stage of each scenario. It must fail where `limit_of(stage)` gives a reason."""
    cases = []
    for name, scenario in SCENARIOS.items():
        for index, stage in enumerate(scenario.stages):
            marks = [pytest.mark.xdist_group(name)]
            if scenario.oldest:
                marks.append(pytest.mark.oldest)
            if reason := limit_of(stage):
                marks.append(pytest.mark.xfail(reason=reason, raises=AssertionError, strict=True))
            cases.append(pytest.param((name, index), stage, id=f"{name}-{stage.name}", marks=marks))
    return pytest.mark.parametrize(("outcome", "stage"), cases, indirect=["outcome"])


@at_every_stage(lambda stage: stage.stale or stage.wrong)
def test_the_result_is_that_of_plain_python(outcome, stage):
    assert outcome.first == outcome.plain


@at_every_stage(lambda stage: stage.stale or stage.needless)
def test_just_the_stale_assets_run(outcome, stage):
    assert outcome.first_ran == stage.runs


@at_every_stage(lambda stage: stage.unsettled)
def test_a_second_get_runs_no_asset(outcome, stage):
    assert outcome.second_ran == set()
    assert outcome.second == outcome.first


at_the_first_stage = pytest.mark.parametrize(
    ("outcome", "name"),
    [pytest.param((name, 0), name, id=name, marks=pytest.mark.xdist_group(name)) for name in SCENARIOS],
    indirect=["outcome"],
)


@at_the_first_stage
def test_a_second_checkout_runs_only_what_the_remote_may_not_serve(outcome, name, trials):
    elsewhere = trials[name].elsewhere
    assert (elsewhere.first_ran, elsewhere.second_ran) == (SCENARIOS[name].unshared, set())
    assert elsewhere.first == elsewhere.second == outcome.plain


@at_the_first_stage
def test_no_result_depends_on_this_machines_folders(outcome, name, trials):
    """Or a checkout with another virtual environment would miss it. A file that was missing is missing there too."""
    files = [file for node in SCENARIOS[name].stages[0].runs for file in trials[name].project.recorded(node)]
    outside = [file for file in files if file["path"].startswith(("/", "..")) or file["kind"] == "root"]
    assert [file["detail"] for file in outside if "missing" not in file["detail"]] == []
