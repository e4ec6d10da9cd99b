"""A generated project for each way of writing a pipeline. Each function takes a count and an edit, and gives files.

The count is of keys or of nodes. In all of them the edit is to the asset `base`, and the last asset is `out`.
"""

from datetime import datetime, timedelta

HEAD = "from pathlib import Path\nfrom barca import *\n"


def _file(*steps):
    return {"p.py": HEAD + "".join(steps)}


def _step(name, parameters, body, options="", below=""):
    return f"\n@asset({options})\n{below}def {name}({parameters}):\n    return {body}\n"


def _keyed(count, body, options="", below="", gather=True):
    """`base` with these keys, and `out`."""
    base = _step("base", "k", body, f'partitions={{"k": partitions(range({count}))}}, {options}', below)
    return base + _gather("base") * gather


def _gather(name, annotation=""):
    return _step("out", f"xs{annotation}", "len(xs)", f'inputs={{"xs": collect({name})}}')


def _hours(count):
    return f'partitions={{"hour": hourly("2001-01-01", "{datetime(2001, 1, 1) + timedelta(hours=count - 1)}")}}'


def _nodes(count, edit, options="", below="", body="x + 1", after=""):
    """Chains of ten below `base`. In the texts, # stands for a node's number."""
    steps = [_step("base", "", edit)]
    for n in range(count):
        wired = f'inputs={{"x": {f"n{n - 1}" if n % 10 else "base"}}}, {options}'
        steps.append((_step(f"n{n}", "x", body, wired, below) + after).replace("#", str(n)))
    ends = ", ".join(f'"n{n}": n{n}' for n in range(9, count, 10))
    return "".join(steps) + _step("out", "**xs", "len(xs)", f"inputs={{{ends}}}")


def keys(count, edit):
    return _file(_keyed(count, f"k + {edit}"))


def nodes(count, edit):
    return _file(_nodes(count, edit, 'tags=["many"]'))


def hours(count, edit):
    return _file(_step("base", "hour", f"hour.hour + {edit}", _hours(count)), _gather("base"))


def _below_hours(count, edit, source):
    below = _step("below", "hour, x", "1 if x else 0", f'{_hours(count)}, inputs={{"x": {source}, "_b": base}}')
    return _file(
        _step("base", "hour", f"hour.hour + {edit}", _hours(count)),
        below.replace("hour, x", "hour, x, _b"),
        _gather("below"),
    )


def windows(count, edit):
    return _below_hours(count, edit, "window(base, before=6)")


def previous(count, edit):
    return _below_hours(count, edit, "previous()")


def old_periods(count, edit):
    base = _step("base", "hour", f"hour.hour + {edit}", f"{_hours(count)}, lookback=2, pin_after=5")
    return _file(base, _gather("base"))


def two_dimensions(count, edit):
    both = f'partitions={{"a": partitions(range({count // 10})), "b": partitions(range(10))}}'
    over = 'partitions={"b": partitions(range(10))}, inputs={"xs": collect(base, over="a")}'
    return _file(_step("base", "a, b", f"a + b + {edit}", both), _step("by", "b, xs", "sum(xs)", over), _gather("by"))


def batches(count, edit):
    return _file(_keyed(count, f"{{each: each + {edit} for each in k}}", "batch=100"))


def cutoff(count, edit):
    return _file(_keyed(count, f"k + 0 * {edit}", "cutoff=True"))


def max_age(count, edit):
    return _file(_keyed(count, f"k + {edit}", 'max_age="6h"'))


def pins(count, edit):
    return _file(_keyed(count, f"k + {edit}", "freshness=Manual"))


def limited(count, edit):
    return _file(_keyed(count, f"k + {edit}", 'concurrency=2, rate="100000/s"'))


def printing(count, edit):
    return _file(_keyed(count, f"print(k + {edit})"))


def branches(count, edit):
    base = _step("base", "", f"parallel_map(abs_, range({edit}, {count}))")
    return _file("def abs_(n):\n    return n\n", base, _step("out", "xs", "len(xs)", 'inputs={"xs": base}'))


def tables(count, edit):
    base = _keyed(count, f'pd.DataFrame({{"n": [k, {edit}]}})', gather=False)
    return _file("import pandas as pd\n", base, _gather("base", ": pd.DataFrame"))


def key_checks(count, edit):
    return _file(_keyed(count, f"k + {edit}"), "\n@check(base)\ndef sound(x):\n    return x >= 0\n")


def failing_checks(count, edit):
    return _file(_keyed(count, f"k + {edit}"), "\n@check(base, blocking=False)\ndef sound(x):\n    return [x]\n")


def node_checks(count, edit):
    return _file(_nodes(count, edit, after="\n@check(n#)\ndef c#(x):\n    return x >= 0\n"))


def parameters(count, edit):
    table = "[params]\n" + "".join(f"p{n} = {n}\n" for n in range(count))
    return {"barca.toml": table, **_file(_nodes(count, edit, body='x + param("p#")'))}


def schedules(count, edit):
    return _file(_nodes(count, edit, 'freshness=Schedule("0 5 1 1 *")'))


def output_folders(count, edit):
    saved = "def saved(n):\n    (output_dir() / 'n').write_text(str(n))\n    return output_dir()\n"
    return _file(saved, _keyed(count, f"saved(k + {edit})"))


def written_files(count, edit):
    return _file(_keyed(count, f'Path(f"{{k}}.txt").write_text(str({edit}))'))


def key_sinks(count, edit):
    return _file(_keyed(count, f"k + {edit}", below='@sink("exports/base.json")\n'))


def dataset_sink(count, edit):
    return _file(_keyed(count, f'{{"n": k + {edit}}}', below='@sink("exports/")\n'))


def node_sinks(count, edit):
    return _file(_nodes(count, edit, below='@sink("exports/#.json")\n'))


def sql_files(count, edit):
    files = {"base.sql": f"-- @asset\nselect {edit} as n"}
    for n in range(count):
        files[f"models/n{n}.sql"] = f"-- @asset\nselect n + 1 as n from {f'n{n - 1}' if n % 10 else 'base'}"
    return {**files, "out.sql": "-- @asset\n" + " union all ".join(f"from n{n}" for n in range(9, count, 10))}


def sql_keys(count, edit):
    base = f'-- @asset(partitions={{"k": partitions_from(listed)}})\nselect $k + {edit} as n'
    listed = _file(_step("listed", "", f"list(range({count}))"))
    return {**listed, "base.sql": base, "out.sql": "-- @asset\nselect count(*) as n from base"}


FORMS = {
    form.__name__: form
    for form in (
        *(keys, nodes, hours, windows, previous, old_periods, two_dimensions, batches, cutoff, max_age, pins, limited),
        *(printing, branches, tables, key_checks, failing_checks, node_checks, parameters, schedules, output_folders),
        *(written_files, key_sinks, dataset_sink, node_sinks, sql_files, sql_keys),
    )
}
