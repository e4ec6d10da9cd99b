from textwrap import dedent

import pytest

PIPELINE = """
@asset()
def rows():
    return [1, 2]

@asset(inputs={"rows": rows})
def total(rows):
    return sum(rows)
"""


@pytest.fixture
def install(project, tmp_path):
    """Puts a distribution with one plugin on the path of the project's commands."""
    site = tmp_path / "site"
    project.env["PYTHONPATH"] = str(site)
    project.pipeline(PIPELINE)

    def install(name, source, module=None):
        (info := site / f"acme_{name}-2.0.dist-info").mkdir(parents=True)
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: acme-{name}\nVersion: 2.0\n")
        (info / "entry_points.txt").write_text(f"[barca]\n{name} = {module or f'acme_{name}'}\n\n[other]\na = b\n")
        (site / f"acme_{name}.py").write_text("from barca_core.plugin import *\n" + dedent(source))
        return site

    return install
