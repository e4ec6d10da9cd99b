import os
import shutil
import sqlite3
import time
from contextlib import closing

import pytest

from barca_core.plugin import files
from barca_core.plugin.database_digest import digest_database


def test_remembered_reads_count_for_the_steps_that_reach_them(project):
    project.pipeline("""
        from functools import cache
        from dotenv import load_dotenv
        load_dotenv()
        AT_IMPORT = Path("import.txt").read_text()
        SEEN = {}
        def by_hand():
            if not SEEN:
                SEEN["text"] = Path("hand.txt").read_text()
            return SEEN["text"]
        @cache
        def cached():
            return Path("cache.txt").read_text()
        @asset(cutoff=True)
        def warm():
            by_hand(), cached()
        @asset(inputs={"_after": warm})
        def out(_after):
            return AT_IMPORT + by_hand() + cached() + os.environ["RATE"]
    """)
    names = ("import.txt", "hand.txt", "cache.txt")
    for name in names:
        project.write(name, "1")
    project.write(".env", "RATE=1")
    assert project.get("out", "-j", "1").value == "1111"
    for name, value in zip(names, ("2111", "2211", "2221"), strict=True):
        project.write(name, "2")
        done = project.get("out", "-j", "1")
        assert done.value == value
        assert ("warm" in done.ran) == (name != "import.txt")
    project.write(".env", "RATE=2")
    assert project.get("out").value == "2222"


def test_a_key_gets_what_a_memo_read_before_it_and_no_other_read_of_another_key(project):
    project.pipeline("""
        from functools import lru_cache
        @lru_cache
        def load(shop):
            return int(Path(shop).read_text())
        @asset(partitions={"key": partitions(["a1", "b1", "b2", "c1"])})
        def sales(key):
            return load(key[0]) + Path(key).exists()
        @asset(inputs={"parts": collect(sales)})
        def out(parts):
            return parts
    """)
    for shop in "abc":
        project.write(shop, "1")
    project.get("out", "-j", "1")
    project.write("a1", "")
    done = project.get("out", "-j", "1")
    assert (done.value, done.steps) == ([2, 1, 1, 1], 2)
    project.write("b", "5")
    done = project.get("out", "-j", "1")
    assert (done.value, done.steps) == ([2, 5, 5, 1], 4)


def test_a_module_from_a_computed_path_is_a_read(project):
    project.write("../elsewhere/extra.py", "N = 1\n")
    project.pipeline("""
        @asset()
        def out():
            sys.path.insert(0, Path("where.txt").read_text())
            import extra
            return extra.N
    """)
    project.write("where.txt", "../elsewhere")
    assert project.get("out").value == 1
    project.write("../elsewhere/extra.py", "N = 2\n")
    assert project.get("out").value == 2


def test_a_file_that_changes_under_its_reader_is_read_again(project):
    project.write("n.txt", "1")
    project.pipeline("""
        import subprocess
        @asset()
        def out():
            with open("n.txt") as file:
                subprocess.run("mkdir once && printf 2 > n.txt", shell=True, capture_output=True)
                return file.read()
    """)
    assert project.get("out").value == "2"
    project.write("n.txt", "1")
    assert project.get("out").value == "1"


def test_a_copy_of_the_project_checks_its_own_files(project, new_project):
    project.write("n.txt", "1")
    project.pipeline("""
        @asset()
        def out():
            return (Path(__file__).resolve().parent / "n.txt").read_text()
    """)
    project.get("out")
    copy = new_project("copy")
    shutil.copytree(project.root, copy.root, dirs_exist_ok=True)
    assert copy.get("out").ran == []
    copy.write("n.txt", "2")
    assert copy.get("out").value == "2"


def test_declared_files_count_even_when_reads_are_not_tracked(project):
    project.write("data/a.txt", "1")
    project.write("other.txt", "1")
    project.pipeline("""
        @asset(files=["data/*.txt"], track_reads=False)
        def out():
            return os.popen("cat data/*.txt").read() + open("other.txt").read()
    """)
    project.get("out")
    project.write("other.txt", "2")
    assert project.get("out").ran == []
    project.write("data/b.txt", "3")
    assert project.get("out").value == "132"


def test_a_checkpoint_leaves_a_sqlite_digest_as_it_was(tmp_path):
    path = str(tmp_path / "t.db")
    with closing(sqlite3.connect(path)) as db:
        db.executescript("pragma journal_mode=wal; create table t(x)")
        empty = digest_database(path)
        db.executescript("insert into t values (randomblob(50000))")
        in_log = digest_database(path)
    assert not os.path.exists(path + "-wal")
    assert empty != in_log == digest_database(path)


def test_a_file_with_a_known_digest_is_not_hashed_again(tmp_path, monkeypatch):
    path = tmp_path / "data"
    path.write_text("1")
    time.sleep(0.06)
    first = files.FileStates()
    digest = first.state("file", str(path))
    monkeypatch.setattr(files, "new_hasher", pytest.fail)
    assert files.FileStates(lambda _paths: first.take_file_digests()).state("file", str(path)) == digest


def test_a_pooled_connection_counts_for_each_step_that_uses_it(project):
    def set_number(number):
        with closing(sqlite3.connect(project.root / "t.db")) as db:
            db.executescript(f"drop table if exists t; create table t as select {number}")

    project.pipeline("""
        import sqlite3
        @asset(partitions={"k": partitions([1, 2])}, isolation="node")
        def out(k):
            if not hasattr(sys, "pool"):
                sys.pool = sqlite3.connect("t.db")
            return sys.pool.execute("select * from t").fetchall()[0][0]
    """)
    for number in (1, 2):
        set_number(number)
        assert project.get("out", "-j", "1").value == {"k=1": number, "k=2": number}


def test_a_library_that_checks_its_cached_copy_reads_the_file(project):
    project.install("../packages", "loader", "1")
    project.write(
        "../packages/loader.py",
        """
        import functools, os
        read = functools.cache(lambda path, _time: open(path).read())
        def load(path):
            return read(path, os.path.getmtime(path))
        """,
    )
    project.env["PYTHONPATH"] = str(project.root.parent / "packages")
    project.pipeline("""
        import loader
        @asset(cutoff=True)
        def warm():
            loader.load("query.sql")
        @asset(inputs={"_after": warm})
        def out(_after):
            return loader.load("query.sql")
    """)
    for text in "12":
        project.write("query.sql", text)
        assert project.get("out", "-j", "1").value == text


@pytest.mark.parametrize("kernel", ["1", "0"], ids=["kernel", "fallback"])
def test_what_children_read_for_a_memo_or_an_import_counts_for_every_key(project, kernel):
    project.pipeline("""
        import functools, multiprocessing
        def in_child(name):
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                return pool.apply(Path.read_text, [Path(name)])
        AT_IMPORT = in_child("import.txt")
        @functools.cache
        def remembered():
            return in_child("memo.txt")
        @asset(partitions={"k": partitions([1, 2])})
        def out(k):
            return AT_IMPORT + remembered()
    """)
    for text in ("11", "12", "22"):
        project.write("import.txt", text[0])
        project.write("memo.txt", text[1])
        assert list(project.get("out", "-j", "1", env={"BARCA_KERNEL_TRACKING": kernel}).value.values()) == [text] * 2
