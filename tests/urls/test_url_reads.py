"""Each way of using a URL is one asset, and many share a project, to import each library once."""

import io

import pandas as pd
import pytest

IMPORTS = """
import asyncio, boto3, duckdb, fsspec, s3fs, pandas as pd, polars as pl
import pyarrow as pa, pyarrow.csv, pyarrow.dataset as ds, pyarrow.fs, pyarrow.parquet as pq
from functools import cache
URL, HOST = f"s3://{B}", ENDPOINT.removeprefix("http://")
OPTIONS = {"aws_endpoint_url": ENDPOINT}
def files():
    return fsspec.filesystem("s3")
def arrow():
    return pa.fs.S3FileSystem(endpoint_override=HOST, scheme="http")
def client():
    return boto3.client("s3")
def number(text):
    return int(text.split()[1])
def duck(query):
    db = duckdb.connect(config={"autoinstall_known_extensions": False, "autoload_known_extensions": False})
    db.register_filesystem(files())
    return db.execute(query).fetchall()[0][0]
def downloaded():
    client().download_fileobj(B, "d.csv", file := __import__("io").BytesIO())
    return number(file.getvalue())
async def awaited():
    files = s3fs.S3FileSystem(asynchronous=True)
    session = await files.set_session()
    text = await files._cat_file(f"{B}/d.csv")
    await session.close()
    return number(text)
@cache
def remembered():
    return number(files().cat(f"{B}/d.csv"))
"""


@pytest.fixture
def steps(s3, project):
    """Writes an asset for each expression, and `out`, which gives all their values by name."""

    def write(expressions, imports=IMPORTS):
        assets = "".join(f"@asset()\ndef by_{name}():\n    return {code}\n" for name, code in expressions.items())
        inputs = ", ".join(f"'{name}': by_{name}" for name in expressions)
        out = f"@asset(inputs={{{inputs}}})\ndef out({', '.join(expressions)}):\n    return locals()\n"
        project.pipeline(f"B, ENDPOINT = {s3.name!r}, {s3.endpoint!r}\n{imports}{assets}{out}")

    return write


def ran(project):
    return {name.removeprefix("by_") for name in project.get("out").ran} - {"out"}


def parquet(number):
    pd.DataFrame({"x": [number]}).to_parquet(file := io.BytesIO())
    return file.getvalue()


def warnings(done):
    return [warning["kind"] for warning in done.json["warnings"]]


def holders(project, text):
    paths = (path for path in (project.root / ".barca").rglob("*") if path.is_file())
    return [path.name for path in paths if text.encode() in path.read_bytes()]


def test_every_reader_follows_its_object_without_downloading_it(s3, project, steps):
    readers = {
        "pandas": "pd.read_csv(f'{URL}/d.csv').x[0]",
        "pandas_odd_name": "pd.read_csv(f'{URL}/é a+b%20.csv').x[0]",
        "pandas_folder": "pd.read_parquet(f'{URL}/parts').x.sum()",
        "cat_glob": "number(*files().cat(f'{B}/d.c*').values())",
        "awaited": "asyncio.run(awaited())",
        "memo": "remembered()",
        "download": "downloaded()",
        "resource": "number(boto3.resource('s3').Object(B, 'd.csv').get()['Body'].read())",
        "arrow_file": "pq.read_table(f'{B}/parts/a.parquet', filesystem=arrow())['x'][0].as_py()",
        "arrow_url": "ds.dataset(f'{URL}/parts?endpoint_override={HOST}&scheme=http').to_table()['x'][0].as_py()",
        "arrow_subtree": "number(pa.fs.SubTreeFileSystem(B, arrow()).open_input_file('d.csv').read())",
        "arrow_on_fsspec": "ds.dataset(f'{B}/parts', filesystem=files()).to_table()['x'][0].as_py()",
        "polars_glob": "pl.scan_parquet(f'{URL}/parts/*.parquet', storage_options=OPTIONS).collect().item()",
        "polars_folder": "pl.read_parquet(f'{URL}/parts/').item()",
        "duckdb_glob": "duck(f\"from '{URL}/parts/*.parquet'\")",
    }
    steps({name: f"int({code})" for name, code in readers.items()})

    def put(number):
        for key in ("d.csv", "é a+b%20.csv"):
            s3.put(key, b"x\n%d\n" % number)
        s3.put("parts/a.parquet", parquet(number))

    put(1)
    first = project.get("out")
    assert (first.value, warnings(first)) == (dict.fromkeys(readers, 1), [])
    put(1)
    s3.put("unread.csv")
    s3.requests.clear()
    assert ran(project) == set()
    assert set(s3.requests) == {"HEAD", "LIST"}
    put(2)
    assert project.barca("why", "by_pandas", "--json").json["detail"] == f"s3://{s3.name}/d.csv changed"
    assert project.get("out").value == dict.fromkeys(readers, 2)
    assert holders(project, s3.secret) == []


