"""Random programs that alias, mutate and rebind at import time: an edit that changes the value changes the digest."""

import builtins
import random
from types import ModuleType

import pytest
from trees import Tree, lower_bound

VALUES, FUNCTIONS = "AB", "fg"
START = ["A = [[]]", "B = [[]]", "def f(x=[]): return [[]]", "def g(x=[]): return [[]]"]
STATEMENTS = [
    *(
        "{v} = [{n}]",
        "{v} = {w}",
        "{v} = {w} + [{n}]",
        "{v} = [{w}]",
        "{v} = {w}[0]",
        "{v} = [len({w})]",
        "{v} += [{n}]",
    ),
    *("{w}.append({n})", "{w}.append({u})", "{w}[0].append({n})", "{w}[:] = [{n}]", "{v} = {f}()", "{v} = {f}({w})"),
    *("{f}()", "{f}({w})", "{f}().append({n})", "for t in ({w}, {u}): t.append({n})", "if {w}: {v} = [{n}]"),
    *(
        "def {d}(x=0): return {w}",
        "def {d}(x=0): return [{n}]",
        "def {d}(x={w}): return x",
        "def {d}(x=0): return {f}(x)",
    ),
    *("def {d}(x=0): {w}.append({n}); return []", "def {d}(x=[]): x.append({n}); return x", "{d} = {f}"),
    *("def {d}(x=0):\n    global {v}\n    {v} = [{n}]\n    return []", "{d} = lambda x=0: {w}", "{v}, {d} = {w}, {f}"),
    *("{v} = [t for t in {w}]", "{d} = {w}.append", "{v} = list({w})", "{v} = {{1: {w}}}[1]"),
]
ACROSS = ["from {m} import {v}", "from {m} import {d}", "from {m} import *", "{m}.{v} = {w}", "{m}.{d} = {f}"]
BELOW = {"a": "", "b": "a", "p": "ab"}


def statement(rng, module):
    def name(letters):
        return rng.choice(["", "", *(f"{other}." for other in BELOW[module])]) + rng.choice(letters)

    names = {"v": rng.choice(VALUES), "d": rng.choice(FUNCTIONS), "w": name(VALUES), "u": name(VALUES)}
    template = rng.choice(STATEMENTS + ACROSS * 2 * bool(BELOW[module]))
    return template.format(f=name(FUNCTIONS), n=rng.randrange(99), m=rng.choice(BELOW[module] or "-"), **names)


def sources(program, result):
    files = {m: "\n".join([*(f"import {each}" for each in BELOW[m]), *START, *program[m], ""]) for m in BELOW}
    files["p"] += f"from barca import asset\n@asset\ndef out(): return {result}\n"
    return files


def value(files):
    """What plain Python gives, or None if the program fails."""
    modules = {}
    own = {**vars(builtins), "__import__": lambda name, *rest: modules.get(name) or __import__(name, *rest)}
    try:
        for name, text in files.items():
            modules[name] = ModuleType(name)
            vars(modules[name])["__builtins__"] = own
            exec(text, vars(modules[name]))
        return repr(modules["p"].out())
    except (AttributeError, IndexError, RecursionError, TypeError):
        return None


def edited(rng, program):
    module = rng.choice(list(BELOW))
    lines = list(program[module])
    moved = lines.pop(rng.randrange(len(lines)))
    lines.insert(rng.randrange(len(lines) + 1), rng.choice([moved, statement(rng, module)]))
    return {**program, module: lines}


@pytest.mark.parametrize(("bound", "low"), [("", 0), ("LIMIT", 2), ("MOST_STEPS", 1), ("MOST_STEPS", 2)])
def test_no_edit_of_a_random_program_is_missed(tmp_path, monkeypatch, bound, low):
    if bound:
        lower_bound(monkeypatch, bound, low)
    tree = Tree(tmp_path)

    def digest(files):
        return tree.write({f"{name}.py": text for name, text in files.items()}).node().definition

    checked = 0
    for seed in range(400):
        rng = random.Random(seed)
        program = {module: [statement(rng, module) for _ in range(rng.randint(1, 4))] for module in BELOW}
        result = rng.choice(["A", "a.A", "b.A", "f()"])
        before = sources(program, result)
        for _ in range(4):
            after = sources(edited(rng, program), result)
            if len({value(before), value(after)} - {None}) == 2:
                checked += 1
                assert digest(before) != digest(after), (seed, before, after)
    assert checked > 100
