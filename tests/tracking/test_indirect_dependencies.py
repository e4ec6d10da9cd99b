"""What a result depends on by a roundabout way."""

import shutil

import pytest


def step(project, setup, expression):
    project.pipeline(f"{setup}\n@asset()\ndef answer():\n    return {expression}\n")


@pytest.fixture
def install(project, tmp_path):
    site = tmp_path / "site"
    project.env["PYTHONPATH"] = str(site)

    def put(name, version, code, requires=""):
        for old in (*site.glob(f"{name}-*"), *site.glob("__pycache__")):
            shutil.rmtree(old)
        project.install(site, name, version, requires)
        (site / f"{name}.py").write_text(code)

    return put


@pytest.mark.parametrize(
    ("helper", "expression"),
    [
        ("import decimal\ncontext = decimal.getcontext()\ncontext.prec = 5", "decimal.getcontext().prec"),
        ("from store import settings\nsettings.depth = 5", "store.SAVED['depth']"),
        (
            "from typing import List\nclass Row:\n    n = 5\nRows = List['Row']\ndef load(rows: Rows): ...",
            "typing.get_type_hints(helper.load)['rows'].__args__[0].n",
        ),
        ("import store\nobject.__setattr__(store.settings, 'depth', 5)", "store.settings.depth"),
        ("import pandas\nLEAST = 5\ndef least(): return int(pandas.eval('LEAST'))", "helper.least()"),
        ("import io\nTEXT = io.StringIO()\nprint(5, file=TEXT)", "int(helper.TEXT.getvalue())"),
        ("size: 5 = 0", "helper.__annotations__['size']"),
    ],
)
def test_an_edit_that_acts_at_a_distance_counts(project, helper, expression):
    project.write(
        "store.py", "SAVED = {}\nclass Proxy:\n    def __setattr__(self, k, v): SAVED[k] = v\nsettings = Proxy()"
    )
    project.write("helper.py", helper)
    step(project, "import decimal, helper, store, typing", expression)
    assert project.get("answer").value == 5
    project.replace("helper.py", "5", "6")
    assert project.get("answer").value == 6


@pytest.mark.parametrize(
    ("setup", "expression"),
    [
        ("import units\nimport imperial", "units.FACTORS[0]"),
        ("from importlib import import_module\nNAME = 'imperial'", "import_module(NAME).FOOT"),
        ("from importlib.metadata import version", "int(version('imperial'))"),
    ],
)
def test_a_package_counts_without_being_named_by_the_step(project, install, setup, expression):
    install("units", 1, "FACTORS = []")
    step(project, setup, expression)
    for version in (1, 2):
        install("imperial", version, f"import units\nFOOT = {version}\nunits.FACTORS.append(FOOT)", "units")
        assert project.get("answer").value == version


def test_a_package_that_is_looked_for_counts_once_it_is_there(project, install):
    step(project, "from importlib.util import find_spec", "find_spec('turbo') is not None")
    assert project.get("answer").value is False
    install("turbo", 1, "")
    assert project.get("answer").value is True


def test_a_packages_object_brings_its_version_past_a_cutoff(project, install):
    project.pipeline("""
        import money

        @asset(cutoff=True)
        def price():
            return money.Price()

        @asset(inputs={"price": price})
        def answer(price):
            return price.rounded()
    """)
    for version in (1, 2):
        install("money", version, f"class Price:\n    def rounded(self): return {version}")
        done = project.get("answer")
        assert done.value == version
    assert done.by_name["answer"]["detail"] == "input price changed"


@pytest.mark.parametrize(
    ("setup", "expression"),
    [("", "dict(os.environ)['TIER']"), ("SETTINGS = {'TIER': 'none', **os.environ}", "SETTINGS.get('TIER')")],
)
def test_a_variable_taken_from_a_copy_of_the_environment_counts(project, setup, expression):
    step(project, setup, expression)
    assert project.get("answer", env={"TIER": "gold"}).value == "gold"
    assert project.get("answer", env={"TIER": "gold", "UNRELATED": "1"}).ran == []
    assert project.get("answer", env={"TIER": "iron"}).value == "iron"


@pytest.mark.parametrize(
    ("setup", "expression"),
    [
        ("import linecache", "linecache.getline('a.ini', 2)"),
        (
            "import jinja2\nJINJA = jinja2.Environment(loader=jinja2.FileSystemLoader('.'), auto_reload=False)",
            "JINJA.get_template('a.ini').render()",
        ),
        (
            "import configparser\nINI = configparser.ConfigParser()\n"
            "def colour():\n    if not INI.sections():\n        INI.read('a.ini')\n    return INI['a']['colour']",
            "colour()",
        ),
    ],
)
def test_a_file_that_a_library_remembers_counts_for_the_next_step(project, setup, expression):
    project.write("a.ini", "[a]\ncolour = red")
    project.pipeline(
        f"{setup}\n@asset(cutoff=True)\ndef first():\n    {expression}\n"
        f"@asset(inputs={{'_first': first}})\ndef answer(_first):\n    return {expression}\n"
    )
    assert "red" in project.get("answer").value
    project.replace("a.ini", "red", "blue")
    assert "blue" in project.get("answer").value


def test_a_file_on_duckdbs_search_path_counts(project):
    step(
        project,
        "import duckdb",
        """duckdb.connect().execute("set file_search_path='in'; from 'n.csv'").fetchall()[0][0]""",
    )
    for number in (1, 2):
        project.write("in/n.csv", f"n\n{number}\n")
        assert project.get("answer").value == number


