"""A random project's steps that are `.sql` files: the text of each, and the rows that it should give."""

from pathlib import Path

# What the Python steps of such a project return, all of which a query can read.
WRAPPERS = ("{}", "{{'n': {}}}", "[{{'n': {}}}, {{'n': 5}}]")
PARAMS = ("n", "t.x")
READS = {
    "": "0",
    "param": "${param}",
    "file": "({select} content::int {from_} read_text('{file}'))",
    "glob": "({select} sum(content::int + 1) {from_} read_text('keys/*.txt'))",
}


def text(step, options, style):
    spelled = str.upper if style.capitals else str
    select, from_ = spelled("select"), spelled("from")
    tables = filter(None, [*step.inputs, step.source, step.tagged and "old"])
    terms = [str(step.number), READS[step.read].format(**vars(step), select=select, from_=from_)]
    terms += ["ascii($key)"] * step.has_keys
    # The sum of a table's numbers, whatever its columns are.
    terms += [
        f"({select} coalesce(sum(try_cast(cell as int)), 0) {from_} "
        f"({select} unnest([*columns(*)]) as cell {from_} ({select} columns(*)::text {from_} {spelled(table)})))"
        for table in tables
    ]
    total = ("\n  + " if style.double_quotes else " + ").join(f"{at} * {term}" for at, term in enumerate(terms, 1))
    return (
        f"-- Revision {style.comment}\n-- @asset({', '.join(options)})\n"
        f"{select} (({total}) % {_modulus(step)})::int as n /* {style.docstring} */\n"
    )


def rows(step, param, key="", **given):
    read = {
        "": lambda: 0,
        "param": lambda: param(step.param),
        "file": lambda: int(Path(step.file).read_text()),
        "glob": lambda: sum(int(path.read_text()) + 1 for path in Path("keys").glob("*.txt")),
    }[step.read]()
    tables = [given[name] for name in (*step.inputs, step.source, "old") if name in given]
    terms = [step.number, read, *map(ord, key), *map(_total, tables)]
    return [{"n": sum(at * term for at, term in enumerate(terms, 1)) % _modulus(step)}]


def _modulus(step):
    return 2 if step.cutoff else 1009


def _total(value):
    if isinstance(value, dict):
        return _total(list(value.values()))
    return sum(map(_total, value)) if isinstance(value, list) else int(value)
