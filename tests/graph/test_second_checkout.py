"""A checkout whose imports lead into another says so."""

import pytest

PIPELINE = "from barca import asset\nfrom shop.settings import NAME\n@asset\ndef name(): return NAME"


def checkout(project, base):
    project.write(f"{base}/shop/__init__.py", "")
    project.write(f"{base}/shop/settings.py", f"NAME = {project.root.name!r}")
    project.write("p.py", PIPELINE)
    return project


@pytest.mark.parametrize("base", ["src", "packages/shop/lib"])
def test_every_command_names_the_other_checkout(new_project, base):
    first, second = (checkout(new_project(name), base) for name in ("first", "second"))
    second.env["PYTHONPATH"] = str(first.root / base)
    for command in (["get"], ["get"], ["get", "--dry-run"], ["status"]):
        [warning] = second.barca(*command).json["warnings"]
        assert warning["kind"] == "other_checkout"
        assert f"another checkout, {first.root}," in warning["message"]


def test_a_projects_own_folder_and_an_unrelated_one_give_no_warning(new_project, tmp_path):
    own, library = checkout(new_project("own"), "src"), new_project("library")
    library.write("tools.py", "")
    own.write("p.py", f"import tools\n{PIPELINE}")
    (tmp_path / "link").symlink_to(own.root)
    own.env["PYTHONPATH"] = f"{tmp_path}/link/src:{library.root}"
    assert own.barca("status").json["warnings"] == []