def test_a_returned_file_that_a_child_process_wrote_is_part_of_the_result(project):
    step(project, "", "os.system('echo weights > model.bin') or {'path': 'model.bin'}")
    project.get("answer")
    assert project.get("answer").ran == []
    (project.root / "model.bin").unlink()
    assert project.get("answer").ran == ["answer"]
    assert project.read("model.bin") == "weights\n"


def test_a_result_that_spells_a_classs_module_follows_a_move(project):
    step(project, "class Order: ...", "str(Order)")
    assert project.get("answer").value == "<class 'p.Order'>"
    (project.root / "p.py").rename(project.root / "shop.py")
    assert project.get("answer").value == "<class 'shop.Order'>"


@pytest.mark.parametrize(
    ("setup", "made", "shown"),
    [
        ("class Row: ...", "Row()", "type(value).__module__"),
        ("import logging\nL = logging.getLogger(__name__)", "L.name", "value"),
    ],
)
def test_identical_steps_in_two_files_each_get_what_is_their_modules_own(project, setup, made, shown):
    for name in ("east", "west"):
        project.pipeline(f"{setup}\n@asset()\ndef row():\n    return {made}\n", f"{name}.py")
    project.pipeline(f"""
        import east, west

        @asset(inputs={{"a": east.row, "b": west.row}})
        def answer(a, b):
            return [{shown} for value in (a, b)]
    """)
    assert project.get("answer").value == ["east", "west"]


def test_an_unreached_array_built_from_a_reached_list_does_not_count(project):
    step(project, "import numpy\nSIZES = [1, 2]\nSCALED = numpy.array(SIZES) * 10", "SIZES")
    project.get("answer")
    project.replace("p.py", "* 10", "* 20")
    assert project.get("answer").ran == []


@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_what_a_spawned_child_reads_counts(project, method):
    project.pipeline(f"""
        import multiprocessing
        from concurrent.futures import ProcessPoolExecutor

        def count(name):
            return len(Path(name).read_text()) * int(os.environ.get("WEIGHT", 1))

        @asset()
        def answer():
            with ProcessPoolExecutor(1, multiprocessing.get_context("{method}")) as pool:
                return pool.submit(count, "words.txt").result()
    """)
    project.write("words.txt", "abc")
    assert project.get("answer").value == 3
    assert project.get("answer").ran == []
    project.write("words.txt", "abcd")
    assert project.get("answer").value == 4
    assert project.get("answer", env={"WEIGHT": "2"}).value == 8


def test_a_variable_picked_out_by_a_generator_counts(project):
    project.pipeline("@asset\ndef out():\n    return next(v for k, v in os.environ.items() if k == 'SHOP_MODE')\n")
    assert project.get("out", env={"SHOP_MODE": "a"}).value == "a"
    assert project.get("out", env={"SHOP_MODE": "b"}).value == "b"


def test_a_statement_run_on_duckdbs_default_connection_at_import_counts(project):
    project.pipeline("""
        import duckdb
        made = duckdb.execute("create macro rate() as 1")

        @asset
        def out():
            return duckdb.sql("select rate()").fetchall()[0][0]
    """)
    assert project.get("out").value == 1
    project.replace("p.py", "as 1", "as 2")
    assert project.get("out").value == 2


def test_a_variable_that_the_project_names_to_a_library_or_a_program_counts(project):
    project.pipeline("""
        import click, concurrent.futures, subprocess, sys
        @click.command()
        @click.option("--region", envvar="BY_OPTION")
        def command(region):
            return region
        @asset()
        def out():
            program = [sys.executable, "-c", "import os; print(os.environ.get('BY_SCRIPT'))"]
            return [
                command.main([], standalone_mode=False),
                concurrent.futures.ThreadPoolExecutor().submit(os.getenv, "BY_CALLBACK").result(),
                subprocess.check_output(program, text=True).strip(),
            ]
    """)
    env = {}
    assert project.get("out").value == [None, None, "None"]
    for place, name in enumerate(("BY_OPTION", "BY_CALLBACK", "BY_SCRIPT")):
        env[name] = "set"
        assert project.get("out", env=env).value[place] == "set"


def test_a_childs_listing_leaves_out_the_steps_temporary_files(project):
    project.write("scratch/kept", "")
    project.pipeline("""
        import multiprocessing
        @asset()
        def out():
            with multiprocessing.Pool(1) as pool:
                Path("scratch/part").touch()
                names = pool.apply(os.listdir, ["scratch"])
            os.remove("scratch/part")
            return sorted(names)
    """)
    assert (project.get("out").value, project.get("out").steps) == (["kept", "part"], 0)
    project.write("scratch/new", "")
    assert project.get("out").value == ["kept", "new", "part"]


@pytest.mark.parametrize("name", ["helpers", "barca_helpers"])
def test_a_loose_package_that_a_step_loads_by_itself_counts_whatever_it_is_called(project, tmp_path, name):
    project.env["PYTHONPATH"] = str(tmp_path / "site")
    step(project, "import importlib", "importlib.import_module(Path('name').read_text()).VALUE")
    project.write("name", f"{name}.util")
    for value in (1, 22):
        project.write(tmp_path / "site" / name / "__init__.py", "")
        project.write(tmp_path / "site" / name / "util.py", f"VALUE = {value}")
        assert project.get().value == value


def test_a_library_may_turn_the_garbage_collector_off_as_it_is_imported(project, install):
    install("lib", "1.0", "import gc; gc.disable(); gc.set_threshold(1234)")
    step(project, "import gc, lib", "[gc.isenabled(), gc.get_threshold()[0]]")
    assert project.get().value == [False, 1234]
