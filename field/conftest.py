"""What a scenario may need. Each fixture gives a function that returns the variables of one more project."""

import importlib.util
import itertools
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from environments import link_environment
from projects import BIN, ENVIRONMENT


def pytest_sessionstart(session):
    """Before any worker of xdist runs a test, since a new link changes the times of a package's files."""
    if not hasattr(session.config, "workerinput"):
        # Hard links can't leave their file system.
        folder = tempfile.TemporaryDirectory(prefix=f"{Path(sys.prefix).name}-", dir=Path(sys.prefix).parent)
        session.config.add_cleanup(folder.cleanup)
        link_environment(folder.name)
        os.environ["FIELD_OTHER_ENVIRONMENT"] = folder.name


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def server(command, ready, stop=signal.SIGTERM, **options):
    """Runs a server, from when its log has the text `ready`."""
    with tempfile.NamedTemporaryFile() as log:
        process = subprocess.Popen(command, env=ENVIRONMENT | {"LC_ALL": "C"}, stdout=log, stderr=log, **options)
        try:
            deadline = time.monotonic() + 300
            while ready not in (text := Path(log.name).read_text()):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"{command} did not start:\n{text}")
                time.sleep(0.05)
            yield
        finally:
            process.send_signal(stop)
            process.wait()


def postgres_programs():
    """The folder of Postgres's server. The system's comes first, since every user may run it."""
    folders = [BIN]
    if pg_config := shutil.which("pg_config"):
        folders.insert(0, Path(subprocess.run([pg_config, "--bindir"], capture_output=True, text=True).stdout.strip()))
    return next((folder for folder in folders if (folder / "initdb").exists()), None)


@pytest.fixture(scope="session")
def postgres():
    """An empty database on a real server, named in WAREHOUSE_URL."""
    import psycopg

    if not (programs := postgres_programs()):
        pytest.skip("Postgres's server is not installed")
    port, numbers = free_port(), itertools.count()
    url = f"postgresql://field@127.0.0.1:{port}"

    def new_database():
        name = f"warehouse_{next(numbers)}"
        with psycopg.connect(f"{url}/postgres", autocommit=True) as connection:
            connection.execute(f"create database {name}")
        return {"WAREHOUSE_URL": f"{url}/{name}"}

    with tempfile.TemporaryDirectory() as folder:
        options = {"cwd": folder}
        if os.geteuid() == 0:  # Postgres refuses to run as root.
            shutil.chown(folder, "nobody")
            options["user"] = "nobody"
        initdb = [programs / "initdb", "-D", folder, "-U", "field", "-A", "trust", "-E", "UTF8", "--no-locale", "-N"]
        subprocess.run(initdb, check=True, **options)
        command = [programs / "postgres", "-D", folder, "-h", "127.0.0.1", "-p", str(port), "-k", "", "-F"]
        with server(command, "ready to accept connections", stop=signal.SIGQUIT, **options):
            yield new_database


@pytest.fixture(scope="session")
def s3():
    """An empty bucket on moto's server, named in BUCKET."""
    import httpx

    port, numbers = free_port(), itertools.count()
    endpoint = f"http://127.0.0.1:{port}"

    def new_bucket():
        name = f"bucket-{next(numbers)}"
        httpx.put(f"{endpoint}/{name}", timeout=120, trust_env=False).raise_for_status()
        return {"AWS_ENDPOINT_URL": endpoint, "BUCKET": name}

    with server([sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)], "Running on"):
        yield new_bucket


@pytest.fixture(scope="session")
def torch():
    """No variables, but a skip where `install` found no CPU build of torch."""
    if not importlib.util.find_spec("torch"):
        pytest.skip("torch is not installed")
    return dict
