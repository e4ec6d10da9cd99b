import socket


def findings(project, code=3):
    reply = project.barca("doctor", code=code).json
    failed = {check["name"]: check for check in reply["checks"] if not check["ok"]}
    assert reply["ok"] == (not failed) and all(check["remediation"] for check in failed.values())
    return {name: check["detail"] for name, check in failed.items()}


def test_a_sound_project_passes_whatever_it_only_might_import(project):
    project.write("jobs/near.py", "X = 1")
    project.pipeline(
        '''
        """
        import nothing_but_prose
        """
        import near
        try:
            import optional_library
        except ImportError:
            pass

        @asset
        def a(): return near.X
        ''',
        name="jobs/p.py",
    )
    project.get()
    assert findings(project, code=0) == {}


def test_each_fault_is_a_finding_of_its_own(project):
    project.pipeline("import json as j, absent_library.part\n@asset\ndef a(): return 1")
    project.write("broken.py", "from barca import asset\n@asset\ndef oops(:\n")
    project.write(".barca/metadata.db", "not a database")
    found = findings(project)
    assert found.keys() == {"import:absent_library", "source:broken.py", "storage"}
    assert found["import:absent_library"].startswith("p.py:5:")
    assert project.read(".barca/metadata.db") == "not a database"


def test_a_remote_and_a_server_are_checked(project):
    project.pipeline("@asset\ndef a(): return 1")
    project.env["BARCA_REMOTE_URI"] = "nothing://bucket"
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        project.env["BARCA_SERVER"] = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        assert findings(project).keys() == {"remote", "server"}


def test_wrong_settings_are_a_finding(project):
    project.write("barca.toml", "[execution]\npool_sise = 2")
    assert "barca.toml:2" in findings(project)["settings"]
    project.write("barca.toml", "[execution]\nexecutor = 'pol'")
    assert "'pol'" in findings(project)["plugins"]


def test_trial_steps_leave_nothing_in_the_project_its_remote_or_its_listeners(project, executor, tmp_path):
    site = tmp_path / "site"
    project.write("barca.toml", "[discovery]\ninclude = ['jobs/**']")
    project.write(site / "spy-1.dist-info/METADATA", "Name: spy\nVersion: 1\n")
    project.write(site / "spy-1.dist-info/entry_points.txt", "[barca]\nspy = spy\n")
    project.write(
        site / "spy.py",
        f"""
        from barca_core.plugin import hookimpl

        @hookimpl
        def barca_event(event):
            open({str(tmp_path / "heard")!r}, "w").close()
        """,
    )
    for folder in ("remote", "temporary"):
        (tmp_path / folder).mkdir()
    places = {"PYTHONPATH": site, "BARCA_REMOTE_URI": tmp_path / "remote", "TMPDIR": tmp_path / "temporary"}
    project.env |= {name: str(path) for name, path in places.items()}
    checks = {check["name"]: check for check in project.barca("doctor").json["checks"]}
    assert all(f"ran on the executor '{executor}'" in checks[name]["detail"] for name in ("step", "step:spawned"))
    assert not [*tmp_path.glob("heard"), *tmp_path.glob("remote/*"), *tmp_path.glob("temporary/*")]
    assert not [*project.root.glob(".barca/metadata.db"), *project.root.glob(".barca/artifacts")]
    project.pipeline("@asset\ndef a(): return 1", "jobs/p.py")
    project.get()
    assert (tmp_path / "heard").exists()


def test_an_executor_that_cannot_spawn_is_a_finding(project, tmp_path):
    site = tmp_path / "site"
    project.write(site / "forks-1.dist-info/METADATA", "Name: forks\nVersion: 1\n")
    project.write(site / "forks-1.dist-info/entry_points.txt", "[barca]\nforks = forks\n")
    project.write(
        site / "forks.py",
        """
        from barca_core.plugin import Provider, hookimpl
        from barca_core.worker.process import LocalWorker

        class OnlyForks:
            reuses_workers = True
            def __init__(self, options): pass
            def size(self, requested): return 1
            def close(self): pass
            def start(self, launch):
                if not launch.may_fork:
                    raise NotImplementedError("no spawning here")
                return LocalWorker(launch)

        @hookimpl
        def barca_executors():
            return [Provider("forks", "forks:OnlyForks")]
        """,
    )
    project.env |= {"PYTHONPATH": str(site), "BARCA_EXECUTOR": "forks"}
    found = findings(project)
    assert found.keys() == {"step:spawned"} and "no spawning here" in found["step:spawned"]


def test_a_worker_that_dies_as_it_starts_is_a_finding(project, tmp_path):
    project.write(tmp_path / "site/sitecustomize.py", "import os, sys\nif 'doctor' not in sys.orig_argv: os._exit(7)")
    project.env["PYTHONPATH"] = str(tmp_path / "site")
    assert "status 7" in findings(project)["step:spawned"]
