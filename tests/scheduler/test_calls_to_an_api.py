import signal
from itertools import pairwise

import pytest

# Each key waits until so many have started, so the test can't pass with fewer at once.
MEETING = """
    @task(partitions={{"k": partitions(range(12))}}, {})
    def call(k):
        began = time.monotonic()
        Path(f"started-{{k}}").touch()
        while len(list(Path().glob("started-*"))) < {} and time.monotonic() < began + 30:
            time.sleep(0.01)
        time.sleep(0.05)
        return began, time.monotonic()
"""


@pytest.mark.parametrize(
    ("keywords", "flags", "pool", "most"),
    [
        ("concurrency=6", (), "1", 6),
        ("concurrency=6", ("-j", "2"), "1", 2),
        ("concurrency=1", (), "4", 1),
        ("concurrency=6, weight=1", (), "2", 2),
    ],
)
def test_so_many_keys_run_at_once(project, keywords, flags, pool, most):
    project.pipeline(MEETING.format(keywords, most))
    spans = project.barca("run", "call", *flags, env={"BARCA_POOL_SIZE": pool}).value.values()
    assert max(sum(start <= moment < end for start, end in spans) for moment, _ in spans) == most


def test_starts_are_spaced_after_a_slow_import_and_for_retries(project, executor):
    project.pipeline("""
        time.sleep(max(0, 0.6 - time.time() % 0.6))

        @task(partitions={"k": partitions(range(3))}, concurrency=3, rate="300/min", retries=2)
        def call(k):
            began = time.monotonic()
            with open("starts", "a") as file:
                print(began, file=file)
            if context().attempt == 1:
                os._exit(1) if k else 1 / 0
    """)
    project.barca("run", "call")
    starts = sorted(map(float, project.read("starts").split()))
    assert len(starts) == 6
    assert min(later - earlier for earlier, later in pairwise(starts)) > 0.17


def test_a_slow_rate_holds_up_no_other_node_and_can_be_cancelled(project):
    project.pipeline("""
        @asset(partitions={"k": partitions(range(3))}, rate="1/h")
        def call(k):
            Path(f"called-{k}").touch()

        @asset
        def other():
            Path("other").touch()
    """)
    process = project.start("get", "-j", "1")
    project.wait_until(lambda: (project.root / "other").exists() and list(project.root.glob("called-*")))
    process.send_signal(signal.SIGINT)
    assert project.finish(process).code == 130
    assert len(list(project.root.glob("called-*"))) == 1


@pytest.mark.parametrize("keyword", ["rate='0/s'", "rate=5", "rate='5/day'", "concurrency=0"])
def test_a_bad_limit_is_a_usage_error(project, keyword):
    project.pipeline(f"@asset({keyword})\ndef a(): return 1")
    assert "has a value that is not valid" in project.error("get")
