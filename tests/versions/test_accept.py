"""`barca accept`."""

import pytest


@pytest.fixture
def paid(project):
    project.pipeline("""
        @asset
        def prompt():
            return "say"

        @asset(inputs={"prompt": prompt}, partitions={"doc": partitions(["a", "b"])})
        def answer(prompt, doc):
            return prompt + doc + Path("style.txt").read_text() + os.environ.get("MODEL", "")

        @asset(inputs={"answers": collect(answer)})
        def report(answers):
            return answers
    """)
    project.write("style.txt", "!")
    project.get("report")
    return project


def test_accepted_results_are_served_and_their_consumers_stay_cached(paid):
    paid.replace("p.py", "return prompt +", "print(doc)\n    return prompt +")
    assert paid.barca("accept", "answer", "--dry-run").json["accepted"] == 2
    assert paid.barca("get", "report", "--dry-run").json["summary"]["will_run"] == 3
    run_id = paid.barca("accept", "answer").json["run_id"]
    done = paid.get("report")
    assert (done.value, done.steps) == (["saya!", "sayb!"], 0)
    assert paid.barca("history").json["runs"][1]["command"] == "accept"
    assert f"(run {run_id})" in paid.barca("why", "answer", "--pretty").stdout
    assert paid.barca("accept", "answer").json["accepted"] == 0
    paid.write("style.txt", "?")
    assert paid.get("report").value == ["saya?", "sayb?"]
    assert paid.barca("why", "answer").json["accepted"] == []


def test_a_changed_read_is_accepted_for_the_named_keys_only(paid):
    paid.env["MODEL"] = "2"
    assert paid.barca("accept", "answer", "--partition", "doc=a").json["nodes"][0]["keys"] == ["doc=a"]
    assert paid.get("report").value == ["saya!", "sayb!2"]
    assert paid.get("report", "--refresh", "answer").value == ["saya!2", "sayb!2"]
    assert paid.barca("why", "answer").json["accepted"] == []


def test_a_stale_input_is_refused_unless_it_is_accepted_too(paid):
    paid.replace("p.py", '"say"', '"tell"')
    paid.replace("p.py", "return answers", "return list(answers)")
    assert "its input answer is stale" in paid.error("accept", "report")
    assert paid.barca("accept", "prompt+").json["accepted"] == 2
    assert paid.get("report").steps == 0


def test_a_selector_passes_over_what_never_ran_and_accepted_keys_ignore_the_choice_of_keys(paid):
    paid.replace("p.py", '["a", "b"]', 'param("docs", ["a", "b"])')
    paid.replace("p.py", "return prompt +", "print(doc)\n    return prompt +")
    paid.write("p.py", paid.read("p.py") + '@asset(inputs={"report": report})\ndef new(report): ...')
    assert [each["accepted"] for each in paid.barca("accept", "answer+").json["nodes"]] == [2, 0]
    assert paid.get("answer", "--set", 'docs=["a", "b", "c"]').steps == 1


def test_nothing_is_made_up_for_an_asset_that_never_ran(project):
    project.pipeline("@asset\ndef new():\n    return 1")
    assert "no result that could be accepted" in project.error("accept", "new")


def test_an_accepted_result_is_not_sent_to_the_remote(paid, new_project, tmp_path):
    paid.write("barca.toml", f'[remote]\nuri = "{tmp_path}/remote"')
    paid.replace("p.py", '"say"', '"tell"')
    paid.barca("accept", "prompt")
    paid.barca("remote", "push")
    other = new_project("other")
    for name in ("barca.toml", "p.py"):
        other.write(name, paid.read(name))
    assert (paid.get("prompt").value, other.get("prompt").value) == ("say", "tell")


def test_the_reason_for_a_rotated_key_names_the_remedies(project):
    project.pipeline("@asset\ndef call():\n    return len(os.environ['LLM_KEY'])")
    project.get("call", env={"LLM_KEY": "the-first-key"})
    detail = project.barca("why", "call", env={"LLM_KEY": "the-second-key"}).json["detail"]
    assert "barca.secret" in detail and "barca accept" in detail


def test_a_step_that_changes_a_database_is_refused(project):
    project.pipeline("""
        import sqlite3

        @asset
        def load():
            with sqlite3.connect("shop.db") as db:
                db.execute("create table if not exists t (x)")
                db.execute("insert into t values (1)")
            return db.execute("select count(*) from t").fetchone()[0]
    """)
    project.get("load")
    project.replace("p.py", "    return db.execute", "    print('loaded')\n    return db.execute")
    assert "changes data outside" in project.error("accept", "load")
