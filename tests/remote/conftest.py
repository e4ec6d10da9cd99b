"""Checkouts that share a remote."""

import pytest


@pytest.fixture
def bucket(tmp_path):
    return tmp_path / "shared földer"


@pytest.fixture
def clone(new_project, bucket):
    """Makes a checkout of a pipeline, at a new path each time, with the folder `bucket` as its remote."""
    made = []

    def make(source, files=(), **env):
        project = new_project(f"clone {len(made)}")
        made.append(project)
        project.pipeline(source)
        for name, text in dict(files).items():
            project.write(name, text)
        project.env |= {"BARCA_REMOTE_URI": str(bucket), **env}
        return project

    return make
