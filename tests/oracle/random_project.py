"""A random project, as a description that can be edited and written out as files."""

import json
from dataclasses import dataclass, field

import random_sql

MEMO_KINDS = ("memoized", "lazy", "spoiling", "memoized_param")
HELPER_KINDS = (
    *("function", "constant", "method", "table", "registry", "decorated", "at_import", "default"),
    *("counting", "appending", "drawing", "param", "param_at_import", *MEMO_KINDS),
)
IMPORT_FORMS = ("from", "module", "alias", "local", "getattr")
LIBRARIES = ("util", "lib.first", "lib.second")
FILES = ("data/a.txt", "data/b.txt", "data/c.txt")
VARIABLES = ("ORACLE_X", "ORACLE_Y")
KEYS = ("a", "b", "c", "d")
# The ways to ask for a parameter. The params_file always sets `n`, `t.x` and `spare`, and nothing reads the last.
PARAMS = {
    "n": "param('n')",
    "m": "param('m', 1)",
    "t.x": "param('t.x', 2)",
    "t.y": "param('t' + '.y', 0)",
    "t": "sorted(param('t', {'y': 1}).items())",
}
ALWAYS_SET = ("n", "t.x", "spare")
# Where parameters are set, each winning over those before it. Only one of the last two applies.
SOURCES = ("file", "params", "env.prod.params", "env.dev.params")
TAG = "best"
READS = {
    "": "0",
    "file": "int(Path({file!r}).read_text())",
    "optional": "int(Path('extra/x.txt').read_text()) if Path('extra/x.txt').exists() else 0",
    "glob": "sum(int(path.read_text()) + 1 for path in Path('extra').glob('*.txt'))",
    "variable": "int(os.environ.get({variable!r}, 9))",
    "settings": "settings({meddles})",
    "param": "{asking}",
}
WRAPPERS = ("{}", "({},)", "{{7: [{}]}}", "{{'n': {}}}", "{{{}}}")


@dataclass
class Helper:
    name: str
    module: str
    kind: str
    number: int
    uses: list  # of (helper's name, import form)
    file: str
    param: str


@dataclass
class Step:
    name: str
    # asset, sensor, keyed_sensor, partitioned (own keys) or derived (partitions_from of `source`)
    kind: str
    number: int
    uses: list
    inputs: list
    read: str = ""
    file: str = FILES[0]
    variable: str = VARIABLES[0]
    wrapper: str = "{}"
    cutoff: bool = False
    source: str = ""
    keys: list = field(default_factory=list)
    # Whether `keys` is only the default of a parameter.
    keys_in_param: bool = False
    param: str = "n"
    # The asset whose tagged result it takes.
    tagged: str = ""
    is_sql: bool = False

    @property
    def has_keys(self):
        return self.kind in ("partitioned", "derived")

    @property
    def is_asset(self):
        return "sensor" not in self.kind


@dataclass
class Meaning:
    """All that can change a value, but for parameters and tags."""

    helpers: list
    steps: list
    data: dict
    variables: dict
    has_sql: bool

    def step(self, name):
        return next(step for step in self.steps if step.name == name)

    def helpers_below(self, user):
        used = [helper for helper in self.helpers if helper.name in dict(user.uses)]
        return used + [helper for each in used for helper in self.helpers_below(each)]

    def needed_by(self, target):
        names = {target}
        for step in reversed(self.steps):
            names.update([*step.inputs, step.source] if step.name in names else ())
        return [step for step in self.steps if step.name in names]

    def params_of(self, steps):
        """The names that their results may depend on."""
        helpers = [helper for step in steps for helper in self.helpers_below(step)]
        helpers += [helper for helper in self.helpers if helper.kind == "param_at_import"]
        names = {helper.param for helper in helpers if "param" in helper.kind}
        names.update(step.param for step in steps if step.read == "param")
        names.update("keys" for step in steps if step.keys_in_param)
        return names | {"t.x", "t.y"} if "t" in names else names


@dataclass
class Style:
    """All that can't."""

    comment: int = 0
    docstring: int = 0
    spare: int = 0
    double_quotes: bool = False
    reversed_imports: bool = False
    retries: int = 1
    first_file: str = "flows/first"
    params_file: str = "params.json"
    capitals: bool = False


