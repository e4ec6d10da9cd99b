"""The baselines that earlier versions stored still give hits, and the ledger goes on from them."""

import pytest

PIPELINE = """
    import sqlite3
    def sql(*statements):
        with sqlite3.connect("w.db") as db:
            return [db.execute(statement).fetchall() for statement in statements][-1]
    @asset()
    def staged():
        Path("stage.txt").write_text(str(len(os.listdir("reports"))))
        return "stage.txt"
    @asset(inputs={"path": staged})
    def created(path):
        sql("create table if not exists e (day)")
        Path("reports/new").write_text(Path(path).read_text())
        os.remove(path)
    @asset(inputs={"_created": created}, partitions={"day": partitions([1, 2, 3])}, lock="w")
    def load(day, _created):
        sql(f"insert into e values ({day})")
    @asset(inputs={"_load": load}, partitions={"day": partitions_from(load)}, lock="w")
    def counted(day, _load):
        return sql(f"select count(*) from e where day = {day}")
"""


@pytest.mark.parametrize(("version", "commands"), [("released", ["1,2"]), ("before_the_ledger", ["1", "2"])])
def test_stored_baselines_hold_and_are_moved_on(project, request, version, commands):
    project.pipeline(PIPELINE)
    project.write("reports/old", "")
    for days in commands:
        project.get("counted", "--partition", f"day={days}", env=request.getfixturevalue(version))
    steps = [project.get("counted", "--partition", f"day={days}").steps for days in ("1,2", "3", "1,2,3")]
    assert steps == [0, 2, 0]
