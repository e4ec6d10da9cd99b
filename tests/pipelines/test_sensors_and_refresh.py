import pytest

TICKETS = """
@sensor()
def version():
    return Path("tickets.txt").read_text()

@asset(inputs={"_version": version}, track_reads=False)
def tickets(_version):
    return Path("tickets.txt").read_text().split()

@asset(inputs={"rows": tickets})
def backlog(rows):
    return len(rows)
"""

COUNTED = """
@asset({options})
def source():
    with open("calls", "ab") as file:
        file.write(b".")
        return file.tell()

@asset(inputs={{"n": source}})
def middle(n):
    return n * 10

@asset(inputs={{"n": middle}})
def end(n):
    return n + 1
"""


def outcome(done):
    return done.value, done.steps


def test_a_sensor_reruns_its_consumers_only_for_a_new_value(project, executor):
    project.pipeline(TICKETS)
    for text, expected in [("a b", (2, 3)), ("a b", (2, 1)), ("a b c", (3, 3)), ("a b", (2, 1))]:
        project.write("tickets.txt", text)
        assert outcome(project.get("backlog", "p.py")) == expected


def test_a_signal_decides_over_the_value(project, executor):
    project.pipeline("""
        @sensor()
        def inbox():
            return eval(Path("next").read_text())

        @asset(inputs={"mail": inbox})
        def seen(mail):
            return [mail]
    """)
    polls = [
        ("False, 'a'", "a", 2),
        ("False, 'b'", "a", 1),
        ("True, 'a'", "a", 2),
        ("False", "a", 1),
        ("True", None, 2),
    ]
    for returned, value, steps in polls:
        project.write("next", returned)
        assert outcome(project.get("seen")) == ([value], steps)


def test_refresh_cascades_unless_told_not_to(project, executor):
    project.pipeline(COUNTED.format(options=""))
    assert outcome(project.get("end")) == (11, 3)
    assert outcome(project.get("end", "--refresh", "source")) == (21, 3)
    held = project.get("end", "--refresh", "source", "--no-cascade")
    assert outcome(held) == (21, 1)
    assert "p.py:middle is out of date" in held.stderr
    assert outcome(project.get("end")) == (31, 2)
    assert outcome(project.get("end", "--refresh", "middle,end")) == (31, 2)
    assert outcome(project.get("end", "--refresh-all")) == (41, 3)
    assert outcome(project.get("end")) == (41, 0)


def test_a_manual_asset_stays_pinned_across_edits_and_a_move(project):
    project.pipeline(COUNTED.format(options=""))
    project.get("end")
    project.replace("p.py", '{"n": source}', '{"n": source}, freshness=Manual')
    project.replace("p.py", "n * 10", "n * 100")
    project.replace("p.py", 'b"."', 'b".."')
    (project.root / "p.py").rename(project.root / "moved.py")
    assert outcome(project.get("end")) == (11, 0)
    cache = project.barca("status").by_name["middle"]["cache"]
    assert (cache["state"], cache["behind"]) == ("cached", True)
    assert outcome(project.get("end", "--refresh", "middle")) == (301, 3)


def test_a_manual_asset_computes_a_new_key_and_keeps_the_others(project):
    project.pipeline("""
        KEYS = ["a"]

        @asset()
        def factor():
            return 1

        @asset(partitions={"k": partitions(KEYS)}, inputs={"n": factor}, freshness=Manual)
        def frozen(k, n):
            return k * n
    """)
    project.get("frozen")
    project.replace("p.py", "return 1", "return 2")
    assert outcome(project.get("frozen")) == ({"k=a": "a"}, 0)
    project.replace("p.py", '["a"]', '["b"]')
    assert outcome(project.get("frozen")) == ({"k=b": "bb"}, 2)
    project.replace("p.py", '["b"]', '["a", "b"]')
    assert outcome(project.get("frozen")) == ({"k=a": "a", "k=b": "bb"}, 0)


@pytest.mark.parametrize("decorator", ["asset(cutoff=True)", "sensor()", "asset(freshness=Manual)"])
def test_an_edit_to_the_class_of_an_unchanged_value_reruns_its_consumer(project, decorator):
    project.pipeline(f"""
        class Price:
            def gross(self):
                return 120

        @{decorator}
        def price():
            return Price()

        @asset(inputs={{"p": price}})
        def shown(p):
            return p.gross()
    """)
    assert project.get("shown").value == 120
    project.replace("p.py", "120", "125")
    assert project.get("shown").value == 125


def test_a_declared_variable_falls_back_to_dotenv_and_is_never_shown(project):
    project.pipeline("@asset(env=['API_TOKEN'])\ndef call():\n    return os.environ.get('API_TOKEN')\n")
    project.write(".env", "API_TOKEN=hunter1\n")
    assert outcome(project.get("call")) == (None, 1)
    project.write(".env", "API_TOKEN=hunter2\n")
    done = project.get("call")
    assert done.by_name["call"]["detail"].startswith("API_TOKEN changed (if ")
    stored = b"".join(path.read_bytes() for path in (project.root / ".barca").rglob("*") if path.is_file())
    assert b"hunter" not in stored


def test_a_patch_by_one_pipeline_does_not_reach_another_through_a_shared_worker(project):
    project.write("rates.py", "VAT = 20\n")
    project.pipeline("import rates\nrates.VAT = 0\n@asset()\ndef patched():\n    return rates.VAT\n", "a.py")
    project.pipeline("import rates\n@asset()\ndef plain():\n    return rates.VAT\n", "b.py")
    targets = project.get("patched,plain", "-j", "1").json["targets"]
    assert [target["final_output"] for target in targets.values()] == [0, 20]
