import pytest
from mishaps import assert_all_ended, calls, debris, pipeline

DEATHS = {
    "import ctypes; ctypes.string_at(0)": "SIGSEGV",
    "os.kill(os.getpid(), 9)": "memory",
    "os._exit(0)": "os._exit",
    "sys.exit(3)": "sys.exit(3)",
    "os.abort()": "SIGABRT",
    "raise KeyboardInterrupt": "KeyboardInterrupt",
    "raise MemoryError": "MemoryError",
    "return (lambda: 1)": "function",
    "return (x for x in [1])": "generator",
    "import threading; return {'a': threading.Lock()}": "lock",
}


def test_a_step_that_ends_its_worker_fails_alone_by_name_and_cause(project, executor):
    steps = "".join(f"@asset\ndef bad{place}():\n    {body}\n" for place, body in enumerate(DEATHS))
    project.pipeline(steps + "@asset(inputs={'x': bad0})\ndef below(x): return x\n@asset\ndef fine(): return 1\n")
    done = project.get(code=1)
    for place, cause in enumerate(DEATHS.values()):
        assert cause in done.by_name[f"bad{place}"]["error"]
    assert (done.by_name["below"]["status"], done.ran) == ("skipped", ["fine"])
    assert not debris(project)


def test_a_crash_among_many_tiny_keys_fails_only_its_key(project):
    pipeline(
        project,
        """
        @asset(partitions={"k": partitions(range(600))})
        def keyed(k):
            note(k)
            if k in (250, 251, 599) and not os.path.exists("fixed"):
                os._exit(1)
            return k
        """,
    )
    assert project.get(code=1).json["failed_node"] in {f"p.py:keyed[k={k}]" for k in (250, 251, 599)}
    assert sorted(map(int, calls(project))) == list(range(600))
    project.write("fixed", "")
    assert project.get().steps == 3


def test_a_crash_in_a_batched_call_fails_only_that_call(project):
    project.pipeline(
        """
        @asset(partitions={"k": partitions(range(9))}, batch=3)
        def keyed(k):
            if 4 in k and not os.path.exists("fixed"):
                os.kill(os.getpid(), 11)
            return {key: key for key in k}
        """
    )
    assert "SIGSEGV" in project.get(code=1).json["error"]
    project.write("fixed", "")
    assert project.get().by_name["keyed"]["partitions"]["will_run_keys"] == ["k=3", "k=4", "k=5"]


def test_fail_fast_stops_the_other_steps(project):
    pipeline(
        project,
        """
        @asset
        def slow():
            try: hold("never")
            finally: note("cleaned up")
        @asset
        def bad():
            os.system("until test -s calls.log; do sleep 0.02; done")
            raise ValueError("boom")
        @asset(inputs={"x": slow})
        def later(x): note("later")
        """,
    )
    assert project.get("--fail-fast", "-j", "2", code=1).json["failed_node"] == "p.py:bad"
    assert calls(project) == ["holding never", "cleaned up"]


def test_retries_cover_errors_crashes_and_timeouts_with_growing_waits(project, executor):
    pipeline(
        project,
        """
        @asset(retries=4, retry_backoff=0.1, timeout_seconds=1)
        def flaky():
            note(time.monotonic())
            attempt = len(Path("calls.log").read_text().split())
            if attempt == 1: raise OSError("no")
            if attempt == 2: os._exit(1)
            if attempt == 3: time.sleep(60)
            return attempt
        @asset(retries=2)
        def hopeless(): raise ValueError("never")
        """,
    )
    steps = project.get(code=1).by_name
    assert [(step["status"], step["attempts"]) for step in steps.values()] == [("ran", 4), ("failed", 2)]
    times = list(map(float, calls(project)))
    assert all(times[attempt] - times[attempt - 1] >= 0.1 * attempt for attempt in (1, 2, 3))


def test_a_timeout_ends_the_children_of_the_step_and_no_other_key(project):
    pipeline(
        project,
        """
        import subprocess
        @asset(partitions={"k": partitions(range(40))}, timeout_seconds=1)
        def keyed(k):
            if k == 20:
                for detached in (False, True):
                    note(f"pid {subprocess.Popen(['sleep', '60'], start_new_session=detached).pid}")
                time.sleep(60)
            return k
        """,
    )
    done = project.get(code=1)
    assert (done.json["failed_node"], done.steps) == ("p.py:keyed[k=20]", 40)
    assert "timed out after 1 s" in done.json["error"]
    assert_all_ended(project)


MESSES = {
    "surroundings": "os.chdir('/'); os.environ['LEFT'] = '1'; del os.environ['KEPT']; os.umask(0o777)",
    "time zone": "os.environ['TZ'] = 'XYZ-9'; time.tzset()",
    "streams": "sys.stdout.close(); sys.stderr = None; sys.stdin.close()",
    "descriptors": "null = os.open(os.devnull, os.O_WRONLY); os.dup2(null, 1); os.close(2)",
    "bad bytes": r"os.write(1, b'\xff\xfe\0barca:\0'); print('\udc80'); sys.stderr.buffer.write(b'\xc3')",
    "signals": "import signal as s; s.signal(s.SIGINT, s.SIG_IGN); s.signal(s.SIGCHLD, s.SIG_IGN)",
    "thread": "import threading; threading.Thread(target=time.sleep, args=(60,), daemon=True).start()",
    "fork": "os.fork()",
    "pools": "import multiprocessing as m\n    for how in ('fork', 'spawn'):\n"
    "        with m.get_context(how).Pool(1) as pool: assert pool.map(double, [2]) == [4]",
}


@pytest.mark.parametrize("mess", MESSES)
def test_what_a_step_does_to_its_process_harms_no_later_step(project, mess):
    project.pipeline(
        f"""
def double(x): return 2 * x
def look():
    import signal, subprocess
    print("out"), print("err", file=sys.stderr)
    mask = os.umask(0); os.umask(mask)
    failing = subprocess.run("exit 3", shell=True).returncode
    stoppable = callable(signal.getsignal(signal.SIGINT))
    return [os.getcwd(), os.getenv("LEFT"), os.getenv("KEPT"), mask, time.localtime(0).tm_hour, failing, stoppable]
@asset
def before(): return look()
@asset(inputs={{"x": before}})
def messy(x):
    {MESSES[mess]}
    return x
@asset(inputs={{"x": messy}})
def after(x): return [x, look()]
"""
    )
    done = project.get("after", "-j", "1", env={"KEPT": "1"})
    assert done.value[0] == done.value[1]
    assert "[p.py:after] out\n" in done.stderr and "[p.py:after] err\n" in done.stderr


def test_50_mb_of_prints_are_all_shown_and_the_log_is_bounded(project):
    project.pipeline(
        """
        @asset
        def loud():
            for _ in range(25): print(("x" * 999 + "\\n") * 1000, end="")
            sys.stderr.write("é" * 12_500_000)
            return 1
        """
    )
    done = project.get()
    assert (done.value, done.stderr.count("x" * 999), done.stderr.count("é")) == (1, 25_000, 12_500_000)
    assert sum(path.stat().st_size for path in project.root.glob(".barca/metadata.db*")) < 45_000_000
