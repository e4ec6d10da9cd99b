import pytest


@pytest.fixture
def at(project):
    """`at(time, target, ...)` is a `get` as of that time. It returns the value and, by node, the keys that ran."""

    def get(time, *arguments, **options):
        done = project.get(*arguments, "--as-of", time, **options)
        ran = {
            name: [label.partition("=")[2] for label in step["partitions"]["will_run_keys"]]
            if "partitions" in step
            else ""
            for name, step in done.by_name.items()
            if "attempts" in step
        }
        return done.json.get("final_output"), ran

    return get
