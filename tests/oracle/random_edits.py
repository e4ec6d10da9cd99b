"""The things that happen to a random project between two commands.

Each edit changes the project in place. It is also given the steps to choose from, if it edits one or its helpers.
"""

from random_project import ALWAYS_SET, FILES, HELPER_KINDS, KEYS, PARAMS, SOURCES, VARIABLES, some_uses, wire


def _some_helper(rng, meaning, steps):
    return rng.choice(meaning.helpers_below(rng.choice(steps)) or meaning.helpers)


def helper_number(rng, meaning, steps):
    _some_helper(rng, meaning, steps).number = rng.randrange(4)


def helper_structure(rng, meaning, steps):
    place = meaning.helpers.index(_some_helper(rng, meaning, steps))
    meaning.helpers[place].kind = rng.choice(HELPER_KINDS)
    meaning.helpers[place].param = rng.choice(list(PARAMS))
    meaning.helpers[place].uses = some_uses(rng, meaning.helpers[:place])


def step_number(rng, _, steps):
    rng.choice(steps).number = rng.randrange(4)


def step_structure(rng, meaning, steps):
    step = rng.choice(steps)
    if step.is_asset:
        wire(rng, step, meaning.steps[: meaning.steps.index(step)], meaning.helpers, meaning.has_sql)
    else:
        step.uses = some_uses(rng, meaning.helpers)


def declared_keys(rng, meaning, _):
    for step in meaning.steps:
        if step.kind == "partitioned":
            step.keys = rng.sample(KEYS, rng.randint(0, 4))


def file_content(rng, meaning, _):
    meaning.data[rng.choice([*FILES, *(f"keys/{key}.txt" for key in KEYS)])] = str(rng.randrange(3))


def file_comes_or_goes(rng, meaning, _):
    name = rng.choice(["extra/x.txt", "extra/y.txt", "extra/z.csv"])
    if meaning.data.pop(name, None) is None:
        meaning.data[name] = str(rng.randrange(3))


def variable(rng, meaning, _):
    name = rng.choice(VARIABLES)
    if meaning.variables.pop(name, None) is None:
        meaning.variables[name] = str(rng.randrange(3))


def sensor_value(rng, meaning, _):
    meaning.data["outside/version"] = str(rng.randrange(4))


def sensor_keys(rng, meaning, _):
    keys = sorted(rng.sample(KEYS, rng.randint(1, 4)))
    meaning.data["outside/keys"] = " ".join(f"{key}:{rng.randrange(2)}" for key in keys)


MEANINGFUL = (
    *(helper_number, helper_structure, step_number, step_structure, declared_keys),
    *(file_content, file_comes_or_goes, variable, sensor_value, sensor_keys),
)


def some_value(rng, name):
    return rng.sample(KEYS, rng.randint(1, 3)) if name == "keys" else rng.randrange(3)


def edit_params(rng, params, reached):
    """Sets or removes one value in one source, which another may hide."""
    source, name = rng.choice([*SOURCES, "file"]), rng.choice([*sorted(reached - {"t"}), "spare"])
    if params[source].pop(name, None) is None or (source == "file" and name in ALWAYS_SET):
        params[source][name] = some_value(rng, name)
    return f"{source}: {params[source]}"


def restyle(rng, style):
    name, values = rng.choice(
        [
            *((name, range(9)) for name in ("comment", "docstring", "spare")),
            *((name, (False, True)) for name in ("double_quotes", "reversed_imports", "capitals")),
            ("retries", (1, 2, 3)),
            ("first_file", ("flows/first", "flows/renamed", "moved")),
            ("params_file", ("params.json", "params.toml", "params.yaml")),
        ]
    )
    setattr(style, name, rng.choice(values))
    return name
