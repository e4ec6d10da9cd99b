"""`barca remote push` after the remote has lost things, and `barca remote gc`."""

import shutil
import time
from datetime import UTC, datetime

import pytest

SOURCE = """
    @asset()
    def base():
        return list(range(5000))

    @asset(partitions={"n": partitions(range(40))})
    def keyed(n):
        return [n, Path("label").read_text() if n % 2 else ""]

    @asset(inputs={"base": base})
    def middle(base):
        return base[::-1]

    @asset(inputs={"middle": middle})
    def top(middle):
        return [Path("label").read_text(), *middle]

    @asset()
    def aside():
        return "aside" * 5000

    @asset(freshness=Manual)
    def pin():
        return os.urandom(6000).hex()
"""
FILES = {"label": "first"}


def now():
    return datetime.now(UTC).isoformat()


def blobs(bucket, folder=""):
    return {path for path in (bucket / "default" / folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize("lost", ["", "artifacts", "records", "heads"])
def test_push_sends_what_the_remote_has_lost_and_then_nothing(clone, bucket, lost):
    project = clone(SOURCE, FILES)
    pin = project.get("top,keyed,pin").json["targets"]["pin"]["final_output"]
    shutil.rmtree(bucket / "default" / lost)
    project.barca("remote", "push")
    other = clone(SOURCE, FILES, BARCA_REMOTE_READ_ONLY="1")
    done = other.get("top,keyed,pin")
    assert (done.steps, done.json["warnings"], done.json["targets"]["pin"]["final_output"]) == (0, [], pin)
    assert other.barca("remote", "restore").json["runs"] == 1
    before = blobs(bucket)
    again = project.barca("remote", "push").json
    assert (again["results"], again["runs"], blobs(bucket)) == (0, 0, before)


def test_push_restores_a_pin_that_this_checkout_only_took(clone, bucket):
    pin = clone(SOURCE, FILES).get("pin").value
    (taker := clone(SOURCE, FILES)).get("pin")
    shutil.rmtree(bucket / "default/artifacts")
    taker.barca("remote", "push")
    assert clone(SOURCE, FILES).get("pin").value == pin


@pytest.mark.parametrize("key", ["", "a key"])
def test_gc_keeps_pins_recent_results_and_their_inputs_and_nothing_else(clone, bucket, key):
    def checkout(label, **env):
        return clone(SOURCE, {"label": label}, BARCA_REMOTE_SIGNING_KEY=key, **env)

    old = checkout("first")
    old.barca("get")
    pin = old.get("pin", "--refresh", "pin").value
    moment = now()
    checkout("second").get("top")
    before = blobs(bucket)
    planned = old.barca("remote", "gc", "--older-than", moment, "--dry-run").json["removed"]
    assert blobs(bucket) == before
    assert old.barca("remote", "gc", "--older-than", moment).json["removed"] == planned

    # base, middle, the second top and the second pin.
    assert len(blobs(bucket, "artifacts")) == 4
    done = checkout("second", BARCA_REMOTE_READ_ONLY="1").get("base,middle,top,pin,aside,keyed")
    assert (done.ran, done.json["warnings"]) == (["aside", "keyed"], [])
    assert done.json["targets"]["pin"]["final_output"] == pin
    assert checkout("first", BARCA_REMOTE_READ_ONLY="1").get("top").ran == ["top"]
    assert old.barca("remote", "gc", "--older-than", moment).json["removed"] == dict.fromkeys(planned, 0)


@pytest.mark.parametrize("key", ["", "another key"])
def test_gc_splits_a_pack_that_is_partly_needed_unless_another_key_signed_it(clone, bucket, key):
    source = SOURCE + '\n    @asset(inputs={"k": collect(keyed)})\n    def count(k):\n        return len(k)\n'
    clone(source, FILES, BARCA_REMOTE_SIGNING_KEY=key).get("keyed")
    moment = now()
    clone(source, {"label": "second"}, BARCA_REMOTE_SIGNING_KEY=key).get("count")
    assert clone(source).barca("remote", "gc", "--older-than", moment).json["removed"]["results"] == (0 if key else 20)
    for label, steps in (("second", 0), ("first", 0 if key else 20)):
        done = clone(source, {"label": label}, BARCA_REMOTE_SIGNING_KEY=key).get("keyed")
        assert (done.steps, done.json["warnings"]) == (steps, [])


def test_gc_leaves_an_artifact_whose_record_may_be_on_its_way(clone, bucket):
    project = clone(SOURCE, FILES)
    project.get("base")
    shutil.rmtree(bucket / "default/records")
    project.barca("remote", "gc", "--older-than", "0s")
    assert len(blobs(bucket, "artifacts")) == 1


def test_a_pin_that_is_sent_during_a_gc_stays_pending_and_is_sent_again(clone, bucket):
    (note := bucket / f"default/gc/v1/{int(time.time() * 1e6):014x}-00000000").parent.mkdir(parents=True)
    note.touch()
    project = clone(SOURCE, FILES)
    pin = project.get("pin").value
    shutil.rmtree(bucket / "default/artifacts")
    note.unlink()
    project.get("pin")
    assert clone(SOURCE, FILES).get("pin").value == pin
    assert project.barca("remote").json["pending"]["pins_and_observations"] == 0


def test_gc_needs_an_age_and_a_remote_that_may_be_written(clone):
    project = clone(SOURCE, FILES)
    assert "--older-than 90d" in project.error("remote", "gc")
    assert "--older-than: 'soon'" in project.error("remote", "gc", "--older-than", "soon")
    assert "remote gc" in project.error("remote", "push", "--dry-run")
    assert "read-only" in project.error("remote", "gc", "--older-than", "1d", env={"BARCA_REMOTE_READ_ONLY": "1"})
