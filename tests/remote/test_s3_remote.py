"""The remote on S3, as moto serves it on loopback."""

import json
from threading import Event, Thread
from types import SimpleNamespace
from urllib.request import Request, urlopen
from uuid import uuid4

import pytest

pytest.importorskip("s3fs")
moto = pytest.importorskip("moto.moto_server.werkzeug_app")

SOURCE = """
    @asset(partitions={"n": partitions(range(300))})
    def small(n):
        return n

    @asset(inputs={"small": collect(small)})
    def large(small):
        return small * 100
"""


BIG_AND_SMALL = """
    @asset()
    def big():
        return os.urandom(200_000)

    @asset()
    def little():
        return 1
"""


@pytest.fixture
def new_s3():
    """Starts a server with an empty bucket. While its `fast` is clear, it holds back large uploads."""
    from werkzeug.serving import make_server

    started = []

    def start():
        s3 = SimpleNamespace(requests=[], fast=Event(), held=[])
        application = moto.create_backend_app("s3")
        # Servers in one process share their buckets, so each gives the name `team` to one of its own.
        bucket = f"team-{uuid4().hex}"

        def serve(environ, respond):
            s3.requests.append(environ["REQUEST_METHOD"])
            if int(environ.get("CONTENT_LENGTH") or 0) > 100_000:
                s3.held.append(environ["PATH_INFO"])
                s3.fast.wait()
            for key in ("PATH_INFO", "RAW_URI", "REQUEST_URI"):
                environ[key] = environ[key].replace("/team", f"/{bucket}", 1)
            return application(environ, respond)

        s3.fast.set()
        s3.server = make_server("127.0.0.1", 0, serve, threaded=True)
        Thread(target=s3.server.serve_forever, daemon=True).start()
        started.append(s3)
        s3.endpoint = f"http://127.0.0.1:{s3.server.port}"
        urlopen(Request(f"{s3.endpoint}/team", method="PUT")).close()
        options = {"s3": {"endpoint_url": s3.endpoint, "key": "dummy-key", "secret": "dummy-secret"}}
        s3.env = {
            "BARCA_REMOTE_URI": "s3://team/a cache",
            "BARCA_STORAGE_OPTIONS": json.dumps(options),
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        return s3

    yield start
    for s3 in started:
        s3.fast.set()
        s3.server.shutdown()
        s3.server.server_close()


@pytest.fixture
def s3(new_s3):
    return new_s3()


def kinds(done):
    return [warning["kind"] for warning in done.json["warnings"]]


def test_a_second_checkout_shares_experiments_and_follows_a_tag(clone, s3):
    source = """
        @asset
        def model():
            return [param("rate", 1)] * 10_000

        @asset(inputs={"model": tagged(model, "production")})
        def scores(model):
            return model[0] * param("scale", 1)
    """
    first, second = clone(source, **s3.env), clone(source, **s3.env)
    first.barca("tag", "model", "production", "--at", first.barca("get", "model", "--set", "rate=2").json["run_id"])
    assert second.get("scores", "--set", "scale=10").value == 20
    assert second.get("model", "--set", "rate=2").steps == 0
    second.barca("get", "model")
    assert second.barca("tag", "model", "production").json["moved"]
    assert first.get("scores", "--set", "scale=10").value == 10


def test_a_second_checkout_needs_a_few_requests_and_a_warm_one_none(clone, s3):
    env, requests = s3.env, s3.requests
    first, second = clone(SOURCE, **env), clone(SOURCE, **env)
    value = first.get("large").value
    requests.clear()
    done = second.get("large")
    assert (done.steps, done.value, done.json["warnings"]) == (0, value, [])
    assert len(requests) <= 8 and "PUT" not in requests
    requests.clear()
    for project in (first, second):
        done = project.get("large", env={"PYTHONPROFILEIMPORTTIME": "1"})
        assert (done.steps, requests) == (0, [])
        assert "fsspec.spec" not in done.stderr


def test_a_large_result_travels_in_small_parts(clone, s3):
    source = "@asset()\ndef weights():\n    return os.urandom(1_000_000) * 30\n"
    source += "@asset(inputs={'w': weights})\ndef size(w):\n    return len(w)\n"
    clone(source, **s3.env).barca("get", "weights", "-o", "path")
    assert len(s3.held) == 6
    done = clone(source, **s3.env).get("size")
    assert (done.steps, done.value) == (1, 30_000_000)


def test_a_bucket_that_does_not_exist_is_not_an_empty_remote(clone, s3):
    project = clone(BIG_AND_SMALL, **s3.env | {"BARCA_REMOTE_URI": "s3://nobody"})
    assert project.barca("remote").json["reachable"] is False
    for action in ("push", "restore", "gc --older-than 1d"):
        assert "'nobody' does not exist" in project.error("remote", *action.split(), code=3)
    done = project.get("little", env={"BARCA_REMOTE_READ_ONLY": "1"})
    assert (done.value, kinds(done)) == (1, ["remote_unavailable"])
    done = project.barca("get", "big")
    assert kinds(done) == ["remote_unavailable"]
    assert "dummy-" not in done.stdout + done.stderr


def test_another_endpoint_is_another_remote_and_another_credential_is_not(clone, new_s3):
    first, second = new_s3(), new_s3()
    project = clone(BIG_AND_SMALL, **first.env)
    project.get("little")
    first.requests.clear()
    project.get("little", env={"BARCA_STORAGE_OPTIONS": first.env["BARCA_STORAGE_OPTIONS"].replace("dummy", "other")})
    assert first.requests == []
    assert project.get("little", env=second.env).steps == 0
    assert clone(BIG_AND_SMALL, **second.env).get("little").steps == 0
    assert "PUT" in second.requests


def test_a_slow_upload_holds_up_no_other_record_and_its_own_command_waits_for_it(clone, s3):
    s3.fast.clear()
    project = clone(BIG_AND_SMALL, **s3.env, BARCA_TRANSFER_CONCURRENCY="1")
    process = project.start("get", "big,little")
    other = clone(BIG_AND_SMALL, **s3.env)
    project.wait_until(lambda: s3.held)
    project.wait_until(lambda: other.barca("get", "little", "--dry-run").json["summary"]["cached"])
    assert process.poll() is None
    s3.fast.set()
    assert kinds(project.finish(process)) == []
    assert other.barca("get", "big").steps == 0


def test_a_later_command_waits_only_briefly_for_what_is_pending_and_push_waits_for_all(clone, s3):
    source = BIG_AND_SMALL + "\n    @asset(freshness=Manual)\n    def pin():\n        return os.urandom(200_000)\n"
    project = clone(source, **s3.env, BARCA_TRANSFER_CONCURRENCY="1")
    project.barca("get", "big,pin", env={"BARCA_REMOTE": "off"})
    s3.fast.clear()
    assert kinds(project.barca("get")) == ["upload_pending"]
    pending = project.barca("remote").json["pending"]
    assert (pending["results"], pending["pins_and_observations"]) == (2, 1)
    s3.fast.set()
    assert project.barca("remote", "push").json["results"] == 2
    assert clone(source, **s3.env).barca("get").steps == 0
