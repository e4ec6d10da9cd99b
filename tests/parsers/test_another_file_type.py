"""The example plugin's templates, as a parser from outside the repository, from end to end."""

import shutil
from pathlib import Path

import pytest
from test_watch import Watch

EXAMPLE = Path(__file__).parents[2] / "examples/plugin/barca_extras"
PIPELINE = """
    from barca import asset, asset_ref, partitions

    @asset
    def total():
        return 41

    @asset(partitions={"shop": partitions(["a", "b"])})
    def sales(shop):
        return shop * 2

    @asset(inputs={"text": asset_ref("mails/mail.tmpl")})
    def shouted(text):
        return text.upper()
"""
MAIL = '## @asset(description="Daily",\n##        retries=2)\n## @sink("out/mail.json")\nsold $Total'


@pytest.fixture
def shop(project, tmp_path):
    site = tmp_path / "site"
    shutil.copytree(EXAMPLE, site / "barca_extras")
    (info := site / "barca_extras-1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: barca-extras\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[barca]\nextras = barca_extras\n")
    project.env["PYTHONPATH"] = str(site)
    project.write("p.py", PIPELINE)
    project.write("mails/mail.tmpl", MAIL)
    project.write("plain.tmpl", "no $node here $")
    return project


def ran(shop, *arguments):
    done = shop.get(*arguments)
    return done.value, done.steps


def test_nodes_of_two_parsers_feed_each_other_and_are_cached(shop):
    assert ran(shop, "shouted") == ("SOLD 41", 3)
    assert (shop.root / "out/mail.json").read_text().strip() == '"sold 41"'
    shop.write("mails/mail.tmpl", MAIL.replace("Daily", "Weekly"))
    assert ran(shop, "shouted") == ("SOLD 41", 0)
    shop.write("mails/mail.tmpl", MAIL.replace("sold", "lost"))
    assert "+lost $Total" in shop.barca("why", "mail", "--pretty").stdout
    assert ran(shop, "shouted") == ("LOST 41", 2)


def test_a_named_file_brings_in_the_files_that_it_needs(shop):
    assert ran(shop, "mail", "mails/mail.tmpl") == ("sold 41", 2)
    assert ran(shop, "shouted", "p.py") == ("SOLD 41", 1)
    shop.write("q.py", "from barca import asset\n@asset\ndef TOTAL(): return 1")
    assert "mails/mail.tmpl:4: 'Total' is ambiguous" in shop.barca("get", "mails/mail.tmpl", code=2).stderr


def test_a_partitioned_input_is_the_keys_own_or_else_all_of_them(shop):
    each = '## @asset(partitions={"shop": partitions_from(sales)})\n$shop=$sales'
    shop.write("each.tmpl", each)
    shop.write("every.tmpl", '## @asset(inputs={"rows": collect(each)})\n$rows $sales')
    assert ran(shop, "every")[0] == "['a=aa', 'b=bb'] ['aa', 'bb']"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("## @asset\n\n$totl", ["bad.tmpl:3", "total"]),
        ("## @asset\n$bad", ["bad.tmpl:2", "is not an asset"]),
        ("## @asset\n5 $", ["bad.tmpl:2", "$$"]),
        ("## @asset(\n##   retrys=2)\n", ["bad.tmpl:2", "retries"]),
        ("## @asset(retries=\n", ["bad.tmpl:1", "syntax error"]),
        ("## @aset\n", ["bad.tmpl:1", "asset"]),
        ("## @asset(partitions={'k': partitions(today())})\n", ["bad.tmpl:1", "not literals"]),
    ],
)
def test_a_mistake_stops_only_the_commands_that_need_its_file(shop, text, said):
    shop.write("bad.tmpl", text)
    error = shop.barca("get", "bad", code=2).stderr
    assert all(words in error for words in said)
    assert [warning["file"] for warning in shop.barca("get", "total").json["warnings"]] == ["bad.tmpl"]


def test_watch_follows_edits_and_new_files(shop):
    watch = Watch(shop, "mail")
    assert watch.value() == "sold 41"
    watch.save("mails/mail.tmpl", "## @asset\n$later")
    shop.wait_until(lambda: "later" in watch.err.read_text())
    watch.save("mails/later.tmpl", "## @asset\nhere")
    assert watch.value() == "here"


def test_it_runs_on_dask(shop):
    pytest.importorskip("barca_dask.executor")
    assert ran(shop, "shouted", "--executor", "dask", "-j", "1") == ("SOLD 41", 3)


def test_the_core_works_without_the_python_parser(shop):
    shop.write("barca.toml", '[plugins]\ndisable = ["treesitter"]')
    shop.write("hello.tmpl", "## @asset\nhello")
    assert ran(shop, "hello") == ("hello", 1)
    assert "no parser for 'p.py'" in shop.barca("get", "p.py", code=2).stderr


def test_a_cached_get_imports_no_parser(shop):
    ran(shop, "shouted")
    shop.env["PYTHONPROFILEIMPORTTIME"] = "1"
    imported = shop.barca("get", "shouted").stderr
    assert "barca_core.graph.load" in imported
    assert "barca_core.plugin.parsers" not in imported
