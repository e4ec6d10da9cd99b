import json
import os
import signal

import pytest

from barca_core.service.running import Request, execute
from barca_core.service.session import Session
from barca_server.spare import SpareWorker, _has_spoken


class Watch:
    def __init__(self, project, *arguments):
        self.project, self.seen = project, 0
        self.out, self.err = project.root.parent / "watch.out", project.root.parent / "watch.err"
        with self.out.open("w") as out, self.err.open("w") as err:
            self.process = project.start("watch", *arguments, "-o", "value", "--json", stdout=out, stderr=err)

    def next(self):
        """The next run's JSON."""
        self.project.wait_until(lambda: self.out.read_text().count("\n") > self.seen or self.process.poll(), 30)
        assert self.process.poll() is None, self.err.read_text()
        self.seen += 1
        return json.loads(self.out.read_text().splitlines()[self.seen - 1])

    def value(self):
        return self.next()["final_output"]

    def save(self, name, text):
        """By a rename, so that no run sees half of it."""
        path, draft = self.project.root / name, self.project.root.parent / "draft"
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_text(text)
        os.replace(draft, path)

    def edit(self, name, old, new):
        assert old in self.project.read(name)
        self.save(name, self.project.read(name).replace(old, new))


def test_edits_to_code_and_to_read_files_run_what_they_made_stale(project):
    outside = project.root.parent / "shared" / "rate"
    project.write(outside, "2")
    project.write("lib/helpers.py", "def bump(n):\n    return n + 1")
    project.pipeline(f"""
        from lib.helpers import bump

        @sensor
        def rate_file():
            return {str(outside)!r}

        @asset
        def count():
            Path("left.txt").write_text(str(time.time()))
            return len(list(Path("build/in").glob("**/*.csv")))

        @asset(inputs={{"count": count, "rate_file": rate_file}})
        def total(count, rate_file):
            return bump(count) * int(open(rate_file).read())
    """)
    watch = Watch(project, "total")
    assert watch.value() == 2
    watch.edit("p.py", "@sensor", "# A remark.\n@sensor")
    watch.save("notes.txt", "unread")
    watch.edit("lib/helpers.py", "+ 1", "+ 10")
    run = watch.next()
    assert (run["final_output"], run["steps_executed"]) == (20, 2)
    watch.save(outside, "3")
    assert watch.value() == 30
    watch.save("build/in/2027/a.csv", "")
    assert watch.value() == 33
    watch.save("build/in/2027/b.csv", "")
    assert watch.value() == 36
    watch.process.send_signal(signal.SIGINT)
    assert project.finish(watch.process).code == 130
    assert project.barca("history").json["total"] == 5


def test_watch_outlives_mistakes_and_retries_a_failure_when_its_data_is_fixed(project):
    project.write("data/n", "one")
    project.pipeline("""
        @asset
        def n():
            Path("scratch").write_text("a file of the run's own")
            return int(open("data/n").read())

        @task(inputs={"n": n})
        def show(n):
            return n + 1
    """)
    watch = Watch(project, "show")
    assert watch.next()["status"] == "failed"

    def fixed():
        watch.save("data/n", "1")
        return watch.out.read_text().count("\n") > 1

    project.wait_until(fixed)
    assert watch.value() == 2
    watch.edit("p.py", "n + 1", "n +")
    project.wait_until(lambda: "p.py:12" in watch.err.read_text())
    watch.edit("p.py", "n +", "n + 5")
    assert watch.value() == 6
    assert "'show'" in project.error("watch", "shw")


@pytest.fixture
def warmed(project, tmp_path, monkeypatch):
    """Gets `x` with a spare worker that was prepared before `change` was made. `early` says if it had imported."""
    site = tmp_path / "site-packages"
    project.install(site, "heavy", "1")
    project.write(
        site / "heavy.py",
        """
        import os, sys, colorsys
        early = not any(type(finder).__name__ == "ProjectFinder" for finder in sys.meta_path)
        mode = os.environ.setdefault("HEAVY_MODE", "usual")
        """,
    )
    monkeypatch.syspath_prepend(site)
    monkeypatch.setenv("PYTHONPATH", str(site))
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    project.pipeline("import heavy\n@asset\ndef x():\n    return [heavy.early, heavy.mode]")
    spare = SpareWorker()

    def get(change):
        with Session.open(str(project.root)) as session:
            spare.prepare(session)
        project.wait_until(lambda: _has_spoken(spare._waiting.worker))
        change()
        with Session.open(str(project.root)) as session:
            spare.offer(session)
            return execute(session, Request("get", ["x"], output="value")).report["final_output"]

    yield get
    spare.close()


def test_a_spare_worker_has_the_libraries_and_runs_the_new_code(project, warmed):
    assert warmed(lambda: project.replace("p.py", "heavy.mode", "os.environ['HEAVY_MODE'], 1")) == [True, "usual", 1]


def test_reads_are_seen_through_names_that_a_preloaded_library_has_kept(project, warmed, tmp_path):
    with open(tmp_path / "site-packages/heavy.py", "a") as library:
        library.write("from os import stat\nfrom pyarrow.csv import read_csv\n")
    project.write("a.csv", "n\n1")
    project.write("b", "four")
    project.replace("p.py", "heavy.mode", "len(heavy.read_csv('a.csv')), heavy.stat('b').st_size")
    assert warmed(lambda: None) == [True, 1, 4]
    project.write("a.csv", "n\n1\n2")
    assert warmed(lambda: None) == [True, 2, 4]
    project.write("b", "longer")
    assert warmed(lambda: None) == [True, 2, 6]


def test_a_spare_worker_never_holds_user_code_that_a_library_imported(project, warmed, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", f"{os.environ['PYTHONPATH']}:{project.root}")
    project.write("heavy_settings.py", "mode = 'old'")
    with open(tmp_path / "site-packages/heavy.py", "a") as library:
        library.write("from heavy_settings import mode\n")
    assert warmed(lambda: project.replace("heavy_settings.py", "old", "new")) == [False, "new"]


def test_a_spare_worker_is_dropped_when_packages_change(project, warmed, tmp_path):
    site = tmp_path / "site-packages"

    def upgrade():
        project.replace(site / "heavy.py", "usual", "newer")
        os.rename(site / "heavy-1.dist-info", site / "heavy-2.dist-info")

    assert warmed(upgrade) == [False, "newer"]


def test_code_that_configures_a_library_before_importing_it_still_does(project, warmed):
    setting = "os.environ['HEAVY_MODE'] = 'mine'\nimport heavy"
    assert warmed(lambda: project.replace("p.py", "import heavy", setting)) == [False, "mine"]


def test_a_library_that_is_imported_before_any_variable_is_set_is_still_preloaded(project, warmed):
    project.replace("p.py", "import heavy", "import heavy\nos.environ['HEAVY_MODE'] = 'late'")
    assert warmed(lambda: None) == [True, "usual"]


def test_a_project_module_is_not_hidden_by_one_that_a_library_imported(project, warmed):
    def shadow():
        project.write("colorsys.py", "MINE = 1")
        project.replace("p.py", "heavy.mode", "colorsys.MINE")
        project.replace("p.py", "import heavy", "import heavy, colorsys")

    assert warmed(shadow) == [False, 1]
