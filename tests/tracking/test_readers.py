"""Each way of reading a file is one asset, and all of them share a project, to import each library once."""

import os
import sqlite3
import time
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest

IMPORTS = """
import glob, multiprocessing, pkgutil, shutil, sqlite3, tempfile
from concurrent.futures import ThreadPoolExecutor
def total(text):
    return sum(map(int, text.split()[1:]))
def read(path):
    return total(Path(path).read_text())
def copied():
    with tempfile.TemporaryDirectory() as folder:
        return read(shutil.copy("t.csv", folder))
def forked():
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.map(read, ["t.csv"])[0]
def from_elsewhere():
    os.chdir("parts")
    return read("../t.csv")
def attached(statement, *parameters):
    db = sqlite3.connect(":memory:")
    db.execute(statement, parameters)
    return db.execute("select x from other.t").fetchone()[0]
"""
PYTHON = {
    "plain": "total(open('t.csv').read())",
    "descriptor": "total(os.read(os.open('t.csv', os.O_RDONLY), 99).decode())",
    "for_update": "total(open('t.csv', 'r+').read())",
    "beside_the_code": "read(Path(__file__).resolve().parent / 't.csv')",
    "link": "read('link.csv')",
    "copy": "copied()",
    "chdir": "from_elsewhere()",
    "thread": "total(ThreadPoolExecutor().submit(Path.read_text, Path('t.csv')).result())",
    "fork": "forked()",
    "branch": "parallel(partial(read, 't.csv'))[0]",
    "library_branch": "total(parallel(Path('t.csv').read_text)[0])",
    "package_data": "total(pkgutil.get_data('p', 't.csv').decode())",
    "sqlite": "sqlite3.connect('t.db').execute('select x from t').fetchone()[0]",
    "sqlite_uri": "sqlite3.connect('file:t.db?mode=ro', uri=True).execute('select x from t').fetchone()[0]",
    "sqlite_attach": "attached(\"attach 't.db' as other\")",
    "sqlite_attach_parameter": "attached('attach database ? as other', 't.db')",
}
LIBRARY_IMPORTS = """
import duckdb, numpy as np, pandas as pd, polars as pl, pyarrow as pa, pyarrow.dataset as ds, pyarrow.parquet as pq
from pyarrow import csv, fs, json
def one(query, *parameters):
    return duckdb.connect().execute(query, parameters).fetchall()[0][0]
FS, X = fs.LocalFileSystem, pa.schema({"x": pa.int64()})
def x(rows):
    return (rows.to_table() if isinstance(rows, ds.Dataset) else rows)["x"][0].as_py()
def first(relation):
    return relation.fetchall()[0][0]
def after(statement, query):
    return first(duckdb.connect().execute(statement).execute(query))
def from_a_local():
    df = pd.read_csv("t.csv")
    return duckdb.connect().execute("from df").fetchall()[0][0] + duckdb.sql("select 0 from df").fetchall()[0][0]
"""
LIBRARIES = {
    "numpy": "np.load('t.npy', mmap_mode='r')[0]",
    "pandas_parquet": "pd.read_parquet('t.parquet').x[0]",
    "pandas_folder": "pd.read_parquet('parts').x[0]",
    "pandas_feather": "pd.read_feather('t.arrow').x[0]",
    "arrow_csv": "csv.read_csv('t.csv')['x'][0].as_py()",
    "arrow_json": "json.read_json('t.jsonl')['x'][0].as_py()",
    "arrow_file": "pq.ParquetFile(Path('t.parquet')).read()['x'][0].as_py()",
    "arrow_dataset": "ds.dataset('parts').to_table()['x'][0].as_py()",
    "arrow_ipc": "pa.ipc.open_file(pa.OSFile('t.arrow')).read_all()['x'][0].as_py()",
    "arrow_filesystem": "fs.LocalFileSystem().open_input_stream('t.csv').read().split()[1]",
    "polars_csv": "pl.read_csv('t.csv').item()",
    "polars_glob": "pl.scan_parquet('parts/*.parquet').collect().item()",
    "polars_sql": "pl.sql(\"select * from read_csv('t.csv')\").collect().item()",
    "duckdb_bare": "one('from t.parquet')",
    "duckdb_glob": "one(\"select x from 'parts/*.parquet'\")",
    "duckdb_parameter": "one('from read_csv(?, header=true)', ['t.csv'])",
    "duckdb_computed": "one(\"from read_parquet('parts/' || lower('A') || '.parquet')\")",
    "duckdb_function": "duckdb.read_parquet('t.parquet').fetchall()[0][0]",
    "duckdb_database": "(db := duckdb.connect('t.duckdb', read_only=True)).sql('from t').fetchall()[0][0]",
    "duckdb_stored_view": "(db := duckdb.connect('views.duckdb', read_only=True)).table('v').fetchall()[0][0]",
    "duckdb_local": "from_a_local()",
    "arrow_copy": "(FS().copy_file('t.csv', p := tempfile.mkdtemp() + '/c'), read(p))[1]",
    "arrow_copy_files": "(fs.copy_files(os.path.abspath('parts'), p := tempfile.mkdtemp()), x(pq.read_table(p)))[1]",
    "arrow_fragment": "x(ds.ParquetFileFormat().make_fragment('t.parquet', FS()).to_table())",
    "arrow_from_paths": "x(ds.FileSystemDataset.from_paths(['t.csv'], X, ds.CsvFileFormat(), FS()).to_table())",
    "arrow_factory": "x(ds.FileSystemDatasetFactory(FS(), fs.FileSelector('parts'), ds.ParquetFileFormat()).finish())",
    "arrow_url_as_root": "x(ds.dataset('t.parquet', filesystem=Path.cwd().as_uri()).to_table())",
    "arrow_infos": "x(ds.dataset(FS().get_file_info(fs.FileSelector('parts'))).to_table())",
    "arrow_sizes": "FS().get_file_info(fs.FileSelector('sized'))[0].size",
    "polars_table": "pl.sql(\"select * from 't.csv'\").collect().item()",
    "polars_deserialize": "pl.DataFrame.deserialize('t.frame').item()",
    "duckdb_filter": "first(duckdb.sql('from range(3) t(v)').filter(\"v in (from 't.csv')\"))",
    "duckdb_expression": "first(duckdb.sql('select 1').project(\"(from 't.csv')\"))",
    "duckdb_query_df": "first(duckdb.query_df(pd.DataFrame({'v': [1]}), 'd', \"from 't.csv'\"))",
    "duckdb_table": "first(duckdb.table('t.csv'))",
    "duckdb_search_path": "first(duckdb.connect(config={'file_search_path': 'parts'}).execute(\"from 'a.parquet'\"))",
    "duckdb_nested": "one(\"from query('from ''t.csv''')\")",
    "duckdb_second_table": "one('select x from range(1), \"t.csv\"')",
    "duckdb_function_call": "one(\"from read_csv(lower('T.CSV'))\")",
    "duckdb_variable": "after(\"set variable p = (from glob('parts/*'))\", \"from read_parquet(getvariable('p'))\")",
    "duckdb_macro": "after('create macro m(p) as table from read_csv(p)', \"from m('plain')\")",
}


