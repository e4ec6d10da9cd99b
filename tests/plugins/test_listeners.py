import sys

import pytest
from serving import Served

from barca_core.testing.listeners import events_of_a_run

NOTE = """
def note(text):
    with open("heard", "a") as file:
        print(text, file=file)
"""


def listener(install, name, body, options=""):
    install(name, f"{NOTE}\n@hookimpl({options})\ndef barca_event(event):\n    " + body.replace("\n", "\n    "))


def test_wrappers_surround_the_listeners_which_go_in_the_order_asked_for(project, install):
    for name, options in {"a": "trylast=True", "b": "", "c": "", "d": "tryfirst=True"}.items():
        listener(install, name, f"note('{name}')", options)
    listener(install, "e", "note('<')\nresult = yield\nnote('>')\nreturn result", "wrapper=True")
    listener(install, "f", "note('(')\n(yield).get_result()\nnote(')')", "hookwrapper=True, tryfirst=True")
    assert project.get("total").json["warnings"] == []
    assert set("".join(project.read("heard").split()).replace(")(", ") (").split()) == {"(<dbca>)"}


@pytest.mark.parametrize(
    ("body", "options"),
    [
        ("raise KeyError('no line')", "tryfirst=True"),
        ("raise SystemExit('no line')", "tryfirst=True"),
        ("raise KeyError('no line')\nyield", "wrapper=True"),
        ("yield\nraise KeyError('no line')", "wrapper=True"),
    ],
)
def test_a_listener_that_raises_is_one_warning_and_everyone_hears_every_event(project, install, body, options):
    listener(install, "bad", f"note('bad ' + event['type'])\n{body}", options)
    listener(install, "good", "note('good ' + event['type'])")
    done = project.get("total")
    [warning] = [line for line in done.stderr.splitlines() if "warning" in line]
    assert (done.value, "acme-bad 2.0" in warning, "no line" in warning) == (3, True, True)
    heard = project.read("heard").splitlines()
    assert [line.replace("bad", "good") for line in heard[::2]] == heard[1::2]
    assert (heard[0], heard[-1]) == ("bad run_started", "good run_finished")


def test_a_server_calls_a_listener_that_raised_again_for_the_next_run(project, install):
    listener(install, "bad", "note(event['run_id'])\nraise KeyError('no line')")
    server = Served(project)
    runs = [server.finish("get", "total") for _ in range(2)]
    server.stop()
    assert [run["status"] for run in runs] == ["success", "success"]
    assert set(project.read("heard").split()) == {run["run_id"] for run in runs}
    assert server.log.read_text().count("no line") == 2


def test_the_marker_of_pluggy_and_its_options_work_too(project, install):
    source = """
        import pluggy

        @pluggy.HookimplMarker("barca")(specname="barca_event")
        def count():
            open("heard", "a").close()

        @hookimpl(optionalhook=True)
        def barca_of_the_future(): ...
    """
    install("plain", source)
    assert project.get("total").json["warnings"] == []
    assert project.read("heard") == ""


def test_the_conformance_suite_plays_the_events_of_a_real_run(project, install):
    listener(install, "keys", "note(sorted({event['type'], *event}))")
    project.replace("p.py", "return sum(rows)", "print(rows)\n    1 / 0")
    for _ in range(2):
        project.get("total", code=1)
    played = {str(sorted({event["type"], *event})) for event in events_of_a_run()}
    assert set(project.read("heard").splitlines()) - played == set()


def test_a_command_with_no_listener_does_not_pay_for_pluggy(project, install):
    costly = {"pluggy", "typer", "inspect", "importlib.metadata"}
    if sys.version_info < (3, 14):  # From then on, NamedTuple imports it.
        costly.add("ast")
    project.get("total")
    for command in ("get", "status"):
        imports = project.barca(command, "total", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr.split()
        assert costly.intersection(imports) == set()
