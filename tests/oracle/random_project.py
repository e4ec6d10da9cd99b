"""A random project, as a description that can be edited and written out as files."""

from dataclasses import dataclass, field

MEMO_KINDS = ("memoized", "lazy", "spoiling")
HELPER_KINDS = (
    *("function", "constant", "method", "table", "registry", "decorated", "at_import", "default"),
    *("counting", "appending", "drawing", *MEMO_KINDS),
)
IMPORT_FORMS = ("from", "module", "alias", "local", "getattr")
LIBRARIES = ("util", "lib.first", "lib.second")
FILES = ("data/a.txt", "data/b.txt", "data/c.txt")
VARIABLES = ("ORACLE_X", "ORACLE_Y")
KEYS = ("a", "b", "c", "d")
READS = {
    "": "0",
    "file": "int(Path({file!r}).read_text())",
    "optional": "int(Path('extra/x.txt').read_text()) if Path('extra/x.txt').exists() else 0",
    "glob": "sum(int(path.read_text()) + 1 for path in Path('extra').glob('*.txt'))",
    "variable": "int(os.environ.get({variable!r}, 9))",
    "settings": "settings({meddles})",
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

    @property
    def has_keys(self):
        return self.kind in ("partitioned", "derived")


@dataclass
class Meaning:
    """All that can change a value."""

    helpers: list
    steps: list
    data: dict
    variables: dict

    def step(self, name):
        return next(step for step in self.steps if step.name == name)

    def kinds_below(self, user):
        used = [helper for helper in self.helpers if helper.name in dict(user.uses)]
        return {helper.kind for helper in used}.union(*map(self.kinds_below, used))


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


def generate(rng):
    helpers = []
    for place in range(rng.randint(3, 8)):
        module = LIBRARIES[place * len(LIBRARIES) // 8]
        uses = some_uses(rng, helpers)
        helpers.append(Helper(f"h{place}", module, rng.choice(HELPER_KINDS), rng.randrange(4), uses, rng.choice(FILES)))
    steps = []
    for place in range(rng.randint(4, 10)):
        sources = [step.name for step in steps if step.has_keys or step.kind == "keyed_sensor"]
        kind = rng.choice(["asset"] * 4 + ["sensor", "keyed_sensor", "partitioned"] + ["derived"] * 3 * bool(sources))
        step = Step(f"s{place}", kind, rng.randrange(4), some_uses(rng, helpers), [])
        step.file, step.variable = rng.choice(FILES), rng.choice(VARIABLES)
        if "sensor" not in kind:
            step.source = rng.choice(sources) if kind == "derived" else ""
            step.keys = rng.sample(KEYS, rng.randint(0, 3))
            step.inputs = some_inputs(rng, steps, step)
            step.read, step.wrapper, step.cutoff = rng.choice(list(READS)), rng.choice(WRAPPERS), rng.random() < 0.25
        steps.append(step)
    data = dict.fromkeys([*FILES, *(f"keys/{key}.txt" for key in KEYS)], "1")
    return Meaning(helpers, steps, {**data, "outside/version": "0", "outside/keys": "a:1 b:2"}, {})


def some_uses(rng, helpers):
    return [
        (helper.name, rng.choice(IMPORT_FORMS)) for helper in rng.sample(helpers, min(len(helpers), rng.randrange(3)))
    ]


def some_inputs(rng, above, step):
    names = [other.name for other in above if other.name != step.source]
    return sorted(rng.sample(names, min(len(names), rng.randrange(3))))


def module_of(meaning, style, name):
    early = meaning.steps.index(meaning.step(name)) < len(meaning.steps) // 2
    return style.first_file.replace("/", ".") if early else "second"


def render(meaning, style):
    """The text of every file."""
    modules = {
        name: _Module(name, meaning, style) for name in (*LIBRARIES, style.first_file.replace("/", "."), "second")
    }
    for helper in meaning.helpers:
        modules[helper.module].add_helper(helper)
    for step in meaning.steps:
        modules[module_of(meaning, style, step.name)].add_step(step)
    files = {f"{name.replace('.', '/')}.py": module.text() for name, module in modules.items()}
    return {**files, **meaning.data, "barca.toml": "", "lib/__init__.py": "", "basics.py": _BASICS}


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
        }
        self.imports.add("from basics import REGISTRY, mix, plus, register, settings")
        self.blocks = []
        self.doc = f"    'Version {style.docstring}.'\n" if style.docstring else ""

    def add_helper(self, helper):
        local, calls = self._calls(helper.uses)
        # A function that a computed name finds could have its docstring read, so there it has a meaning.
        uses = [use for each in self.meaning.helpers + self.meaning.steps for use in each.uses]
        doc = "" if any(form == "getattr" for _, form in uses) else self.doc
        self.blocks.append(_HELPERS[helper.kind].format(**vars(helper), doc=doc, local=local, calls=calls))

    def add_step(self, step):
        self.imports.add("from barca import asset, collect, partitions, partitions_from, sensor")
        for name in filter(None, [*step.inputs, step.source]):
            if (module := module_of(self.meaning, self.style, name)) != self.name:
                self.imports.add(f"from {module} import {name}")
        local, calls = self._calls(step.uses)
        if step.kind == "sensor":
            value = f"mix({step.number}, Path('outside/version').read_text(), {calls}) % 3"
        elif step.kind == "keyed_sensor":
            value = "dict(pair.split(':') for pair in Path('outside/keys').read_text().split())"
        else:
            return self._add_asset(step, local, calls)
        return self.blocks.append(f"@sensor()\ndef {step.name}():\n{self.doc}{local}    return {value}\n")

    def _add_asset(self, step, local, calls):
        wired = [
            f"'{name}': " + (f"collect({name})" if self.meaning.step(name).has_keys else name) for name in step.inputs
        ]
        options = [f"inputs={{{', '.join(wired)}}}", f"retries={self.style.retries}", f"cutoff={step.cutoff}"]
        # The keys of a node that fills a memo may share what they do to a library.
        meddles = int(not (step.has_keys and self.meaning.kinds_below(step).intersection(MEMO_KINDS)))
        parameters, read = list(step.inputs), READS[step.read].format(**vars(step), meddles=meddles)
        if step.has_keys:
            keys = f"partitions_from({step.source})" if step.source else f"partitions({step.keys})"
            options.append(f"partitions={{'key': {keys}}}")
            parameters += filter(None, ["key", step.source])
            read = "Path(f'keys/{key}.txt').read_text()" if step.read == "file" else read
        value = f"mix({', '.join([str(step.number), f'({read})', *parameters, calls])})" + " % 2" * step.cutoff
        self.blocks.append(
            f"@asset({', '.join(options)})\ndef {step.name}({', '.join(parameters)}):\n"
            f"{self.doc}{local}    return {step.wrapper.format(value)}\n"
        )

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
