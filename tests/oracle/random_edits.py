"""The things that happen to a random project between two commands. Each edit changes its argument in place."""

from random_project import FILES, HELPER_KINDS, KEYS, READS, VARIABLES, WRAPPERS, some_inputs, some_uses


def helper_number(rng, meaning):
    rng.choice(meaning.helpers).number = rng.randrange(4)


def helper_structure(rng, meaning):
    place = rng.randrange(len(meaning.helpers))
    meaning.helpers[place].kind = rng.choice(HELPER_KINDS)
    meaning.helpers[place].uses = some_uses(rng, meaning.helpers[:place])


def step_number(rng, meaning):
    rng.choice(meaning.steps).number = rng.randrange(4)


def step_structure(rng, meaning):
    place = rng.randrange(len(meaning.steps))
    step = meaning.steps[place]
    step.uses = some_uses(rng, meaning.helpers)
    if "sensor" not in step.kind:
        step.inputs = some_inputs(rng, meaning.steps[:place], step)
        step.read, step.wrapper = rng.choice(list(READS)), rng.choice(WRAPPERS)


def declared_keys(rng, meaning):
    for step in meaning.steps:
        if step.kind == "partitioned":
            step.keys = rng.sample(KEYS, rng.randint(0, 4))


def file_content(rng, meaning):
    meaning.data[rng.choice([*FILES, *(f"keys/{key}.txt" for key in KEYS)])] = str(rng.randrange(3))


def file_comes_or_goes(rng, meaning):
    name = rng.choice(["extra/x.txt", "extra/y.txt", "extra/z.csv"])
    if meaning.data.pop(name, None) is None:
        meaning.data[name] = str(rng.randrange(3))


def variable(rng, meaning):
    name = rng.choice(VARIABLES)
    if meaning.variables.pop(name, None) is None:
        meaning.variables[name] = str(rng.randrange(3))


def sensor_value(rng, meaning):
    meaning.data["outside/version"] = str(rng.randrange(4))


def sensor_keys(rng, meaning):
    keys = sorted(rng.sample(KEYS, rng.randint(1, 4)))
    meaning.data["outside/keys"] = " ".join(f"{key}:{rng.randrange(2)}" for key in keys)


MEANINGFUL = (
    *(helper_number, helper_structure, step_number, step_structure, declared_keys),
    *(file_content, file_comes_or_goes, variable, sensor_value, sensor_keys),
)


def restyle(rng, style):
    name, values = rng.choice(
        [
            *((name, range(9)) for name in ("comment", "docstring", "spare")),
            *((name, (False, True)) for name in ("double_quotes", "reversed_imports")),
            ("retries", (1, 2, 3)),
            ("first_file", ("flows/first", "flows/renamed", "moved")),
        ]
    )
    setattr(style, name, rng.choice(values))
    return name
