def test_nested_branches_finish_with_one_worker(project, executor):
    project.pipeline("""
        @task()
        def leaf(n, times=1):
            return n * times

        @task()
        def middle(n):
            return sum(parallel_map(leaf, range(n), times=10))

        @task()
        def top():
            return parallel(partial(middle, 3), partial(middle, 2))
    """)
    done = project.barca("run", "top", "-j", "1")
    assert (done.value, done.steps) == ([30, 10], 1)


def test_a_branch_that_raises_or_crashes_gives_an_error_in_its_place(project):
    project.pipeline("""
        def work(how):
            print("doing", how)
            return {"fine": os.getpid, "raise": lambda: 1 / 0, "crash": os.abort}[how]()

        @asset(partitions={"k": partitions(["x"])})
        def fan(k):
            fine, *errors = parallel_map(work, ["fine", "raise", "crash"])
            return [fine != os.getpid(), *(each.error for each in errors if isinstance(each, ParallelError))]
    """)
    done = project.get("fan")
    elsewhere, raised, crashed = done.value["k=x"]
    assert (elsewhere, raised) == (True, "ZeroDivisionError: division by zero")
    assert "SIGABRT" in crashed
    assert "[p.py:fan[k=x]] doing fine" in done.stderr


def test_a_value_that_cannot_come_back_raises_in_the_caller(project):
    project.pipeline("""
        def work():
            return lambda: 1

        @task()
        def fan():
            return parallel(work)
    """)
    assert "BranchResultError" in project.error("run", "fan", code=1)


def test_what_a_branch_reads_counts_for_its_step(project):
    project.pipeline("""
        def read(name):
            return Path(name).read_text()

        @asset()
        def both():
            return parallel_map(read, "ab")
    """)
    project.write("a", "1")
    project.write("b", "2")
    assert project.get("both").value == ["1", "2"]
    assert project.get("both").steps == 0
    project.write("b", "3")
    assert project.get("both").value == ["1", "3"]


def test_a_timeout_ends_the_branches_too(project):
    project.pipeline("""
        @task(timeout_seconds=0.5)
        def fan():
            parallel_map(time.sleep, [600] * 5)
    """)
    assert "timed out" in project.error("run", "fan", code=1)


def test_outside_barca_the_branches_are_just_called():
    from barca import parallel_map

    assert parallel_map(pow, [2, 3], exp=2) == [4, 9]