def write_data(root, number):
    frame = pd.DataFrame({"x": [number]})
    (root / "parts").mkdir(exist_ok=True)
    frame.to_csv(root / "t.csv", index=False)
    frame.to_json(root / "t.jsonl", orient="records", lines=True)
    frame.to_feather(root / "t.arrow")
    frame.to_parquet(root / "t.parquet")
    frame.to_parquet(root / "parts/a.parquet")
    frame.to_csv(root / "plain", index=False)
    pl.from_pandas(frame).serialize(root / "t.frame")
    (root / "sized").mkdir(exist_ok=True)
    (root / "sized/a").write_text("x" * number)
    np.save(root / "t.npy", [number])
    with closing(sqlite3.connect(root / "t.db")) as db:
        frame.to_sql("t", db, if_exists="replace", index=False)
    with duckdb.connect(root / "t.duckdb") as db:
        db.execute(f"create or replace table t as select {number} as x")


def write_steps(project, imports, expressions):
    """An asset for each expression, and `out`, which gives all their values by name."""
    steps = "".join(f"@asset()\ndef by_{name}():\n    return {code}\n" for name, code in expressions.items())
    inputs = ", ".join(f"'{name}': by_{name}" for name in expressions)
    project.pipeline(
        f"{imports}{steps}@asset(inputs={{{inputs}}})\ndef out({', '.join(expressions)}):\n    return locals()\n"
    )


@pytest.mark.parametrize("kernel", ["1", "0"], ids=["kernel", "fallback"])
def test_every_reader_follows_its_file(project, kernel):
    project.env["BARCA_KERNEL_TRACKING"] = kernel
    readers = {name: f"int({code})" for name, code in {**PYTHON, **LIBRARIES}.items()}
    write_steps(project, IMPORTS + LIBRARY_IMPORTS, readers)
    write_data(project.root, 1)
    (project.root / "link.csv").symlink_to("t.csv")
    with duckdb.connect(project.root / "views.duckdb") as db:
        db.execute(f"create view v as from '{project.root}/t.csv'")
    assert project.get("out").value == dict.fromkeys(readers, 1)

    for path in project.root.glob("t.*"):
        os.utime(path, (time.time() - 100,) * 2)
    project.write("unread.csv", "")
    assert project.get("out").ran == []

    write_data(project.root, 2)
    assert project.get("out").value == dict.fromkeys(readers, 2)
    assert project.get("out").ran == []


