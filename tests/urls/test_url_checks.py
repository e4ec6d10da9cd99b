"""What the kind `url` asks of stores, and how often."""

import random
from threading import Barrier

import pytest

from barca_core.plugin.dependencies import MISSING, DependencyContext, Unchecked
from barca_core.plugin.files import FileStates
from barca_core.plugin.urls import ObjectUrl, Question, UrlRead
from barca_urls.kinds import UrlKind


def states(names):
    return UrlKind("url", DependencyContext("/", {}, FileStates()), {}).states(names)


def name(s3, key, question=Question.VERSION):
    return UrlRead(question, ObjectUrl("s3", s3.name, key, s3.endpoint)).name


def test_five_thousand_objects_under_one_prefix_take_five_requests(s3):
    keys = [f"lake/day={number % 2500}/part-{number}" for number in range(5000)]
    etags = [s3.put(key, key.encode()).etag.strip('"') for key in keys]
    names = [name(s3, key) for key in keys]
    assert states([*names, name(s3, "lake/day=1/gone")]) == [*etags, MISSING]
    assert s3.requests == ["LIST"] * 5
    s3.requests.clear()
    assert states([*names, name(s3, "lake/**", Question.NAMES), name(s3, "lake/*/*", Question.VERSIONS)])[:-2] == etags
    assert s3.requests == ["LIST"] * 5
    s3.requests.clear()
    days = [name(s3, f"lake/day={number}/**", Question.VERSIONS) for number in range(2500)]
    *listed, folder = states([*days, name(s3, "lake/day=7", Question.EXISTS)])
    assert (len(set(listed)), folder, s3.requests) == (2500, "folder", ["LIST"] * 5)


def test_credentials_that_may_not_list_still_check_objects(s3):
    etags = [s3.put(str(number), b"%d" % number).etag.strip('"') for number in range(6)]
    s3.refuses = lambda request: request == "LIST"
    *found, listing = states([*(name(s3, str(number)) for number in range(6)), name(s3, "*", Question.NAMES)])
    assert found == etags and isinstance(listing, Unchecked)


@pytest.mark.parametrize("seed", range(3))
def test_a_batch_gives_what_each_read_gives_alone(s3, seed, monkeypatch):
    monkeypatch.setenv("MOTO_S3_DEFAULT_MAX_KEYS", "5")
    generator = random.Random(seed)

    def path(*more):
        return "/".join(generator.choices(["a", "ab", "b", "é c", *more], k=generator.randint(1, 3)))

    for _ in range(30):
        s3.put(path() + generator.choice(["", ".csv", "/"]), generator.randbytes(2))
    objects = [name(s3, path() + generator.choice(["", ".csv"])) for _ in range(20)]
    looks = [name(s3, path(), generator.choice([Question.EXISTS, Question.FIRST])) for _ in range(5)]
    patterns = [name(s3, path("*", "**", "a*", "[ab]"), Question.VERSIONS) for _ in range(8)]
    folders = [name(s3, f"{path()}/{path('*', '**')}", Question.VERSIONS) for _ in range(20)]
    alone = {each: states([each])[0] for each in objects + looks + patterns + folders}
    assert not any(isinstance(state, Unchecked) for state in alone.values())
    for batch in (objects, objects + looks + patterns, folders + looks):
        assert states(batch) == [alone[each] for each in batch]


def test_files_on_the_web_are_checked_side_by_side(web):
    web.on_request = Barrier(8, timeout=5).wait
    assert len(found := set(states([f"{web.url}/{number}.csv" for number in range(8)]))) == 1
    assert found.pop().startswith('"')


@pytest.mark.parametrize(
    ("url", "endpoint", "expected"),
    [
        ("s3a://id:secret@lake/a b.csv", "https://s3.eu-west-1.amazonaws.com", "s3://lake/a b.csv"),
        ("s3://lake/a", "http://me:secret@127.0.0.1:9000/", "at=http://127.0.0.1:9000 s3://lake/a"),
        ("gcs://lake/a", "https://storage.googleapis.com", "gs://lake/a"),
        ("abfss://lake@shop.dfs.core.windows.net/a", None, "at=https://shop.blob.core.windows.net abfs://lake/a"),
        (
            "az://lake/a",
            "https://shop.blob.core.windows.net/?sig=x",
            "at=https://shop.blob.core.windows.net abfs://lake/a",
        ),
        ("https://me:secret@example.org/é.csv?raw=1#top", None, "https://example.org/%C3%A9.csv?raw=1"),
        ("https://example.org/a?X-Amz-Signature=1", None, "https://example.org/a?<signed>"),
        ("https://example.org/a?k=0123456789abcdef0123456789", None, "https://example.org/a?<signed>"),
    ],
)
def test_a_name_has_the_endpoint_and_no_credential(url, endpoint, expected):
    read = UrlRead(Question.VERSION, ObjectUrl.parse(url, endpoint))
    assert read.name == expected and UrlRead.of(expected) == read
