"""Generated projects of nine shapes. Each function takes a scale and an edit count, and gives files and an answer.

In all of them the last asset is `out`.
"""

import json
import random
from pathlib import Path

IMPORTS = "from barca import asset, collect, partitions, partitions_from, sensor\n"


def step(name, body, inputs=None, options=""):
    """`inputs` maps each parameter to its source, or to None for one that `options` fills."""
    inputs = inputs or {}
    wired = ", ".join(f'"{param}": {source}' for param, source in inputs.items() if source)
    return f"\n@asset(inputs={{{wired}}}, {options})\ndef {name}({', '.join(inputs)}):\n    return {body}\n"


def pair(scale, edits):
    """Two assets. The edit is to the second."""
    return {"p.py": IMPORTS + step("few", "[5, 6]") + step("out", f"sum(xs) + {edits}", {"xs": "few"})}, 11 + edits


def chain(scale, edits):
    """1,000 assets in a line. The edit is to the first."""
    names = [*(f"n{i}" for i in range(1, int(1000 * scale))), "out"]
    links = [step(name, "x + 1", {"x": f"n{i}"}) for i, name in enumerate(names[1:], 1)]
    return {"p.py": IMPORTS + step("n1", edits + 1) + "".join(links)}, edits + len(names)


def monorepo(scale, edits):
    """2,100 assets in 100 files, ten layers deep, with 2,000 helpers in 100 more. The edit is to one late helper."""
    rng, count = random.Random(0), int(100 * scale)
    per_layer = count // 10
    files, values = {}, {}
    for team in range(count):
        imports, assets, helpers = {f"from tools import t{team}\n"}, [], ["LIMIT = 99991\n"]
        for n in range(20):
            factor = 2 + n + edits * (team == count - 1 and n == 0)
            first = (team // per_layer - 1) * per_layer
            above = [(first + rng.randrange(per_layer), rng.randrange(20)) for _ in range(2 * (first >= 0))]
            values[team, n] = (1 + sum(values[each] for each in above)) * factor % 99991
            helpers.append(
                f'def fold{n}(xs):\n    """Combine."""\n    result = 1\n    for x in xs:\n        if x:\n'
                f"            result += x\n    return result * {factor} % LIMIT\n"
            )
            imports |= {f"from teams.team{t} import a{t}_{m}\n" for t, m in above}
            inputs = {f"x{i}": f"a{t}_{m}" for i, (t, m) in enumerate(above)}
            assets.append(step(f"a{team}_{n}", f"t{team}.fold{n}([{', '.join(inputs)}])", inputs))
        files[f"tools/t{team}.py"] = "\n".join(helpers)
        total = _total(f"total{team}", [f"a{team}_{n}" for n in range(20)])
        files[f"teams/team{team}.py"] = IMPORTS + "".join(sorted(imports)) + "".join(assets) + total
    imports = "".join(f"from teams.team{team} import total{team}\n" for team in range(count))
    files["top.py"] = IMPORTS + imports + _total("out", [f"total{team}" for team in range(count)])
    return files, sum(values.values())


def _total(name, sources):
    inputs = {f"x{i}": source for i, source in enumerate(sources)}
    return step(name, f"sum([{', '.join(inputs)}])", inputs)


def _declared(count):
    return f'partitions={{"k": partitions([f"k{{i}}" for i in range({count})])}}'


def _keyed(name, body, source):
    return step(name, body, {"k": None, source: None}, f'partitions={{"k": partitions_from({source})}}')


def partitioned(scale, edits):
    """Three stages of 5,000 keys and a fan-in. The edit adds a key."""
    count = int(5000 * scale) + edits
    stages = step("one", '{"k": k, "n": int(k[1:])}', {"k": None}, _declared(count))
    stages += _keyed("two", '{**one, "m": one["n"] + 2}', "one") + _keyed("three", 'two["m"]', "two")
    return {"p.py": IMPORTS + stages + step("out", "sum(xs)", {"xs": "collect(three)"})}, sum(range(2, count + 2))


def sensed(scale, edits):
    """A sensor gives versions of 10,000 keys to two stages and a fan-in. The edit changes one version."""
    versions = {f"key{i:07}": i + edits * (i == 3) for i in range(int(10_000 * scale))}
    poll = (
        'import json\n\n@sensor()\ndef seen():\n    with open("seen.json") as file:\n        return json.load(file)\n'
    )
    stages = _keyed("one", '{"k": k, "n": seen}', "seen") + _keyed("two", 'one["n"]', "one")
    source = IMPORTS + poll + stages + step("out", "sum(xs)", {"xs": "collect(two)"})
    return {"p.py": source, "seen.json": json.dumps(versions)}, sum(versions.values())


def _stages(count, body, edits):
    return "".join(step(f"s{i}", body % (1 + edits * (i == count)), {"x": f"s{i - 1}"}) for i in range(1, count + 1))


def frames(scale, edits):
    """Six pandas stages of 3 million rows and six columns. The edit is to the last of them."""
    rows = int(3_000_000 * scale)
    columns = (
        f'pd.DataFrame({{"id": np.arange({rows}), "n": np.ones({rows}, int), "a": rng().random({rows}), '
        f'"b": rng().normal(size={rows}), "at": pd.to_datetime(rng().integers(0, 10**8, {rows}), unit="s"), '
        f'"kind": pd.Categorical.from_codes(rng().integers(0, 4, {rows}), list("wxyz"))}})'
    )
    head = "import numpy as np\nimport pandas as pd\nfrom numpy.random import default_rng as rng\n" + IMPORTS
    stages = step("s0", columns) + _stages(5, 'x.assign(n=x["n"] + %d, a=x["a"] / 3)', edits)
    return {"p.py": head + stages + step("out", 'int(x["n"].sum())', {"x": "s5"})}, rows * (6 + edits)


def records(scale, edits):
    """Four stages of 200,000 dicts. The edit is to the last of them."""
    rows = int(200_000 * scale)
    first = f'[{{"id": i, "who": f"person {{i}}", "ratio": i / 3, "flags": ["x", "y"], "n": 0}} for i in range({rows})]'
    stages = step("s0", first) + _stages(3, '[{**row, "n": row["n"] + %d} for row in x]', edits)
    return {"p.py": IMPORTS + stages + step("out", 'sum(row["n"] for row in x)', {"x": "s3"})}, rows * (3 + edits)


def documents(scale, edits):
    """5,000 keys that each read a file, and a fan-in. The edit adds a file."""
    count = int(5000 * scale) + edits
    read = step("size", 'json.loads(Path("in", k).read_text())["n"]', {"k": None}, _declared(count))
    head = "import json\nfrom pathlib import Path\n" + IMPORTS
    data = {f"in/k{i}": json.dumps({"n": i}) for i in range(count)}
    return {"p.py": head + read + step("out", "sum(xs)", {"xs": "collect(size)"}), **data}, sum(range(count))


def small_frames(scale, edits):
    """Two pandas stages of 730 keys with 2,000 rows each, and a fan-in. The edit is to the second stage."""
    count = int(730 * scale)
    rows = 'pd.DataFrame({"group": np.arange(2000) % 20, "n": np.ones(2000, int), "k": k})'
    stages = step("one", rows, {"k": None}, _declared(count))
    stages += _keyed("two", f'one.groupby("group", as_index=False)["n"].sum().assign(more={edits})', "one")
    total = step("out", 'int(pd.concat(xs)[["n", "more"]].to_numpy().sum())', {"xs": "collect(two)"})
    return {"p.py": "import numpy as np\nimport pandas as pd\n" + IMPORTS + stages + total}, count * (2000 + 20 * edits)


SHAPES = {
    shape.__name__: shape
    for shape in (pair, chain, monorepo, partitioned, sensed, frames, records, documents, small_frames)
}


def write(root: Path, files):
    """Leaves alone the files that already have their text."""
    for name, text in {"barca.toml": "", **files}.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if not path.exists() or path.read_text() != text:
            path.write_text(text)
