def test_a_folder_that_cannot_be_read_is_not_taken_for_an_empty_remote(clone, bucket):
    # A loop of links stops root too, which permissions do not.
    bucket.symlink_to(bucket)
    project = clone("@asset\ndef answer(): return 42")
    assert project.barca("remote").json["reachable"] is False
    assert project.barca("remote", "restore", code=3).stdout == ""
    assert [warning["kind"] for warning in project.barca("get", "answer").json["warnings"]] == ["remote_unavailable"]


def test_a_restore_says_which_records_it_ignored(clone):
    source = "@asset\ndef answer(): return 42"
    clone(source).get("answer")
    done = clone(source, BARCA_REMOTE_SIGNING_KEY="dummy").barca("remote", "restore", "--pretty")
    assert "Added 0 runs" in done.stdout and "not signed" in done.stderr
