"""Steps share workers, and each must still find its modules as a fresh interpreter would."""

import pytest

KEYS = """
@asset(partitions={{"key": partitions(list(range({count})))}})
def each(key):
    return use(key)

@asset(inputs={{"values": collect(each)}})
def every(values):
    return values
"""


def values(project, code, count=6):
    project.pipeline(code)
    project.write("p.py", project.read("p.py") + KEYS.format(count=count))
    return project.get("every").value


def test_a_key_sees_nothing_that_another_did_to_module_level_values(project):
    code = """
        import random
        random.seed(3)
        DICE = random.Random(4)
        PARAMS = {"layers": [8]}
        calls = 0

        class Tally:
            total = 0

        def gather(item, into=[]):
            into.append(item)
            return len(into)

        def use(key):
            global calls
            calls += 1
            Tally.total += 1
            dict(PARAMS)["layers"].append(key)
            return [calls, Tally.total, len(PARAMS["layers"]), gather(key), random.randrange(99), DICE.randrange(99)]
    """
    assert values(project, code) == [[1, 1, 2, 1, 30, 30]] * 6


def test_an_iterator_starts_again_for_each_key(project):
    assert values(project, "IDS = iter(range(50))\ndef use(key):\n    return next(IDS)\n", 4) == [0] * 4


@pytest.mark.parametrize("seeding", ["", "random.seed()", "random.random()"])
def test_random_numbers_with_no_seed_differ(project, seeding):
    assert len(set(values(project, f"import random\n{seeding}\ndef use(key):\n    return random.random()\n"))) == 6


def test_what_is_loaded_on_first_use_is_loaded_once_in_a_worker(project):
    code = """
        model = None

        def use(key):
            global model
            if model is None:
                model = time.time_ns()
            return [os.getpid(), model]
    """
    found = values(project, code, 20)
    assert len(set(map(tuple, found))) == len(dict(found)) < 20


def test_what_runs_only_once_has_its_effect_for_every_key(project):
    project.write("formats.py", "KNOWN = []")
    project.write("extra.py", "import formats\nformats.KNOWN.append('csv')")
    code = """
        import formats, functools
        COLUMNS = []

        @functools.cache
        def set_up():
            COLUMNS.append("id")

        def use(key):
            import extra
            set_up()
            return formats.KNOWN + COLUMNS
    """
    assert values(project, code) == [["csv", "id"]] * 6


def test_a_setting_that_a_step_changes_reaches_no_other_node(project):
    project.pipeline("""
        import decimal

        @asset()
        def rough():
            decimal.getcontext().prec = 2

        @asset(inputs={"_rough": rough})
        def third(_rough):
            return len(str(decimal.Decimal(1) / 3))
    """)
    assert project.get("third").value == 30


def test_a_table_on_duckdbs_default_connection_reaches_no_other_step(project):
    code = """
        import duckdb

        def use(key):
            duckdb.sql(f"create table scratch as select {key}")
            return duckdb.sql("from scratch").fetchall()[0][0]
    """
    assert values(project, code, 3) == [0, 1, 2]


def test_a_memo_of_one_file_for_each_key_makes_few_keys_depend_on_one_file(project):
    for key in range(400):
        project.write(f"{key}.txt", "old")
    code = """
        TEXTS = {}

        def use(key):
            if key not in TEXTS:
                TEXTS[key] = Path(f"{key}.txt").read_text()
            return TEXTS[key]
    """
    values(project, code, 400)
    project.write("0.txt", "new")
    done = project.get("every")
    assert done.value == ["new"] + ["old"] * 399
    assert done.steps <= 66


def test_a_branch_sees_nothing_that_another_did_to_module_level_values(project):
    project.pipeline("""
        SEEN = []

        def note(item):
            SEEN.append(item)
            return len(SEEN)

        @asset()
        def counts():
            return parallel_map(note, range(6))
    """)
    assert project.get("counts").value == [1] * 6