def test_a_look_depends_only_on_what_it_asked(s3, project, steps):
    steps(
        {
            "glob": "files().glob(f'{URL}/in/*.csv')",
            "ls": "files().ls(f'{B}/in')",
            "walk": "[names for _, _, names in files().walk(f'{B}/in')]",
            "exists": "files().exists(f'{B}/in/b.csv')",
            "folder": "files().isdir(f'{B}/in/deep')",
            "size": "files().size(f'{B}/in/a.csv')",
            "objects": "client().list_objects_v2(Bucket=B, Prefix='in/')['KeyCount']",
            "first": "client().list_objects_v2(Bucket=B, Prefix='in/b', MaxKeys=1)['KeyCount']",
            "selector": "len(arrow().get_file_info(pa.fs.FileSelector(f'{B}/in')))",
            "signing": "bool(client().generate_presigned_url('put_object', {'Bucket': B, 'Key': 'in/a.csv'}))",
        }
    )
    s3.put("in/a.csv", b"1")
    project.get("out")
    s3.put("in/a.csv", b"22")
    assert ran(project) == {"size", "objects", "selector"}
    s3.put("in/deep/c.csv")
    assert ran(project) == {"ls", "walk", "folder", "objects", "selector"}
    s3.put("in/b.csv")
    assert ran(project) == {"glob", "ls", "walk", "exists", "objects", "first", "selector"}
    assert "wrote" not in project.barca("why", "by_signing", "--json").stdout


def test_a_step_that_writes_by_url_says_so_and_settles(s3, project, steps):
    writers = {
        "pandas": "pd.DataFrame(DATA).to_csv(f'{URL}/pandas/t')",
        "once": "files().exists(f'{B}/once/t') or bool(files().pipe(f'{B}/once/t', b'1'))",
        "read_back": "client().put_object(Bucket=B, Key='read_back/t', Body=b'1') and files().cat(f'{B}/read_back/t')",
        "extended": "bool(files().pipe(f'{B}/extended/t', files().cat(f'{B}/extended/t') + b'1'))",
        "moved": "[files().mv(path, f'{B}/moved/t') for path in files().glob(f'{B}/inbox/*')]",
        "dataset": "pq.write_to_dataset(pa.table(DATA), f'{B}/dataset/t', filesystem=arrow())",
        "polars": "pl.DataFrame(DATA).write_parquet(f'{URL}/polars/t', storage_options=OPTIONS)",
    }
    steps(writers, IMPORTS + "DATA = {'x': [1]}\n")
    s3.put("extended/t", b"0")
    s3.put("inbox/a")
    assert ran(project) == set(writers)
    assert ran(project) == set()
    for name in ("pandas", "dataset", "polars"):
        assert f"wrote s3://{s3.name}/{name}/t" in project.barca("why", f"by_{name}", "--json").stdout
    s3.put("inbox/b")
    s3.put("extended/t", b"5")
    assert ran(project) == {"moved", "extended"}


def test_a_store_that_refuses_or_is_down_gets_a_warning(s3, project, steps):
    steps({"a": "boto3.client('s3').get_object(Bucket=B, Key='d')['Body'].read().decode()"}, "import boto3\n")
    s3.put("d", b"1")
    project.get("out")
    s3.refuses = lambda request: True
    for command in (("get", "out"), ("get", "out", "--dry-run"), ("status",), ("why", "out")):
        [warning] = project.barca(*command, "--json").json["warnings"]
        assert (warning["kind"], warning["node"]) == ("unchecked", "p.py:by_a") and "403" in warning["message"]
    s3.stop()
    done = project.get("out")
    assert (done.value, done.steps, warnings(done)) == ({"a": "1"}, 0, ["unchecked"])
    elsewhere = project.barca("why", "by_a", "--json", env={"AWS_ENDPOINT_URL": "http://127.0.0.1:1"})
    assert elsewhere.json["detail"] == "AWS_ENDPOINT_URL changed"


def test_files_on_the_web_count_and_other_pages_are_never_asked_again(project, steps, web):
    readers = {
        "pandas": f"pd.read_csv('{web.url}/d.csv?format=csv').x[0]",
        "dated": f"pd.read_csv('{web.url}/dated.csv').x[0]",
        "moved": f"pd.read_csv('{web.url}/moved.csv').x[0]",
        "fsspec": f"number(fsspec.filesystem('http').cat('{web.url}/d.csv'))",
        "opened": f"number(fsspec.open('{web.url}/dated.csv').open().read())",
        "polars": f"pl.read_csv('{web.url}/d.csv', use_pyarrow=True).item()",
        "api": f"pd.read_csv('{web.url}/api').x[0]",
        "keyed": f"pd.read_csv('{web.url}/' + secret('LOGIN') + '/d.csv').x[0]",
        "signed": f"pd.read_csv('{web.url}/d.csv?sig=' + 'a secret'.upper().replace(' ', '-')).x[0]",
    }
    steps({name: f"int({code})" for name, code in readers.items()})
    project.write(".env", "LOGIN=hunter2-hunter2")
    assert project.get("out").value == dict.fromkeys(readers, 1)
    project.write(".env", "LOGIN=rotated-rotated")
    web.requests.clear()
    done = project.get("out")
    assert (done.steps, warnings(done)) == (0, ["unchecked"] * 2)
    assert "signed" in done.json["warnings"][0]["message"]
    assert set(web.requests) == {("HEAD", path) for path in ("/d.csv?format=csv", "/dated.csv", "/moved.csv", "/d.csv")}
    assert holders(project, "A-SECRET") == holders(project, "hunter2") == []
    web.body = b"x\n2\n"
    assert project.get("out").value == dict.fromkeys(readers, 2) | {"api": 1, "keyed": 1, "signed": 1}


def test_the_objects_of_different_steps_are_checked_together(s3, project, steps):
    read = "boto3.client('s3').get_object(Bucket=B, Key='in/{}')['ETag']"
    steps({f"n{number}": read.format(number) for number in range(6)}, "import boto3\n")
    for number in range(6):
        s3.put(f"in/{number}")
    project.get("out")
    s3.requests.clear()
    assert (ran(project), s3.requests) == (set(), ["LIST"])
