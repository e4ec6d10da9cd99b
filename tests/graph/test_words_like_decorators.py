"""A word that only spells a decorator's name refuses no file, and a real use of the decorator never vanishes."""

import pytest
from trees import Tree

STEP = "\n@asset\ndef out(): return 1\n"
IMPORTS = ["from barca import asset, sensor, task\n", "from barca import *\n"]


@pytest.mark.parametrize("imports", IMPORTS)
@pytest.mark.parametrize(
    "code",
    [
        "HELP = 'mark it with @sensor'",
        "def query(n): return f'delete from task where id = {n}'",
        "class Doc:\n    '''Use\n    @task\n    def f(): ...\n    '''",
        "from typing import Literal\nKind = list[Literal['asset']]\ndef f(kind: Literal['sensor']) -> 'task': pass",
        "Rows = dict['asset', 'task']",
        "def f(x: task): pass",
        "class Job:\n    sensor: str = 'a'\n    label = sensor.upper() + sensor",
        "class Job:\n    def task(self): pass\n    run = task",
        "def register(task):\n    @task\n    def f(): pass",
        "class Job:\n    task = staticmethod\n    @task\n    def f(): pass",
        "task = 'fit'\nN = len(task)\ndef f(): return task",
        "for sensor in 'ab':\n    print(sensor)",
    ],
)
def test_a_word_is_no_reason_to_refuse_a_file(tmp_path, imports, code):
    graph = Tree(tmp_path, {"p.py": imports + code + STEP}).graph()
    assert (graph.problems, list(graph.nodes)) == ([], ["p.py:out"])


@pytest.mark.parametrize("imports", IMPORTS)
@pytest.mark.parametrize(
    "code",
    [
        "try:\n    @task\n    def f(): pass\nfinally:\n    pass",
        "while True:\n    @sensor()\n    def f(): pass",
        "if __name__ == '__main__':\n    @task\n    def f(): pass",
        "class Job:\n    @task\n    def task(self): pass",
        "def make():\n    import barca\n    @barca.task\n    def f(): pass",
        "from functools import partial\nnightly = partial(task, retries=2)",
    ],
)
def test_a_decorator_that_declares_no_node_is_reported(tmp_path, imports, code):
    assert Tree(tmp_path, {"p.py": imports + code + STEP}).graph().problems
