def test_a_task_that_needs_arguments_runs_only_as_a_branch(project):
    project.pipeline("""
        @task(retries=3)
        def deploy(region, version=1):
            print("trying", region)
            return {"eu": version}[region]

        @task()
        def everywhere():
            return [getattr(each, "error", each) for each in parallel_map(deploy, ["eu", "us"], version=2)]

        @task(inputs={"_done": deploy})
        def announce(_done):
            pass
    """)
    done = project.barca("run", "everywhere")
    assert (done.value, done.stderr.count("trying us")) == ([2, "KeyError: 'us'"], 1)
    for arguments in (["deploy"], ["announce", "--dry-run"]):
        assert "p.py:5: nothing fills the parameter 'region' of task 'deploy'" in project.error("run", *arguments)


def test_a_branch_returns_a_relation_or_a_tuple_as_it_is(project, executor):
    project.pipeline("""
        import duckdb

        def make(n):
            return duckdb.sql(f"select sum(range) as s from range({n})") if n else (1, {2: 3})

        @asset()
        def fan():
            relation, pair = parallel_map(make, [4, 0])
            return [relation.select("s + 1").fetchall()[0][0], pair == (1, {2: 3})]
    """)
    assert project.get().value == [7, True]


def test_a_key_with_no_rows_in_a_batch_gets_an_empty_table(project):
    project.pipeline("""
        import pyarrow

        @asset(partitions={"day": partitions(["sat", "sun"])}, batch="all")
        def orders(day):
            return pyarrow.table({"day": ["sat"], "n": [1]})
    """)
    assert project.get().value == {"day=sat": [{"day": "sat", "n": 1}], "day=sun": []}


def test_a_result_for_a_key_outside_the_batch_fails_the_call(project):
    project.pipeline("@asset(partitions={'k': partitions([1])}, batch=2)\ndef each(k): return {'1': 'text'}")
    assert "a result for '1', which is not one of its keys" in project.error("get", code=1)


def test_an_asset_that_has_only_ever_failed_has_never_run(project):
    project.pipeline("@asset()\ndef bad(): raise ValueError")
    project.get(code=1)
    cache = project.barca("status").by_name["bad"]["cache"]
    assert (cache["state"], cache["reason"]) == ("never_run", "failed")


def test_a_partitioned_sensor_reruns_one_key_and_a_partitioned_task_all(project, executor):
    project.pipeline("""
        @sensor(partitions={"f": partitions(["a", "b"])})
        def text(f):
            return Path(f).read_text()

        @asset(partitions={"f": partitions_from(text)})
        def number(f, text):
            return int(text)

        @task(partitions={"f": partitions_from(number)}, inputs={"n": number})
        def repeat(f, n):
            return f * n
    """)
    project.write("a", "1")
    project.write("b", "2")
    assert project.barca("run", "repeat").steps == 6
    project.write("b", "3")
    done = project.barca("run", "repeat")
    assert (done.steps, done.value) == (5, {"f=a": "a", "f=b": "bbb"})


def test_weight_counts_for_each_key_and_is_given_up_while_branches_run(project, executor):
    project.pipeline("""
        def alone(k):
            os.mkdir("busy")
            time.sleep(0.05)
            os.rmdir("busy")
            return k

        @asset(partitions={"k": partitions([1, 2, 3])}, weight=2, track_reads=False)
        def heavy(k):
            return alone(k)

        @task(inputs={"keys": collect(heavy)}, weight=9)
        def fan(keys):
            return parallel_map(abs, keys)
    """)
    assert project.barca("run", "fan", "-j", "3", env={"BARCA_CAPACITY": "3"}).value == [1, 2, 3]
