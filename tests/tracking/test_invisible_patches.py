"""A step finds whatever barca has patched as plain Python has it."""

import json
import subprocess
import sys
from textwrap import dedent

import pytest

# Finds every function of these modules and of their classes, so that a new patch is covered without being named.
SURVEY = """
import abc, copy, importlib, inspect, pickle, types, warnings, weakref
from unittest import mock
import cloudpickle

MODULES = "os functools random linecache multiprocessing.spawn importlib.machinery sqlite3 duckdb polars pyarrow"
MODULES += " pyarrow.fs pyarrow.csv pyarrow.dataset pyarrow.parquet jinja2 dotenv.variables pydantic_settings"

def attempt(function, *args):
    try:
        return str(function(*args)).partition(" at 0x")[0]
    except Exception as error:
        return type(error).__name__

def members():
    for module in map(importlib.import_module, filter(is_installed, MODULES.split())):
        for name, value in list(vars(module).items()):
            yield f"{module.__name__}:{name}", module, name
            if isinstance(value, type):
                yield from ((f"{module.__name__}:{name}.{each}", value, each) for each in dir(value))
    yield from ((f"os:_Environ.{each}", type(os.environ), each) for each in dir(os.environ))

def is_installed(name):
    return importlib.util.find_spec(name.partition(".")[0])

def is_patched(owner, name):
    value = inspect.getattr_static(owner, name, None)
    return callable(value) and type(value) is not value.__class__

def mocked(owner, name):
    before = getattr(owner, name)
    with mock.patch.object(owner, name, autospec=True) as spec:
        signature = attempt(inspect.signature, spec)
    return signature, getattr(owner, name) == before

def of_function(owner, name):
    value = getattr(owner, name)
    holder = type("Holder", (), {"kept": value})
    checks = {
        "repr": repr, "class": lambda f: f.__class__, "builtin": inspect.isbuiltin, "function": inspect.isfunction,
        "signature": inspect.signature, "arguments": inspect.getfullargspec, "doc": inspect.getdoc,
        "names": lambda f: (f.__name__, f.__qualname__, f.__module__), "source": inspect.getsource,
        "attributes": lambda f: sorted(vars(f)), "unwrapped": lambda f: inspect.unwrap(f) is f,
        "copied": lambda f: (copy.copy(f) is f, copy.deepcopy(f) is f), "weak": lambda f: bool(weakref.ref(f)),
        "supported": lambda f: [f in os.supports_fd, f in os.supports_dir_fd, f in os.supports_follow_symlinks],
        "mocked": lambda f: mocked(owner, name),
    }
    if not isinstance(owner, type):
        checks["binds"] = lambda f: isinstance(holder().kept, types.MethodType)
    found = {check: attempt(function, value) for check, function in checks.items()}
    return found | {f"sent by {each.__name__}": attempt(sent, each, value) for each in (pickle, cloudpickle)}

def sent(pickler, value):
    return callable(pickle.loads(pickler.dumps(value)))

def of_class(owner):
    subclass = [attempt(lambda: types.new_class("Mine", bases).__mro__) for bases in ((owner,), (owner, abc.ABC))]
    return [repr(type(owner)), repr(owner.__mro__), *subclass, owner.__flags__ & 0x700]

def survey(wanted):
    warnings.simplefilter("ignore")
    found = {}
    for label, owner, name in members():
        if is_patched(owner, name) if wanted is None else label in wanted:
            found[label] = of_function(owner, name) | {"owner": of_class(owner) if isinstance(owner, type) else None}
    return found

@asset
def out():
    return survey(None)
"""


def in_plain_python(project, expression):
    command = [sys.executable, "-c", f"import json, p; print(json.dumps({expression}))"]
    return json.loads(subprocess.run(command, cwd=project.root, stdout=subprocess.PIPE, check=True).stdout)


def is_harmless(check, plain):
    """What could not be pickled, copied or weakly referred to may be now, and no signature may be a vague one."""
    if check in ("signature", "arguments"):
        return plain["signature"] in ("ValueError", "(*args, **kwargs)")
    return check.startswith(("sent", "copied", "weak")) and "Error" in plain[check]


def test_each_patched_function_and_its_class_look_like_the_original(project):
    pytest.importorskip("cloudpickle")
    project.pipeline(SURVEY)
    patched = project.get("out").value
    assert {"os:stat", "sqlite3:Cursor.execute", "pyarrow:OSFile.__new__", "polars:read_csv"} <= patched.keys()
    plain = in_plain_python(project, f"p.survey({set(patched)})")
    differences = {
        (label, check): (answer, patched[label][check])
        for label, answers in plain.items()
        for check, answer in answers.items()
        if answer != patched[label][check] and not is_harmless(check, answers)
    }
    assert not differences, "\n".join(map(str, differences.items()))


BEHAVIOURS = {
    "deep recursion through a cache": """
        import functools
        down = functools.cache(lambda n: n and up(n - 1))
        up = functools.cache(lambda n: n and down(n - 1))
        return down(300), isinstance(up, type(functools.cache(len)))
    """,
    "the classes of what pyarrow makes": """
        import pyarrow as pa, pyarrow.fs
        class Logged(pa.OSFile):
            def __init__(self, *args):
                self.args = args
        return (
            type(pa.input_stream("barca.toml")) is pa.OSFile, Logged("barca.toml", "r").args,
            type(pa.fs.FileSystem.from_uri("/")[0]) is pa.fs.LocalFileSystem, pa.memory_map is pa.lib.memory_map,
        )
    """,
    "the callbacks of a connection": """
        import sqlite3
        db, statements, actions = sqlite3.connect(":memory:"), [], []
        db.set_trace_callback(statements.append)
        db.set_authorizer(lambda action, *_: actions.append(action) or sqlite3.SQLITE_DENY * (action == 31))
        db.cursor().execute("attach ? as other", ["other.db"])
        try:
            db.execute("select abs(1)")
        except sqlite3.Error as error:
            statements.append(str(error))
        db.execute("select 2")
        return statements, actions, type(db) is sqlite3.Connection
    """,
    "the errors of a connection": """
        import sqlite3
        errors, closed = [], sqlite3.connect(":memory:")
        closed.close()
        for action in (lambda: sqlite3.connect("no/such.db"), lambda: closed.execute("attach ? as x", ["y"])):
            try:
                action()
            except sqlite3.Error as error:
                errors.append(repr(error))
        return errors
    """,
    "mocks of what barca uses": """
        import glob
        from contextlib import ExitStack
        from unittest import mock
        names = "os.getcwd os.stat os.lstat os.fsdecode os.path.abspath os.path.isdir time.time_ns builtins.open"
        path = Path("p.py")
        with ExitStack() as stack:
            mocks = [stack.enter_context(mock.patch(name)) for name in names.split()]
            size, listed = len(path.read_bytes()), os.listdir("..")
        return size, listed, [each.call_count for each in mocks]
    """,
    "the loader of a library": """
        import pickle, sqlite3
        return sorted(vars(pickle.loads(pickle.dumps(sqlite3.__loader__))))
    """,
}


@pytest.mark.parametrize("body", BEHAVIOURS.values(), ids=BEHAVIOURS)
def test_a_step_gives_what_the_plain_function_does_and_settles(project, body):
    lines = "".join(f"    {line}\n" for line in dedent(body).splitlines())
    project.pipeline(f"import json\ndef plain():\n{lines}\n@asset\ndef out():\n    return json.dumps(plain())\n")
    expected = in_plain_python(project, "p.plain()")
    assert json.loads(project.get("out").value) == expected
    assert project.get("out").ran == []
