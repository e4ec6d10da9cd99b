import shutil

import pytest

from barca_core.testing.dependencies import DependencySuite


class TestFile(DependencySuite):
    kind = "file"

    def put(self, project, name, text):
        project.write(name, text) if text else (project.root / name).unlink()


class TestDatabase(TestFile):
    kind = "database"


class TestWrote(TestFile):
    kind = "wrote"


class TestChanged(TestFile):
    kind = "changed"


class TestSize(TestFile):
    kind = "size"


class TestTime(TestFile):
    kind = "mtime"
    by_content = False


class TestExists(DependencySuite):
    kind = "exists"

    def put(self, project, name, text):
        path = project.root / name
        path.rmdir() if path.is_dir() else path.unlink(missing_ok=True)
        if text:
            path.mkdir() if "first" in text else path.touch()


class TestLink(DependencySuite):
    kind = "link"

    def put(self, project, name, text):
        (project.root / name).unlink(missing_ok=True)
        if text:
            (project.root / name).symlink_to(f"target-{len(text)}")


class TestGlob(DependencySuite):
    names = ("one/*", "é two/**/*.csv", "three/*.csv")
    can_be_missing = False

    @pytest.fixture(autouse=True, params=["glob", "glob-all"])
    def each_kind(self, request):
        self.kind = request.param

    def put(self, project, name, text):
        folder = name.partition("/")[0]
        shutil.rmtree(project.root / folder, ignore_errors=True)
        if text:
            project.write(f"{folder}/{text}.csv", "")


class TestVariable(DependencySuite):
    kind = "env"

    def put(self, project, name, text):
        project.environ.update({name: text}) if text else project.environ.pop(name)


class TestVariablePattern(TestVariable):
    kind = "env-like"
    names = ("ONE_*", "TWO", "THREE__*")

    def put(self, project, name, text):
        super().put(project, name.replace("*", "x"), text)


class TestUrl(DependencySuite):
    kind = "url"

    @pytest.fixture(autouse=True)
    def site(self, web):
        self.web, self.names = web, [f"{web.url}/{path}" for path in ("one.csv", "a%20b/two", "three?year=2030")]

    def put(self, project, name, text):
        self.web.files[name.removeprefix(self.web.url)] = text and text.encode()
