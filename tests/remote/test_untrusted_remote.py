"""A remote that is damaged, tampered with, or not there."""

import socket
import zlib

import pytest

from barca_core.model.packing import pack, unpack
from barca_core.remote.address import RemoteAddress
from barca_core.remote.packs import MalformedPack, Signer
from barca_core.remote.records import parse_record

SOURCE = """
    @asset()
    def bulk():
        return list(range(5000))

    @asset(inputs={"bulk": bulk})
    def size(bulk):
        return len(bulk)
"""


def kinds(done):
    return [warning["kind"] for warning in done.json["warnings"]]


def rewrite(bucket, change):
    for path in bucket.glob("default/records/*/*/*"):
        path.write_bytes(
            Signer("default", "").sign("", list(map(change, Signer("", "").verify("", path.read_bytes()))))
        )


def test_a_damaged_artifact_is_computed_again_and_repaired(clone, bucket):
    clone(SOURCE).get("size")
    for blob in bucket.glob("default/artifacts/*/*"):
        blob.write_bytes(blob.read_bytes().replace(b"4999", b"4998"))
    done = clone(SOURCE).get("bulk")
    assert (done.value[-1], done.steps, kinds(done)) == (4999, 1, ["artifact_lost"])
    assert clone(SOURCE).get("bulk").steps == 0


def test_a_record_cannot_name_a_file_outside_the_cache(clone, bucket):
    clone(SOURCE).get("size")
    rewrite(bucket, lambda record: (*record[:2], pack(("../p.py", *unpack(record[2])[1:])), *record[3:]))
    other = clone(SOURCE)
    source = other.read("p.py")
    done = other.get("size")
    assert (done.value, done.steps, kinds(done), other.read("p.py")) == (5000, 2, ["remote_record_ignored"], source)


def test_no_field_of_a_record_is_taken_on_trust(clone, bucket):
    clone(SOURCE).get("size")
    record = Signer("", "").verify("", next(bucket.glob("default/records/*/*/*")).read_bytes())[0]
    result = unpack(record[2])
    name = result[0].rpartition("/")[2]
    paths = [f"{folder}/{name}" for folder in ("artifacts/..", "/etc", "artifacts/a/../../b", "artifacts", "envs/x")]
    results = [(path, *result[1:]) for path in (*paths, f"artifacts/a/{'0' * 32}.json", f"{result[0]}/../x")]
    results += [(*result[:place], b"", *result[place + 1 :]) for place in range(len(result))]
    results += [(*result[:2], "../../x", *result[3:]), (*result[:9], {"rows": b"1"}, False), result[:10], (*result, 1)]
    records = [(*record[:2], pack(each), *record[3:]) for each in results]
    records += [(*record[:2], b"\xc1", *record[3:]), (*record[:3], (("file", "a", "b"),), None), record[1:], 7]
    assert parse_record(record)[1].path == result[0]
    assert parse_record((*record[:2], pack(result[:11]), *record[3:]))[1].path == result[0]
    for each in records:
        with pytest.raises(MalformedPack):
            parse_record(each)


def test_a_pack_is_refused_if_it_is_cut_short_renamed_or_moved():
    sealed = Signer("prod", "key").sign("name", [1])
    assert Signer("prod", "key").verify("name", sealed) == (1,)
    junk = Signer("prod", "").sign("name", [1])[:45] + zlib.compress(b"\xc1")
    for env, key, name, data in (
        ("dev", "key", "name", sealed),
        ("prod", "key", "other", sealed),
        ("prod", "", "name", sealed[:-2]),
        ("prod", "", "name", junk),
        ("prod", "", "name", b""),
    ):
        with pytest.raises(MalformedPack):
            Signer(env, key).verify(name, data)


def test_with_a_signing_key_only_signed_records_count(clone):
    clone(SOURCE).get("size")
    done = clone(SOURCE, BARCA_REMOTE_SIGNING_KEY="s3cret").get("size")
    assert (done.steps, kinds(done)) == (2, ["remote_record_ignored"])
    assert clone(SOURCE, BARCA_REMOTE_SIGNING_KEY="s3cret").get("size").steps == 0


def test_a_refusing_remote_costs_one_warning_and_the_next_command_uploads(clone, bucket):
    bucket.write_text("a file is in the way")
    first = clone(SOURCE)
    done = first.get("size")
    assert (done.value, kinds(done)) == (5000, ["remote_unavailable"])
    assert "can't be written" in first.error("remote", "push", code=3)
    bucket.unlink()
    assert (first.get("size").steps, clone(SOURCE).get("size").steps) == (0, 0)


def test_a_remote_that_hangs_costs_one_wait_and_shows_no_credentials(clone):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        project = clone(SOURCE, BARCA_REMOTE_URI=f"ftp://me:hunter2@127.0.0.1:{silent.getsockname()[1]}/cache")
        project.write("barca.toml", "[remote]\ntransfer_timeout = 0.5\n")
        done = project.get("size")
    assert (done.value, kinds(done)) == (5000, ["remote_unavailable"])
    assert "more than 0.5 s" in done.stderr and "hunter2" not in done.stdout + done.stderr
    assert not any(b"hunter2" in path.read_bytes() for path in (project.root / ".barca").rglob("*") if path.is_file())


def test_credentials_are_taken_out_of_a_driver_s_errors():
    address = RemoteAddress(
        "s3://me:pa/ss@bucket/x?sig=abcd", "default", {"client_kwargs": {"aws_session_token": "t0ken"}}
    )
    text = address.redact("pa%2Fss t0ken abcd AKIA1 https://u:p@host/a?X-Amz-Signature=1 refused", {"AWS_KEY": "AKIA1"})
    assert (address.shown, text) == ("s3://bucket/x", "*** *** *** *** https://host/a refused")


def test_a_missing_driver_and_an_unknown_scheme_are_named(clone):
    project = clone(SOURCE, {"blocked/gcsfs.py": "raise ImportError"}, BARCA_REMOTE_URI="gs://bucket")
    assert "pip install gcsfs" in project.error("get", code=3, env={"PYTHONPATH": str(project.root / "blocked")})
    assert "nosuch" in project.error("get", env={"BARCA_REMOTE_URI": "nosuch://bucket"})
