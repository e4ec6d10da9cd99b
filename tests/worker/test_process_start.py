"""What a step finds when its worker has started, on any build of Python."""

import os

# As on builds against an old C library, such as conda-forge's.
OLD_BUILD = """
import os
spawn = os.posix_spawn
def posix_spawn(*arguments, setsid=False, **options):
    if setsid:
        raise NotImplementedError("posix_spawn: setsid unavailable on this platform")
    return spawn(*arguments, **options)
os.posix_spawn = posix_spawn
"""


def test_a_worker_leads_its_own_session_where_python_cannot_spawn_one(project, executor):
    project.write("../site/sitecustomize.py", OLD_BUILD)
    project.pipeline("@asset\ndef a():\n    return os.getsid(0)")
    session = project.get("a", env={"PYTHONPATH": str(project.root.parent / "site")}).value
    assert session != os.getsid(0)


def test_a_step_has_no_arguments(project, executor):
    project.pipeline("""
        import argparse

        parser = argparse.ArgumentParser()
        parser.add_argument("--epochs", default=3)
        AT_IMPORT = parser.parse_args().epochs

        @asset
        def a():
            return [AT_IMPORT, parser.parse_args().epochs, sys.argv[1:]]
    """)
    assert project.get("a").value == [3, 3, []]
