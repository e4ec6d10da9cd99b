"""Version 0.1 of barca, taken from git. Hashes cover Python's version, so it has to run on this interpreter."""

import os
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest

RELEASE = "b364064"
BEFORE_THE_LEDGER = "285ecda"


def source_at(commit, folder):
    git = ["git", "-C", Path(__file__).parents[2]]
    if not shutil.which("git") or subprocess.run([*git, "cat-file", "-e", commit], capture_output=True).returncode:
        pytest.skip(f"this copy has no git history, so the code of {commit} can't be run")
    archive = subprocess.run([*git, "archive", commit], capture_output=True, check=True).stdout
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    return folder


def variables_for(source, install):
    build = tomllib.loads((source / "pyproject.toml").read_text())["tool"]["hatch"]["build"]
    return {"PYTHONPATH": install(source, build["targets"]["wheel"]["packages"])}


@pytest.fixture(scope="session")
def released_source(tmp_path_factory):
    """The repository as it was released."""
    return source_at(RELEASE, tmp_path_factory.mktemp("released"))


@pytest.fixture(scope="session")
def install_from_source(tmp_path_factory):
    """Lays a source tree's packages out as pip would, and returns the folder to put on PYTHONPATH."""

    def install(source, packages):
        site = tmp_path_factory.mktemp("site")
        project = tomllib.loads((source / "pyproject.toml").read_text())["project"]
        for package in packages:
            shutil.copytree(source / package, site / Path(package).name)
        files = [path.relative_to(site) for path in site.rglob("*.py")]
        (info := site / f"{project['name'].replace('-', '_')}-0.1.0.dist-info").mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {project['name']}\nVersion: 0.1.0\n")
        (info / "RECORD").write_text("".join(f"{path},,\n" for path in files))
        points = "".join(f"{name} = {target}\n" for name, target in project["entry-points"]["barca"].items())
        (info / "entry_points.txt").write_text(f"[barca]\n{points}")
        return str(site)

    return install


@pytest.fixture(scope="session")
def released(released_source, install_from_source):
    """The variables under which the `barca` command is the released one."""
    try:
        os.waitpid(os.posix_spawnp("true", ["true"], os.environ, setsid=True), 0)
    except NotImplementedError:
        pytest.skip("version 0.1 runs no step on this build of Python, whose posix_spawn lacks setsid")
    return variables_for(released_source, install_from_source)


@pytest.fixture(scope="session")
def before_the_ledger(tmp_path_factory, install_from_source):
    """As `released`, for the last version that stored baselines for the keys that a run left out."""
    return variables_for(source_at(BEFORE_THE_LEDGER, tmp_path_factory.mktemp("earlier")), install_from_source)
