"""Values that are loaded on first use: once for each node, and never handed on changed."""

from collections import Counter
from textwrap import dedent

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
def test_changing_what_a_cached_helper_returned_affects_no_other_key(project, value):
    project.pipeline(PIPELINE.format(value=value, change="value[k] = 1"))
    assert project.get("seen", "-j", "1").value == {"k=a": ["a"], "k=b": ["b"], "k=c": ["c"]}


def test_a_cached_helper_whose_value_is_left_alone_runs_once_in_a_worker(project):
    project.pipeline(PIPELINE.format(value="{'x': [1]}", change=""))
    assert project.get("seen", "-j", "1").stderr.count("loading") == 1


LAZY_LOADS = {
    "cache": "@functools.cache\ndef get():\n    return load()",
    "lru_cache by call": "get = functools.lru_cache(maxsize=2)(load)",
    "global": """
        VALUE = OTHER = None
        def get():
            global VALUE, OTHER
            if VALUE is None:
                VALUE, OTHER = load(), {}
                VALUE.append("prepared")
            return VALUE
    """,
    "dict": """
        VALUES = {}
        def get(name="one"):
            if name not in VALUES:
                VALUES[name] = load()
            return VALUES[name]
    """,
    "attribute": """
        class Holder:
            def __init__(self):
                self.value = None
            def get(self):
                if self.value is None:
                    self.value = load()
                return self.value
        get = Holder().get
    """,
    "dict in an attribute": """
        class Holder:
            values = {}
            @classmethod
            def get(cls):
                if "one" not in cls.values:
                    cls.values["one"] = load()
                return cls.values["one"]
        get = Holder.get
    """,
}
LOADER = "import functools, socket\ndef load():\n    print('loading')\n    return [[]]\n"
CHAIN = """
    @asset(partitions={"k": partitions(list(range(4)))})
    def first(k):
        time.sleep(0.1 * (k % 2))
        return len(get()[0])

    @asset(partitions={"k": partitions_from(first)})
    def second(k, first):
        return first + len(get()[0]) + socket.AF_UNSPEC
"""


@pytest.mark.parametrize("fork", ["true", "false"])
@pytest.mark.parametrize("memo", LAZY_LOADS)
def test_a_memo_is_filled_once_for_each_node_and_again_after_a_change(project, memo, fork):
    project.write("barca.toml", f"[plugins.pool]\nfork = {fork}")
    project.pipeline(LOADER + dedent(LAZY_LOADS[memo]) + "\n" + dedent(CHAIN))
    assert project.get("second", "-j", "1").stderr.count("loading") == 2
    project.replace("p.py", "    time.sleep(0.1 * (k % 2))", "    get()[0].append(k)")
    assert list(project.get("first", "-j", "1").value.values()) == [1] * 4


@pytest.mark.parametrize("fork", ["true", "false"])
def test_a_memo_is_kept_while_the_keys_of_two_nodes_take_turns(project, fork):
    project.write("barca.toml", f"[plugins.pool]\nfork = {fork}")
    project.pipeline(LOADER + LAZY_LOADS["cache"] + "\n" + dedent(CHAIN).replace("range(4)", "range(12)"))
    log = project.get("second", "-j", "2").stderr
    loads = Counter(line.partition("[k=")[0] for line in log.splitlines() if line.endswith("loading"))
    assert len(loads) == 2 and max(loads.values()) <= 2


def test_a_memo_in_a_module_that_the_step_imports_is_filled_once(project):
    project.write("helpers.py", LOADER + dedent(LAZY_LOADS["global"]))
    project.pipeline("""
        @asset(partitions={"k": partitions([1, 2, 3])})
        def a(k):
            from helpers import get
            return len(get())
    """)
    assert project.get("a", "-j", "1").stderr.count("loading") == 1


def test_a_counter_beside_a_memo_is_no_memo(project):
    project.pipeline("""
        TOTALS = {}

        @asset(partitions={"k": partitions([1, 2, 3])})
        def a(k):
            if "n" not in TOTALS:
                TOTALS["n"] = 0
            TOTALS["n"] += k
            return TOTALS["n"]
    """)
    assert list(project.get("a", "-j", "1").value.values()) == [1, 2, 3]


@pytest.mark.parametrize("cache", ["functools.cache", "functools.lru_cache", "functools.lru_cache(maxsize=2)"])
def test_a_cache_around_a_librarys_function_is_a_memo_like_any_other(project, cache):
    project.pipeline(f"""
        import functools, runpy
        load = {cache}(runpy.run_path)
        assert load.__wrapped__ is runpy.run_path and load.__name__ == "run_path"
        @asset(partitions={{"k": partitions([1, 2, 3, 4])}})
        def seen(k):
            values = load("settings.txt")["values"]
            if k == 3:
                values.append("changed")
            return values[-1]
    """)
    for number in (1, 2):
        project.write("settings.txt", f"print('loading'); values = [{number}]")
        done = project.get("seen", "-j", "1")
        assert (list(done.value.values()), done.stderr.count("loading")) == ([number, number, "changed", number], 2)


def test_a_context_variable_that_a_key_sets_is_not_seen_by_the_next(project):
    change = "value = [WHO.get()]; WHO.set(k)"
    project.pipeline(
        PIPELINE.format(value="1", change=change) + "import contextvars\nWHO = contextvars.ContextVar('', default='')"
    )
    assert list(project.get("seen", "-j", "1").value.values()) == [[""]] * 3


BAG = """
import functools
class Bag:
    def __init__(self): self._items, self._sorted = [0], None
    def __iter__(self): return iter(self._items)
    def __len__(self): return len(self._items)
    def add(self, item): self._items.append(item)
    @functools.cached_property
    def first(self):
        self._sorted = sorted(self._items)
        return self._sorted[0]
"""


@pytest.mark.parametrize("held", ["shared()", "BAG"])
def test_a_librarys_container_may_be_read_by_every_key_and_changed_for_none(project, held):
    project.install("../site-packages", "bags", "1")
    project.write("../site-packages/bags.py", BAG)
    project.env["PYTHONPATH"] = str(project.root.parent / "site-packages")
    change = f"value = {held}; k == 'b' and value.add(1); value.first"
    project.pipeline("import bags\nBAG = bags.Bag()" + PIPELINE.format(value="bags.Bag()", change=change))
    done = project.get("seen", "-j", "1")
    assert (list(done.value.values()), done.stderr.count("loading")) == ([[0], [0, 1], [0]], 2)


def test_a_seeded_generator_inside_a_librarys_object_starts_each_key_afresh(project):
    project.install("../site-packages", "dice", "1")
    project.write("../site-packages/dice.py", "import random\nclass Die:\n    def __init__(s): s._r = random.Random(1)")
    project.env["PYTHONPATH"] = str(project.root.parent / "site-packages")
    project.pipeline("import dice\nDIE = dice.Die()" + PIPELINE.format(value="1", change="value = [DIE._r.random()]"))
    done = project.get("seen", "-j", "1")
    assert (len({number for [number] in done.value.values()}), done.stderr.count("loading")) == (1, 1)
