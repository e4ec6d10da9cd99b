import pytest

PIPELINE = """
import functools

@functools.cache
def shared():
    print("loading")
    return {value}

@asset(partitions={{"k": partitions(["a", "b", "c"])}})
def seen(k):
    value = shared()
    {change}
    return sorted(value)
"""


@pytest.mark.parametrize("value", ["{}", "__import__('pandas').DataFrame(index=[0])"])
@pytest.mark.xfail(reason="needs a process for each key that changes something")
def test_changing_what_a_cached_helper_returned_affects_no_other_key(project, value):
    project.pipeline(PIPELINE.format(value=value, change="value[k] = 1"))
    assert project.get("seen", "-j", "1").value == {"k=a": ["a"], "k=b": ["b"], "k=c": ["c"]}


def test_a_cached_helper_whose_value_is_left_alone_runs_once_in_a_worker(project):
    project.pipeline(PIPELINE.format(value="{'x': [1]}", change=""))
    assert project.get("seen", "-j", "1").stderr.count("loading") == 1
