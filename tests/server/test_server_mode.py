import os
import re
import signal
import socket
import subprocess
import sys
import textwrap

import pytest
from serving import Served

import barca


def plain(text):
    """Without what differs between any two runs."""
    text = re.sub(r'"?\b[0-9a-f]{12}\b"?', "ID", text)
    return re.sub(r"\d+\.\d+(e-\d+)?|\d+s ago", "N", text)


@pytest.mark.parametrize(
    "line",
    [
        "get total p.py",
        "get keyed,total -o value",
        "get keyed --partition k=a -o path",
        "get bad,total --pretty",
        "get totl",
        "get keyed --partition k=z",
        "get total --dry-run --refresh raw",
        "run ship --pretty",
        "list ./ --limit 2",
        "status total --sample 2",
        "stats raw --pretty",
        "history --status failed --all --pretty",
        "logs --stream stdout",
    ],
)
def test_a_command_prints_as_it_does_locally(shared, line):
    shared.finish("get", "total", "keyed")
    remote = shared.project.barca(*line.split(), "--server", shared.url, code=None)
    local = shared.project.barca(*line.split(), code=None)
    assert (remote.code, plain(remote.stdout), plain(remote.stderr)) == (
        local.code,
        plain(local.stdout),
        plain(local.stderr),
    )
    assert remote.stdout or remote.code or line.startswith("logs")


def test_a_client_with_no_project_uses_the_configured_server(shared, new_project):
    elsewhere = new_project("elsewhere")
    elsewhere.write("barca.toml", f'[server]\nurl = "{shared.url}/"')
    done = elsewhere.get("total", "--refresh", "raw")
    assert done.value == 6
    assert "[p.py:raw] two <b>" in done.stderr
    assert elsewhere.barca("history", done.json["run_id"], "--server").json["run"]["triggered_by"] == "client"
    assert elsewhere.barca("logs", "-f", "--stream", "stdout", "--pretty").stdout == "one\ntwo <b>\n"
    assert elsewhere.barca("list", "--local").json["nodes"] == []
    assert "'default', not 'prod'" in elsewhere.error("get", "total", "--env", "prod")
    assert "--local" in elsewhere.error("get", "total", "-j", "2")
    assert not (elsewhere.root / ".barca").exists()


def test_ctrl_c_cancels_the_run_on_the_server(shared):
    process = shared.project.start("run", "slow", "--partition", "n=3", "--server", shared.url)
    shared.project.wait_until("began-3")
    process.send_signal(signal.SIGINT)
    assert shared.project.finish(process).code == 130
    assert shared.get("/runs", target="slow")["runs"][0]["status"] == "cancelled"


def test_the_python_api_returns_real_values(shared, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert barca.get("keyed,total", server=shared.url) == {"keyed": {"k=a": ("a", 1), "k=b/c": ("b/c", 1)}, "total": 6}
    monkeypatch.setenv("BARCA_SERVER", shared.url)
    assert barca.get("keyed", partition={"k": {"a"}}, server=True) == {"k=a": ("a", 1)}
    assert barca.run("ship", server=True) == {"shipped": float("inf")}
    with pytest.raises(barca.BarcaError) as raised:
        barca.get("bad", server=True)
    assert (raised.value.kind, raised.value.node) == ("step_failed", "p.py:bad")
    assert "boom" in raised.value.traceback


def test_files_and_lazy_tables_from_a_server_outlast_the_call(project):
    project.pipeline("""
        import polars as pl

        @asset
        def model():
            (output_dir() / "weights").write_text("7")
            return output_dir()

        @asset
        def rows() -> pl.LazyFrame:
            return pl.LazyFrame({"n": [8]})
    """)
    server = Served(project)
    script = f"""
        import barca
        from p import model, rows

        folder, table = (barca.get(each, server={server.url!r}) for each in (model, rows))
        print((folder / "weights").read_text(), table.collect().item(), folder)
    """
    command = [sys.executable, "-c", textwrap.dedent(script)]
    *values, folder = subprocess.check_output(command, cwd=project.root, text=True).split()
    assert (values, os.path.exists(folder)) == (["7", "8"], False)
    server.stop()


def test_a_server_that_is_not_there_is_an_error_and_nothing_runs_here(project):
    project.pipeline("@task\ndef ship():\n    Path('ran').touch()")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        assert url in project.error("run", "ship", code=3, env={"BARCA_SERVER": url})
    assert "No server is configured" in project.error("run", "ship", "--server")
    assert "http://HOST:PORT" in project.error("run", "ship", "--server=nowhere")
    assert not (project.root / "ran").exists()