def test_a_look_depends_only_on_what_it_asked(project):
    looks = {
        "glob": "sorted(glob.glob('data/*.csv'))",
        "rglob": "sorted(map(str, Path().rglob('*.csv')))",
        "listing": "sorted(os.listdir('data'))",
        "walk": "sorted(name for _, _, names in os.walk('data') for name in names)",
        "missing": "Path('data/b.csv').exists()",
        "size": "os.path.getsize('data/a.csv')",
        "stat_size": "Path('data/a.csv').stat().st_size",
        "entry_size": "[entry.stat().st_size for entry in os.scandir('data') if entry.name == 'a.csv']",
        "mtime": "os.path.getmtime('data/a.csv')",
        "link": "Path('current').resolve().name",
    }
    write_steps(project, "import glob\n", looks)
    project.write("data/a.csv", "1")
    project.write("data/deep/notes.txt", "")
    (project.root / "current").symlink_to("v1")
    project.get("out")

    def ran():
        return {name.removeprefix("by_") for name in project.get("out").ran} - {"out"}

    project.write("data/a.csv", "2")
    assert ran() == {"mtime"}
    project.write("data/a.csv", "22")
    assert ran() == {"mtime", "size", "stat_size", "entry_size"}
    project.write("data/deep/c.csv", "")
    assert ran() == {"rglob", "walk"}
    project.write("data/readme.md", "")
    assert ran() == {"listing", "walk", "entry_size"}
    project.write("data/b.csv", "")
    assert ran() == {"glob", "rglob", "listing", "walk", "entry_size", "missing"}
    (project.root / "current").unlink()
    (project.root / "current").symlink_to("v2")
    assert ran() == {"link"}


def test_every_writer_is_answerable_for_its_file(project):
    writers = {
        "pandas": "pd.DataFrame(DATA).to_parquet('made/pandas')",
        "numpy": "np.save('made/numpy.npy', [1])",
        "arrow": "csv.write_csv(pa.table(DATA), 'made/arrow')",
        "dataset": "ds.write_dataset(pa.table(DATA), 'made/dataset', format='parquet')",
        "polars": "pl.LazyFrame(DATA).sink_csv('made/polars')",
        "polars_parts": "pl.DataFrame(DATA).write_parquet('made/polars_parts', partition_by='k')",
        "copy": "duckdb.connect().execute(\"copy (select 1) to 'made/copy.csv'\").close()",
        "relation": "duckdb.sql('select 1').to_parquet('made/relation')",
        "renamed": "Path('made/draft').write_text('1') and os.replace('made/draft', 'made/renamed')",
    }
    write_steps(project, LIBRARY_IMPORTS + "DATA = {'x': [1], 'k': [2]}\n", writers)
    (project.root / "made").mkdir()
    project.get("out")
    assert project.get("out").ran == []
    for path in list((project.root / "made").rglob("*")):
        if path.is_file():
            path.unlink()
    assert project.get("out").ran == sorted(f"by_{name}" for name in writers)


def test_variables_in_every_spelling(project):
    pytest.importorskip("pydantic_settings")
    spellings = {
        "item": "os.environ['RATE']",
        "getenv": "os.getenv('RATE')",
        "as_bytes": "os.environb[b'RATE'].decode()",
        "expanded": "os.path.expandvars('${RATE}')",
        "picked": "[os.environ[name] for name in os.environ if name.lower() == 'rate'][0]",
        "filtered": "[value for name, value in os.environ.items() if name.startswith('RAT')][0]",
        "settings": "Settings().rate",
    }
    copies = {
        "copy": "bool([os.environ.copy(), dict(os.environ), {**os.environ}, list(os.environ.items()), Path.home()])"
    }
    imports = "from pydantic_settings import BaseSettings\nclass Settings(BaseSettings):\n    rate: str\n"
    write_steps(project, imports, spellings | copies)
    project.get("out", env={"RATE": "first-secret"})
    assert project.get("out", env={"RATE": "first-secret", "HOME": "/nowhere", "OTHER": "1"}).ran == []
    done = project.get("out", env={"RATE": "2"})
    assert done.value == {**dict.fromkeys(spellings, "2"), "copy": True}
    assert "by_copy" not in done.ran
