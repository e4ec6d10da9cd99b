"""The remote on S3, as moto serves it on loopback."""

import json
from threading import Thread
from urllib.request import Request, urlopen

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


@pytest.fixture
def s3():
    """The variables that lead to an empty bucket, and the methods of the requests made since."""
    from werkzeug.serving import make_server

    requests = []
    application = moto.create_backend_app("s3")

    def counting(environ, respond):
        requests.append(environ["REQUEST_METHOD"])
        return application(environ, respond)

    server = make_server("127.0.0.1", 0, counting, threaded=True)
    Thread(target=server.serve_forever, daemon=True).start()
    endpoint = f"http://127.0.0.1:{server.port}"
    urlopen(Request(f"{endpoint}/team", method="PUT")).close()
    options = {"s3": {"endpoint_url": endpoint, "key": "dummy-key", "secret": "dummy-secret"}}
    env = {"BARCA_STORAGE_OPTIONS": json.dumps(options), "AWS_EC2_METADATA_DISABLED": "true"}
    yield {**env, "BARCA_REMOTE_URI": "s3://team/a cache"}, requests
    server.shutdown()
    server.server_close()


def test_a_second_checkout_needs_a_few_requests_and_a_warm_one_none(clone, s3):
    env, requests = s3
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


def test_a_bucket_that_does_not_exist_costs_one_warning(clone, s3):
    done = clone(SOURCE, **{**s3[0], "BARCA_REMOTE_URI": "s3://nobody"}).get("large")
    assert [warning["kind"] for warning in done.json["warnings"]] == ["remote_unavailable"]
    assert "dummy-" not in done.stdout + done.stderr