def generate(rng, has_sql):
    helpers = []
    for place in range(rng.randint(3, 8)):
        module = LIBRARIES[place * len(LIBRARIES) // 8]
        kind, uses, param = rng.choice(HELPER_KINDS), some_uses(rng, helpers), rng.choice(list(PARAMS))
        helpers.append(Helper(f"h{place}", module, kind, rng.randrange(4), uses, rng.choice(FILES), param))
    steps = []
    for place in range(rng.randint(4, 10)):
        sources = [step.name for step in steps if step.has_keys or step.kind == "keyed_sensor"]
        kind = rng.choice(["asset"] * 4 + ["sensor", "keyed_sensor", "partitioned"] + ["derived"] * 3 * bool(sources))
        step = Step(f"s{place}", kind, rng.randrange(4), some_uses(rng, helpers), [])
        step.file, step.variable = rng.choice(FILES), rng.choice(VARIABLES)
        if step.is_asset:
            step.source = rng.choice(sources) if kind == "derived" else ""
            step.keys = rng.sample(KEYS, rng.randint(0, 3))
            step.cutoff, step.is_sql = rng.random() < 0.25, has_sql and rng.random() < 0.7
            step.keys_in_param = kind == "partitioned" and not step.is_sql and rng.random() < 0.4
            wire(rng, step, steps, helpers, has_sql)
        steps.append(step)
    data = dict.fromkeys([*FILES, *(f"keys/{key}.txt" for key in KEYS)], "1")
    return Meaning(helpers, steps, {**data, "outside/version": "0", "outside/keys": "a:1 b:2"}, {}, has_sql)


def some_uses(rng, helpers):
    return [
        (helper.name, rng.choice(IMPORT_FORMS)) for helper in rng.sample(helpers, min(len(helpers), rng.randrange(3)))
    ]


def wire(rng, step, above, helpers, has_sql):
    """Chooses what an asset takes, reads and returns."""
    names = [other.name for other in above if other.name != step.source]
    step.inputs = sorted(rng.sample(names, min(len(names), rng.randrange(3))))
    assets = [other.name for other in above if other.is_asset]
    step.tagged = rng.choice(assets) if assets and rng.random() < 0.25 else ""
    step.wrapper = rng.choice(random_sql.WRAPPERS if has_sql else WRAPPERS)
    if step.is_sql:
        step.uses, step.read, step.param = [], rng.choice(list(random_sql.READS)), rng.choice(random_sql.PARAMS)
    else:
        step.uses, step.read, step.param = some_uses(rng, helpers), rng.choice(list(READS)), rng.choice(list(PARAMS))


def module_of(meaning, style, name):
    early = meaning.steps.index(meaning.step(name)) < len(meaning.steps) // 2
    return style.first_file.replace("/", ".") if early else "second"


def render(meaning, style, params):
    """The text of every file."""
    modules = {
        name: _Module(name, meaning, style) for name in (*LIBRARIES, style.first_file.replace("/", "."), "second")
    }
    for helper in meaning.helpers:
        modules[helper.module].add_helper(helper)
    files = {**meaning.data, **_param_files(style, params), "lib/__init__.py": "", "basics.py": _BASICS}
    for step in meaning.steps:
        if step.is_sql:
            # Undeclared, a table with the query's own dimension would be that key's.
            whole = {name: f"collect({name})" for name in step.inputs if step.has_keys and meaning.step(name).has_keys}
            files[f"models/{step.name}.sql"] = random_sql.text(step, _options(step, style, whole, str), style)
        else:
            modules[module_of(meaning, style, step.name)].add_step(step)
    return files | {f"{name.replace('.', '/')}.py": module.text() for name, module in modules.items()}


def nested(values):
    """A table, from values by dotted name."""
    table = {}
    for name, value in sorted(values.items()):
        outer, _, inner = name.rpartition(".")
        (table.setdefault(outer, {}) if outer else table)[inner] = value
    return table


def _param_files(style, params):
    lines = {
        source: "".join(f"{name} = {json.dumps(value)}\n" for name, value in sorted(values.items()))
        for source, values in params.items()
    }
    comment, table = f"# Revision {style.comment}\n", json.dumps(nested(params["file"]))
    text = {"json": table, "yaml": comment + table, "toml": comment + lines["file"]}[style.params_file[7:]]
    settings = f"{comment}params_file = '{style.params_file}'\nenv.dev.fallback = 'prod'\n"
    return {style.params_file: text, "barca.toml": settings + "".join(f"[{at}]\n{lines[at]}" for at in SOURCES[1:])}


def _options(step, style, inputs, reference):
    """The arguments of its decorator. `reference` gives the text that names a node."""
    inputs = inputs | ({"old": f"tagged({reference(step.tagged)}, '{TAG}')"} if step.tagged else {})
    wired = ", ".join(f"'{name}': {given}" for name, given in inputs.items())
    options = [f"inputs={{{wired}}}", f"retries={style.retries}", f"cutoff={step.cutoff}"]
    if step.source:
        options.append(f"partitions={{'key': partitions_from({reference(step.source)})}}")
    elif step.has_keys:
        keys = f"param('keys', {step.keys})" if step.keys_in_param else step.keys
        options.append(f"partitions={{'key': partitions({keys})}}")
    return options


_BASICS = """
import decimal, logging

REGISTRY = {}

def settings(meddles):
    decimal.getcontext().prec += meddles
    logging.getLogger("oracle").setLevel(logging.getLogger("oracle").level + meddles)
    return decimal.getcontext().prec, logging.getLogger("oracle").level

def register(fn):
    REGISTRY[fn.__name__] = fn
    return fn

def plus(n):
    return lambda fn: lambda: fn() + n

def rows(value):
    if isinstance(value, list):
        return list(map(rows, value))
    return value.to_dict("records") if hasattr(value, "columns") else value

def mix(*values):
    total = 0
    for character in repr(values):
        total = (total * 31 + ord(character)) % 1009
    return total
"""

_HELPERS = {
    "function": "def {name}():\n{doc}{local}    return mix({number}, {calls})\n",
    "constant": "N_{name} = {number}\ndef {name}():\n{local}    return mix(N_{name}, {calls})\n",
    "method": (
        "class B_{name}:\n    def part(self):\n        return {number}\nclass C_{name}(B_{name}):\n    pass\n"
        "def {name}():\n{local}    return mix(C_{name}().part(), {calls})\n"
    ),
    "table": "T_{name} = {{}}\ndef {name}():\n{local}    return mix(T_{name}, {calls})\nT_{name}['k'] = {number}\n",
    "registry": (
        "@register\ndef r_{name}():\n    return {number}\n"
        "def {name}():\n{local}    return mix(REGISTRY['r_{name}'](), {calls})\n"
    ),
    "decorated": "@plus({number})\ndef {name}():\n{local}    return mix({calls})\n",
    "memoized": "@cache\ndef {name}():\n{local}    return mix({number}, Path({file!r}).read_text(), {calls})\n",
    "at_import": (
        "F_{name} = Path({file!r}).read_text()\ndef {name}():\n{local}    return mix({number}, F_{name}, {calls})\n"
    ),
    "counting": (
        "N_{name} = {number}\ndef {name}():\n    global N_{name}\n{local}    N_{name} += 1\n"
        "    return mix(N_{name}, {calls})\n"
    ),
    "appending": (
        "L_{name} = [[{number}]]\ndef {name}():\n{local}    L_{name}[0].append(1)\n    return mix(L_{name}, {calls})\n"
    ),
    "drawing": "R_{name} = Random({number})\ndef {name}():\n{local}    return mix(R_{name}.random(), {calls})\n",
    "lazy": (
        "M_{name} = None\ndef {name}():\n    global M_{name}\n{local}    if M_{name} is None:\n"
        "        M_{name} = [Path({file!r}).read_text()]\n    return mix({number}, M_{name}, {calls})\n"
    ),
    "spoiling": (
        "@cache\ndef v_{name}():\n    return [{number}]\n"
        "def {name}():\n{local}    v_{name}().append(1)\n    return mix(v_{name}(), {calls})\n"
    ),
    "param": "def {name}():\n{local}    return mix({number}, {asking}, {calls})\n",
    "param_at_import": "P_{name} = {asking}\ndef {name}():\n{local}    return mix({number}, P_{name}, {calls})\n",
    "memoized_param": "@cache\ndef {name}():\n{local}    return mix({number}, {asking}, {calls})\n",
    "default": "D_{name} = {number}\ndef {name}(n=D_{name}):\n{doc}{local}    return mix(n, {calls})\n",
}


class _Module:
    def __init__(self, name, meaning, style):
        self.name, self.meaning, self.style = name, meaning, style
        self.imports = {
            "import os",
            "from functools import cache",
            "from pathlib import Path",
            "from random import Random",
            "from barca import param",
            "from basics import REGISTRY, mix, plus, register, rows, settings",
        }
        self.blocks = []
        self.doc = f"    'Version {style.docstring}.'\n" if style.docstring else ""

    def add_helper(self, helper):
        local, calls = self._calls(helper.uses)
        # A function that a computed name finds could have its docstring read, so there it has a meaning.
        uses = [use for each in self.meaning.helpers + self.meaning.steps for use in each.uses]
        doc = "" if any(form == "getattr" for _, form in uses) else self.doc
        parts = {"doc": doc, "local": local, "calls": calls, "asking": PARAMS[helper.param]}
        self.blocks.append(_HELPERS[helper.kind].format(**vars(helper), **parts))

    def add_step(self, step):
        self.imports.add("from barca import asset, asset_ref, collect, partitions, partitions_from, sensor, tagged")
        local, calls = self._calls(step.uses)
        if step.kind == "sensor":
            value = f"mix({step.number}, Path('outside/version').read_text(), {calls}) % 3"
        elif step.kind == "keyed_sensor":
            value = "dict(pair.split(':') for pair in Path('outside/keys').read_text().split())"
        else:
            return self._add_asset(step, local, calls)
        return self.blocks.append(f"@sensor()\ndef {step.name}():\n{self.doc}{local}    return {value}\n")

    def _add_asset(self, step, local, calls):
        inputs = {name: self._reference(name) for name in step.inputs}
        inputs |= {name: f"collect({inputs[name]})" for name in inputs if self.meaning.step(name).has_keys}
        options = _options(step, self.style, inputs, self._reference)
        # The keys of a node that fills a memo may share what they do to a library.
        fills_memo = any(helper.kind in MEMO_KINDS for helper in self.meaning.helpers_below(step))
        meddles = int(not (step.has_keys and fills_memo))
        read = READS[step.read].format(**vars(step), meddles=meddles, asking=PARAMS[step.param])
        parameters = [*step.inputs, *["old"] * bool(step.tagged)]
        if step.has_keys:
            parameters += filter(None, ["key", step.source])
            read = "Path(f'keys/{key}.txt').read_text()" if step.read == "file" else read
        given = [f"rows({name})" if self.meaning.has_sql else name for name in parameters]
        value = f"mix({', '.join([str(step.number), f'({read})', *given, calls])})" + " % 2" * step.cutoff
        self.blocks.append(
            f"@asset({', '.join(options)})\ndef {step.name}({', '.join(parameters)}):\n"
            f"{self.doc}{local}    return {step.wrapper.format(value)}\n"
        )

    def _reference(self, name):
        if self.meaning.step(name).is_sql:
            return f"asset_ref('models/{name}.sql')"
        if (module := module_of(self.meaning, self.style, name)) != self.name:
            self.imports.add(f"from {module} import {name}")
        return name

    def _calls(self, uses):
        local, calls = "", []
        for name, form in uses:
            module = next(helper.module for helper in self.meaning.helpers if helper.name == name)
            alias = module.replace(".", "_") + "_alias"
            line, call = {
                "from": (f"from {module} import {name}", name),
                "module": (f"import {module}", f"{module}.{name}"),
                "alias": (f"import {module} as {alias}", f"{alias}.{name}"),
                "local": (f"from {module} import {name} as local_{name}", f"local_{name}"),
                "getattr": (f"import {module} as {alias}", f"getattr({alias}, '{name[0]}' + '{name[1:]}')"),
            }[form]
            if module == self.name:
                call = name
            elif form == "local":
                local += f"    {line}\n"
            else:
                self.imports.add(line)
            calls.append(f"{call}()")
        return local, ", ".join(calls)

    def text(self):
        imports = sorted(self.imports, reverse=self.style.reversed_imports)
        spare = f"def spare():\n    return {self.style.spare}\n" * (self.name not in LIBRARIES)
        text = "\n".join([f"# Revision {self.style.comment}", *imports, spare, *self.blocks])
        return text.replace("'", '"') if self.style.double_quotes else text
