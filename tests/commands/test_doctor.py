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
